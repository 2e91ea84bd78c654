"""Each band's vote for the cells of the grid, and the few cells that are worth the network's time.

Those cells sit in slots, and keep their slot while they stay, so that the network's memory of them lasts.
"""

from typing import NamedTuple

import numpy as np

from rtdoa.arrays.grid import DirectionGrid
from rtdoa.dsp.compiled import kernel, subroutine
from rtdoa.dsp.lanes import LANES, Lanes, larger, load, same, store
from rtdoa.features.bands import Bands
from rtdoa.features.covariance import AUDIBLE, COHERENCE, ONSET, SAY, CovarianceFrames, f4
from rtdoa.features.matching import SteeringTable, TrebleSearch, match

SLOT_CHANNELS = 11
TALLIES_KEPT = (f4(0.6), f4(0.94), f4(0.94))  # a step: of recent onsets, of older ones, and of steady sound
TALLY_SHARES = (f4(0.35), f4(1.0), f4(0.6))  # their say in which cells get a slot
HELD_BONUS, NEIGHBOUR_SHARE = f4(1.4), f4(0.45)
PEAK, AMBIGUITY = range(2)  # the rows of `Votes.fits`


class Votes(NamedTuple):
    cells: np.ndarray  # (T, K)
    closeness: np.ndarray  # (T, K, F): 1 at the band's best cell, falling towards 0; times its say
    slots: np.ndarray  # (T, K, SLOT_CHANNELS). The first is 1 where the cell is new to its slot
    places: np.ndarray  # (T, K, 3): the cells' points, in spacings
    fits: np.ndarray  # (T, 2, F): the best match, and how many cells come near it


class Voter:
    def __init__(self, grid: DirectionGrid, bands: Bands, slots: int | None = None) -> None:
        # More slots find fainter sources, and more microphones can afford them.
        self.slots = min(slots or 32 + 4 * min(len(grid.array), 10), len(grid))
        self._grid, self._frequencies_hz = grid, bands.centres_hz
        self._treble = TrebleSearch(grid, bands.centres_hz[bands.first_treble :])
        steering = self.steer()
        sample = np.arange(0, len(grid), 1 + len(grid) // 256)
        some, beside = steering[:, sample], steering[:, grid.neighbours[sample, 0]]
        # How far the match falls: on average over all cells, and from one cell to the next.
        self.contrast = 1.01 - np.square(np.abs(some.mT @ some.conj() / len(sample))).sum(axis=(1, 2))
        self.coarseness = np.maximum(1 - np.square(np.abs(np.sum(some * beside.conj(), axis=2))).mean(axis=1), 1e-6)
        self._falls = np.zeros(self._table.scales.shape[1], f4)
        self._falls[: len(bands)] = 0.625 / (self.contrast + 0.01 + 1.5 * self.coarseness)
        self._of_grid = grid.neighbours, grid.points, grid.spacing
        self.restart()

    def steer(self) -> np.ndarray:
        """Reads the grid's steering vectors, (F, G, M), as they are now."""
        steering = self._grid.steering(self._frequencies_hz)
        self._table = SteeringTable.of(steering)
        self._treble.steer()
        return steering

    def restart(self) -> None:
        self._tallies = np.zeros((len(TALLIES_KEPT), len(self._grid)), f4)
        self._held = np.full(self.slots, -1, np.int32)

    def push(self, frames: CovarianceFrames) -> Votes:
        heard = frames.waves, frames.measures, self._treble.matches(frames)
        tables = *self._table, self._falls, self.contrast, *self._of_grid
        return Votes(*_votes(*heard, *tables, self._tallies, self._held))


@kernel
def _votes(
    waves: np.ndarray,
    measures: np.ndarray,
    treble: np.ndarray,
    vectors: np.ndarray,
    scales: np.ndarray,
    falls: np.ndarray,
    contrast: np.ndarray,
    neighbours: np.ndarray,
    points: np.ndarray,
    spacing: float,
    tallies: np.ndarray,
    held: np.ndarray,
) -> tuple[np.ndarray, ...]:
    steps, bands = len(waves), len(contrast)
    cells, closeness = np.empty((steps, len(held)), np.int32), np.empty((steps, len(held), bands), f4)
    slots, fits = np.empty((steps, len(held), SLOT_CHANNELS), f4), np.empty((steps, 2, bands), f4)
    places = np.empty((steps, len(held), 3), f4)
    dense = np.empty(scales.shape, f4)
    for step in range(steps):
        match(waves[step], np.int64(0), vectors, scales, dense)  # a literal 0 would compile it a second time
        for g in range(len(dense) if len(treble) else 0):
            for f in range(1, treble.shape[2] + 1):
                dense[g, bands - f] = max(dense[g, bands - f], treble[step, g, -f])
        peak, ambiguity = _closeness(falls, dense)
        _tally(dense, peak, ambiguity, contrast, measures[step], tallies)
        _fill_slots(tallies, neighbours, held, slots[step, :, 0])
        _describe_slots(tallies, neighbours, points, held, slots[step])
        for k in range(len(held)):
            cells[step, k] = held[k]
            for axis in range(3):
                places[step, k, axis] = points[held[k], axis] / spacing
            for f in range(bands):
                closeness[step, k, f] = measures[step, SAY, f] * dense[held[k], f]
        for f in range(bands):
            fits[step, PEAK, f], fits[step, AMBIGUITY, f] = peak[f], ambiguity[f]
    return cells, closeness, slots, places, fits


@subroutine
def _closeness(falls: np.ndarray, dense: np.ndarray) -> tuple[np.ndarray, ...]:
    """Turns matches (G, F) into c = max(0.05, 1 - fall (peak - match))^4. Gives the peak, and the votes' sum, of c^4.

    With less than 0.05, the votes would be denormal numbers, which are slow.
    """
    peak, ambiguity = np.empty_like(falls), np.empty_like(falls)
    for f in range(0, len(falls), LANES):
        top, votes, fall = same(0), same(0), load(falls, (f,))
        for g in range(len(dense)):
            top = larger(load(dense, (g, f)), top)
        for g in range(len(dense)):
            close = _fourth_power(larger(same(1) - fall * (top - load(dense, (g, f))), same(0.05)))
            store(dense, (g, f), close)
            votes = votes + _fourth_power(close)
        store(peak, (f,), top)
        store(ambiguity, (f,), votes)
    return peak, ambiguity


@subroutine
def _fourth_power(x: Lanes) -> Lanes:
    return (x * x) * (x * x)


@subroutine
def _tally(
    dense: np.ndarray,
    peak: np.ndarray,
    ambiguity: np.ndarray,
    contrast: np.ndarray,
    measures: np.ndarray,
    tallies: np.ndarray,
) -> None:
    """Adds the votes to running sums. A band counts by how like one plane wave it is, and how few cells it names."""
    sudden, steady = np.zeros(len(peak), f4), np.zeros(len(peak), f4)
    for f in range(len(contrast)):
        misfit = (f4(1) - peak[f] * measures[COHERENCE, f]) / contrast[f]
        direct = f4(3) * peak[f] * np.sqrt(contrast[f]) / ((f4(1) + (f4(1.5) * misfit) ** 2) * ambiguity[f])
        direct *= measures[SAY, f] ** 4
        sudden[f], steady[f] = direct * measures[ONSET, f], direct * (f4(0.3) + measures[AUDIBLE, f])
    for g in range(len(dense)):
        of_onsets, of_steady = f4(1e-9), f4(1e-9)
        for f in range(len(peak)):
            vote = (dense[g, f] * dense[g, f]) ** 2
            of_onsets += sudden[f] * vote
            of_steady += steady[f] * vote
        tallies[0, g] = TALLIES_KEPT[0] * tallies[0, g] + of_onsets
        tallies[1, g] = TALLIES_KEPT[1] * tallies[1, g] + of_onsets
        tallies[2, g] = TALLIES_KEPT[2] * tallies[2, g] + of_steady


@subroutine
def _fill_slots(tallies: np.ndarray, neighbours: np.ndarray, held: np.ndarray, fresh: np.ndarray) -> None:
    """Keeps the cells of most merit, s^(1/2) (s / the most s around)^2, so that a weak peak beats a strong one's skirt.

    s sums the tallies, each against its highest. A cell also shares in its neighbours' merit, to place a peak.
    """
    count = tallies.shape[1]
    sums, merits, ranks = np.zeros(count, f4), np.empty(count, f4), np.empty(count, f4)
    for tally in range(len(tallies)):
        share = TALLY_SHARES[tally] / _highest(tallies[tally])
        for g in range(count):
            sums[g] += share * tallies[tally, g]
    for g in range(count):
        around = sums[g]
        for n in range(neighbours.shape[1]):
            around = max(around, sums[neighbours[g, n]])
        merits[g] = np.sqrt(sums[g]) * (sums[g] / around) ** 2
    for g in range(count):
        around = f4(0)
        for n in range(neighbours.shape[1]):
            around = max(around, merits[neighbours[g, n]])
        ranks[g] = merits[g] + NEIGHBOUR_SHARE * around
    kept = np.full(len(held), -1, f4)
    for k in range(len(held)):
        fresh[k] = 0
        if held[k] >= 0:
            kept[k], ranks[held[k]] = HELD_BONUS * ranks[held[k]], -2
    while True:  # the best cell outside takes the place of the worst inside
        worst, best = kept.argmin(), ranks.argmax()
        if not ranks[best] > kept[worst]:
            return
        held[worst], kept[worst], fresh[worst], ranks[best] = best, ranks[best], 1, -2


@subroutine
def _describe_slots(
    tallies: np.ndarray, neighbours: np.ndarray, points: np.ndarray, held: np.ndarray, slots: np.ndarray
) -> None:
    """Each tally as it is, against the highest, and against the neighbours': the past of a cell that is new."""
    for tally in range(len(tallies)):
        row, highest = tallies[tally], _highest(tallies[tally])
        for k in range(len(held)):
            own, around = row[held[k]], f4(0)
            for n in range(neighbours.shape[1]):
                around += row[neighbours[held[k], n]] / f4(neighbours.shape[1])
            slots[k, 1 + 3 * tally] = np.log(own + f4(0.003)) / f4(3)
            slots[k, 2 + 3 * tally] = f4(2) * own / highest - f4(1)
            slots[k, 3 + 3 * tally] = f4(3) * (own - around) / (own + around + f4(0.003))
    for k in range(len(held)):
        x, y, z = points[held[k], 0], points[held[k], 1], points[held[k], 2]
        slots[k, -1] = f4(3) * (x * x + y * y + z * z) - f4(2)


@subroutine
def _highest(values: np.ndarray) -> np.float32:
    highest = f4(0)
    for index in range(len(values)):
        highest = max(highest, values[index])
    return highest
