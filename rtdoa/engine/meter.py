"""What the newest audio looks like: each microphone's level, and the fit that tone mode makes."""

from dataclasses import dataclass

import numpy as np

from rtdoa.arrays.geometry import MicArray
from rtdoa.arrays.tone_model import tone_band_hz
from rtdoa.dsp.sinusoid import fit_sinusoids, ppmccs
from rtdoa.estimators.tone import AUDIBLE, FRAME_S
from rtdoa.health.microphones import DEAD_DB

CLIPPING = 0.999
CLIP_SHOWN_S = 1.5
SILENT_DB = -140.0


@dataclass(frozen=True)
class Levels:
    rms_db: np.ndarray
    clipping: np.ndarray
    dead: np.ndarray


@dataclass(frozen=True)
class ToneView:
    frequency_hz: float
    samples: np.ndarray  # (microphones, samples), less their fitted offsets
    phasors: np.ndarray
    ppmccs: np.ndarray


class Meter:
    """`push` is cheap, as it runs for every block; the rest is computed only when a window asks."""

    def __init__(self, rate_hz: int, channels: int) -> None:
        self._rate_hz, self._time_s, self.pushes = rate_hz, 0.0, 0
        self._newest = np.zeros((round(FRAME_S * rate_hz), channels), np.float32)
        self._clipped_s = np.full(channels, -np.inf)

    def push(self, block: np.ndarray) -> None:
        self.pushes += 1
        self._time_s += len(block) / self._rate_hz
        self._newest = np.concatenate([self._newest[len(block) :], block[-len(self._newest) :]])
        if len(block) and np.abs(block).max() >= CLIPPING:
            self._clipped_s[np.abs(block).max(axis=0) >= CLIPPING] = self._time_s

    def levels(self, array: MicArray) -> Levels:
        channels = list(array.channels)
        rms_db = 20 * np.log10(np.fmax(self._newest[:, channels].std(axis=0), 10 ** (SILENT_DB / 20)))
        dead = (rms_db < SILENT_DB + 1) | (rms_db < np.median(rms_db) - DEAD_DB)
        return Levels(rms_db, self._time_s - self._clipped_s[channels] < CLIP_SHOWN_S, dead & (self._time_s > 0))

    def tone(self, array: MicArray, band_hz: tuple[float, float] | None) -> ToneView | None:
        samples = np.nan_to_num(self._newest[:, array.channels].T)
        fit = fit_sinusoids(samples[None], self._rate_hz, tone_band_hz(array, band_hz, self._rate_hz))
        if fit.purity[0] <= AUDIBLE:
            return None
        phasors = fit.phasors[0]
        return ToneView(float(fit.frequency_hz[0]), samples - fit.offsets.T, phasors, ppmccs(phasors, array.pairs))
