"""Localizes a feed as it arrives."""

import threading
import time
from collections.abc import Generator
from pathlib import Path
from queue import Empty, SimpleQueue

import numpy as np

from rtdoa.audio.devices import join_or_abandon
from rtdoa.audio.feed import BLOCK_S, Feed, as_float
from rtdoa.audio.ring import Reader
from rtdoa.engine.base import Engine
from rtdoa.engine.history import History
from rtdoa.engine.recorder import Recorder
from rtdoa.errors import RtdoaError
from rtdoa.localizer import Localizer, Setup
from rtdoa.report import Report

MOST_BEHIND_S = 1.0
KEPT_REPORTS = 4000
USELESS_S = 2.0
USELESS = (
    "The microphones give only zeros, or all the same signal. Check the microphone permission, the mixer's switches, "
    "and that the firmware gives raw channels."
)
OVERDUE_S = 1.0


class LiveEngine(Engine):
    """Build it, perhaps call `record`, and then `start` it, or iterate over `run`."""

    def __init__(self, feed: Feed, setup: Setup, duration_s: float | None = None) -> None:
        super().__init__(feed.name, feed.rate_hz, feed.channels, History(most=KEPT_REPORTS))
        setup.check_input(feed.channels, feed.rate_hz)
        if duration_s is not None and not 0 < duration_s < np.inf:
            raise RtdoaError(f"The duration must be a positive number of seconds, not {duration_s}.")
        self.feed, self._localizer, self._wanted = feed, Localizer(setup, feed.rate_hz), setup
        self.recorder: Recorder | None = None
        self.drops, self.lost_s, self.latency_s = 0, 0.0, 0.0
        self._deadline_s = np.inf
        self.duration_s, self._end = duration_s, None if duration_s is None else round(duration_s * feed.rate_hz)
        self._reader, self._useless = Reader(feed.ring, self._end), 0
        self._refusal: str | None = None
        self._outbox: SimpleQueue[list[Report]] | None = None
        self._worker = threading.Thread(target=self._localize, name="localizer", daemon=True)
        self._player = threading.Thread(target=self._listen, name="listener", daemon=True)

    @property
    def now_s(self) -> float:
        return self.history.end_s

    @property
    def setup(self) -> Setup:
        return self._wanted

    @property
    def problem(self) -> str | None:
        recording = self.recorder.problem if self.recorder else None
        useless = USELESS if self._useless > USELESS_S * self.rate_hz else None
        return self.feed.problem or recording or self._refusal or useless

    @property
    def stalled(self) -> bool:
        return self.feed.problem is not None

    @property
    def finished(self) -> bool:
        """The duration has been heard or, with the device gone, has passed."""
        return not self._worker.is_alive() or (self.stalled and time.monotonic() > self._deadline_s)

    def configure(self, setup: Setup) -> None:
        setup.check_input(self.channels, self.rate_hz)
        self._wanted = setup

    def record(self, folder: Path) -> None:
        self.recorder = Recorder(self.feed, folder, self._localizer.setup, self._end)

    def stop_recording(self) -> Recorder | None:
        recorder, self.recorder = self.recorder, None
        if recorder:
            recorder.stop()
        return recorder

    def start(self, record: Path | None = None) -> None:
        """A recording begun here starts with the stream's first sample."""
        self.feed.open()
        try:
            if record:
                self.record(record)
        except RtdoaError:
            self.feed.stop()
            raise
        self._deadline_s = time.monotonic() + (self.duration_s or np.inf) + OVERDUE_S
        self.feed.start()
        self._worker.start()
        self._player.start()

    def run(self, record: Path | None = None) -> Generator[list[Report], None, None]:
        """Starts, yields reports as they come (and none, now and then, while none do), and closes."""
        self._outbox = outbox = SimpleQueue[list[Report]]()
        try:
            self.start(record)
            while not (self.finished and outbox.empty()):
                try:
                    yield outbox.get(timeout=0.1)
                except Empty:
                    yield []
        finally:
            self.close()

    def close(self) -> None:
        try:
            self.feed.stop()
            if self._worker.is_alive():
                self._worker.join(2)
        finally:  # even on a second Ctrl-C
            if self.recorder:
                self.recorder.stop()
        join_or_abandon(self._player)

    def _localize(self) -> None:
        while not self._reader.finished:
            self._reconfigure()
            lost, block = self._reader.read(self._localizer.awaited, round(MOST_BEHIND_S * self.rate_hz))
            started_s, audio = time.monotonic(), as_float(block)
            if lost:
                self._localizer.skip(lost)
                self.drops, self.lost_s = self.drops + 1, self.lost_s + lost / self.rate_hz
            self.meter.push(audio)
            microphones = block[:, self._localizer.setup.array.channels]
            self._useless = 0 if (microphones != microphones[:, :1]).any() else self._useless + len(block)
            if reports := self._localizer.process(audio):
                self._deliver(reports)
                waited_s = self._localizer.position / self.rate_hz - reports[0].time
                self.latency_s = self.feed.latency_s + waited_s + time.monotonic() - started_s

    def _deliver(self, reports: list[Report]) -> None:
        self.history.add(reports)
        if recorder := self.recorder:
            recorder.add_reports(reports)
        if self._outbox is not None:
            self._outbox.put(reports)

    def _reconfigure(self) -> None:
        if (wanted := self._wanted) is self._localizer.setup:
            return
        try:
            self._localizer.configure(wanted)
        except RtdoaError as error:
            self._wanted, self._refusal = self._localizer.setup, str(error)
            return
        self._refusal = None
        if recorder := self.recorder:
            recorder.add_change(self._localizer.position, wanted)

    def _listen(self) -> None:
        block = round(BLOCK_S * self.rate_hz)
        while not self.feed.ring.closed:
            reader = Reader(self.feed.ring)
            while not (self.listener.muted or reader.finished):
                audio = as_float(reader.read(block, 6 * block)[1])
                self.listener.play(audio, self._localizer.setup, self.history.at(self.now_s).sources, wait=False)
            self.listener.rest()
            time.sleep(0.1)
