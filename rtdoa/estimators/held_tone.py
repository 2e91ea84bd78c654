"""One steady tone, from its start to its end, for any mode.

Once a tone fills a room its phases describe the room, so it keeps the bearing of its onset. Where the room has not bent
them, the phases of its body are the better measure, as they have been heard for longer.
"""

import math
from collections.abc import Callable

import numpy as np

from rtdoa.dsp.tone_onset import Onset
from rtdoa.estimators.rise import RIGHT_WITHIN_RAD, SETTLED_S, Rise
from rtdoa.estimators.tone_matcher import Reading
from rtdoa.report import DOUBTFUL_CONFIDENCE

ONSET_CONFIDENCE = 0.95
BODY_S, PEAK_S = 0.12, 2.5  # time constants
RINGING = 0.04  # of its peak power: below this, only the room still sounds
DIP, BUILDING_S = 0.2, 0.16  # below this share of its peak power it pauses, unless its first echoes still cancel it
SETTLE_S, PATIENCE_S, SIMILARITY = 0.6, 0.6, 0.6  # a settled field that stays less alike for this long has moved
SWELLING, FADED_IN = 2, 16  # times the onset's power: a room's echoes may add the first, but seldom the second
AGREEMENT, ONSET_BIAS_RAD2 = 7.0, 1e-3  # onset and body agree within this many times the onset's expected error
CLEANER = 0.3  # of an onset's noise
BLURRING = 0.36  # a bearing's variance is BLURRING noise / (2 sharpness)


class HeldTone:
    def __init__(
        self,
        step_s: float,
        frequency_hz: float,
        onset: Onset | None,
        last_burst: HeldTone | None = None,
        missed_s: float = 0,
    ) -> None:
        """`missed_s` is for how long it has sounded already."""
        self._learning_s = max(SETTLE_S - missed_s, SETTLED_S)
        self.frequency_hz, self.age_s, self.silent_s = frequency_hz, 0.0, 0.0
        self._step_s, self._peak_power, self._changed_s = step_s, 0.0, 0.0
        self._swells = self._has_paused = False
        self._body, self._settled = np.zeros(0), np.zeros(0)
        self._of_body: tuple[float, Reading] | None = None  # with its age when it was read
        self._own = Rise(onset, step_s, missed_s) if onset else None
        # The last burst's echo blurs this one's onset. If the source has not moved, the cleaner onset serves both.
        last = last_burst.rise if last_burst else None
        self._cleaner: Rise | None = last if last and onset and last.onset.noise < CLEANER * onset.noise else None
        if self._cleaner:
            self._cleaner.compare_anew()
        # A blurred onset agrees with almost any body, so what the room did to the last one counts.
        self._in_echo: bool = last_burst is not None and last_burst._bent
        self._bent: bool = self._in_echo  # whether the room has bent its body

    @property
    def rise(self) -> Rise | None:
        """What its bearing comes from."""
        return self._cleaner if self._own and self._cleaner and self._cleaner.holds else self._own

    @property
    def trusted(self) -> bool:
        return self.rise is not None and self.rise.holds and not self._swells

    def follow(self, power: float, phasors: np.ndarray | None, *, alone: bool = True) -> None:
        """Takes each step's mean square, with no phasors where the tone was not found.

        Unless it sounds `alone`, its field cannot show whether it has moved a little.
        """
        self.age_s += self._step_s
        growth = power / self._own.onset.power if self._own and self.age_s < SETTLE_S else 0
        self._swells = growth > SWELLING and power > 1.05 * self._peak_power
        self._peak_power += (min(power, 4 * self._peak_power) - self._peak_power) * self._step_s / PEAK_S
        self._peak_power = max(self._peak_power, power * (self.age_s < SETTLE_S))
        unit = None if phasors is None else phasors / (np.linalg.norm(phasors) + 1e-30)
        if alone:
            self._compare(unit if power >= DIP * self._peak_power else None)
        if unit is None or power < RINGING * self._peak_power:
            self.silent_s += self._step_s
            return
        self.silent_s = 0.0
        if self._body.size:
            self._body = self._body * np.exp(1j * np.angle(np.vdot(self._body, unit)) - self._step_s / BODY_S)
        self._body = power * unit + (self._body if self._body.size else 0)
        if self.age_s <= SETTLE_S or not self._settled.size:  # the room's reverberation is still building up
            self._settled = unit
        self._changed_s = 0.0 if abs(np.vdot(self._settled, unit)) >= SIMILARITY else self._changed_s + self._step_s
        if growth > FADED_IN or self._changed_s > PATIENCE_S:
            self._own = None

    def bearing(self, read: Callable[[np.ndarray, float], Reading]) -> tuple[Reading, float]:
        """Its reading, and the confidence in that if it is clear."""
        if (rise := self.rise) is None:
            reading = self._read_body(read)
            return reading, DOUBTFUL_CONFIDENCE * reading.match**2
        reading = rise.reading = rise.reading or read(rise.onset.phasors, self.frequency_hz)
        self._bent = self._in_echo or not self._agrees(rise.onset)
        if not self._bent:  # long waves' phases agree from any side, so the body may only refine the onset's bearing
            of_body = self._read_body(read)
            self._bent = all(math.dist(of_body.point, lobe) > RIGHT_WITHIN_RAD / 2 for lobe, _ in reading.lobes)
            reading = reading if self._bent else of_body
        deviations = RIGHT_WITHIN_RAD * math.sqrt(max(reading.sharpness, 0) / (BLURRING * rise.onset.noise + 1e-12))
        trust = ONSET_CONFIDENCE if self.trusted else DOUBTFUL_CONFIDENCE
        return reading, trust * math.erf(deviations) * reading.match**2

    def _compare(self, unit: np.ndarray | None) -> None:
        """After a pause may come a new burst, whose onset the echo has hidden."""
        self._has_paused |= unit is None and self.age_s > BUILDING_S
        for rise in filter(None, (self._own, self._cleaner)):
            if unit is None:
                rise.compare_anew()
            elif rise is self._own and len(rise.fields) * self._step_s < self._learning_s and not self._has_paused:
                rise.learn(unit)
            else:
                rise.compare(unit, settled=rise is self._own and not self._has_paused)

    def _read_body(self, read: Callable[[np.ndarray, float], Reading]) -> Reading:
        """Reading is most of the cost, and once the body has been heard for a while it changes slowly."""
        if self._of_body is None or self.age_s - self._of_body[0] > min(self.age_s / 3, BODY_S):
            self._of_body = self.age_s, read(self._body, self.frequency_hz)
        return self._of_body[1]

    def _agrees(self, onset: Onset) -> bool:
        """A phasor whose noise has the relative power n has a phase of variance n / 2."""
        turns = np.exp(1j * np.angle(self._body * onset.phasors.conj()))
        return bool(1 - abs(turns.mean()) ** 2 < AGREEMENT * onset.noise / 2 + ONSET_BIAS_RAD2)
