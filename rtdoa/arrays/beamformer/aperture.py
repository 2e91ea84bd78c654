"""What both beamformers take from an array: its microphones, its band, and how far apart two directions are."""

import math

import numpy as np

from rtdoa.arrays.geometry import MicArray, spread_out
from rtdoa.dsp import fft
from rtdoa.dsp.angles import unit_vectors
from rtdoa.report import Source

HOPS_PER_WINDOW = 3
BAND_HZ = (45, 20_000)
MOST_MICROPHONES = 8  # cost grows with the cube of this
MISMATCH = 0.005  # the power, against a microphone's, below which differences between microphones are faults
APART_DEG = 20.0  # nearer directions are one
CURVE_STEP_M, MOST_DISTANCES = 0.03, 12  # a wave from r away bulges by aperture^2 / 8r


class Aperture:
    def __init__(self, array: MicArray, rate_hz: int, hop_s: float) -> None:
        self.array, self._used = array, spread_out(array.positions, MOST_MICROPHONES)
        self.channels = np.take(array.channels, self._used)
        self.hop = fft.fast_length_from(round(hop_s * rate_hz))
        length = HOPS_PER_WINDOW * self.hop
        self.window = np.sqrt(np.hanning(length + 1)[:-1] * 2 / HOPS_PER_WINDOW).astype(np.float32)
        frequencies_hz = np.fft.rfftfreq(length, 1 / rate_hz)
        self.bins = slice(*np.searchsorted(frequencies_hz, BAND_HZ))
        self.frequencies_hz = frequencies_hz[self.bins]
        self.diffuse = array.response.diffuse(self.frequencies_hz)[:, self._used][..., self._used]
        count = min(int(array.aperture_m / 8 / CURVE_STEP_M), MOST_DISTANCES)
        self._distances_m = array.aperture_m * count / np.arange(1, count + 1)

    def samples(self, audio: np.ndarray) -> np.ndarray:
        """(samples, microphones). One broken sample would otherwise spoil every covariance that it enters."""
        return np.nan_to_num(audio[:, self.channels].astype(np.float32), copy=False, posinf=0, neginf=0)

    def steering(self, aims: list[Source], heard: np.ndarray) -> np.ndarray:
        """(bins, microphones, aims), at the microphones' levels in the covariance `heard`.

        A wide array also feels a wave's curve. Each aim takes the distance with the most power, sum_f a^H R a.
        """
        directions = unit_vectors([aim.azimuth for aim in aims], [aim.elevation or 0.0 for aim in aims])
        best = self._waves(directions, None)
        for distance_m in self._distances_m:
            nearer = self._waves(directions, np.full(len(aims), distance_m))
            powers = [np.sum(waves.conj() * (heard @ waves), axis=(0, 1)).real for waves in (nearer, best)]
            best = np.where(powers[0] > powers[1], nearer, best)
        return best * np.sqrt(heard.diagonal(axis1=1, axis2=2).real)[..., None]

    def apart_deg(self, one: Source, other: Source) -> float:
        """As the array feels it: a flat one's elevations wander, and count for little."""
        points = (self.array.coverage.point_at(each.azimuth, each.elevation or 0.0) for each in (one, other))
        return math.degrees(math.dist(*points))

    def _waves(self, directions: np.ndarray, distances_m: np.ndarray | None) -> np.ndarray:
        """With levels only as far as they tell direction."""
        waves = self.array.steering(self.frequencies_hz, directions, distances_m)[..., self._used].mT
        cues, typical = self.array.response.level_cues, np.sqrt(self.diffuse.diagonal(axis1=1, axis2=2).real)
        return waves / ((1 - cues) * np.abs(waves) + cues * typical[..., None])
