"""What the newest audio looks like: each microphone's level, its spectrum, and the fit that tone mode makes."""

from dataclasses import dataclass

import numpy as np

from rtdoa.arrays.geometry import MicArray
from rtdoa.arrays.tone_model import tone_band_hz
from rtdoa.dsp.frames import STEP_S, TINY
from rtdoa.dsp.sinusoid import fit_sinusoids, ppmccs
from rtdoa.estimators.tone import AUDIBLE, FRAME_S
from rtdoa.health.microphones import are_dead
from rtdoa.health.samples import FULL_SCALE

KEPT_S = 0.11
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
        self.paused = False  # while nobody looks
        self._blocks = [np.zeros((round(KEPT_S * rate_hz), channels), np.float32)]
        self._clipped_s = np.full(channels, -np.inf)

    def push(self, block: np.ndarray) -> None:
        self._time_s += len(block) / self._rate_hz
        if self.paused:
            return
        self.pushes += 1
        blocks = [*self._blocks, block]  # a new list, so that a reader's stays whole
        while sum(map(len, blocks[1:])) >= KEPT_S * self._rate_hz:
            del blocks[0]
        self._blocks = blocks
        if len(block) and np.abs(block).max() >= FULL_SCALE:
            self._clipped_s[np.abs(block).max(axis=0) >= FULL_SCALE] = self._time_s

    def newest(self, duration_s: float) -> np.ndarray:
        """(samples, channels), of KEPT_S at most."""
        count, blocks = round(duration_s * self._rate_hz), self._blocks
        return (blocks[-1] if len(blocks[-1]) >= count else np.concatenate(blocks))[-count:]

    def levels(self, array: MicArray) -> Levels:
        channels = list(array.channels)
        power = np.fmax(self.newest(FRAME_S)[:, channels].var(axis=0, dtype=float), 10 ** (SILENT_DB / 10))
        dead = are_dead(power, power > 10 ** (SILENT_DB / 10)) & (self._time_s > 0) & (array.ambisonics is None)
        return Levels(10 * np.log10(power), self._time_s - self._clipped_s[channels] < CLIP_SHOWN_S, dead)

    def spectrum_db(self, array: MicArray, bins: int) -> np.ndarray:
        """The first microphone's highest level in each of that many equal parts, up to half the rate."""
        samples = np.nan_to_num(self.newest(STEP_S)[:, array.channels[0]])
        power = np.square(np.abs(np.fft.rfft(samples * np.hanning(len(samples)), norm="forward")))
        return 10 * np.log10(8 * np.maximum.reduceat(power, np.arange(bins) * len(power) // bins) + TINY)

    def tone(self, array: MicArray, band_hz: tuple[float, float] | None) -> ToneView | None:
        samples = np.nan_to_num(self.newest(FRAME_S)[:, array.channels].T)
        fit = fit_sinusoids(samples[None], self._rate_hz, tone_band_hz(array, band_hz, self._rate_hz))
        if fit.purity[0] <= AUDIBLE:
            return None
        phasors = fit.phasors[0]
        return ToneView(float(fit.frequency_hz[0]), samples - fit.offsets.T, phasors, ppmccs(phasors, array.pairs))
