"""Covariance frames, projected on an array's steering vectors: the network's input, in training and in use.

Shapes: M microphones, T steps, F frequency cells of two bins, R rings of elevation, A cells of azimuth.
"""

from dataclasses import dataclass

import numpy as np

from rtdoa.arrays.directions import CELL_DEG, CELLS, DirectionGrid
from rtdoa.dsp.angles import unit_vectors
from rtdoa.dsp.frames import FRAMES_PER_STEP, GRID_HZ, Framer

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
TINY = np.float32(1e-30)

_IN_BAND = np.digitize(CELL_HZ, BAND_EDGES_HZ) - 1 == np.arange(BANDS)[:, None]
_BAND_MEAN = (_IN_BAND / _IN_BAND.sum(axis=1, keepdims=True)).astype(np.float32)  # (BANDS, F)


@dataclass(frozen=True)
class CovarianceFrames:
    maps: np.ndarray  # (T, A, MAP_CHANNELS), in about -1 to 1
    levels: np.ndarray  # (T, LEVEL_CHANNELS)
    power: np.ndarray  # (T, GRID_HZ)
    response: np.ndarray  # (T, F, R, A): 1 for a plane wave from there, 0 for the mean direction
    votes: np.ndarray  # (T, F, A): 1 at each cell's best azimuth, falling fast to 0
    weight: np.ndarray  # (T, F): how much each cell tells of the direct sound

    def ring_profiles(self, steps: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """(detections, R): the response over elevation of the frequencies that vote for each detection."""
        weight = self.weight[steps] * self.votes[steps, :, cells]
        return (weight[:, None] @ self.response[steps, :, :, cells])[:, 0]


def array_shape(grid: DirectionGrid) -> np.ndarray:
    """(A, SHAPE_CHANNELS): what the network is told of the array, as seen from each azimuth."""
    array, ones = grid.array, np.ones(CELLS)
    width_m, depth_m = (
        np.ptp(unit_vectors(grid.azimuths_deg + turn) @ array.room_positions.T, axis=1) for turn in (90, 0)
    )
    spacing_m = np.median(np.sort(array.distances_m, axis=1)[:, 1])
    sizes_m = np.stack([width_m, depth_m, ones * np.ptp(array.room_positions[:, 2]), ones * spacing_m], axis=1)
    from_axis = unit_vectors(CELL_DEG * np.arange(CELLS))[:, :2]
    line = np.c_[ones, from_axis] * (not grid.circular)
    return np.c_[np.log((sizes_m + 0.01) / 0.08) / 1.5, ones * np.log(len(array) / 6), line].astype(np.float32)


def _pair_phasors(grid: DirectionGrid, frequencies_hz: np.ndarray) -> np.ndarray:
    """(F, R * A, 2 * pairs): the real and imaginary parts of the covariance that a plane wave from each cell gives."""
    first, second = grid.array.pairs
    phasors = np.zeros((len(frequencies_hz), len(grid.rings_deg) * CELLS, len(first)), np.complex64)
    # Averaging across each cell mutes pairs whose beams are so narrow that they would fall between cells.
    offsets = int(np.ceil(grid.array.aperture_m / 0.15))
    for offset_deg in CELL_DEG * ((np.arange(offsets) + 0.5) / offsets - 0.5):
        steering = grid.array.steering(frequencies_hz, grid.directions(offset_deg))
        steering /= np.abs(steering)
        phasors += steering[..., first] * steering[..., second].conj() / offsets
    return phasors.view(np.float32)


def _projection(phasors: np.ndarray) -> np.ndarray:
    """(F, 2 * pairs, R * A), from a covariance to `CovarianceFrames.response`."""
    centred = phasors - phasors.mean(axis=1, keepdims=True)
    contrast = np.mean(np.sum(centred * phasors, axis=2), axis=1) + 0.02 * phasors.shape[2]
    return np.ascontiguousarray(centred.mT / contrast[:, None, None])


class CovarianceFramer:
    """Audio to covariance frames. Every output is a ratio of levels, so the input's gain does not matter."""

    def __init__(self, grid: DirectionGrid, rate_hz: int, band_hz: tuple[float, float] | None = None) -> None:
        self._framer = Framer(rate_hz, band_hz)
        self._pairs = grid.array.pairs
        phasors = _pair_phasors(grid, self._framer.frequencies_hz.reshape(-1, 2).mean(axis=1))
        self._projection = _projection(phasors)
        self._level_waves = phasors.reshape(len(phasors), -1, CELLS, phasors.shape[2])[
            :, np.abs(grid.rings_deg).argmin()
        ].copy()
        self._usable_share = _BAND_MEAN @ self._framer.usable[::2].astype(np.float32)
        self.restart()

    def lobes(self) -> np.ndarray:
        """(LOBE_BANDS, A, A): how strongly a level source in the last axis's cell shows up in each other cell."""
        every = slice(None, None, 2)  # lobes move slowly with frequency
        response = (self._level_waves[every] @ self._projection[every]).reshape(
            -1, CELLS, self._projection.shape[2] // CELLS, CELLS
        )
        band = np.digitize(CELL_HZ[every], LOBE_EDGES_HZ) - 1
        lobes = np.maximum(response.max(axis=2), 0) ** 2
        return np.stack([lobes[band == index].mean(axis=0).T for index in range(LOBE_BANDS)])

    def restart(self) -> None:
        self._framer.restart()
        self._started, self._loudest = False, 0.0

    def push(self, audio: np.ndarray) -> CovarianceFrames:
        """`audio` is whole steps, (M, samples)."""
        spectra = self._framer.push(audio)
        magnitudes = np.abs(spectra)
        power = np.square(magnitudes).mean(axis=0).reshape(-1, FRAMES_PER_STEP, len(GRID_HZ))
        step_power = power.mean(axis=1)
        leakage = DYNAMIC_RANGE * power.max(axis=2, keepdims=True) + TINY
        cell_power = step_power[:, ::2] + step_power[:, 1::2] + TINY
        floor, envelope, recent = self._follow(power + leakage, cell_power)

        audible = np.maximum(0, 1 - (2 * floor.repeat(2, axis=1)[:, None] + leakage) / (power + TINY))
        onset = audible * np.log(np.clip(power / envelope, 1, 50))
        weight = onset + 0.15 * audible + 0.02
        scale = np.sqrt(weight).reshape(-1, len(GRID_HZ)) / (magnitudes + np.sqrt(leakage).reshape(-1, 1))
        covariance = self._covariance(spectra * scale) / _per_cell(weight).T[..., None]

        steps, cells = cell_power.shape
        response = (covariance @ self._projection).reshape(cells, steps, -1, CELLS).swapaxes(0, 1)
        best = response.max(axis=2)
        peak = best.max(axis=2)
        votes = SHARPNESS * best
        votes += 1 - SHARPNESS * peak[..., None]
        np.square(np.maximum(votes, 0, out=votes), out=votes)

        onset, audible = _per_cell(onset) / 6, _per_cell(audible**2) / 6
        direct = np.clip(peak, 0, 1) ** 2
        plain = _band_means(np.stack([2 * onset, 1.5 * audible, np.ones_like(onset)], axis=1), best)
        plain -= plain.mean(axis=1, keepdims=True)
        sharp = _band_means(np.stack([3 * onset * direct, 2 * audible * direct, 2 * direct**2], axis=1), votes)
        maps = np.concatenate([plain, sharp], axis=2)
        maps = maps / np.sqrt(np.abs(maps) + 0.01)  # quiet evidence stays visible beside loud

        band_power = cell_power @ _BAND_MEAN.T
        levels = [
            np.sqrt(onset @ _BAND_MEAN.T),
            np.sqrt(audible @ _BAND_MEAN.T),
            np.log(cell_power / floor) @ _BAND_MEAN.T / 5,
            np.log(np.clip(band_power / (recent @ _BAND_MEAN.T), 1e-4, 1e2)) / 4,
            np.tanh((np.log(band_power) - np.log(cell_power) @ _BAND_MEAN.T) / 3),  # tonality
            np.broadcast_to(self._usable_share, band_power.shape),
            self._prominence(cell_power @ LOUDNESS, floor @ LOUDNESS),
        ]
        return CovarianceFrames(
            maps, np.concatenate(levels, axis=1), step_power, response, votes, (onset + 0.05 * audible + 0.005) * direct
        )

    def _follow(self, power: np.ndarray, cell_power: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The noise floor, and what came just before: a fast-decaying peak per frame and a slow one per step."""
        if not self._started:
            self._floor, self._envelope, self._recent = cell_power[0], power[0, 0], cell_power[0]
            self._started = True
        floor, recent, envelope = np.empty_like(cell_power), np.empty_like(cell_power), np.empty_like(power)
        lowest = 1e-4 * cell_power  # so that the floor is not left far below after digital silence
        for step, level in enumerate(cell_power):
            floor[step] = self._floor = np.minimum(np.maximum(1.05 * self._floor, lowest[step]), level)
            recent[step] = self._recent
            self._recent = np.maximum(0.85 * self._recent, level)
            for frame in range(FRAMES_PER_STEP):
                envelope[step, frame] = self._envelope
                self._envelope = np.maximum(0.7 * self._envelope, power[step, frame])
        return floor, envelope, recent

    def _prominence(self, loudness: np.ndarray, floor: np.ndarray) -> np.ndarray:
        """(T, 2): loudness over the floor, and under the loudest of the last seconds. Rustles are low in both."""
        loudest = []
        for level in loudness.tolist():
            self._loudest = max(LOUDEST_KEPT * self._loudest, level)
            loudest.append(self._loudest)
        return (
            np.log(np.stack([loudness / floor, np.maximum(loudness / np.array(loudest, np.float32), 1e-4)], axis=1)) / 4
        )

    def _covariance(self, phasors: np.ndarray) -> np.ndarray:
        """(M, frames, GRID_HZ) to each cell's sum of pair products, (F, T, 2 * pairs)."""
        first, second = self._pairs
        products = phasors[first]
        products *= phasors.conj()[second]
        summed = _per_cell(products.reshape(len(first), -1, FRAMES_PER_STEP, len(GRID_HZ)))
        return np.ascontiguousarray(summed.T).view(np.float32)


def _per_cell(values: np.ndarray) -> np.ndarray:
    """Sums (..., FRAMES_PER_STEP, GRID_HZ) over each step's frames and each cell's two bins."""
    summed = values.sum(axis=-2)
    return summed[..., ::2] + summed[..., 1::2]


def _band_means(weights: np.ndarray, maps: np.ndarray) -> np.ndarray:
    """Weights (T, K, F) and maps (T, F, A) to (T, A, K * BANDS)."""
    return maps.mT @ (weights[:, :, None] * _BAND_MEAN).reshape(len(maps), -1, len(CELL_HZ)).mT
