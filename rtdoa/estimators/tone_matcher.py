"""Which direction a tone's phases point to, if only one. N tones, G cells, M microphones."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rtdoa.arrays.grid import DirectionGrid
from rtdoa.report import Point

LEAST_MATCH, LEAST_LIKELIHOOD = 0.55, 0.03
APART = 0.26  # between points: nearer peaks are one lobe


@dataclass(frozen=True)
class Reading:
    lobes: list[tuple[Point, float]]  # each direction that fits, and how well against the first, which is the best
    match: float
    clear: bool  # one plane wave fits, and no other does
    sharpness: float  # s in match = 1 - s d^2, at a small distance d from the best point

    @property
    def point(self) -> Point:
        return self.lobes[0][0]


class ToneMatcher:
    def __init__(self, grid: DirectionGrid) -> None:
        self._array, self._heading_deg = grid.array, 0.0

    def turn(self, heading_deg: float) -> None:
        self._heading_deg = heading_deg

    @cached_property
    def _grid(self) -> DirectionGrid:
        return DirectionGrid(self._array, fineness=2)  # one frequency's lobes are told apart by small differences

    def read(self, phasors: np.ndarray, frequencies_hz: np.ndarray) -> list[Reading]:
        """From (N, M), by the match |a^H v|^2."""
        grid, cues = self._grid, self._grid.array.response.level_cues
        grid.turn(self._heading_deg)
        levels = np.abs(phasors) + 1e-30
        waves = phasors / ((1 - cues) * levels + cues * levels.mean(axis=1, keepdims=True))
        waves = (waves / (np.linalg.norm(waves, axis=1, keepdims=True) + 1e-30)).astype(np.complex64)
        matches = np.square(np.abs(grid.steering(frequencies_hz) @ waves.conj()[..., None]))[..., 0]
        best, mean = matches.max(axis=1, keepdims=True), matches.mean(axis=1, keepdims=True)
        tones, cells = grid.peaks(matches - best, -0.9)
        points, readings = grid.summits(matches, tones, cells), []
        for tone, top in enumerate(best[:, 0].tolist()):
            own = np.flatnonzero(tones == tone)
            own = own[np.argsort(-matches[tone, cells[own]])]
            own = np.r_[own[0], own[np.linalg.norm(points[own] - points[own[0]], axis=1) > APART]]
            fits = matches[tone, cells[own]]
            likelihoods = np.exp((fits - top) / (0.03 * (top - mean[tone]) + 1e-6))
            lobes = zip(map(tuple, points[own].tolist()), likelihoods.tolist(), strict=True)
            clear = top > LEAST_MATCH and 1 - fits[1:].max(initial=0) > 1.5 * (1 - top) + 0.04
            sharpness = float(top - matches[tone, grid.neighbours[cells[own[0]]]].mean()) / grid.spacing**2
            likely = [lobe for lobe in lobes if lobe[1] > LEAST_LIKELIHOOD]
            readings.append(Reading(likely, top, bool(clear), sharpness))
        return readings
