"""Peak picking, for every spectrum in the project."""

import numpy as np


def local_maxima(spectrum: np.ndarray, *, circular: bool) -> np.ndarray:
    """True where the last axis has a peak. Of equal neighbours, the first counts."""
    before, after = _neighbours(spectrum, circular)
    return (spectrum > before) & (spectrum >= after)


def vertex_offsets(spectrum: np.ndarray, *, circular: bool) -> np.ndarray:
    """At each peak, where the parabola through it and its neighbours tops, in cells. Zero at an open end."""
    before, after = _neighbours(spectrum, circular)
    with np.errstate(invalid="ignore", divide="ignore"):
        offsets = 0.5 * (before - after) / (before - 2 * spectrum + after)
    return np.clip(np.nan_to_num(offsets), -0.5, 0.5)


def _neighbours(spectrum: np.ndarray, circular: bool) -> tuple[np.ndarray, np.ndarray]:
    first, last = spectrum[..., :1], spectrum[..., -1:]
    if not circular:
        first = last = np.full_like(first, -np.inf)
    padded = np.concatenate([last, spectrum, first], axis=-1)
    return padded[..., :-2], padded[..., 2:]
