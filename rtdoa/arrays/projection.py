"""Steers a covariance to every direction of a grid at once. F frequencies, R rings, A cells of azimuth."""

import numpy as np

from rtdoa.arrays.directions import CELL_DEG, CELLS, DirectionGrid

AT_ONCE = 8  # frequencies, so that building the table takes little more memory than the table


class Projection:
    """A covariance here is the real and imaginary parts of the array's pair products, with unit magnitudes."""

    def __init__(self, grid: DirectionGrid, frequencies_hz: np.ndarray) -> None:
        self._grid, self._frequencies_hz, parts = grid, frequencies_hz, 2 * len(grid.array.pairs[0])
        self._table = np.empty((len(grid.rings_deg), len(frequencies_hz), parts, CELLS), np.float32)
        for start in range(0, len(frequencies_hz), AT_ONCE):
            waves = _plane_waves(grid, frequencies_hz[start : start + AT_ONCE], grid.rings_deg)
            centred = waves - waves.mean(axis=1, keepdims=True)
            contrast = np.mean(np.sum(centred * waves, axis=2), axis=1) + 0.02 * parts
            by_ring = (centred / contrast[:, None, None]).reshape(len(waves), -1, CELLS, parts)
            self._table[:, start : start + AT_ONCE] = by_ring.transpose(1, 0, 3, 2)

    def __call__(self, covariances: np.ndarray) -> np.ndarray:
        """(F, N, 2 * pairs) to (R, F, N, A): about 1 for a plane wave from there, and 0 for the mean direction."""
        return covariances @ self._table

    def of_level_sources(self, frequencies: slice) -> np.ndarray:
        """(F, A, A): the response in each cell of the last axis, at its best ring, to a source in each cell."""
        level_deg = self._grid.rings_deg[[np.abs(self._grid.rings_deg).argmin()]]
        waves = _plane_waves(self._grid, self._frequencies_hz[frequencies], level_deg)
        return (waves @ self._table[:, frequencies]).max(axis=0)


def _plane_waves(grid: DirectionGrid, frequencies_hz: np.ndarray, rings_deg: np.ndarray) -> np.ndarray:
    """(F, R * A, 2 * pairs): the covariance that a plane wave from each cell gives."""
    first, second = grid.array.pairs
    phasors = np.zeros((len(frequencies_hz), len(rings_deg) * CELLS, len(first)), np.complex64)
    # Averaging across each cell mutes pairs whose beams are so narrow that they would fall between cells.
    offsets = int(np.ceil(grid.array.aperture_m / 0.15))
    for offset_deg in CELL_DEG * ((np.arange(offsets) + 0.5) / offsets - 0.5):
        steering = grid.array.steering(frequencies_hz, grid.directions(rings_deg, offset_deg))
        steering /= np.abs(steering)
        phasors += steering.take(first, axis=2) * (steering.conj() / offsets).take(second, axis=2)
    return phasors.view(np.float32)
