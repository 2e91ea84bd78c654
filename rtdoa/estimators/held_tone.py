"""One steady tone, from its start to its end, for any mode.

Once a tone fills a room its phases describe the room, so it keeps the bearing of its onset. Where the room has not bent
them, the phases of its body are the better measure, as they have been heard for longer.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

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
DIP, BUILDING_S = 0.2, 0.16  # below this share of its peak power it pauses, unless its first echoes still cancel it
SAME_FIELD = 0.03  # an unlikeness
UNMOVED = 0.3  # of an onset's noise
RIGHT_WITHIN_RAD, BLURRING = math.radians(10), 0.36  # a bearing's variance is BLURRING noise / (2 sharpness)


class _Rise(NamedTuple):
    onset: Onset
    fields: list[np.ndarray]  # each step's phasors, at unit length, until they settle

    def unlikeness(self, unit: np.ndarray) -> float:
        """1 - |f^H u|^2, for the field f that is most like it."""
        return 1 - float(max((abs(np.vdot(field, unit)) for field in self.fields), default=1)) ** 2


class HeldTone:
    def __init__(
        self, step_s: float, frequency_hz: float, onset: Onset | None, last_burst: HeldTone | None = None
    ) -> None:
        self.frequency_hz, self.onset = frequency_hz, onset
        self.age_s, self.silent_s = 0.0, 0.0
        self._step_s, self._peak_power, self._changed_s = step_s, 0.0, 0.0
        self._swells = False
        self._paused = self._unproven = False  # since it was last known to be the same; and has sounded since
        self._body, self._settled = np.zeros(0), np.zeros(0)
        self._at_onset: Reading | None = None
        self._rise = _Rise(onset, []) if onset else None
        self._last_rise = last_burst._rise if last_burst else None
        # An onset that an echo has blurred agrees with almost any body, so what the room did to the last one counts.
        self._in_echo: bool = last_burst is not None and last_burst._bent
        self._bent: bool = self._in_echo  # whether the room has bent its body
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
        sounds_fully = phasors is not None and power >= DIP * self._peak_power
        self._paused |= not sounds_fully and self.age_s > BUILDING_S
        if phasors is None or power < RINGING * self._peak_power:
            self.silent_s += self._step_s
            return
        self.silent_s, unit = 0.0, phasors / (np.linalg.norm(phasors) + 1e-30)
        if self._paused and sounds_fully and self._rise:  # this may be a new burst, whose onset the echo has hidden
            self._paused = self._unproven = self._rise.unlikeness(unit) > SAME_FIELD
        if self._body.size:
            self._body = self._body * np.exp(1j * np.angle(np.vdot(self._body, unit)) - self._step_s / BODY_S)
        self._body = power * unit + (self._body if self._body.size else 0)
        if self.age_s <= SETTLE_S or not self._settled.size:  # the room's reverberation is still building up
            self._settled = unit
            if not self._paused:
                self._compare_with_last_burst(unit)
        self._changed_s = 0.0 if abs(np.vdot(self._settled, unit)) >= SIMILARITY else self._changed_s + self._step_s
        if self._changed_s > PATIENCE_S:
            self.onset = None

    def bearing(self, read: Callable[[np.ndarray, float], Reading]) -> tuple[Reading, float]:
        """Its reading, and the confidence in that if it is clear."""
        if self.onset is None:
            reading = self._read_body(read)
            return reading, DOUBTFUL_CONFIDENCE * reading.match**2
        self._bent = self._in_echo or not self._agrees(self.onset)
        if self._bent:
            reading = self._at_onset = self._at_onset or read(self.onset.phasors, self.frequency_hz)
        else:
            reading = self._read_body(read)
        within = math.erf(
            RIGHT_WITHIN_RAD * math.sqrt(max(reading.sharpness, 0) / (BLURRING * self.onset.noise + 1e-12))
        )
        return reading, (
            DOUBTFUL_CONFIDENCE if self._swells or self._unproven else ONSET_CONFIDENCE
        ) * within * reading.match**2

    def _compare_with_last_burst(self, unit: np.ndarray) -> None:
        """A burst's onset is blurred by the last one's echo. If its field builds up as that one's did, more closely
        than the blur, the source has not moved, and the cleaner onset serves both."""
        own, last = self._rise, self._last_rise
        if own is None or own is last or self.onset is None:
            return
        own.fields.append(unit)
        if last and last.fields and max(last.onset.noise, last.unlikeness(unit)) < UNMOVED * own.onset.noise:
            self.onset, self._rise, self._at_onset = last.onset._replace(power=own.onset.power), last, None

    def _read_body(self, read: Callable[[np.ndarray, float], Reading]) -> Reading:
        """Reading is most of the cost, and once the body has been heard for a while it changes slowly."""
        if self._of_body is None or self.age_s - self._of_body[0] > min(self.age_s / 3, BODY_S):
            self._of_body = self.age_s, read(self._body, self.frequency_hz)
        return self._of_body[1]

    def _agrees(self, onset: Onset) -> bool:
        """A phasor whose noise has the relative power n has a phase of variance n / 2."""
        turns = np.exp(1j * np.angle(self._body * onset.phasors.conj()))
        return bool(1 - abs(turns.mean()) ** 2 < AGREEMENT * onset.noise / 2 + ONSET_BIAS_RAD2)
