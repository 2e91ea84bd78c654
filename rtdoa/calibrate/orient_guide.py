"""The half-minute step that orients an array, behind the window and `rtdoa orient`."""

import threading
from collections import deque
from collections.abc import Callable

import numpy as np

from rtdoa.arrays.geometry import MicArray
from rtdoa.audio.feed import Feed, as_float
from rtdoa.audio.ring import Reader
from rtdoa.calibrate.orient import Orientation, WrongPlace, orient, step_powers
from rtdoa.errors import RtdoaError

WALK_S, TAKE_S, PATIENCE_S, BLOCK_S = 4.0, 4.0, 30.0, 0.2
LOUD, LOUD_STEPS = 3, 12  # a voice is this many times the background's power, in so many steps of a take
TRIES = 2
LEFT = "the array's left: a quarter turn counter-clockwise from above, which is to your right as you face it"


class Guide:
    """It needs no key press, as the user walks away."""

    def __init__(self, feed: Feed, array: MicArray, show: Callable[[int, str], None]) -> None:
        """`show` takes the side, 0 for the front and 1 for the left, and what to do."""
        self._feed, self._array, self._show, self._stopping = feed, array, show, threading.Event()

    def stop(self) -> None:
        self._stopping.set()

    def run(self) -> Orientation:
        square = "" if self._array.coverage.axis_deg is None else ", square on to the array"
        square += " and level with it" if self._array.coverage.has_height else ""
        front, remark = self._take(0, f"Go to the front{square}, a metre or two away.", "front"), ""
        for _ in range(TRIES):
            left = self._take(1, f"{remark}Now go to {LEFT}.", "left")
            try:
                return orient(self._array, front, left, self._feed.rate_hz)
            except WrongPlace as error:
                remark = f"{error} "
        raise RtdoaError(f"{remark}Nothing is changed.", "Turn off other sounds, and start again from the front.")

    def _take(self, side: int, where: str, name: str) -> np.ndarray:
        self._show(side, where)
        self._stopping.wait(WALK_S)
        self._show(side, f"Speak from the {name}, and keep speaking.")
        rate_hz, reader = self._feed.rate_hz, Reader(self._feed.ring)
        blocks: deque[np.ndarray] = deque(maxlen=round(TAKE_S / BLOCK_S))
        for count in range(1, round(PATIENCE_S / BLOCK_S)):
            if self._stopping.is_set() or reader.finished:
                raise RtdoaError("Orienting was stopped, and nothing is changed.")
            blocks.append(as_float(reader.read(round(BLOCK_S * rate_hz))[1]))
            audio = np.concatenate(blocks)
            powers, background = step_powers(audio, self._array, rate_hz)
            early = powers[: len(powers) // 2]  # so that a voice that starts late still gets its seconds
            if count * BLOCK_S >= TAKE_S and 2 * np.count_nonzero(early > LOUD * background) >= LOUD_STEPS:
                return audio
        cause = self._feed.problem or "Speak up or clap, or run `rtdoa doctor`."
        raise RtdoaError(f"No voice came from the {name} in {PATIENCE_S:g} s. {cause}")
