"""The `srp` and `music` modes: wideband references with no training. T steps, F bands, G cells, M microphones.

Both gate on how much one direction stands out, a ratio that the input's gain does not change.
"""

from abc import ABC, abstractmethod

import numpy as np

from rtdoa.arrays.grid import DirectionGrid
from rtdoa.dsp.frames import TINY, step_samples
from rtdoa.estimators.base import CANDIDATE_CONFIDENCE, decibels, estimates
from rtdoa.features.bands import Band, Bands
from rtdoa.features.covariance import AUDIBLE, COHERENCE, ONSET, POWER, SAY, CovarianceFramer
from rtdoa.report import Detection, Estimate

KEPT = 0.82  # of the map, from step to step
SIDELOBE = 0.7  # a peak below this share of the strongest is taken for its sidelobe
MOST_MATCHES = 1 << 21  # held at once
MAP_CELLS = 40


class SteeredEstimator(ABC):
    """Averages a map over directions, and reports its peaks."""

    EVEN_ODDS: float  # the peak's height over the map's mean at which a source is as likely as not

    def __init__(self, grid: DirectionGrid, rate_hz: int, band_hz: Band) -> None:
        bands = Bands(grid.array, rate_hz, band_hz)
        self.step, self._grid = step_samples(rate_hz), grid
        self._framer, self._steering = CovarianceFramer(grid.array, bands), grid.steering(bands.centres_hz)
        self._centres_hz = bands.centres_hz
        self._widths = np.diff(bands.edges) / bands.gains
        diffuse = bands.diffuse / (len(grid.array) * bands.gains[:, None, None])
        # Diffuse noise is coherent at low frequencies, and would pass for a source square on to the array.
        self._expected = np.einsum("fgm,fgm->fg", self._steering.conj() @ diffuse, self._steering).real
        self._contrast = np.maximum(1 - self._expected.mean(axis=1), 0.02)
        incoherence = 1 - np.linalg.eigvalsh(diffuse)[:, -1]
        self._emphasis = (incoherence / incoherence.max()) ** 4 + 1e-6
        swell = self._contrast @ self._expected
        self._swell = (swell - swell.mean()) / (np.linalg.norm(swell - swell.mean()) + 1e-3)
        self.restart()

    def restart(self) -> None:
        self._framer.restart()
        self._heights, self._power = np.zeros(len(self._grid)), np.zeros(len(self._widths))

    def turn(self, heading_deg: float) -> None:
        self._grid.turn(heading_deg)
        self._steering = self._grid.steering(self._centres_hz)

    @abstractmethod
    def _maps(self, waves: np.ndarray, measures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From (T, F, M), the heights (T, G) and each band's match with each cell, (T, F, G)."""

    def _matches(self, waves: np.ndarray) -> np.ndarray:
        """|a^H v|^2."""
        return np.square(np.abs(waves.conj().swapaxes(0, 1) @ self._steering.mT)).swapaxes(0, 1)

    def push(self, audio: np.ndarray) -> list[Estimate]:
        length = self.step * max(1, MOST_MATCHES // self._expected.size)
        return [e for at in range(0, audio.shape[1], length) for e in self._estimates(audio[:, at : at + length])]

    def _estimates(self, audio: np.ndarray) -> list[Estimate]:
        frames, grid = self._framer.push(audio), self._grid
        heights, matches = self._maps((frames.waves[:, 0] + 1j * frames.waves[:, 1]).mT, frames.measures)
        heights, power = heights.astype(float), frames.measures[:, POWER] * self._widths
        for step in range(len(heights)):
            heights[step] = self._heights = KEPT * self._heights + (1 - KEPT) * heights[step]
            power[step] = self._power = KEPT * self._power + (1 - KEPT) * power[step]
        heights -= heights.mean(axis=1, keepdims=True)
        top = heights.max(axis=1, keepdims=True) + TINY
        standing_out = (heights - np.maximum(heights @ self._swell, 0)[:, None] * self._swell).max(
            axis=1, keepdims=True
        )
        odds = (standing_out / self.EVEN_ODDS) ** 4
        # These modes cannot tell a strong reflection from a source, so they never claim certainty.
        confidence = 0.9 * odds / (0.8 + odds) * np.clip((heights / top - SIDELOBE) / (1 - SIDELOBE), 0, 1)
        steps, cells = grid.peaks(confidence, CANDIDATE_CONFIDENCE)
        own = matches[steps, :, cells]
        best = np.zeros(power.shape, own.dtype)
        np.maximum.at(best, steps, own)
        powers = np.sum(power[steps] * (own == best[steps]), axis=1)  # of the bands that fit it best
        detections: list[list[Detection]] = [[] for _ in heights]
        lobes = np.log(heights - heights.min(axis=1, keepdims=True) + 0.05 * top)  # nearer to paraboloids
        columns = steps, grid.summits(lobes, steps, cells), confidence[steps, cells], powers
        for step, point, chance, own_power in zip(*map(np.ndarray.tolist, columns), strict=True):
            detections[step].append(Detection(tuple(point), chance, decibels(own_power)))
        shown = np.argsort(-confidence, axis=1)[:, :MAP_CELLS]
        shares = np.take_along_axis(confidence, shown, 1) ** 4
        shares *= confidence.max(axis=1, keepdims=True) / (shares.sum(axis=1, keepdims=True) + TINY)
        return estimates(grid, detections, grid.maps(shown, shares))


class SrpEstimator(SteeredEstimator):
    """Steered response power with the phase transform, favouring the bands that have just grown louder."""

    EVEN_ODDS = 0.17

    def _maps(self, waves: np.ndarray, measures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        matches, coherence = self._matches(waves), measures[:, COHERENCE]
        weights = (measures[:, ONSET] + 0.05 * measures[:, AUDIBLE] + 0.015) * coherence**2 * self._emphasis
        weights *= measures[:, SAY] ** 4
        weights /= (weights.sum(axis=1, keepdims=True) + TINY) * self._contrast
        return np.einsum("tf,tfg->tg", weights, matches) - (weights * (1 - coherence)) @ self._expected, matches


class MusicEstimator(SteeredEstimator):
    """MUSIC with one source in each band, whose pseudo-spectrum 1 / (1.12 - |a^H v|^2) is scaled to a peak of 1."""

    EVEN_ODDS = 0.17
    COVARIANCE_KEPT = 0.7

    def restart(self) -> None:
        super().restart()
        self._covariance = np.zeros((len(self._widths), *[len(self._grid.array)] * 2), complex)

    def _maps(self, waves: np.ndarray, measures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        strengths = (measures[:, ONSET] + 0.3 * measures[:, AUDIBLE] + 0.2) * measures[:, COHERENCE]
        covariances = (strengths[..., None, None] * waves[..., None] * waves.conj()[..., None, :]).astype(complex)
        for step in range(len(waves)):
            covariances[step] = self._covariance = self.COVARIANCE_KEPT * self._covariance + covariances[step]
        values, vectors = np.linalg.eigh(covariances)
        matches = self._matches(vectors[..., -1].astype(np.complex64))
        best = matches.max(axis=2)
        weights = (best * (1 - values[..., -2] / (values[..., -1] + TINY)) * self._contrast) ** 2 * (strengths > 0)
        weights *= (say := measures[:, SAY] ** 4)
        weights /= weights.sum(axis=1, keepdims=True) + 0.1 * say @ self._contrast[:, None] ** 2
        return np.einsum("tf,tfg->tg", weights * (1.12 - best), 1 / (1.12 - matches)), matches
