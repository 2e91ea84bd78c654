"""One steady tone, from its start to its end, for any mode.

Once a tone fills a room its phases describe the room, so it keeps the bearing of its onset. Where the room has not bent
them, the phases of its body are the better measure, as they have been heard for longer.
"""

from collections.abc import Callable

import numpy as np

from rtdoa.dsp.tone_onset import Onset
from rtdoa.estimators.tone_matcher import Reading
from rtdoa.report import DOUBTFUL_CONFIDENCE

ONSET_CONFIDENCE = 0.95
BODY_S, PEAK_S = 0.12, 2.5  # time constants
RINGING = 0.04  # of its peak power: below this, only the room still sounds
SETTLE_S, PATIENCE_S, SIMILARITY = 0.6, 0.6, 0.6  # a settled field that stays less alike for this long has moved
SWELLING, FADED_IN = 2, 16  # times the onset's power: a room's echoes may add the first, but seldom the second
AGREEMENT, ONSET_BIAS_RAD2 = 7.0, 1e-3  # onset and body agree within this many times the onset's expected error


class HeldTone:
    def __init__(self, step_s: float, frequency_hz: float, onset: Onset | None) -> None:
        self.frequency_hz, self.onset = frequency_hz, onset
        self.age_s, self.silent_s = 0.0, 0.0
        self._step_s, self._peak_power, self._changed_s = step_s, 0.0, 0.0
        self._swells = False
        self._body, self._settled = np.zeros(0), np.zeros(0)
        self._at_onset: Reading | None = None
        self._of_body: tuple[float, Reading] | None = None  # with its age when it was read

    def follow(self, power: float, phasors: np.ndarray | None) -> None:
        """Takes each step's mean square, with no phasors where the tone was not found."""
        self.age_s += self._step_s
        growth = power / self.onset.power if self.onset and self.age_s < SETTLE_S else 0
        self._swells = growth > SWELLING and power > 1.05 * self._peak_power
        if growth > FADED_IN:
            self.onset = None
        self._peak_power += (min(power, 4 * self._peak_power) - self._peak_power) * self._step_s / PEAK_S
        self._peak_power = max(self._peak_power, power * (self.age_s < SETTLE_S))
        if phasors is None or power < RINGING * self._peak_power:
            self.silent_s += self._step_s
            return
        self.silent_s, unit = 0.0, phasors / (np.linalg.norm(phasors) + 1e-30)
        if self._body.size:
            self._body = self._body * np.exp(1j * np.angle(np.vdot(self._body, unit)) - self._step_s / BODY_S)
        self._body = power * unit + (self._body if self._body.size else 0)
        if self.age_s <= SETTLE_S or not self._settled.size:  # the room's reverberation is still building up
            self._settled = unit
        self._changed_s = 0.0 if abs(np.vdot(self._settled, unit)) >= SIMILARITY else self._changed_s + self._step_s
        if self._changed_s > PATIENCE_S:
            self.onset = None

    def bearing(self, read: Callable[[np.ndarray, float], Reading]) -> tuple[Reading, float]:
        """Its reading, and the confidence in that if it is clear."""
        if self.onset is None:
            reading = self._read_body(read)
            return reading, DOUBTFUL_CONFIDENCE * reading.match**2
        if self._agrees(self.onset):
            reading = self._read_body(read)
        else:
            reading = self._at_onset = self._at_onset or read(self.onset.phasors, self.frequency_hz)
        return reading, (DOUBTFUL_CONFIDENCE if self._swells else ONSET_CONFIDENCE) * reading.match**2

    def _read_body(self, read: Callable[[np.ndarray, float], Reading]) -> Reading:
        """Reading is most of the cost, and once the body has been heard for a while it changes slowly."""
        if self._of_body is None or self.age_s - self._of_body[0] > min(self.age_s / 3, BODY_S):
            self._of_body = self.age_s, read(self._body, self.frequency_hz)
        return self._of_body[1]

    def _agrees(self, onset: Onset) -> bool:
        """A phasor whose noise has the relative power n has a phase of variance n / 2."""
        turns = np.exp(1j * np.angle(self._body * onset.phasors.conj()))
        return bool(1 - abs(turns.mean()) ** 2 < AGREEMENT * onset.noise / 2 + ONSET_BIAS_RAD2)
