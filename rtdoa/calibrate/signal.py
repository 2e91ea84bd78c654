"""The test signal: a sweep every half second. It is found by ear, so it needs no clock."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import scipy.ndimage
import scipy.signal

from rtdoa.audio.files import create_audio, writing

SWEEP_S, SPACING_S = 0.3, 0.5
LOW_HZ, HIGH_HZ = 150, 7900
BEFORE_S, TAKE_S = 0.1, 1.0  # a take starts this long before the first sweep, and lasts this long
EARLY_S = 0.02  # by which the next sweep may come before its time
STANDING_OUT = 10  # a compressed sweep's peak over the median around it
PLAYBACK_RATE_HZ = 48_000


def sweep(rate_hz: int) -> np.ndarray:
    time_s = np.arange(round(SWEEP_S * rate_hz)) / rate_hz
    frequency_hz = LOW_HZ + (HIGH_HZ - LOW_HZ) * time_s / SWEEP_S
    fade = scipy.signal.windows.tukey(len(time_s), 0.06) * np.clip((0.49 * rate_hz - frequency_hz) / 250, 0, 1)
    return (0.5 * fade * np.sin(np.pi * (LOW_HZ + frequency_hz) * time_s)).astype(np.float32)


def cycle(rate_hz: int) -> np.ndarray:
    """One sweep and the silence round it, to be played over and over."""
    one, before = sweep(rate_hz), round(BEFORE_S * rate_hz)
    return np.pad(one, (before, round(SPACING_S * rate_hz) - before - len(one)))


def export_signal(path: Path, minutes: float = 20) -> None:
    """For a phone to play. Long enough for 180 positions."""
    with writing(path), create_audio(path, 24_000, 1, "PCM_16", "rtdoa test signal") as file:
        file.write(np.tile(cycle(24_000), round(60 * minutes / SPACING_S)))


def compressed(audio: np.ndarray, rate_hz: int) -> np.ndarray:
    """(channels, samples) with each sweep squeezed into a click at the sample where it began."""
    one = sweep(rate_hz)
    return scipy.signal.fftconvolve(audio - audio.mean(axis=1, keepdims=True), one[None, ::-1], axes=1)[
        :, len(one) - 1 :
    ]


def find_sweeps(clicks: np.ndarray, rate_hz: int) -> int | None:
    """Where, in `compressed` audio, the clearest pair of sweeps begins."""
    spacing = round(SPACING_S * rate_hz)
    if clicks.shape[1] <= spacing:
        return None
    power = np.square(clicks).sum(axis=0)
    loose = scipy.ndimage.maximum_filter1d(power, rate_hz // 1000)  # two clocks never agree exactly
    pairs = np.minimum(loose[:-spacing], loose[spacing:])
    start = int(pairs.argmax())
    # Any other sound is smeared over the sweep's length instead, and has no such peak.
    lead_in = power[max(0, start - round(0.08 * rate_hz)) : max(1, start - round(0.02 * rate_hz))]
    floor = max(np.median(power), np.median(lead_in))
    return start if pairs[start] > max(STANDING_OUT**2 * floor, 0.1 * power.max()) else None


class PairFinder:
    """Finds each sweep in a stream, together with the one before it."""

    def __init__(self, rate_hz: int, channels: Sequence[int]) -> None:
        self._rate_hz, self._channels = rate_hz, list(channels[:4])
        self.restart()

    def restart(self) -> None:
        self._blocks: list[np.ndarray] = []

    def push(self, block: np.ndarray) -> Iterator[np.ndarray]:
        """Stretches of TAKE_S, as (samples, channels)."""
        self._blocks.append(block)
        before, spacing, length, early = (round(s * self._rate_hz) for s in (BEFORE_S, SPACING_S, TAKE_S, EARLY_S))
        while sum(map(len, self._blocks)) >= length + 2 * early:
            heard = np.concatenate(self._blocks)
            found = find_sweeps(compressed(heard[: length + 2 * early].T[self._channels], self._rate_hz), self._rate_hz)
            start = spacing // 5 + early if found is None else found - before
            if found is not None and 0 <= start <= 2 * early:
                yield heard[start : start + length]
            # On to just before where the next pair should start.
            self._blocks = [heard[start - early + spacing * (start <= 2 * early) :]]
