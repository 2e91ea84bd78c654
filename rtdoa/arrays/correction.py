"""How a real array departs from its drawing, as a smooth function of frequency and direction."""

from dataclasses import dataclass, replace

import numpy as np

from rtdoa.arrays.gaps import vouched_for
from rtdoa.arrays.response import Response, RigidSphere, interpolated
from rtdoa.dsp.angles import angles_deg
from rtdoa.storage import check_shapes

MOST_TERMS = 128
SHADED = 0.3  # nepers: a gain that varies this much with direction is a body's


def harmonics(directions: np.ndarray, order: int, heights: int = 1) -> np.ndarray:
    """Basis functions (..., terms) of unit vectors (..., 3), on the horizon 1, cos a, sin a, cos 2a and so on.

    They fade with elevation as a misplaced microphone's delay does, so a fit on the horizon extends above it.
    With more `heights`, they come again times z, times z^2 and so on.
    """
    powers = (directions[..., :1] + 1j * directions[..., 1:2]) ** np.arange(order + 1)
    level = np.delete(powers.view(float), 1, axis=-1)  # sin 0a is always zero
    return np.concatenate([level * directions[..., 2:] ** height for height in range(heights)], axis=-1)


@dataclass(frozen=True, eq=False)
class Correction:
    """The factor exp(sum_k h_k(u) (log_gain_k + j phase_k)) on each microphone's response to a direction u.

    It fades to 1 away from `taken_deg`: on an arc, a body's delay cannot be told from a microphone's own.
    """

    frequencies_hz: np.ndarray
    log_gain: np.ndarray  # (frequencies, microphones, terms of `harmonics`)
    phase_rad: np.ndarray  # the same, with its own number of terms
    frame: np.ndarray  # turns the array's own coordinates into those of `harmonics`
    heights: int = 1
    taken_deg: np.ndarray | None = None  # azimuths in that frame, if they leave out part of the circle

    def __post_init__(self) -> None:
        check_shapes((self.frequencies_hz, (None,)), (self.log_gain, (self.frequencies_hz.size, None, None)))
        check_shapes((self.phase_rad, (*self.log_gain.shape[:2], None)), (self.frame, (3, 3)))
        if self.taken_deg is not None:
            check_shapes((self.taken_deg, (self.taken_deg.size or 1,)))
        sane = np.abs(self.log_gain).sum(axis=2).max(initial=0) < 40 and np.abs(self.frame).max() < 1.01
        odd = all(
            self.heights > 0 and table.shape[2] in range(self.heights, MOST_TERMS, 2 * self.heights)
            for table in (self.log_gain, self.phase_rad)
        )
        if not (sane and odd and len(self.log_gain) > 1):
            raise ValueError("Expected a measured response")

    def factors(self, frequencies_hz: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """(frequencies, directions, microphones)."""
        own = directions @ self.frame.T
        shares = 1 if self.taken_deg is None else vouched_for(self.taken_deg, angles_deg(own)[0])[:, None]

        def summed(table: np.ndarray) -> np.ndarray:
            terms = shares * harmonics(own, table.shape[2] // self.heights // 2, self.heights)
            return (terms @ self._at(frequencies_hz, table).mT).astype("f4")

        log_gain, phase_rad = summed(self.log_gain), summed(self.phase_rad)
        return np.exp(log_gain) * (np.cos(phase_rad) + 1j * np.sin(phase_rad))

    def own_phase_rad(self, frequencies_hz: np.ndarray) -> np.ndarray:
        """(frequencies, microphones): the part of each microphone's phase that is the same from every direction."""
        return self._at(frequencies_hz, self.phase_rad)[..., 0]

    def of_microphones(self, kept: list[int]) -> Correction:
        return replace(self, log_gain=self.log_gain[:, kept], phase_rad=self.phase_rad[:, kept])

    def _at(self, frequencies_hz: np.ndarray, table: np.ndarray) -> np.ndarray:
        return interpolated(frequencies_hz, self.frequencies_hz, table)


class Corrected(Response):
    def __init__(self, drawn: Response, correction: Correction) -> None:
        self._drawn, self._correction = drawn, correction
        shaded = np.abs(correction.log_gain[..., 1:]).max(initial=0) > SHADED
        self.level_cues = max(drawn.level_cues, RigidSphere.level_cues * shaded)

    def __call__(
        self, frequencies_hz: np.ndarray, directions: np.ndarray, distances_m: np.ndarray | None = None
    ) -> np.ndarray:
        factors = self._correction.factors(frequencies_hz, directions)
        return self._drawn(frequencies_hz, directions, distances_m) * factors
