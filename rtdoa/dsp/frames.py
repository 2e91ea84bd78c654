"""Short-time spectra on one frequency grid, whatever the sample rate."""

import numpy as np

from rtdoa.dsp import fft

FRAMES_PER_STEP = 3
HOP_S = 0.016
STEP_S = FRAMES_PER_STEP * HOP_S
GRID_HZ = 31.25 * np.arange(4, 248)
TINY = np.float32(1e-30)


def step_samples(rate_hz: int) -> int:
    """Samples from one report to the next."""
    return FRAMES_PER_STEP * round(HOP_S * rate_hz)


class Framer:
    """Transforms at the input's own rate: no resampler, so no look-ahead and no delay."""

    def __init__(self, rate_hz: int, band_hz: tuple[float, float] | None = None) -> None:
        self._hop = step_samples(rate_hz) // FRAMES_PER_STEP
        self._length = fft.fast_length_to(2 * self._hop)
        # A periodic Hann window leaks nothing from a DC offset into the grid.
        self._window = np.hanning(self._length + 1)[:-1].astype(np.float32)
        self._bins = np.minimum(np.round(GRID_HZ * self._length / rate_hz).astype(int), self._length // 2)
        self.frequencies_hz = self._bins * rate_hz / self._length
        low_hz, high_hz = band_hz or (0, np.inf)
        self.usable = (low_hz <= GRID_HZ) & (min(high_hz, 0.485 * rate_hz) >= GRID_HZ)
        self._unusable = np.flatnonzero(~self.usable)
        self._left_out = np.r_[self._bins[self._unusable], self._length // 2]
        self._history: np.ndarray | None = None

    def restart(self) -> None:
        self._history = None

    def push(self, audio: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whole steps of (microphones, samples) to spectra (microphones, frames, GRID_HZ), zero where not usable.

        Also each frame's highest power, (frames, 1), in what was left out, which still leaks into the rest.
        """
        kept = self._length - self._hop
        joined = np.concatenate([audio[:, :kept] if self._history is None else self._history, audio], axis=1)
        joined, shape = np.ascontiguousarray(joined), (len(joined), audio.shape[1] // self._hop, self._length)
        row, item = joined.strides
        frames = np.ndarray(shape, joined.dtype, joined, 0, (row, item * self._hop, item))
        whole = fft.rfft(frames * self._window)
        if self._history is None:  # the first frame reaches back before the stream, which would sound like an onset
            whole[:, 0] = whole[:, 1]
        spectra = whole.take(self._bins, axis=-1)
        if len(self._unusable):
            spectra[..., self._unusable] = 0
        self._history = joined[:, -kept:]
        return spectra, np.abs(whole[0].take(self._left_out, axis=1)).max(axis=1, keepdims=True) ** 2
