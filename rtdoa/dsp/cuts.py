"""Tells where a recorder cut a sound from where the sound itself began. Audio is (microphones, samples)."""

import numpy as np

SHORTEST_HOLE_S, AROUND_S = 0.001, 0.02


def holes(audio: np.ndarray, rate_hz: int) -> np.ndarray:
    """(N, 2): where each run of zeros on all channels starts and stops, if sound follows it."""
    sounding = np.r_[-1, np.flatnonzero(audio.any(axis=0))]
    return np.c_[sounding[:-1] + 1, sounding[1:]][np.diff(sounding) > SHORTEST_HOLE_S * rate_hz]


def starts_abruptly(audio: np.ndarray, rate_hz: int) -> bool:
    """Whether most channels are in full swing from the first sample, as no fade and no faint noise is."""
    audio = audio[:, : round(AROUND_S * rate_hz)]
    return len(np.unique(audio)) > 16 and bool((np.abs(audio[:, :2]).max(axis=1) > 0.02 * audio.std()).mean() > 0.7)
