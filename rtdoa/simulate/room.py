"""A fast shoebox room, with image sources for the first 60 ms and a diffuse tail; or open ground.

Positions are relative to the array's centre. Audio here is (microphones, samples).
"""

import itertools
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy

from rtdoa.arrays.geometry import MicArray
from rtdoa.arrays.response import phasors
from rtdoa.dsp import fft
from rtdoa.dsp.angles import SOUND_SPEED_M_S

EARLY_S = 0.064
LEAD_S = 0.004  # the direct sound reaches the array's centre at least this long after it starts, from any distance
MOST_REFLECTIONS, DIFFUSE_BANDS = 64, 256
_IMAGES = np.array([i for i in itertools.product(range(-4, 5), repeat=3) if 0 < np.abs(i).sum() <= 4])


@dataclass(frozen=True)
class Room:
    rt60_s: float = 0.4
    size_m: tuple[float, float, float] = (6.0, 5.0, 2.8)
    array_at_m: tuple[float, float, float] = (2.8, 2.3, 1.1)
    hardness: tuple[float, ...] = (1.0,) * 6  # each wall's reflection against the room's mean: -x, -y, -z, +x, +y, +z
    scattering: float = 0.15  # the share of early reflections that is diffuse
    treble: float = 0.8  # the level of reflections, and the reverberation time, at high frequencies against low
    table_m: float | None = None  # how far below the array a table lies
    clutter: tuple[tuple[float, float, float, float], ...] = ()  # small things nearby: x, y, z and strength

    def reach_m(self, directions: np.ndarray) -> np.ndarray:
        """How far a source can be along each unit vector, and stay inside."""
        walls = np.where(directions > 0, self.size_m, 0) - np.array(self.array_at_m)
        return 0.95 * np.min(np.abs(walls) / (np.abs(directions) + 1e-9), axis=-1)

    def reflections(self, source_m: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Where each reflection comes from, the path that it ran before that, and its gain."""
        size, at = np.array(self.size_m), np.array(self.array_at_m)
        origins = _IMAGES * size + np.where(_IMAGES % 2, size - (at + source_m), at + source_m) - at
        free_path_m = 2 / np.sum(1 / size)
        mean = np.exp(-6.91 * free_path_m / (SOUND_SPEED_M_S * self.rt60_s))  # Eyring
        walls = np.minimum(0.98, mean * np.array(self.hardness))
        bounces = np.c_[np.abs(_IMAGES // 2), np.abs((_IMAGES + 1) // 2)]
        late_s = (np.linalg.norm(origins, axis=1) - np.linalg.norm(source_m)) / SOUND_SPEED_M_S
        gains = np.prod(walls**bounces, axis=1) * np.sqrt(1 - self._diffuse_share(late_s))
        if self.table_m is not None and source_m[2] > 0:
            origins = np.r_[origins, [source_m * [1, 1, -1] - [0, 0, 2 * self.table_m]]]
            gains = np.r_[gains, 0.8 * min(1, 4 * source_m[2] / np.linalg.norm(source_m))]
        things = np.reshape(self.clutter, (-1, 4))
        before_m = np.r_[np.zeros(len(origins)), np.linalg.norm(things[:, :3] - source_m, axis=1)]
        return np.r_[origins, things[:, :3]], before_m, np.r_[gains, things[:, 3]]

    def tail(self, field: np.ndarray, distance_m: float, lead_s: float, rate_hz: int) -> np.ndarray:
        """Shapes a unit diffuse `field` into reverberation, for a direct sound of unit gain."""
        late_s = (np.arange(field.shape[1]) / rate_hz - lead_s).astype(np.float32)
        density = 4 * np.pi * SOUND_SPEED_M_S * distance_m**2 / (np.prod(self.size_m) * rate_hz)
        level = np.sqrt(np.float32(density) * self._diffuse_share(late_s) * np.clip(late_s / 0.01 - 0.2, 0, 1))
        age_s = late_s + np.float32(distance_m / SOUND_SPEED_M_S)
        length = fft.fast_length_from(field.shape[1])
        low = scipy.fft.irfft(scipy.fft.rfft(field, length) * _bass_share(length, rate_hz), length)[:, : len(level)]
        bass, treble = (np.exp(-6.91 * age_s / (self.rt60_s * share)) for share in (1, self.treble**0.5))
        return level * (low * bass + (field - low) * self.treble * treble)

    def _diffuse_share(self, late_s: np.ndarray) -> np.ndarray:
        return np.clip(self.scattering + (late_s / (EARLY_S - 2 * LEAD_S)) ** 2, 0, 1)


@dataclass(frozen=True)
class Outdoors:
    height_m: float = 1.3  # of the array above the ground, which alone reflects
    hardness: float = 0.6
    treble: float = 0.8

    def reach_m(self, directions: np.ndarray) -> np.ndarray:
        return 0.95 * self.height_m / np.maximum(-directions[..., 2], 1e-9)

    def reflections(self, source_m: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return np.array([source_m * [1, 1, -1] - [0, 0, 2 * self.height_m]]), np.zeros(1), np.array([self.hardness])


Place = Room | Outdoors | None


def lead_s(array: MicArray) -> float:
    """When the direct sound reaches the array's centre: late enough that no microphone hears it before it starts."""
    return max(LEAD_S, LEAD_S / 2 + 0.75 * array.crossing_s)


def _bass_share(length: int, rate_hz: int) -> np.ndarray:
    return (1 / (1 + (np.fft.rfftfreq(length, 1 / rate_hz) / 2000) ** 2)).astype(np.float32)


def early_response(
    place: Place, array: MicArray, source_m: np.ndarray, rate_hz: int, echo: float = 1.0, most: int = MOST_REFLECTIONS
) -> np.ndarray:
    """The direct sound, of unit gain at the array's centre, and the `most` strongest reflections, scaled by `echo`."""
    length = fft.fast_length_from(round((EARLY_S + 2 * (lead_s(array) - LEAD_S)) * rate_hz))
    distance_m, frequencies_hz = np.linalg.norm(source_m), np.fft.rfftfreq(length, 1 / rate_hz)
    origins_m, before_m, gains = place.reflections(source_m) if place else (np.zeros((0, 3)), np.zeros(0), np.zeros(0))
    origins_m, before_m = np.r_[[source_m], origins_m], np.r_[0, before_m]
    ranges_m = np.linalg.norm(origins_m, axis=1)
    late_s = (before_m + ranges_m - distance_m) / array.sound_speed_m_s
    gains = np.r_[1, echo * gains] * distance_m / (before_m + ranges_m) * (late_s < EARLY_S - 2 * LEAD_S)
    kept = np.r_[0, 1 + np.argsort(-np.abs(gains[1:]))[: min(most, np.count_nonzero(gains[1:]))]]
    arrivals = phasors(frequencies_hz, -(lead_s(array) + late_s[kept])) * gains[kept].astype(np.float32)
    if place:
        bass = _bass_share(length, rate_hz)[:, None]
        arrivals[:, 1:] *= bass + place.treble * (1 - bass)
    waves = array.steering(frequencies_hz, origins_m[kept] / ranges_m[kept, None], ranges_m[kept])
    spectrum = np.einsum("fd,fdm->mf", arrivals, waves)
    spectrum *= np.clip((0.5 - frequencies_hz / rate_hz) / 0.02, 0, 1)  # keeps fractional delays short
    return scipy.fft.irfft(spectrum, length)


def diffuse_field(array: MicArray, samples: int, rate_hz: int, rng: np.random.Generator) -> np.ndarray:
    """White noise of unit power that arrives equally from all directions."""
    length = 2 * DIFFUSE_BANDS * fft.fast_length_from(-(-samples // (2 * DIFFUSE_BANDS)))
    white = rng.standard_normal((DIFFUSE_BANDS, len(array), length // DIFFUSE_BANDS), np.float32).view(np.complex64)
    spectrum = (_diffuse_mixing(array, rate_hz) @ white).swapaxes(0, 1).reshape(len(array), -1)
    return scipy.fft.irfft(spectrum, length)[:, :samples] * (length / 2) ** 0.5


@lru_cache(4)
def _diffuse_mixing(array: MicArray, rate_hz: int) -> np.ndarray:
    coherence = array.response.diffuse((np.arange(DIFFUSE_BANDS) + 0.5) * rate_hz / (2 * DIFFUSE_BANDS))
    return np.linalg.cholesky(coherence.astype(complex) + 1e-5 * np.eye(len(array))).astype(np.complex64)
