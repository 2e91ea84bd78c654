"""How well each band's wave v matches a steering vector a: |a^H v|^2."""

from typing import NamedTuple

import numpy as np

from rtdoa.arrays.grid import DirectionGrid
from rtdoa.dsp.compiled import kernel, subroutine
from rtdoa.dsp.lanes import LANES, load, same, store
from rtdoa.features.covariance import SAY, CovarianceFrames, f4

TOWARDS_NEIGHBOUR = 0.25  # of the way. Further, and a peak grows too flat to be believed
LEAST_SAY = 0.5  # below this the treble is mostly a room's own hiss
MOST_VALUES = 10_000  # cells times microphones. A larger array's table would take too much memory and time


class SteeringTable(NamedTuple):
    """Fetching the vectors from memory is most of a match's cost, so they are kept in 16 bits, with a scale each."""

    vectors: np.ndarray  # (blocks of bands, G, M, 2, LANES): real and imaginary parts, in the order of their use
    scales: np.ndarray  # (G, padded F): 1 / their squared length

    @classmethod
    def of(cls, steering: np.ndarray) -> SteeringTable:
        """From (F, G, M), of unit length."""
        bands, cells, microphones = steering.shape
        parts = np.zeros((-(-bands // LANES) * LANES, cells, microphones, 2), np.int16)
        parts[:bands, ..., 0], parts[:bands, ..., 1] = np.rint(32767 * steering.real), np.rint(32767 * steering.imag)
        scales = 1 / (np.einsum("fgmp,fgmp->gf", parts, parts, dtype=float) + 1)
        vectors = np.moveaxis(parts.reshape(-1, LANES, cells, microphones, 2), 1, -1)
        return cls(np.ascontiguousarray(vectors), np.ascontiguousarray(scales, f4))


class TrebleSearch:
    """In the treble a beam is narrower than a cell, so a false lobe on a cell would beat the true one between cells.

    While the treble has a say, each cell is therefore also tried part of the way to each of its neighbours.
    """

    def __init__(self, grid: DirectionGrid, treble_hz: np.ndarray) -> None:
        self._grid, self._treble_hz = grid, treble_hz
        self._needed = len(treble_hz) > 0 and not grid.array.ambisonics and len(grid) * len(grid.array) <= MOST_VALUES
        self._nothing = np.zeros((0, len(grid), len(treble_hz)), f4)
        self.steer()
        if self._needed:  # compiled now, on no steps, as it would otherwise stall the stream at the first such sound
            _best_in_cells(
                np.zeros((0,) * 4, f4), self._nothing, np.zeros((0,) * 5, np.int16), np.zeros((0, 0), f4), self._nothing
            )

    def steer(self) -> None:
        self._table: SteeringTable | None = None  # made when it is wanted, which in most rooms is never

    def matches(self, frames: CovarianceFrames) -> np.ndarray:
        """(T, G, the last bands): each cell's best, and zero in a step where the treble has no say. Or no steps."""
        if not (self._needed and frames.measures[:, SAY, -1].max() > LEAST_SAY):
            return self._nothing
        if self._table is None:
            self._table = SteeringTable.of(self._grid.steering(self._treble_hz, TOWARDS_NEIGHBOUR))
        best = np.zeros((len(frames.waves), *self._nothing.shape[1:]), f4)
        _best_in_cells(frames.waves, frames.measures, *self._table, best)
        return best


@kernel
def _best_in_cells(
    waves: np.ndarray, measures: np.ndarray, vectors: np.ndarray, scales: np.ndarray, best: np.ndarray
) -> None:
    matches, tries = np.empty(scales.shape, f4), len(scales) // best.shape[1]
    for step in range(len(waves)):
        if measures[step, SAY, -1] > LEAST_SAY:
            match(waves[step], waves.shape[3] - best.shape[2], vectors, scales, matches)
            for row in range(len(matches)):
                for f in range(best.shape[2]):
                    best[step, row // tries, f] = max(best[step, row // tries, f], matches[row, f])


@subroutine
def match(waves: np.ndarray, first: int, vectors: np.ndarray, scales: np.ndarray, matches: np.ndarray) -> None:
    """Fills (G, padded F), from one step's waves, (2, M, ·), from the band `first` on."""
    bands = scales.shape[1]
    wave = np.zeros((2, waves.shape[1], bands), f4)
    for m in range(wave.shape[1]):
        for f in range(waves.shape[2] - first):
            wave[0, m, f], wave[1, m, f] = waves[0, m, first + f], waves[1, m, first + f]
    for block in range(len(vectors)):
        f = block * LANES
        for g in range(len(scales)):
            ac = bd = ad = bc = same(0)
            for m in range(wave.shape[1]):
                a, b = load(vectors, (block, g, m, 0, 0)), load(vectors, (block, g, m, 1, 0))
                c, d = load(wave, (0, m, f)), load(wave, (1, m, f))
                ac, bd, ad, bc = ac + a * c, bd + b * d, ad + a * d, bc + b * c
            real, imaginary = ac + bd, ad - bc
            store(matches, (g, f), load(scales, (g, f)) * (real * real + imaginary * imaginary))
