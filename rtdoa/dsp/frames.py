"""Short-time spectra."""

import numpy as np

from rtdoa.dsp import fft
from rtdoa.dsp.compiled import kernel

FRAMES_PER_STEP = 3
HOP_S = 0.016
STEP_S = FRAMES_PER_STEP * HOP_S
GRID_HZ = 31.25 * np.arange(4, 248)
NYQUIST_SHARE = 0.485  # of the rate: above this lies the converter's own filter
TINY = np.float32(1e-30)


def step_samples(rate_hz: int) -> int:
    """Samples from one report to the next."""
    return FRAMES_PER_STEP * round(HOP_S * rate_hz)


class Stft:
    """Transforms at the input's own rate: no resampler, so no look-ahead and no delay. A frame lasts `hops` hops."""

    def __init__(self, rate_hz: int, hops: int = 2) -> None:
        self._hop = step_samples(rate_hz) // FRAMES_PER_STEP
        self.length = fft.fast_length_to(hops * self._hop)
        self.padded_steps = (self.length - self._hop) // step_samples(rate_hz)  # the first, whose frames all reach back
        self.bin_hz = rate_hz / self.length
        # A periodic Hann window leaks nothing from a DC offset past the first bin.
        self._window = np.hanning(self.length + 1)[:-1].astype(np.float32)
        self._window *= np.sqrt(2 * self.length / np.sum(self._window**2))
        self._history: np.ndarray | None = None

    def restart(self) -> None:
        self._history = None

    def skip(self, audio: np.ndarray) -> None:
        """Takes audio whose spectra nobody wants, after some whose were."""
        if self._history is not None:
            self._history = np.concatenate([self._history, audio], axis=1)[:, -self._history.shape[1] :].copy()

    def push(self, audio: np.ndarray) -> np.ndarray:
        """Whole steps of audio to (microphones, frames, bins), whose squares sum to the mean square."""
        kept, first = self.length - self._hop, self._history is None
        if self._history is None:  # the stream's mirror image, as silence before it would make an onset
            step = audio[:, : FRAMES_PER_STEP * self._hop]  # however many came at once
            self._history = np.pad(step, [(0, 0), (kept, 0)], "reflect")[:, :kept].astype(np.float32, "C")
        frames = _windowed(self._history, np.ascontiguousarray(audio, np.float32), self._window, self._hop)
        spectra = np.fft.rfft(frames, norm="forward")
        if first:  # in a mirror, every delay is reversed
            spectra[:, 0] = spectra[:, 1]
        return spectra


@kernel
def _windowed(history: np.ndarray, audio: np.ndarray, window: np.ndarray, hop: int) -> np.ndarray:
    """(microphones, frames, window) of the history and then the audio. The history moves on."""
    kept, count = history.shape[1], audio.shape[1]
    frames, joined = np.empty((len(audio), count // hop, len(window)), np.float32), np.empty(kept + count, np.float32)
    new, last = joined[kept:], joined[count:]
    for m in range(len(audio)):
        for at in range(kept):
            joined[at] = history[m, at]
        for at in range(count):
            new[at] = audio[m, at]
        for frame in range(frames.shape[1]):
            samples = joined[frame * hop :]
            for at in range(len(window)):
                frames[m, frame, at] = window[at] * samples[at]
        for at in range(kept):
            history[m, at] = last[at]
    return frames


class Framer:
    """Spectra (microphones, frames, GRID_HZ), whatever the sample rate, and zero where that cannot reach."""

    def __init__(self, rate_hz: int) -> None:
        self._stft = Stft(rate_hz)
        self._bins = np.minimum(np.round(GRID_HZ / self._stft.bin_hz).astype(int), self._stft.length // 2)
        self._usable = (NYQUIST_SHARE * rate_hz >= GRID_HZ).astype(np.float32)

    def __call__(self, audio: np.ndarray) -> np.ndarray:
        self._stft.restart()
        return self._stft.push(audio)[:, 1:].take(self._bins, axis=-1) * self._usable
