"""Channels that carry one and the same signal, and which of them is the copy."""

from functools import cached_property

import numpy as np

from rtdoa.arrays.geometry import MicArray
from rtdoa.health.fit import FieldFit, informative_cells, steady_sum
from rtdoa.health.statistics import BlockStatistics

EXACT = 1 - 1e-9
PLANE_WAVE = 0.96  # of the coherence: only a simulation is explained this well, and there symmetry makes twins
MARGIN = 0.01


class CopyWatch:
    def __init__(self, array: MicArray, *, strict: bool) -> None:
        """Unless `strict`, twins that a noiseless plane wave accounts for are let be, as they do no harm."""
        self.groups: list[list[int]] = []
        self.copy: int | None = None  # of a single pair, once `judge` can tell
        self._array, self._strict = array, strict
        self._acquitted: list[list[int]] | None = None

    @property
    def all_one(self) -> bool:
        return bool(self.groups) and len(self.groups[0]) == len(self._array)

    @property
    def undecided(self) -> bool:
        return [len(group) for group in self.groups] == [2] and self.copy is None

    def see(self, block: BlockStatistics) -> None:
        if not block.busy.any():
            return
        twins = {tuple(np.flatnonzero(row).tolist()) for row in block.twins[block.twins.sum(axis=1) > 1]}
        groups = sorted(map(list, twins))
        if groups in (self.groups, self._acquitted):
            return
        if groups and len(groups[0]) == len(self._array):
            # A very clean sound at a line's broadside comes close. For two, that is far likelier a laptop's processing.
            proven = block.likeness.min() > EXACT or len(self._array) == 2
        elif self._array.ambisonics:  # a source between two axes is alike on both
            groups, proven = [], True
        elif not groups or self._strict:
            proven = True
        elif block.informative and self._is_plane_wave(block):
            proven, self._acquitted = False, groups
        else:
            proven = block.informative
        if proven:
            self.groups, self.copy = groups, None

    def judge(self, coherences: np.ndarray) -> None:
        """From (S, F, M, M). The copy is the one in whose place the signal fits worse, unless it fits both."""
        array, pair = self._array, self.groups[0]
        cells = informative_cells(array, coherences.mean(axis=0))
        without_first, without_second = (
            FieldFit(array.without([array.channels[microphone]]), cells).explained(
                coherences.swapaxes(0, 1)[cells], np.delete(range(len(array)), microphone)
            )
            for microphone in pair
        )
        lead = steady_sum(without_first - without_second)
        if abs(lead) > MARGIN * without_first.sum():
            self.copy = pair[0] if lead > 0 else pair[1]

    def _is_plane_wave(self, block: BlockStatistics) -> bool:
        cells, fit = self._fit
        heard = block.coherence[cells, None]
        return bool(fit.explained(heard, np.arange(len(self._array)), near=True)[0] > PLANE_WAVE * fit.total(heard)[0])

    @cached_property
    def _fit(self) -> tuple[np.ndarray, FieldFit]:
        cells = informative_cells(self._array, np.zeros((1, len(self._array), len(self._array))))
        return cells, FieldFit(self._array, cells)
