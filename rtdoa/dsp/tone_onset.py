"""A tone's first milliseconds, before its reflections arrive."""

from typing import NamedTuple

import numpy as np

WINDOW_S, WINDOW_PERIODS = 0.005, 4  # the longer of the two
QUIET_S = 0.012  # needed before an onset, to know the background, and after it, to know how loud the tone gets
LEAST_RISE = 20  # in power
CLEAR_RISE, PEAK_SHARES = 400, (0.05, 0.25)  # read once this far above the background, within these shares of the peak
# A tone that rises less in this time is fading in, and its echoes keep up with it.
LONGEST_RAMP_S, RAMP_RISE = 0.012, 12
SAME_FIELD, SETTLED = 0.9, 0.15
NOISE_S, NOISE_RISE, FAINTEST_NOISE = 0.032, 10, 3e-8  # in power; the last is of the tone's bin, above its leakage


class Onset(NamedTuple):
    phasors: np.ndarray  # for each channel
    noise: float  # their error's power, against their own
    power: float  # a channel's mean square, at its most within QUIET_S


def find_onset(audio: np.ndarray, frequency_hz: float, rate_hz: int) -> Onset | None:
    """The tone as it arrives in (channels, samples); None if it has no abrupt start there."""
    length, hop = round(rate_hz * max(WINDOW_S, WINDOW_PERIODS / frequency_hz)), max(1, rate_hz // 8000)
    if audio.shape[1] < 2 * length:
        return None
    carrier = np.exp(-2j * np.pi * frequency_hz * np.arange(audio.shape[1]) / rate_hz)
    windows = np.lib.stride_tricks.sliding_window_view(audio - audio.mean(axis=1, keepdims=True), length, axis=1)
    phasors = windows[:, ::hop] @ (np.hanning(length) * carrier[:length]) * carrier[: windows.shape[1] : hop]
    power = np.square(np.abs(phasors)).sum(axis=0)
    peak, quiet = int(power.argmax()), int(QUIET_S * rate_hz / hop)
    if peak <= quiet:
        return None
    backgrounds = np.convolve(power[:peak], np.ones(quiet) / quiet, "valid")
    start = int(backgrounds.argmin())
    # Later lets in reflections; earlier, the background weighs too much.
    enough = np.clip(CLEAR_RISE * backgrounds[start], *np.multiply(PEAK_SHARES, power[peak]))
    at = start + int(np.argmax(power[start:] >= enough))
    before = max(0, at - length // hop)
    earlier = backgrounds[max(0, at - round((length / 2 + LONGEST_RAMP_S * rate_hz) / hop) - quiet // 2) :][:1]
    if (
        LEAST_RISE * backgrounds[start] > power[peak]
        or at + quiet > len(power)
        or RAMP_RISE * earlier.sum() > power[at]
    ):
        return None
    risen = phasors[:, min(at + length // hop, len(power) - 1) :]
    if _only_louder(phasors[:, at], phasors[:, max(0, before - 2 * quiet) : before + 1]) or (
        _is_settled(risen) and _noise_rose(audio[:, : before * hop + length], audio[:, at * hop + length :], rate_hz)
    ):
        return None  # the recorder made this rise, and the tone had already filled the room
    # Less the last burst's echo, which changes slowly. That doubles the noise.
    mean_square = 2 * float(power[at : at + quiet].max() / np.hanning(length).sum() ** 2) / len(audio)
    return Onset(phasors[:, at] - phasors[:, before], 2 * float(earlier.sum() / power[at]), mean_square)


def _only_louder(now: np.ndarray, past: np.ndarray) -> bool:
    """sum Re(x^H p) > SAME_FIELD |x| sum |p|, over the past's phasors p: a change of gain alters no phase."""
    return bool((now.conj() @ past).real.sum() > SAME_FIELD * np.linalg.norm(now) * np.linalg.norm(past, axis=0).sum())


def _is_settled(phasors: np.ndarray) -> bool:
    """Whether no echo arrives after the first of (channels, times). The phase may drift with the frequency's error."""
    first, last = phasors[:, 0], phasors[:, -1]
    drift = np.exp(1j * np.angle(np.vdot(first, last)))
    return bool(np.linalg.norm(last - drift * first) < SETTLED * np.linalg.norm(first))


def _noise_rose(before: np.ndarray, after: np.ndarray, rate_hz: int) -> bool:
    """As it does when an input is opened. The median bin of each one's end holds only noise."""
    count = min(before.shape[1], after.shape[1], round(NOISE_S * rate_hz))
    if count < 32:
        return False
    was, now = (np.square(np.abs(np.fft.rfft(x[:, -count:] * np.blackman(count)))).sum(axis=0) for x in (before, after))
    return bool(np.median(now) > max(NOISE_RISE * np.median(was), FAINTEST_NOISE * now.max()))
