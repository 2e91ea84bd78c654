"""How much further a walker is from one array than from another, from the sound's times of arrival.

The clocks are not shared, so that is known only up to a constant and a drift. But its changes are exact to a few
centimetres, where bearings in a room are several degrees off.
"""

from collections.abc import Sequence

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view

from rtdoa.dsp.frames import STEP_S
from rtdoa.sessions.recording import Recording
from rtdoa.sites.clocks import Clock

RATE_HZ, FRAME, MOST_LAG = 8000, 1024, 320  # the lags span 14 m each way
ECHO_FRAMES, LOWEST_HZ = 3, 250
MOST_CHANGE, CHANGE_COST, CLEAR = 4, 0.15, (2.0, 5.0)  # of the lag from step to step; in deviations of the scores


def further_s(recordings: Sequence[Recording], clocks: Sequence[Clock], steps: int) -> tuple[np.ndarray, np.ndarray]:
    """(steps, arrays - 1): how much later each other array hears the sound than the first, and a weight."""
    first, *others = (_onset_phases(*pair, steps) for pair in zip(recordings, clocks, strict=True))
    lags_s, clearness = np.transpose([_ridge(_correlations(other * first.conj())) for other in others], (1, 2, 0))
    return lags_s, np.clip((clearness - CLEAR[0]) / (CLEAR[1] - CLEAR[0]), 0, 1)


def _onset_phases(recording: Recording, clock: Clock, steps: int) -> np.ndarray:
    """(steps, bins): one microphone's phase, weighted by how far the sound rises out of its own echo."""
    start, hop = round(clock.offset_s * recording.rate_hz), round(STEP_S * RATE_HZ)
    array, stop = recording.setup_at(0).array, start + round(steps * STEP_S * recording.rate_hz)
    middle = array.channels[np.linalg.norm(array.room_positions, axis=1).argmin()]
    audio = soxr.resample(np.nan_to_num(recording.read(start, stop)[:, middle]), recording.rate_hz, RATE_HZ)
    frames = sliding_window_view(np.pad(audio, (FRAME // 2 - hop, FRAME)), FRAME)[::hop][:steps]
    spectra = np.fft.rfft(frames * np.hanning(FRAME))
    levels = np.abs(spectra) + 1e-12
    echo = np.max([np.roll(levels, back, axis=0) for back in range(2, 2 + ECHO_FRAMES)], axis=0)
    return spectra / (levels + echo) * (np.fft.rfftfreq(FRAME, 1 / RATE_HZ) > LOWEST_HZ)


def _correlations(cross: np.ndarray) -> np.ndarray:
    """(steps, lags), in deviations of all of them."""
    scores = np.roll(np.fft.irfft(cross), MOST_LAG, axis=1)[:, : 2 * MOST_LAG + 1]
    return scores / (scores.std() + 1e-12)


def _ridge(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The path of the highest sum that a walker could take, by Viterbi's algorithm, and the scores along it."""
    changes = np.arange(-MOST_CHANGE, MOST_CHANGE + 1)
    totals, came_from, lags = np.zeros(scores.shape[1]), np.empty(scores.shape, int), np.arange(scores.shape[1])
    for step, row in enumerate(scores):
        options = sliding_window_view(np.pad(totals, MOST_CHANGE, constant_values=-np.inf), len(changes))
        options = options - CHANGE_COST * changes**2
        came_from[step], totals = lags + changes[options.argmax(axis=1)], options.max(axis=1) + row
    path = [int(totals.argmax())]
    for back in came_from[:0:-1]:
        path.append(back[path[-1]])
    return (np.array(path[::-1]) - MOST_LAG) / RATE_HZ, scores[np.arange(len(scores)), path[::-1]]
