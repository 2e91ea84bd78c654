"""How far a moving array has turned, counter-clockwise in degrees: from a table, or as it is told live."""

import math
import threading
import time
from bisect import bisect_right
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path

import numpy as np

from rtdoa.arrays.spreadsheet import number_in
from rtdoa.columns import read_columns
from rtdoa.dsp.angles import wrap_deg
from rtdoa.errors import RtdoaError

KEPT_READINGS = 4000  # at 1 kHz, still longer than the localizer may fall behind
EXTRAPOLATED_S, SPEED_OVER_S = 0.15, 0.04  # readings that arrive in a burst must not pass for a fast turn
CLOCK_TIME_S = 1e8  # no recording is this long
UNITS = {"time": {"s", "sec", "secs", "second", "seconds"}, "heading": {"deg", "degree", "degrees", "ccw"}}
_LAYOUT = "Head the columns time and heading, and give seconds from the start of the audio, and degrees."


class LiveHeading:
    """Any thread may `set` it. Between readings it is interpolated, and until the first comes it is 0."""

    def __init__(self) -> None:
        self._readings: deque[tuple[float, float]] = deque(maxlen=KEPT_READINGS)  # unwrapped
        self._lock = threading.Lock()

    def set(self, heading_deg: float, wall_time: float | None = None) -> None:
        """`wall_time` is when it was measured, as `time.time()` counts. It is now unless given."""
        now_s = time.time()
        at_s = now_s if wall_time is None else wall_time
        if not math.isfinite(heading_deg):
            raise RtdoaError(f"A heading is a finite number of degrees, not {heading_deg}.")
        if not CLOCK_TIME_S < at_s < now_s + 1:
            raise RtdoaError(f"A heading's time is in seconds since 1970, and not in the future. It was {at_s}.")
        with self._lock:
            while self._readings and self._readings[-1][0] >= at_s:  # a correction, or the clock was set back
                self._readings.pop()
            last_deg = self._readings[-1][1] if self._readings else heading_deg
            self._readings.append((at_s, last_deg + wrap_deg(heading_deg - last_deg)))

    def at(self, wall_time: float) -> float:
        """Past the newest reading it runs on briefly. If none follows, the array is taken to have stopped there."""
        with self._lock:
            if not self._readings:
                return 0.0
            last_s, last_deg = self._readings[-1]
            if not 0 < (late_s := wall_time - last_s) <= EXTRAPOLATED_S:
                return self._interpolated(wall_time)
            # The lesser of the last two speeds, so that one jump does not run on.
            span_s = max(SPEED_OVER_S, last_s - self._readings[max(len(self._readings) - 2, 0)][0])
            before_deg, earlier_deg = (self._interpolated(last_s - spans * span_s) for spans in (1, 2))
            return last_deg + sorted([0, last_deg - before_deg, before_deg - earlier_deg])[1] * late_s / span_s

    def _interpolated(self, wall_time: float) -> float:
        after = bisect_right(self._readings, wall_time, key=itemgetter(0))
        around = self._readings[max(after - 1, 0)], self._readings[min(after, len(self._readings) - 1)]
        times_s, headings_deg = zip(*around, strict=True)
        return float(np.interp(wall_time, times_s, headings_deg))


@dataclass(frozen=True, eq=False)
class HeadingTable:
    """Interpolated the shorter way round between rows, and held before the first and after the last."""

    times_s: np.ndarray
    unwrapped_deg: np.ndarray

    def __call__(self, time_s: float) -> float:
        return float(np.interp(time_s, self.times_s, self.unwrapped_deg))


def read_headings(path: Path) -> HeadingTable:
    try:
        readings = _readings(read_columns(path, UNITS))
    except OSError as error:
        raise RtdoaError(f"Cannot read the headings in {path}: {error.strerror}.") from None
    except RtdoaError as error:
        raise RtdoaError(f"{path}: {error} {_LAYOUT}") from None
    times_s, headings_deg = np.array(sorted(readings, key=itemgetter(0))).T.copy()
    return HeadingTable(times_s, np.unwrap(headings_deg, period=360))


def _readings(rows: Iterable[tuple[int, list[str]]]) -> list[tuple[float, float]]:
    readings = []
    for line, texts in rows:
        if not texts[1]:  # another sensor's row
            continue
        time_s, heading_deg = map(number_in, texts)
        if time_s is None or heading_deg is None or not math.isfinite(time_s + heading_deg):
            raise RtdoaError(f"line {line} should hold two numbers, not {texts[0]!r} and {texts[1]!r}.")
        if time_s > CLOCK_TIME_S:
            raise RtdoaError(f"line {line} holds a clock's time, {texts[0]}.")
        readings.append((time_s, heading_deg))
    if not readings:
        raise RtdoaError("it holds no readings.")
    return readings
