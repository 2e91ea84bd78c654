"""What a site's arrays hear, as it happens."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rtdoa.audio.feed import SimulatedFeed
from rtdoa.dsp.frames import STEP_S
from rtdoa.engine.base import check_duration
from rtdoa.engine.live import LiveEngine
from rtdoa.errors import RtdoaError
from rtdoa.report import Report
from rtdoa.settings import Setup
from rtdoa.simulate.demo import looped
from rtdoa.sites.fuser import Fuser
from rtdoa.sites.lines import as_json
from rtdoa.sites.local import LocalArray, local_options
from rtdoa.sites.nodes import Node
from rtdoa.sites.recordings import Tell
from rtdoa.sites.report import SiteReport, State
from rtdoa.sites.scenes import RATE_HZ, SiteScene
from rtdoa.sites.session import SiteSessionWriter, array_folder
from rtdoa.sites.site import Site

if TYPE_CHECKING:
    from rtdoa.sites.broker import SiteLink

STARTING_S, LONGEST_START_S = 5.0, 90.0  # until an array elsewhere is missed; one here may have to compile
NEWS: dict[State, str] = {
    "ok": "is reporting.",
    "restarted": "has restarted.",
    "late": "is late, and is left out until it catches up.",
    "silent": "is silent. The others go on.",
    "waiting": "has not been heard yet. The others go on.",
}


@dataclass(frozen=True)
class LiveSite:
    """An array with a topic is elsewhere, and the others are on this machine. In a `scene`, all are simulated."""

    site: Site
    settings: dict[str, Any] = field(default_factory=dict)  # fields of `Setup`, for every array here
    broker: str | None = None
    topic: str = "rtdoa"
    record: Path | None = None
    duration_s: float | None = None
    scene: SiteScene | None = None

    def __post_init__(self) -> None:
        check_duration(self.duration_s)
        Setup(self.site.stations[0].array, **self.settings)  # so that a bad one is refused here
        if not self.broker and (remote := self.site.remote):
            raise RtdoaError(f"{remote[0].name} reports through a broker.", "Name it with --mqtt, such as --mqtt 1883.")

    def run(self, tell: Tell, failures: list[str] | None = None, *, fused: bool = True) -> Generator[SiteReport]:
        """A report every 48 ms. What fails is told at once, and added to `failures`, while the rest goes on.

        The first failure is raised at the end, however that comes.
        """
        failures = [] if failures is None else failures
        try:
            yield from self._reports(tell, failures, fused=fused)
        finally:
            if failures:
                raise RtdoaError(failures[0])

    def _reports(self, tell: Tell, failures: list[str], *, fused: bool) -> Generator[SiteReport]:
        options = {} if self.scene else local_options(self.site, self.settings)
        fuse = Fuser(self.site).fuse if fused else lambda t, arrays: SiteReport(t, [], arrays)
        nodes, states = [Node() for _ in self.site.stations], list[State](["ok"] * len(self.site.stations))

        def failed(message: str) -> None:
            failures.append(message)
            tell(message)

        with ExitStack() as stack:
            writer = self.record and stack.enter_context(closing(SiteSessionWriter(self.record, self.site, failed)))
            if link := self._link(nodes, failed):
                stack.callback(link.close)
            stack.enter_context(self._simulated(nodes) if self.scene else self._local(nodes, options, tell, failures))
            waited_for = nodes if self.scene else [nodes[index] for index in options]
            for time_s, now_s in self._ticks(lambda: _have_begun(waited_for) or bool(failures)):
                report = fuse(time_s, [node.hearing(now_s) for node in nodes])
                for index, hearing in enumerate(report.arrays):
                    if hearing.state != states[index] and (hearing.state != "waiting" or time_s > STARTING_S):
                        states[index] = hearing.state
                        tell(f"{self.site.stations[index].name} {NEWS[hearing.state]}")
                if link and fused:
                    link.publish(as_json(self.site, report))
                if writer:
                    writer.add(report)
                yield report
        if set(states) == {"waiting"}:
            raise RtdoaError("No array was heard.", "Check the broker's address, and each array's --mqtt-topic.")

    def _ticks(self, ready: Callable[[], bool]) -> Iterator[tuple[float, float]]:
        """The site's time, and the machine's. A tick that was missed is skipped."""
        latest_s = time.monotonic() + LONGEST_START_S
        while not ready() and time.monotonic() < latest_s:
            time.sleep(STEP_S)
        began_s, step = time.monotonic(), 0
        while (step := max(step + 1, int((time.monotonic() - began_s) / STEP_S))) * STEP_S <= (
            self.duration_s or np.inf
        ):
            time.sleep(max(0, began_s + step * STEP_S - time.monotonic()))
            yield round(step * STEP_S, 3), time.monotonic()

    def _link(self, nodes: list[Node], failed: Tell) -> SiteLink | None:
        if not self.broker:
            return None
        from rtdoa.outputs.mqtt import Broker  # late, as most sites have no use for it
        from rtdoa.sites.broker import SiteLink

        topics = zip((station.entry.topic for station in self.site.stations), nodes, strict=True)
        return SiteLink(Broker.parse(self.broker), self.topic, {t: node for t, node in topics if t is not None}, failed)

    @contextmanager
    def _local(
        self, nodes: list[Node], options: dict[int, list[str]], tell: Tell, failures: list[str]
    ) -> Iterator[None]:
        arrays = []
        try:
            for index, own in options.items():
                named = partial("{}: {}".format, self.site.stations[index].name)
                folder = self.record and array_folder(self.record, index)
                told, failed = (partial(_say_as, named, to) for to in (tell, failures.append))
                arrays.append(LocalArray(nodes[index], own, folder, told, failed))
            yield
        finally:
            for array in arrays:
                array.stop()
            for array in arrays:
                array.close()

    @contextmanager
    def _simulated(self, nodes: list[Node]) -> Iterator[None]:
        assert self.scene
        with ExitStack() as stack:
            for index, (station, audio) in enumerate(zip(self.site.stations, self.scene.render(), strict=True)):
                feed = SimulatedFeed(station.name, audio.shape[1], RATE_HZ, partial(looped, audio))
                engine = stack.enter_context(closing(LiveEngine(feed, Setup(station.array, **self.settings))))
                engine.sinks.append(partial(_hand_over, nodes[index]))
                engine.start(self.record and array_folder(self.record, index))
            yield


def _have_begun(nodes: list[Node]) -> bool:
    return all(node.hearing(time.monotonic()).state != "waiting" for node in nodes)


def _say_as(named: Callable[[str], str], tell: Tell, message: str) -> None:
    tell(named(message.removeprefix("rtdoa: ")))


def _hand_over(node: Node, reports: list[Report]) -> None:
    node.receive(time.monotonic(), reports[-1].time, reports[-1].sources)
