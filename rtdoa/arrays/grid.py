"""The cells of direction that every mode searches, as fine as the array resolves."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from rtdoa.arrays.geometry import MicArray
from rtdoa.dsp.angles import angles_deg, rotation_about_z, wrap_deg
from rtdoa.dsp.compiled import kernel
from rtdoa.report import SPECTRUM_AZIMUTHS_DEG, DirectionMap, Point

RESOLVED_AT_HZ = 4000.0
# For a line, a plane and a solid: the spacing against a plane's, and the finest, which bounds the count of cells.
SPACING_SHARES, FINEST = (0.55, 1.0, 1.2), (0.004, 0.026, 0.05)
COARSEST = 0.16
PAST_RIM = 1.2  # spacings, so that the horizon is no edge, and a body that acts larger than it is still peaks inside
BUMP_WIDTH = np.deg2rad(5.0)


class DirectionGrid:
    """Its cells are points of the array's coverage, about `spacing` apart: on the sphere, that is in radians."""

    def __init__(self, array: MicArray, fineness: float = 1.0) -> None:
        self.array, self.coverage, kind = array, array.coverage, array.coverage.dimensions - 1
        extent_m = np.linalg.norm(array.room_positions) / np.sqrt(len(array) * self.coverage.dimensions)
        sharpness = 2 * np.pi * RESOLVED_AT_HZ * extent_m / array.sound_speed_m_s  # one over the beam's width
        # Finer more slowly than the beam narrows, as a large array is served by its lower frequencies.
        plane_spacing = min(0.19 * (sharpness + 1e-9) ** -0.4, COARSEST)
        self.spacing = float(max(SPACING_SHARES[kind] * plane_spacing / fineness, FINEST[kind]))
        self.points = self.coverage.lattice(self.spacing, 1 + PAST_RIM * self.spacing).astype(np.float32)
        self._angles_deg = np.array(angles_deg(self.coverage.directions(self.points) @ array.rotation.T))
        self._vectors_of = self.coverage.directions if array.body else self.coverage.wave_vectors
        self._vectors, self._turn = self._vectors_of(self.points), np.eye(3)
        self._faced = np.abs(wrap_deg(self.coverage.fold_deg(SPECTRUM_AZIMUTHS_DEG) - SPECTRUM_AZIMUTHS_DEG)) < 1e-3

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def neighbours(self) -> np.ndarray:
        """(cells, 2 or 6): the nearest others, or nearly so on a rim. They lie within a few rows in index."""
        count, index = 2 if self.coverage.dimensions == 1 else 6, np.arange(len(self))
        reach = min(int(5 * np.sqrt(len(self))), len(self) // 2)
        others = (index[:, None] + np.r_[-reach:0, 1 : reach + 1]) % len(self)
        distances = sum(np.square(axis[others] - axis[:, None]) for axis in self.points.T)
        return np.take_along_axis(others, np.argpartition(distances, count, axis=1)[:, :count], 1).astype(np.int32)

    def turn(self, heading_deg: float) -> None:
        """The array has turned by this much, and the cells stay where they are in the room. See `Coverage.is_round`."""
        rotation = self.array.rotation
        self._turn = rotation.T @ rotation_about_z(heading_deg) @ rotation

    def steering(self, frequencies_hz: np.ndarray, towards_neighbours: float = 0.0) -> np.ndarray:
        """(frequencies, cells, microphones), of unit length, with only as much of the levels as tells direction.

        With a share of the way `towards_neighbours`, each cell has a row for each of its neighbours.
        """
        response, vectors = self.array.response, self._vectors
        if towards_neighbours:
            ways = self.points[self.neighbours] - self.points[:, None]
            vectors = self._vectors_of((self.points[:, None] + towards_neighbours * ways).reshape(-1, 3))
        waves = response(frequencies_hz, vectors @ self._turn)
        levels = np.abs(waves)
        scales = 1 / ((1 - response.level_cues) * levels + response.level_cues * _rms(levels) + 1e-9)
        waves *= scales / (_rms(levels * scales) * len(self.array) ** 0.5 + 1e-9)
        return waves

    def peaks(self, heights: np.ndarray, least: float) -> tuple[np.ndarray, np.ndarray]:
        """The rows and cells at which (rows, cells) is above `least`, and as high as at every neighbour."""
        rows, cells = np.nonzero(heights > least)
        topmost = heights[rows, cells] >= heights[rows[:, None], self.neighbours[cells]].max(axis=1)
        return rows[topmost], cells[topmost]

    def summits(self, heights: np.ndarray, rows: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """The points, off the grid, at which paraboloids through those peaks and their neighbours top."""
        near, centres = self.neighbours[cells], self.points[cells, None].astype(float)
        ways = (self.points[near] - centres) / self.spacing
        ways -= (ways @ centres.mT) * centres * (self.coverage.dimensions == 3)  # along the sphere
        squares = (ways[..., None] * ways[..., None, :]).reshape(*near.shape, 9)
        design = np.concatenate([ways, squares], axis=2)
        falls = heights[rows[:, None], near] - heights[rows, cells, None]
        terms = np.linalg.solve(design.mT @ design + 1e-4 * np.eye(12), design.mT @ falls[..., None])
        bends = -2 * terms[:, 3:].reshape(-1, 3, 3)
        least = 0.02 * np.abs(falls).max(axis=1, initial=0)[:, None, None] + 1e-12
        shifts = np.linalg.solve(bends + least * np.eye(3), terms[:, :3])[..., 0]
        return centres[:, 0] + self.spacing * shifts / np.maximum(np.linalg.norm(shifts, axis=1, keepdims=True), 1)

    def spectra(self, steps: Sequence[Sequence[tuple[Point, float]]]) -> np.ndarray:
        """(steps, SPECTRUM_AZIMUTHS_DEG), from each step's points and their confidences."""
        rows = []
        for step, found in enumerate(steps):
            for point, confidence in found:
                azimuth_deg, elevation_deg = self.coverage.angles_deg(point)
                rows += [step, azimuth_deg, elevation_deg or 0.0, confidence]
        return _bumps(len(steps), np.array(rows, np.float32), self._faced)

    def maps(self, cells: np.ndarray, probabilities: np.ndarray) -> list[DirectionMap]:
        """From (steps, any number) of each."""
        angles = self._angles_deg.take(cells, axis=1)
        return [DirectionMap(angles[0, t], angles[1, t], probabilities[t]) for t in range(len(cells))]


@kernel
def _bumps(count: int, rows: np.ndarray, faced: np.ndarray) -> np.ndarray:
    """The highest of confidence exp(cos^2 elevation (cos(a - azimuth) - 1) / w^2). Overhead, it spans every azimuth."""
    spectra = np.zeros((count, len(faced)), np.float32)
    for step, azimuth_deg, elevation_deg, confidence in rows.reshape(-1, 4):
        x, y = np.cos(np.deg2rad(azimuth_deg)), np.sin(np.deg2rad(azimuth_deg))
        sharpness, spectrum = (np.cos(np.deg2rad(elevation_deg)) / BUMP_WIDTH) ** 2, spectra[int(step)]
        for a in range(len(faced)):
            exponent = sharpness * (x * _COSINES[a] + y * _SINES[a] - 1)
            if faced[a] and exponent > -30:
                spectrum[a] = max(spectrum[a], confidence * np.exp(exponent))
    return spectra


def _rms(levels: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...m,...m->...", levels, levels) / levels.shape[-1])[..., None]


_COSINES, _SINES = (wave(np.deg2rad(SPECTRUM_AZIMUTHS_DEG)).astype(np.float32) for wave in (np.cos, np.sin))
