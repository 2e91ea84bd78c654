"""Finds lost audio in a recording that has no clock beside it, where a driver filled the loss with zeros."""

import numpy as np

SHORTEST_HOLE_S, LONGEST_HOLE_S, AROUND_S = 0.001, 0.5, 0.02


class DropoutWatch:
    """Takes (microphones, samples), however they are cut."""

    def __init__(self, microphones: int, rate_hz: int) -> None:
        self.holes_s: list[float] = []
        self.longest_s = 0.0  # of any run of zeros after a sound, which if it is no hole may be an edit or a mute
        self._rate_hz, self._around = rate_hz, round(AROUND_S * rate_hz)
        self._tail, self._since_sound = np.zeros((microphones, 0), np.float32), -np.inf

    def push(self, block: np.ndarray) -> None:
        audio, around = np.concatenate([self._tail, block], axis=1), self._around
        sounding, known = np.flatnonzero(audio.any(axis=0)), self._tail.shape[1]
        for start, stop in _holes(audio, self._rate_hz):
            length_s, sides = (stop - start) / self._rate_hz, (audio[:, :start][:, ::-1], audio[:, stop:])
            is_due = known < stop + around <= audio.shape[1] and length_s <= LONGEST_HOLE_S
            if is_due and all(_starts_abruptly(side, self._rate_hz) for side in sides):
                self.holes_s.append(float(length_s))
        runs = np.diff(np.r_[known - self._since_sound - 1, sounding[sounding >= known], audio.shape[1]]) - 1
        self.longest_s = max(self.longest_s, float(runs.max()) / self._rate_hz)
        self._since_sound, self._tail = runs[-1], audio[:, -round(LONGEST_HOLE_S * self._rate_hz) - 2 * around :]


def _holes(audio: np.ndarray, rate_hz: int) -> np.ndarray:
    """(N, 2): where each run of zeros on all channels starts and stops, if sound follows it."""
    sounding = np.r_[-1, np.flatnonzero(audio.any(axis=0))]
    return np.c_[sounding[:-1] + 1, sounding[1:]][np.diff(sounding) > SHORTEST_HOLE_S * rate_hz]


def _starts_abruptly(audio: np.ndarray, rate_hz: int) -> bool:
    """Whether most channels are in full swing from the first sample, as no fade and no faint noise is."""
    audio = audio[:, : round(AROUND_S * rate_hz)]
    return len(np.unique(audio)) > 16 and bool((np.abs(audio[:, :2]).max(axis=1) > 0.02 * audio.std()).mean() > 0.7)
