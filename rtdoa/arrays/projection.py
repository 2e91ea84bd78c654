"""Steers a covariance to every direction of a grid at once. F frequencies, R rings, A cells of azimuth."""

import numpy as np

from rtdoa.arrays.directions import CELL_DEG, CELLS, DirectionGrid


class Projection:
    """A covariance here is the real and imaginary parts of the array's pair products, with unit magnitudes."""

    def __init__(self, grid: DirectionGrid, frequencies_hz: np.ndarray) -> None:
        waves = _plane_waves(grid, frequencies_hz)
        centred = waves - waves.mean(axis=1, keepdims=True)
        contrast = np.mean(np.sum(centred * waves, axis=2), axis=1) + 0.02 * waves.shape[2]
        by_ring = (len(waves), len(grid.rings_deg), CELLS, waves.shape[2])
        self._table = np.ascontiguousarray((centred / contrast[:, None, None]).reshape(by_ring).transpose(1, 0, 3, 2))
        self._level_waves = waves.reshape(by_ring)[:, np.abs(grid.rings_deg).argmin()].copy()

    def __call__(self, covariances: np.ndarray) -> np.ndarray:
        """(F, N, 2 * pairs) to (R, F, N, A): about 1 for a plane wave from there, and 0 for the mean direction."""
        return covariances @ self._table

    def of_level_sources(self, frequencies: slice) -> np.ndarray:
        """(F, A, A): the response in each cell of the last axis, at its best ring, to a source in each cell."""
        return (self._level_waves[frequencies] @ self._table[:, frequencies]).max(axis=0)


def _plane_waves(grid: DirectionGrid, frequencies_hz: np.ndarray) -> np.ndarray:
    """(F, R * A, 2 * pairs): the covariance that a plane wave from each cell gives."""
    first, second = grid.array.pairs
    phasors = np.zeros((len(frequencies_hz), len(grid.rings_deg) * CELLS, len(first)), np.complex64)
    # Averaging across each cell mutes pairs whose beams are so narrow that they would fall between cells.
    offsets = int(np.ceil(grid.array.aperture_m / 0.15))
    for offset_deg in CELL_DEG * ((np.arange(offsets) + 0.5) / offsets - 0.5):
        steering = grid.array.steering(frequencies_hz, grid.directions(offset_deg))
        steering /= np.abs(steering)
        for at_frequency, vectors in zip(phasors, steering, strict=True):  # one at a time stays in the cache
            at_frequency += vectors.take(first, axis=1) * (vectors.conj() / offsets).take(second, axis=1)
    return phasors.view(np.float32)
