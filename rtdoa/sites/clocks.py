"""How far apart two recordings start, and how their clocks drift, from the sound alone."""

from typing import NamedTuple

import numpy as np

from rtdoa.dsp import fft
from rtdoa.sessions.recording import Recording

FRAME_S, RISE_FRAMES = 0.016, 2
WINDOW_S, MOST_WINDOWS = 30.0, 24
CLEAR = 6.0  # a peak's height, in deviations of all the other lags
TOGETHER_S, TOGETHER_SHARE = 0.2, 0.8  # a sound that repeats fits many lags, and files mostly start together
MOST_DRIFT, AGREE_S = 1e-3, 0.1


class Clock(NamedTuple):
    """What the reference hears at t, this recording has at offset_s + (1 + drift) t."""

    offset_s: float = 0.0
    drift: float = 0.0
    by_sound: bool = True

    def reference_s(self, own_s: float) -> float:
        return (own_s - self.offset_s) / (1 + self.drift)


def onsets(recording: Recording) -> np.ndarray:
    """The rise of the level in each frame, with the treble stressed. Echoes blur a sound's end, but not its start."""
    frames_per_sample, channels = 1 / (FRAME_S * recording.rate_hz), list(recording.setup_at(0).array.channels[:3])
    power = np.zeros(int(recording.samples * frames_per_sample) + 1)
    for position, block in recording.blocks():
        squares = np.nan_to_num(np.square(np.diff(block[:, channels], axis=0)).sum(axis=1), posinf=0)
        frames = ((position + np.arange(len(squares))) * frames_per_sample).astype(int)
        sums = np.bincount(frames - int(position * frames_per_sample), squares)
        power[int(position * frames_per_sample) :][: len(sums)] += sums
    levels = np.log(power + np.quantile(power, 0.2) + 1e-12)
    rises = np.clip(levels[RISE_FRAMES:] - levels[:-RISE_FRAMES], 0, 3)
    return rises - rises.sum() / max(len(rises), 1)


def find_clock(reference: np.ndarray, own: np.ndarray) -> Clock | None:
    """From `onsets`: the line that the lags of most stretches agree on. None if no lag is clear."""
    width = min(len(reference), round(WINDOW_S / FRAME_S))
    if min(width, len(own)) < 1 / FRAME_S:
        return None
    length, found = fft.fast_length_from(len(own) + width), []
    spectrum, lags = np.fft.rfft(own, length), np.arange(-width, length - width)
    starts = np.linspace(0, len(reference) - width, min(-(-len(reference) // width), MOST_WINDOWS)).astype(int)
    for start in starts:
        stretch = np.fft.rfft(reference[start : start + width], length)
        scores, offsets_s = np.roll(np.fft.irfft(spectrum * stretch.conj(), length), width), (lags - start) * FRAME_S
        near = np.where(np.abs(offsets_s) <= TOGETHER_S + MOST_DRIFT * start * FRAME_S, scores, -np.inf)
        best = near.argmax() if near.max() > TOGETHER_SHARE * scores.max() else scores.argmax()
        if scores[best] > CLEAR * scores.std() * np.sqrt(length / max(len(own), width)):
            found.append(((start + width / 2) * FRAME_S, offsets_s[best]))
    return _line_through(np.array(found), 1 + (len(starts) > 2)) if found else None


def _line_through(found: np.ndarray, fewest: int) -> Clock | None:
    """In long recordings, a single stretch may fit somewhere by chance."""
    (times_s, offsets_s), drifts = found.T, np.linspace(-MOST_DRIFT, MOST_DRIFT, 401)
    starts_s = offsets_s - drifts[np.abs(drifts).argsort(), None] * times_s  # so that the least drift wins a tie
    agreeing = (np.abs(starts_s[:, :, None] - starts_s[:, None]) < AGREE_S).reshape(-1, len(times_s))
    chosen = agreeing[agreeing.sum(axis=1).argmax()]
    if chosen.sum() < fewest:
        return None
    times_s, offsets_s = times_s[chosen], offsets_s[chosen]
    apart_s = times_s - times_s.mean()
    drift = float(apart_s @ offsets_s / (apart_s @ apart_s + 10 * WINDOW_S**2))  # a short span says little of it
    return Clock(float(np.mean(offsets_s - drift * times_s)), drift)
