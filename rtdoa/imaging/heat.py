"""The probability of a source, and the level of sound, at each pixel of a projection."""

import numpy as np

from rtdoa.arrays.geometry import MicArray
from rtdoa.arrays.grid import DirectionGrid
from rtdoa.dsp.angles import unit_vectors
from rtdoa.dsp.frames import TINY, step_samples
from rtdoa.features.bands import Band, Bands
from rtdoa.imaging.projections import Projection, pixel_directions
from rtdoa.report import DirectionMap

PROBABILITY_PIXELS, LEVEL_PIXELS = 6000, 1300
LEAST_PROBABILITY = 0.01
CELL_WIDTH, CELL_PEAK = 0.55, 0.6  # in spacings; the height that a sure source's cells then add up to


class ProbabilityMap:
    """min(1, sum_k p_k exp(-d_k^2 / 2 w^2) / CELL_PEAK), where d_k is the pixel's distance from cell k, as points.

    So a source is drawn long in the way that the array is unsure of it, as a flat one is of height near its plane.
    """

    def __init__(self, projection: Projection, array: MicArray) -> None:
        self._array, self._width = array, CELL_WIDTH * DirectionGrid(array).spacing
        self._points = np.nan_to_num(self._as_points(pixel_directions(projection, PROBABILITY_PIXELS)), nan=1e3)
        self._halves = np.square(self._points).sum(axis=-1, keepdims=True) / 2

    def __call__(self, cells: DirectionMap) -> np.ndarray:
        return np.minimum(self.heights(cells) / np.float32(CELL_PEAK), 1)

    def heights(self, cells: DirectionMap) -> np.ndarray:
        """The sum alone."""
        likely = cells.probabilities >= LEAST_PROBABILITY
        points = self._as_points(unit_vectors(cells.azimuths_deg[likely], cells.elevations_deg[likely]))
        exponents = self._points @ points.T - self._halves - np.square(points).sum(axis=-1) / 2
        return np.exp(np.maximum(exponents, -30)) @ cells.probabilities[likely].astype(np.float32)

    def _as_points(self, directions: np.ndarray) -> np.ndarray:
        return (self._array.coverage.points(directions @ self._array.rotation) / self._width).astype(np.float32)


class LevelMap:
    """Delay and sum: 10 log sum_f a^H R_f a / |a|^4, in dBFS. Towards a lone source it is that source's own level."""

    def __init__(self, projection: Projection, array: MicArray, rate_hz: int, band_hz: Band) -> None:
        """Unless a band is given, it leaves out waves over twice as long as the array, which would blur all else."""
        resolved_hz = min(10 * array.lowest_hz, rate_hz / 4)
        self._bands, self._step = Bands(array, rate_hz, band_hz or (resolved_hz, np.inf)), step_samples(rate_hz)
        directions = pixel_directions(projection, LEVEL_PIXELS)
        self._shown = np.isfinite(directions[..., 0])
        steering = array.steering(self._bands.centres_hz, directions[self._shown])
        self._weights = (steering / np.square(np.abs(steering)).sum(axis=2, keepdims=True)).astype(np.complex64)
        self.band_hz = self._bands.edges[[0, -1]] * self._bands.stft.bin_hz
        self._channels = list(array.channels)

    def __call__(self, audio: np.ndarray) -> np.ndarray:
        """From the end of (samples, channels). It is NaN where the projection shows nothing."""
        stft, edges = self._bands.stft, self._bands.edges
        stft.restart()
        whole = np.nan_to_num(audio[len(audio) % self._step :, self._channels].T)
        spectra = stft.push(whole)[:, 1:].transpose(2, 0, 1)  # (bins, microphones, frames)
        covariances = np.add.reduceat((spectra @ spectra.conj().mT)[: edges[-1]], edges[:-1]) / spectra.shape[2]
        steered = (self._weights @ covariances.mT.astype(np.complex64)).view(np.float32)
        levels_db = np.full(self._shown.shape, np.nan, np.float32)
        power = np.einsum("fgm,fgm->g", self._weights.view(np.float32), steered)
        levels_db[self._shown] = 10 * np.log10(np.maximum(power, TINY))
        return levels_db
