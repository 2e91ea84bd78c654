"""Covariance frames, projected on an array's steering vectors: the network's input, in training and in use.

Shapes: M microphones, T steps, F frequency cells of two bins, R rings of elevation, A cells of azimuth.
"""

from dataclasses import dataclass

import numpy as np

from rtdoa.arrays.directions import CELL_DEG, CELLS, DirectionGrid
from rtdoa.arrays.projection import Projection
from rtdoa.dsp.angles import unit_vectors
from rtdoa.dsp.followers import FloorFollower, PeakFollower
from rtdoa.dsp.frames import FRAMES_PER_STEP, GRID_HZ, TINY, Framer

CELL_HZ = GRID_HZ.reshape(-1, 2).mean(axis=1)
BAND_EDGES_HZ = np.array([125, 625, 1250, 2000, 3000, 4250, 5750, 7750])
BANDS = len(BAND_EDGES_HZ) - 1
MAP_CHANNELS, LEVEL_CHANNELS, SHAPE_CHANNELS = 6 * BANDS, 6 * BANDS + 2, 8
LOBE_EDGES_HZ = np.array([625, 2000, 4250, 5750, 7750])
LOBE_BANDS = len(LOBE_EDGES_HZ) - 1
SHARPNESS = 6.0
DYNAMIC_RANGE = 1e-7  # bins further below the frame's strongest hold only the window's leakage
LOUDNESS = np.minimum(1, CELL_HZ / 1000).astype(np.float32) ** 2  # much as the A-weighting
LOUDEST_KEPT = 0.985  # a step, which is 1.4 dB a second

_IN_BAND = np.digitize(CELL_HZ, BAND_EDGES_HZ) - 1 == np.arange(BANDS)[:, None]
_BAND_MEAN = (_IN_BAND / _IN_BAND.sum(axis=1, keepdims=True)).astype(np.float32)  # (BANDS, F)
_CELL_MEAN = np.full((CELLS, 1), 1 / CELLS, np.float32)


@dataclass(frozen=True)
class CovarianceFrames:
    maps: np.ndarray  # (T, A, MAP_CHANNELS), in about -1 to 1
    levels: np.ndarray  # (T, LEVEL_CHANNELS)
    power: np.ndarray  # (T, GRID_HZ)
    response: np.ndarray  # (R, F, T, A), as `Projection` gives it
    votes: np.ndarray  # (F, T, A): highest at each cell's best azimuth, falling fast to 0
    weight: np.ndarray  # (T, F): how much each cell tells of the direct sound

    def ring_profiles(self, steps: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """(detections, R): the response over elevation of the frequencies that vote for each detection."""
        weight = self.weight[steps].T ** 2 * self.votes[:, steps, cells]
        return np.einsum("fd,rfd->dr", weight, self.response[:, :, steps, cells])


def array_shape(grid: DirectionGrid) -> np.ndarray:
    """(A, SHAPE_CHANNELS): what the network is told of the array, as seen from each azimuth."""
    array, ones = grid.array, np.ones(CELLS)
    width_m, depth_m = (
        np.ptp(unit_vectors(grid.azimuths_deg + turn) @ array.room_positions.T, axis=1) for turn in (90, 0)
    )
    sizes_m = np.stack([width_m, depth_m, ones * np.ptp(array.room_positions[:, 2]), ones * array.spacing_m], axis=1)
    from_axis = unit_vectors(CELL_DEG * np.arange(CELLS))[:, :2]
    line = np.c_[ones, from_axis] * (not grid.circular)
    return np.c_[np.log((sizes_m + 0.01) / 0.08) / 1.5, ones * np.log(len(array) / 6), line].astype(np.float32)


class CovarianceFramer:
    """Audio to covariance frames. Every output is a ratio of levels, so the input's gain does not matter.

    This runs twenty times a second on small arrays, so it avoids NumPy's wrappers, such as mean and clip.
    """

    def __init__(self, grid: DirectionGrid, rate_hz: int, band_hz: tuple[float, float] | None = None) -> None:
        self._framer, self._pairs = Framer(rate_hz, band_hz), grid.array.pairs
        self._project = Projection(grid, self._framer.frequencies_hz.reshape(-1, 2).mean(axis=1))
        self._usable_share = self._framer.usable[None, ::2].astype(np.float32) @ _BAND_MEAN.T
        self.restart()

    def lobes(self) -> np.ndarray:
        """(LOBE_BANDS, A, A): how strongly a level source in the last axis's cell shows up in each other cell."""
        every = slice(None, None, 2)  # lobes move slowly with frequency
        lobes = np.maximum(self._project.of_level_sources(every), 0) ** 2
        band = np.digitize(CELL_HZ[every], LOBE_EDGES_HZ) - 1
        return np.stack([lobes[band == index].mean(axis=0).T for index in range(LOBE_BANDS)])

    def restart(self) -> None:
        self._framer.restart()
        self._floor, self._envelope = FloorFollower(1.05), PeakFollower(0.7)
        self._recent, self._loudest = PeakFollower(0.85), PeakFollower(LOUDEST_KEPT)

    def push(self, audio: np.ndarray) -> CovarianceFrames:
        """`audio` is whole steps, (M, samples)."""
        spectra, left_out = self._framer.push(audio)
        magnitudes = np.abs(spectra)
        power = np.einsum("mnb,mnb->nb", magnitudes, magnitudes) / len(spectra)
        leakage = DYNAMIC_RANGE * np.maximum(power.max(axis=1, keepdims=True), left_out) + TINY
        step_power = _per_step(power) / FRAMES_PER_STEP
        cell_power = step_power[:, ::2] + step_power[:, 1::2] + TINY
        floor = self._floor.push(cell_power)

        # A bin counts for what rises out of the noise, and most for what rises out of its own echo: the direct sound.
        noise = (2 * floor).repeat(2, axis=1).repeat(FRAMES_PER_STEP, axis=0)
        audible = np.maximum(0, 1 - (noise + leakage) / (power + TINY))
        rise = power / self._envelope.push(power + leakage)[:-1]
        onset = audible * np.log(np.minimum(np.maximum(rise, 1), 50))
        weight = onset + 0.15 * audible + 0.02
        spectra *= np.sqrt(weight) / (magnitudes + np.sqrt(leakage))
        response = self._project(self._covariance(spectra) / _per_cell(weight).T[..., None])

        best = response.max(axis=0)
        peak = best.max(axis=2)
        votes = best + (1 / SHARPNESS - peak[..., None])
        np.square(np.maximum(votes, 0, out=votes), out=votes)
        onset, audible = _per_cell(onset) / 6, _per_cell(audible**2) / 6
        direct = np.minimum(np.maximum(peak.T, 0), 1) ** 2
        plain = _band_means([2 * onset, 1.5 * audible, np.ones(onset.shape, np.float32)], best)
        plain -= plain @ _CELL_MEAN
        sharp = SHARPNESS**2 * _band_means([3 * onset * direct, 2 * audible * direct, 2 * direct**2], votes)
        maps = np.concatenate([plain, sharp], axis=1)
        maps /= np.sqrt(np.abs(maps) + 0.01)  # quiet evidence stays visible beside loud
        levels = self._levels(cell_power, floor, onset, audible)
        return CovarianceFrames(maps.mT, levels, step_power, response, votes, (onset + 0.05 * audible + 0.005) * direct)

    def _levels(self, power: np.ndarray, floor: np.ndarray, onset: np.ndarray, audible: np.ndarray) -> np.ndarray:
        per_cell = np.array([power, self._recent.push(power)[:-1], onset, audible, np.log(power), np.log(floor)])
        band_power, recent, onset, audible, log_power, log_floor = per_cell @ _BAND_MEAN.T
        loudness = power @ LOUDNESS[:, None]
        levels = [
            np.sqrt(onset),
            np.sqrt(audible),
            (log_power - log_floor) / 5,
            np.log(np.minimum(np.maximum(band_power / recent, 1e-4), 1e2)) / 4,
            np.tanh((np.log(band_power) - log_power) / 3),  # tonality
            self._usable_share.repeat(len(power), axis=0),
            # A rustle is little above the floor, or well below the loudest sound of the last seconds.
            np.log(loudness / (floor @ LOUDNESS[:, None])) / 4,
            np.log(np.maximum(loudness / self._loudest.push(loudness)[1:], 1e-4)) / 4,
        ]
        return np.concatenate(levels, axis=1)

    def _covariance(self, phasors: np.ndarray) -> np.ndarray:
        """(M, frames, GRID_HZ) to each cell's sum of pair products, (F, T, 2 * pairs)."""
        first, second = self._pairs
        products = phasors.take(first, axis=0)
        products *= phasors.conj().take(second, axis=0)
        return np.ascontiguousarray(_per_cell(products).T).view(np.float32)


def _per_step(values: np.ndarray) -> np.ndarray:
    """Sums (..., frames, GRID_HZ) over each step's three frames."""
    return values[..., ::3, :] + values[..., 1::3, :] + values[..., 2::3, :]


def _per_cell(values: np.ndarray) -> np.ndarray:
    summed = _per_step(values)
    return summed[..., ::2] + summed[..., 1::2]


def _band_means(weights: list[np.ndarray], maps: np.ndarray) -> np.ndarray:
    """K weights (T, F) and maps (F, T, A) to (T, K * BANDS, A)."""
    in_bands = np.array(weights).swapaxes(0, 1)[:, :, None] * _BAND_MEAN
    return in_bands.reshape(len(in_bands), -1, len(maps)) @ maps.swapaxes(0, 1)
