"""Whether a tone's source is still where its onset was heard. In a room, the field changes as soon as it moves."""

import math

import numpy as np

from rtdoa.dsp.tone_onset import Onset
from rtdoa.estimators.tone_matcher import Reading

RIGHT_WITHIN_RAD = math.radians(10)
STILL_WITHIN_RAD = math.radians(4)  # less, as echoes hide part of a move
LEAST_UNLIKENESS = 0.003  # what noise gives
JUDGED_S, SETTLED_S, MOST_MISFIT = 0.25, 0.15, 0.35  # the last is a share of the steps that are judged
TAIL_PER_S = 1e-6  # of the echoes' power, what a live room has yet to add


class Rise:
    """An onset, and the fields that followed it: each step's phasors, at unit length, until they settled."""

    def __init__(self, onset: Onset, step_s: float, missed_s: float) -> None:
        self.onset, self.fields, self._missed_s = onset, list[np.ndarray](), missed_s
        self.reading: Reading | None = None
        self._step_s, self._misfit, self._judged_s = step_s, 0.0, JUDGED_S

    @property
    def holds(self) -> bool:
        return self._misfit < MOST_MISFIT

    def compare_anew(self) -> None:
        """The next step alone decides, until more have come."""
        self._judged_s = 0.0

    def learn(self, unit: np.ndarray) -> None:
        """A still source's field changes ever less, as its echoes build up. A moving one's goes on changing."""
        self.fields.append(unit)
        if earlier := self.fields[: -round(SETTLED_S / self._step_s)]:
            tail = TAIL_PER_S ** (self._missed_s + len(earlier) * self._step_s)
            self._judge(unit, earlier[-1:], STILL_WITHIN_RAD**2 + tail)

    def compare(self, unit: np.ndarray, *, settled: bool) -> None:
        """Unless `settled`, it may be a new burst, at any point of its rise and in the last one's echo."""
        if settled:
            self._judge(unit, self.fields[-round(SETTLED_S / self._step_s) :], STILL_WITHIN_RAD**2)
        else:
            self._judge(unit, self.fields, RIGHT_WITHIN_RAD**2)

    def _judge(self, unit: np.ndarray, fields: list[np.ndarray], turn_rad2: float) -> None:
        """It fits if 1 - |f^H u|^2, for one of the fields f, is less than such a turn would make it in open air."""
        if self.reading and fields:
            unlikeness = 1 - float(np.abs(np.conj(fields) @ unit).max()) ** 2
            misfits = unlikeness > max(self.reading.sharpness * turn_rad2, LEAST_UNLIKENESS)
            self._judged_s = min(self._judged_s + self._step_s, JUDGED_S)
            self._misfit += (misfits - self._misfit) * self._step_s / self._judged_s
