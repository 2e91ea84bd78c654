"""The guided run, behind both the wizard and `rtdoa calibrate`."""

import shlex
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from rtdoa.audio.devices import join_or_abandon
from rtdoa.audio.feed import Feed, as_float
from rtdoa.audio.ring import Reader
from rtdoa.audio.speaker import Speaker
from rtdoa.calibrate import signal
from rtdoa.calibrate.checks import NOT_TURNED, TOO_QUIET, can_tell, fault_of
from rtdoa.calibrate.direct_path import DirectPath
from rtdoa.calibrate.takes import Run, read_take
from rtdoa.dsp.angles import wrap_deg
from rtdoa.errors import RtdoaError
from rtdoa.simulate.demo import RATE_HZ, DemoScene
from rtdoa.threads import watched_thread

LOOK_EVERY_S, KEPT_S = 0.15, 1.6
TURNTABLE_TIMEOUT_S = 120
INSTRUCTIONS = (
    "Put a loudspeaker 1 to 2 m away, level with the array, and leave it there. Turn the array between the pairs "
    "of sweeps: clockwise, seen from above, raises the azimuth."
)
SIMULATED = "This is the demo: a simulated turntable turns the array for you."
Turner = Callable[[float], None]


@dataclass(frozen=True)
class Prompt:
    azimuth_deg: float
    done: int
    total: int
    fault: str = ""  # what was wrong with the last try


def turntable(command: str) -> Turner:
    """Runs `command`, without a shell. The azimuth replaces {azimuth}, or is added as a last argument."""
    try:
        if sys.platform == "win32":  # there a backslash is part of a path, not an escape
            command = command.replace("\\", "\\\\")
        words = shlex.split(command if "{azimuth}" in command else f"{command} {{azimuth}}")
    except ValueError as error:
        raise RtdoaError(f"The turntable command cannot be read: {error}.") from None

    def turn(azimuth_deg: float) -> None:
        line = [word.replace("{azimuth}", f"{azimuth_deg:g}") for word in words]
        try:
            subprocess.run(line, check=True, timeout=TURNTABLE_TIMEOUT_S, stdin=subprocess.DEVNULL)
        except (OSError, subprocess.SubprocessError) as error:
            raise RtdoaError(f"The turntable command failed: {error} The takes so far are kept.") from None

    return turn


def simulated_turntable(scene: DemoScene) -> Turner:
    return lambda azimuth_deg: scene.turn_to(azimuth_deg, signal.cycle(RATE_HZ))


class Procedure:
    """Listens to a running feed. The signal comes from `speaker` or, without one, from the user's phone."""

    def __init__(self, run: Run, feed: Feed, speaker: Speaker | None = None, turn: Turner | None = None) -> None:
        self.run, self._feed, self._speaker, self._turn = run, feed, speaker, turn
        self._queue, self._stopping = deque(run.remaining_deg), threading.Event()
        self._fault = ""
        self._speaker_failures: list[str] = []

    def redo(self, azimuths_deg: Iterable[float]) -> None:
        """Asks for these angles next. Each old take stays until a new one has passed the checks."""
        for azimuth_deg in reversed(list(azimuths_deg)):
            planned = [angle for angle in self.run.plan.azimuths_deg if abs(wrap_deg(angle - azimuth_deg)) < 0.1]
            if not planned:
                raise RtdoaError(f"{azimuth_deg:g}° is not one of this run's positions.")
            self._queue = deque([planned[0], *(angle for angle in self._queue if angle != planned[0])])

    def stop(self) -> None:
        self._stopping.set()

    def walk(self, show: Callable[[Prompt], None]) -> bool:
        """Collects every take that is missing or to be redone. False if it was stopped first."""
        player = watched_thread("test signal", self._play, self._speaker_failures.append)
        player.start()
        try:
            while self._queue and not self._stopping.is_set():
                self._position(self._queue[0], show)
        finally:
            self.stop()
            join_or_abandon(player)
        return not self._queue

    def _position(self, azimuth_deg: float, show: Callable[[Prompt], None]) -> None:
        array, rate_hz, total = self.run.plan.array, self._feed.rate_hz, len(self.run.plan.azimuths_deg)
        show(Prompt(azimuth_deg, total - len(self._queue), total, self._fault))
        if self._turn:
            self._turn(azimuth_deg)
        neighbour, reader = self._neighbour(azimuth_deg), Reader(self._feed.ring)
        while not self._stopping.is_set() and self._queue[0] == azimuth_deg:
            take = self._next_take(reader)
            if take is None:
                fault: str | None = self._feed.problem or f"The test signal is not heard. {TOO_QUIET}"
            else:
                fault = fault_of(take.T[list(array.channels)], rate_hz, array, azimuth_deg, neighbour)
            if self._stopping.is_set() or self._queue[0] != azimuth_deg:
                return
            if take is not None and fault is None:
                self.run.keep(azimuth_deg, take, rate_hz)
                self._queue.remove(azimuth_deg)
                self._fault = ""
                return
            self._fault = fault or ""
            if fault == NOT_TURNED and neighbour:  # nor was it for the takes since, whose turns were too small to tell
                self.redo(
                    a
                    for a in self.run.plan.azimuths_deg
                    if neighbour[0] < a < azimuth_deg and self.run.path(a).exists()
                )
            if self._queue[0] == azimuth_deg:
                show(Prompt(azimuth_deg, total - len(self._queue), total, self._fault))

    def _neighbour(self, azimuth_deg: float) -> tuple[float, DirectPath] | None:
        """The nearest kept take from which a turn to this one can be measured; an earlier one if there is any."""
        array = self.run.plan.array
        kept = [a for a in self.run.plan.azimuths_deg if a != azimuth_deg and self.run.path(a).exists()]
        if not kept:
            return None
        nearest_deg = min(
            kept, key=lambda a: (a > azimuth_deg, not can_tell(array, a, azimuth_deg), abs(a - azimuth_deg))
        )
        return nearest_deg, read_take(self.run.path(nearest_deg), array)

    def _next_take(self, reader: Reader) -> np.ndarray | None:
        """The next pair of sweeps with all the device's channels, or None if two cycles pass without one."""
        rate_hz, channels = self._feed.rate_hz, list(self.run.plan.array.channels[:4])
        heard = np.zeros((0, self._feed.channels), np.float32)
        for _ in range(round(2 * signal.CYCLE_S / LOOK_EVERY_S)):
            if failure := next(iter(self._speaker_failures), self._feed.failure):
                raise RtdoaError(failure)
            if self._stopping.is_set():
                break
            lost, block = reader.read(round(LOOK_EVERY_S * rate_hz))
            heard = np.concatenate([heard[:0] if lost else heard[-round(KEPT_S * rate_hz) :], as_float(block)])
            if len(heard) < signal.TAKE_S * rate_hz:
                continue
            if (found := signal.find_sweeps(signal.compressed(heard.T[channels], rate_hz), rate_hz)) is not None:
                start = found - round(signal.BEFORE_S * rate_hz)
                if start >= 0 and len(heard) >= (stop := start + round(signal.TAKE_S * rate_hz)):
                    return heard[start:stop]
        return None

    def _play(self) -> None:
        if self._speaker is None:
            return
        pieces = np.array_split(signal.cycle(signal.PLAYBACK_RATE_HZ), 56)
        try:
            while True:
                for piece in pieces:
                    if self._stopping.is_set():
                        return
                    self._speaker.write(piece)
        finally:
            self._speaker.close()
