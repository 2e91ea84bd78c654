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
CACHED_PRODUCTS = 1 << 17
DYNAMIC_RANGE = 1e-7  # bins further below the frame's strongest hold only the window's leakage
LOUDNESS = np.minimum(1, CELL_HZ / 1000).astype(np.float32) ** 2  # much as the A-weighting
LOUDEST_KEPT = 0.985  # a step, which is 1.4 dB a second

_IN_BAND = np.digitize(CELL_HZ, BAND_EDGES_HZ) - 1 == np.arange(BANDS)[:, None]
_BAND_MEAN = (_IN_BAND / _IN_BAND.sum(axis=1, keepdims=True)).astype(np.float32)  # (BANDS, F)
_MAP_WEIGHTS = np.r_[2, 1.5, 1, SHARPNESS**2 * np.array([3, 2, 2])].astype(np.float32)[:, None, None] * _BAND_MEAN
_IS_PLAIN = (np.arange(MAP_CHANNELS) < 3 * BANDS).astype(np.float32)
_CELL_MEAN = np.full((1, CELLS), 1 / CELLS, np.float32)


@dataclass(frozen=True)
class CovarianceFrames:
    maps: np.ndarray  # (T, A, MAP_CHANNELS), in about -1 to 1
    levels: np.ndarray  # (T, LEVEL_CHANNELS)
    power: np.ndarray  # (T, GRID_HZ)
    response: np.ndarray  # (R, F, T, A), as `Projection` gives it
    peak: np.ndarray  # (F, T): the highest response in any direction
    weight: np.ndarray  # (T, F): how much each cell tells of the direct sound

    def ring_profiles(self, steps: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """(detections, R): the response over elevation of the frequencies that vote for each detection."""
        response = self.response.reshape(*self.response.shape[:2], -1).take(steps * CELLS + cells, axis=2)
        votes = _to_votes(_best_ring(response), self.peak.take(steps, axis=1))
        return (response * (votes * self.weight.T.take(steps, axis=1) ** 2)).sum(axis=1).T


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

        best = _best_ring(response)
        peak = np.maximum.reduceat(best.ravel(), np.arange(0, best.size, CELLS)).reshape(
            best.shape[:2]
        )  # max is slower
        onset, audible = _per_cell(np.array([onset, audible**2])) / 6
        direct = np.minimum(np.maximum(peak.T, 0), 1) ** 2
        maps = _maps(best, peak, onset, audible, direct)
        levels = self._levels(cell_power, floor, onset, audible)
        return CovarianceFrames(maps, levels, step_power, response, peak, (onset + 0.05 * audible + 0.005) * direct)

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
        conjugates, at_once = phasors.conj(), max(1, CACHED_PRODUCTS // phasors[0].size)
        sums = np.empty((len(CELL_HZ), phasors.shape[1] // FRAMES_PER_STEP, len(first)), np.complex64)
        for start in range(0, len(first), at_once):
            some = slice(start, start + at_once)
            products = phasors.take(first[some], axis=0)
            products *= conjugates.take(second[some], axis=0)
            sums[..., some] = _per_cell(products).T
        return sums.view(np.float32)


def _per_step(values: np.ndarray) -> np.ndarray:
    """Sums (..., frames, GRID_HZ) over each step's three frames."""
    return values[..., ::3, :] + values[..., 1::3, :] + values[..., 2::3, :]


def _per_cell(values: np.ndarray) -> np.ndarray:
    summed = _per_step(values)
    return summed[..., ::2] + summed[..., 1::2]


def _best_ring(response: np.ndarray) -> np.ndarray:
    best = np.maximum(response[0], response[-1])
    for ring in response[1:-1]:
        np.maximum(best, ring, out=best)
    return best


def _to_votes(best: np.ndarray, peak: np.ndarray) -> np.ndarray:
    """In place: highest at each cell's best azimuth, and falling fast to 0."""
    best += 1 / SHARPNESS - peak
    np.maximum(best, np.zeros(best.shape[1:], np.float32), out=best)  # against a scalar, it is not vectorised
    return np.square(best, out=best)


def _maps(best: np.ndarray, peak: np.ndarray, onset: np.ndarray, audible: np.ndarray, direct: np.ndarray) -> np.ndarray:
    """Each band's mean of the response and of the votes, under three weightings each. It uses `best` up."""
    weights = np.array([onset, audible, np.ones_like(onset), onset * direct, audible * direct, direct**2])
    in_bands = (weights.swapaxes(0, 1)[:, :, None] * _MAP_WEIGHTS).reshape(len(onset), 2, 3 * BANDS, -1)
    maps = np.empty((len(onset), CELLS, MAP_CHANNELS), np.float32)
    plain, sharp = maps[..., : 3 * BANDS], maps[..., 3 * BANDS :]
    np.matmul(best.transpose(1, 2, 0), in_bands[:, 0].mT, out=plain)
    np.matmul(_to_votes(best, peak[..., None]).transpose(1, 2, 0), in_bands[:, 1].mT, out=sharp)
    maps -= _CELL_MEAN @ maps * _IS_PLAIN
    sizes = np.abs(maps)
    sizes += 0.01
    return np.divide(maps, np.sqrt(sizes, out=sizes), out=maps)  # quiet evidence stays visible beside loud
