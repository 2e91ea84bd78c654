"""What an array hears of a wave, by frequency and direction.

Everything asks this for its delays, but for `health.fit`, which also needs their slopes.
Shapes: F frequencies, D directions, M microphones. Directions are unit vectors towards the source, in the array's own
frame, and a microphone that hears the wave early has a positive phase.
"""

from abc import ABC, abstractmethod
from functools import lru_cache
from typing import Literal

import numpy as np

from rtdoa.dsp.lattices import even_sphere

Ambisonics = Literal["ambix", "fuma"]
_PATTERNS: dict[Ambisonics, np.ndarray] = {  # each channel's share of 1, x, y and z
    "ambix": np.eye(4)[[0, 2, 3, 1]],
    "fuma": np.diag([0.5**0.5, 1, 1, 1]),
}


class Response(ABC):
    level_cues = 0.0  # 0 where only the phases tell direction, to 1 where the levels tell as much

    @abstractmethod
    def __call__(
        self, frequencies_hz: np.ndarray, directions: np.ndarray, distances_m: np.ndarray | None = None
    ) -> np.ndarray:
        """(F, D, M), for a wave of unit amplitude at the array's centre. Only open air heeds the distances."""

    def diffuse(self, frequencies_hz: np.ndarray) -> np.ndarray:
        """(F, M, M): the covariance of sound from all sides alike, which is the mean of a a^H over the sphere."""
        waves = self(frequencies_hz, even_sphere(200))
        return waves.mT @ waves.conj() / waves.shape[1]


class OpenAir(Response):
    """a_m = r / r_m exp(j k (r - r_m)), which from afar is exp(j k u . p_m)."""

    def __init__(self, positions_m: np.ndarray, sound_speed_m_s: float) -> None:
        self._positions_m, self._sound_speed_m_s = positions_m - positions_m.mean(axis=0), sound_speed_m_s

    def __call__(
        self, frequencies_hz: np.ndarray, directions: np.ndarray, distances_m: np.ndarray | None = None
    ) -> np.ndarray:
        if distances_m is None:
            return phasors(frequencies_hz, directions @ self._positions_m.T / self._sound_speed_m_s)
        ranges_m = distances_m[:, None]
        paths_m = np.linalg.norm((ranges_m * directions)[:, None] - self._positions_m, axis=2) + 1e-6
        waves = phasors(frequencies_hz, (ranges_m - paths_m) / self._sound_speed_m_s)
        waves *= (ranges_m / paths_m).astype(np.float32)
        return waves

    def diffuse(self, frequencies_hz: np.ndarray) -> np.ndarray:
        distances_m = np.linalg.norm(self._positions_m[:, None] - self._positions_m, axis=2)
        return np.sinc(2 * frequencies_hz[:, None, None] * distances_m / self._sound_speed_m_s)


class RigidSphere(Response):
    """a_m = sum_n (2n + 1) j^(n - 1) P_n(u . p_m / R) / ((kR)^2 h_n'(kR)), with h_n the outgoing Hankel function."""

    level_cues = 0.5

    def __init__(self, positions_m: np.ndarray, sound_speed_m_s: float) -> None:
        radii_m = np.linalg.norm(positions_m, axis=1, keepdims=True)
        self._normals, self._radius_s = positions_m / radii_m, float(radii_m.mean()) / sound_speed_m_s

    def __call__(
        self, frequencies_hz: np.ndarray, directions: np.ndarray, distances_m: np.ndarray | None = None
    ) -> np.ndarray:
        modes = _sphere_modes(tuple((2 * np.pi * self._radius_s * frequencies_hz).tolist()))
        legendre = np.polynomial.legendre.legvander(directions @ self._normals.T, modes.shape[1] - 1)
        return np.tensordot(modes, legendre.astype(np.float32), (1, 2))


@lru_cache(8)
def _sphere_modes(sizes: tuple[float, ...]) -> np.ndarray:
    """(F, orders), for each kR. The recurrence runs on h_(n-1) / h_n and 1 / h_n, as h_n itself would overflow."""
    size = np.maximum(sizes, 1e-3)
    ratio, inverse, modes = -1j + 0 * size, -1j * size * np.exp(1j * size), []
    for order in range(int(1.1 * size.max()) + 10):
        modes.append((2 * order + 1) * 1j ** (order - 1.0) * inverse / (size**2 * (ratio - (order + 1) / size)))
        ratio = 1 / ((2 * order + 1) / size - ratio)
        inverse = inverse * ratio
    table = np.transpose(modes)
    return (table * (np.abs(table) > 1e-12)).astype(np.complex64)  # denormal numbers are slow


class Ambisonic(Response):
    """First order: the pressure, and the direction's three components."""

    level_cues = 1.0

    def __init__(self, convention: Ambisonics) -> None:
        self._patterns = _PATTERNS[convention]

    def __call__(
        self, frequencies_hz: np.ndarray, directions: np.ndarray, distances_m: np.ndarray | None = None
    ) -> np.ndarray:
        gains = self._patterns[:, 0] + directions @ self._patterns[:, 1:].T
        return np.tile(gains.astype(np.complex64), (len(frequencies_hz), 1, 1))


def phasors(frequencies_hz: np.ndarray, leads_s: np.ndarray) -> np.ndarray:
    """exp(2 pi j f t), as (F, *leads_s.shape). In single precision, cos and sin are many times faster than exp."""
    phases = np.multiply.outer((2 * np.pi * frequencies_hz).astype(np.float32), leads_s.astype(np.float32))
    waves = np.empty(phases.shape, np.complex64)
    waves.real, waves.imag = np.cos(phases), np.sin(phases)
    return waves


def interpolated(frequencies_hz: np.ndarray, knots_hz: np.ndarray, table: np.ndarray) -> np.ndarray:
    """A table of three axes, linearly along the first. Past the ends it stays level."""
    place = np.interp(frequencies_hz, knots_hz, np.arange(len(knots_hz)))
    below = np.minimum(place.astype(int), len(knots_hz) - 2)
    share = (place - below)[:, None, None].astype(np.float32)
    return (1 - share) * table[below] + share * table[below + 1]
