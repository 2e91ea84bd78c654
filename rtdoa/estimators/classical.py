"""The `srp` and `music` modes: wideband references with no training.

Both gate on how much one direction stands out, a ratio that the input's gain does not change.
"""

from abc import ABC, abstractmethod

import numpy as np

from rtdoa.arrays.directions import CELL_DEG, CELLS, DirectionGrid
from rtdoa.dsp.frames import FRAMES_PER_STEP, GRID_HZ, TINY, Framer, step_samples
from rtdoa.dsp.peaks import vertex_offsets
from rtdoa.estimators.base import CANDIDATE_CONFIDENCE, Band, group_by_step
from rtdoa.estimators.covariance import CELL_HZ, CovarianceFramer
from rtdoa.report import Estimate

KEPT = 0.82  # of the map, from step to step
SIDELOBE = 0.7  # a peak below this share of the strongest is taken for its sidelobe


class SteeredEstimator(ABC):
    """Averages a map over directions, and reports its peaks."""

    EVEN_ODDS: float  # the peak's height over the map's mean at which a source is as likely as not

    def __init__(self, grid: DirectionGrid, rate_hz: int) -> None:
        self.step, self._grid = step_samples(rate_hz), grid
        # To a line, diffuse noise is a broad swell at broadside, which must not open the gate.
        swell = np.cos(np.deg2rad(CELL_DEG * np.arange(CELLS)) * [[2], [4]]) / np.sqrt(CELLS / 2)
        self._diffuse = swell * (not grid.circular)
        self._average = np.zeros((len(grid.rings_deg), CELLS))

    def restart(self) -> None:
        self._average = np.zeros_like(self._average)

    @abstractmethod
    def _maps(self, audio: np.ndarray) -> np.ndarray:
        """(steps, rings, CELLS)."""

    def push(self, audio: np.ndarray) -> list[Estimate]:
        maps, grid = self._maps(audio).astype(float), self._grid
        for step, fresh in enumerate(maps):
            maps[step] = self._average = KEPT * self._average + (1 - KEPT) * fresh
        height = maps.max(axis=1)
        height -= height.mean(axis=1, keepdims=True)
        top = height.max(axis=1, keepdims=True) + TINY
        standing_out = (height - height @ self._diffuse.T @ self._diffuse).max(axis=1, keepdims=True)
        odds = (standing_out / self.EVEN_ODDS) ** 4
        # These modes cannot tell a strong reflection from a source, so they never claim certainty.
        confidence = 0.9 * odds / (0.8 + odds) * np.clip((height / top - SIDELOBE) / (1 - SIDELOBE), 0, 1)
        steps, cells = grid.peaks(confidence, CANDIDATE_CONFIDENCE)
        azimuths_deg = grid.azimuths_deg[cells] + CELL_DEG * vertex_offsets(height, circular=True)[steps, cells]
        detections = group_by_step(
            len(maps), steps, grid.array.fold_deg(azimuths_deg), confidence[steps, cells], maps[steps, :, cells]
        )
        return list(map(Estimate, grid.report_spectrum(confidence), detections))


class SrpEstimator(SteeredEstimator):
    """Steered response power with the phase transform, favouring the frequencies that have just grown louder."""

    EVEN_ODDS = 0.1

    def __init__(self, grid: DirectionGrid, rate_hz: int, band_hz: Band) -> None:
        super().__init__(grid, rate_hz)
        self._framer = CovarianceFramer(grid, rate_hz, band_hz)
        # At low frequencies diffuse noise is coherent too, and would pass the gate.
        self._emphasis = np.minimum(1, CELL_HZ * grid.array.aperture_m / 150) ** 2

    def restart(self) -> None:
        super().restart()
        self._framer.restart()

    def _maps(self, audio: np.ndarray) -> np.ndarray:
        frames = self._framer.push(audio)
        weight = (frames.weight + 0.01) * self._emphasis * (frames.power[:, ::2] > 0)
        weight /= weight.sum(axis=1, keepdims=True) + TINY
        return np.einsum("tf,rfta->tra", weight.astype(np.float32), frames.response)


class MusicEstimator(SteeredEstimator):
    """MUSIC with one source in each frequency bin, each bin's pseudo-spectrum scaled to a peak of 1."""

    EVEN_ODDS = 0.12
    BINS = 64

    def __init__(self, grid: DirectionGrid, rate_hz: int, band_hz: Band) -> None:
        super().__init__(grid, rate_hz)
        self._framer = Framer(rate_hz, band_hz)
        usable = np.flatnonzero(self._framer.usable)
        above_hum = usable[GRID_HZ[usable] >= min(500, GRID_HZ[usable].mean())]
        self._bins = above_hum[:: max(1, len(above_hum) // self.BINS)]
        steering = grid.array.steering(self._framer.frequencies_hz[self._bins], grid.directions(grid.rings_deg))
        self._steering = (steering / np.linalg.norm(steering, axis=2, keepdims=True)).conj()
        self._covariance = np.zeros((len(self._bins), len(grid.array), len(grid.array)), complex)

    def restart(self) -> None:
        super().restart()
        self._framer.restart()
        self._covariance[:] = 0

    def _maps(self, audio: np.ndarray) -> np.ndarray:
        spectra = self._framer.push(audio)[0][..., self._bins].astype(complex)
        maps = []
        for frames in spectra.reshape(len(spectra), -1, FRAMES_PER_STEP, len(self._bins)).transpose(1, 3, 0, 2):
            fresh = frames @ frames.conj().mT
            self._covariance = 0.6 * self._covariance + fresh
            values, vectors = np.linalg.eigh(self._covariance)
            match = np.abs(self._steering @ vectors[..., -1:].astype(np.complex64))[..., 0] ** 2
            pseudo = 1 / (1.05 - match)
            pseudo /= pseudo.max(axis=1, keepdims=True)
            current = np.minimum(1, 3 * np.trace(fresh, axis1=1, axis2=2).real / (values.sum(axis=1) + TINY))
            weight = (match.max(axis=1) * (1 - values[:, -2] / (values[:, -1] + TINY))) ** 2 * current
            maps.append(weight @ pseudo / (weight.sum() + 0.1 * len(weight)))
        return np.reshape(maps, (len(maps), -1, CELLS))
