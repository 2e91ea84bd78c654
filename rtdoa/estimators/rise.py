"""Whether a tone's source is still where its onset was heard. In a room, the field changes as soon as it moves."""

import math

import numpy as np

from rtdoa.dsp.tone_onset import Onset
from rtdoa.estimators.tone_matcher import Reading

RIGHT_WITHIN_RAD = math.radians(10)
LEAST_UNLIKENESS = 0.003  # what noise gives
JUDGED_S, SETTLED_S, MOST_MISFIT = 0.25, 0.15, 0.35  # the last is a share of the steps that are judged


class Rise:
    """An onset, and the fields that followed it: each step's phasors, at unit length, until they settled."""

    def __init__(self, onset: Onset, step_s: float) -> None:
        self.onset, self.fields = onset, list[np.ndarray]()
        self.reading: Reading | None = None
        self._step_s, self._misfit, self._judged_s = step_s, 0.0, JUDGED_S

    @property
    def holds(self) -> bool:
        return self._misfit < MOST_MISFIT

    def compare_anew(self) -> None:
        """The next step alone decides, until more have come."""
        self._judged_s = 0.0

    def compare(self, unit: np.ndarray, *, settled: bool) -> None:
        """It fits if 1 - |f^H u|^2, for one of the fields f, is less than a turn by RIGHT_WITHIN_RAD would make it."""
        if self.reading and (fields := self.fields[-round(SETTLED_S / self._step_s) * settled :]):
            unlikeness = 1 - float(np.abs(np.conj(fields) @ unit).max()) ** 2
            misfits = unlikeness > max(self.reading.sharpness * RIGHT_WITHIN_RAD**2, LEAST_UNLIKENESS)
            self._judged_s = min(self._judged_s + self._step_s, JUDGED_S)
            self._misfit += (misfits - self._misfit) * self._step_s / self._judged_s
