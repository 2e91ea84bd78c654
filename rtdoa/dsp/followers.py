"""Running levels along the first axis, which carry on from one block to the next."""

import numpy as np


class PeakFollower:
    """The highest value so far, of which each row keeps the share `kept`."""

    def __init__(self, kept: float) -> None:
        self._kept = kept
        self._last: np.ndarray | None = None

    def push(self, values: np.ndarray) -> np.ndarray:
        """One row more than `values`: the peak before the first, and after each."""
        peaks = np.concatenate([values[:1] if self._last is None else self._last, values])
        reach = 1
        while reach < len(peaks):  # doubling the reach takes few passes, where a loop would take one for each row
            np.maximum(peaks[reach:], self._kept**reach * peaks[:-reach], out=peaks[reach:])
            reach *= 2
        self._last = peaks[-1:]
        return peaks


class FloorFollower:
    """The lowest value so far, creeping up by the factor `rise` a row."""

    DEEPEST = 1e-4  # so that the floor is not left far below after digital silence

    def __init__(self, rise: float) -> None:
        self._rise = rise
        self._last: np.ndarray | None = None

    def push(self, values: np.ndarray) -> np.ndarray:
        floors, last = self.DEEPEST * values, values[0] if self._last is None else self._last
        for floor, value in zip(floors, values, strict=True):
            last = np.minimum(np.maximum(self._rise * last, floor), value, out=floor)
        self._last = last
        return floors
