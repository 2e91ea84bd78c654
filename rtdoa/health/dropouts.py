"""Finds lost audio in a recording that has no clock beside it, where a driver filled the loss with zeros."""

import numpy as np

HOLE_S = (0.001, 0.5)
AROUND_S = 0.02


def holes_s(audio: np.ndarray, rate_hz: int) -> list[float]:
    """The length of each hole that lies wholly within (microphones, samples)."""
    if not audio.size:
        return []
    sounding, around = np.count_nonzero(audio, axis=0) > 0, round(AROUND_S * rate_hz)
    edges = np.flatnonzero(np.diff(sounding))[int(not sounding[0]) :] + 1
    starts, stops = edges[: len(edges) - 1 : 2], edges[1::2]
    lengths_s = (stops - starts) / rate_hz
    return [
        float(lengths_s[hole])
        for hole in np.flatnonzero((HOLE_S[0] <= lengths_s) & (lengths_s <= HOLE_S[1]))
        if _abrupt(audio[:, : starts[hole]][:, : -around - 1 : -1]) and _abrupt(audio[:, stops[hole] :][:, :around])
    ]


def _abrupt(audio: np.ndarray) -> bool:
    """Whether most channels are in full swing from the first sample, as no fade and no faint noise is."""
    return len(np.unique(audio)) > 16 and bool((np.abs(audio[:, :2]).max(axis=1) > 0.02 * audio.std()).mean() > 0.7)
