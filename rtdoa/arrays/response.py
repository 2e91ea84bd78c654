"""How a real array departs from its drawing, as a smooth function of frequency and direction."""

from dataclasses import dataclass, replace

import numpy as np

from rtdoa.storage import check_shapes

MOST_TERMS = 128


def harmonics(directions: np.ndarray, order: int) -> np.ndarray:
    """Basis functions (..., terms) of unit vectors (..., 3), on the horizon 1, cos a, sin a, cos 2a and so on.

    They fade with elevation as a misplaced microphone's delay does, so a fit on the horizon extends above it.
    """
    powers = (directions[..., :1] + 1j * directions[..., 1:2]) ** np.arange(order + 1)
    return np.delete(powers.view(float), 1, axis=-1)  # sin 0a is always zero


@dataclass(frozen=True, eq=False)
class Response:
    frequencies_hz: np.ndarray
    gain: np.ndarray  # (frequencies, microphones, 1)
    phase_rad: np.ndarray  # (frequencies, microphones, terms of `harmonics`)
    frame: np.ndarray  # turns the array's own coordinates into those of `harmonics`

    def __post_init__(self) -> None:
        check_shapes((self.frequencies_hz, (None,)), (self.gain, (self.frequencies_hz.size, None, 1)))
        check_shapes((self.phase_rad, (*self.gain.shape[:2], None)), (self.frame, (3, 3)))
        sane = (self.gain > 0).all() and np.abs(self.frame).max() < 1.01
        if not (sane and len(self.gain) > 1 and self.phase_rad.shape[2] in range(1, MOST_TERMS, 2)):
            raise ValueError("Expected a measured response")

    def correction(self, frequencies_hz: np.ndarray, own_directions: np.ndarray) -> np.ndarray:
        """Factors (frequencies, directions, microphones) on the free-field steering vectors."""
        basis = harmonics(own_directions @ self.frame.T, self.phase_rad.shape[-1] // 2)
        phase_rad = (basis @ self._at(frequencies_hz, self.phase_rad).mT).astype(np.float32)
        return self._at(frequencies_hz, self.gain).mT.astype(np.float32) * (np.cos(phase_rad) + 1j * np.sin(phase_rad))

    def own_phase_rad(self, frequencies_hz: np.ndarray) -> np.ndarray:
        """(frequencies, microphones): the part of each microphone's phase that is the same from every direction."""
        return self._at(frequencies_hz, self.phase_rad)[..., 0]

    def of_microphones(self, kept: list[int]) -> "Response":
        return replace(self, gain=self.gain[:, kept], phase_rad=self.phase_rad[:, kept])

    def _at(self, frequencies_hz: np.ndarray, table: np.ndarray) -> np.ndarray:
        place = np.interp(frequencies_hz, self.frequencies_hz, np.arange(len(self.frequencies_hz)))
        below = np.minimum(place.astype(int), len(self.frequencies_hz) - 2)
        share = (place - below)[:, None, None]
        return (1 - share) * table[below] + share * table[below + 1]
