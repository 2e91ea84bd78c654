"""The guided run, behind both the wizard and `rtdoa calibrate`."""

import shlex
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from itertools import cycle
from queue import SimpleQueue

import numpy as np

from rtdoa.audio.devices import join_or_abandon
from rtdoa.audio.feed import Feed, as_float
from rtdoa.audio.ring import Reader
from rtdoa.audio.speaker import Speaker
from rtdoa.calibrate import signal
from rtdoa.calibrate.plan import Plan
from rtdoa.calibrate.runs import Run
from rtdoa.calibrate.walk import Prompt, Walk
from rtdoa.errors import RtdoaError
from rtdoa.simulate.demo import RATE_HZ, DemoScene
from rtdoa.threads import watched_thread

LOOK_EVERY_S = 0.1
TURNTABLE_TIMEOUT_S = 120
INSTRUCTIONS = (
    "Put a loudspeaker 1 to 2 m away, level with the array, and leave it there. Turn the array to each mark, and hold "
    "it still for two seconds. Clockwise, seen from above, raises the azimuth."
)
SIMULATED = "This is the demo: a simulated hand turns the array for you."
Turner = Callable[[float], None]


def instructions(plan: Plan) -> str:
    if plan.elevation_deg:
        rise_cm = 100 * np.tan(np.deg2rad(plan.elevation_deg))
        rise = f"{abs(rise_cm):.0f} cm {'above' if rise_cm > 0 else 'below'}"
        return f"Put the loudspeaker {rise} the array, for each metre that it is away. Then turn the array as before."
    return INSTRUCTIONS + " Between the marks, turn slowly: about 5 s for each 20°." * plan.continuous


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


def simulated_hand(scene: DemoScene, plan: Plan) -> Turner:
    return scene.play_and_turn(signal.cycle(RATE_HZ), plan.elevation_deg, slow=plan.continuous).turn_to


class Procedure:
    """Runs a `Walk` on a feed. The signal comes from `speaker` or, without one, from the user's phone.

    Any thread may set `paused`, and call `redo`, `finish` and `stop`.
    """

    def __init__(self, run: Run, feed: Feed, speaker: Speaker | None = None, turn: Turner | None = None) -> None:
        self.run, self._feed, self._speaker, self._turn = run, feed, speaker, turn
        self.paused, self._finishing, self._stopping = False, False, threading.Event()
        self._redone: SimpleQueue[float] = SimpleQueue()
        self._speaker_failures: list[str] = []

    def redo(self, azimuth_deg: float) -> None:
        self._redone.put(azimuth_deg)

    def finish(self) -> None:
        """With the takes that there are."""
        self._finishing = True

    def stop(self) -> None:
        self._stopping.set()

    def walk(self, show: Callable[[Prompt], None]) -> bool:
        """Collects every take that is missing or to be redone. False if it was stopped first."""
        walk, reader = Walk(self.run, self._feed.rate_hz), Reader(self._feed.ring)
        if self.run.finished and self._redone.qsize():  # it may have been finished early
            walk.queue.clear()
        player = watched_thread("test signal", self._play, self._speaker_failures.append)
        player.start()
        shown = None
        try:
            while not self._stopping.is_set():
                walk.redo(self._redone.get() for _ in range(self._redone.qsize()))
                if self._finishing or not walk.queue:
                    return True
                if failure := next(iter(self._speaker_failures), self._feed.failure):
                    raise RtdoaError(failure)
                prompt = replace(walk.prompt, fault=self._feed.problem) if self._feed.problem else walk.prompt
                if prompt != shown:
                    show(prompt)
                    is_new = shown is None or prompt.azimuth_deg != shown.azimuth_deg
                    if self._turn and (is_new or prompt.fault):
                        self._turn(prompt.azimuth_deg)
                        reader = Reader(self._feed.ring)
                        walk.restart()
                    shown = prompt
                lost, block = reader.read(round(LOOK_EVERY_S * self._feed.rate_hz))
                if lost or self.paused:
                    walk.restart()
                walk.hear(as_float(block))
            return False
        finally:
            self.stop()
            join_or_abandon(player)

    def _play(self) -> None:
        if self._speaker is None:
            return
        with closing(self._speaker):
            for piece in cycle(np.array_split(signal.cycle(signal.PLAYBACK_RATE_HZ), 10)):
                if self._stopping.is_set():
                    return
                self._speaker.write(piece * (not self.paused))
