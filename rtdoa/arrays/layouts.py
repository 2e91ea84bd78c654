"""The positions of regular arrays, (microphones, 3) in metres, centred on the origin."""

import numpy as np

from rtdoa.dsp.angles import unit_vectors


def grid(columns: int, rows: int, spacing_m: float) -> np.ndarray:
    """Row by row, from the least x and y."""
    y, x = np.divmod(np.arange(columns * rows), columns)
    return spacing_m * np.c_[x - (columns - 1) / 2, y - (rows - 1) / 2, 0 * x]


def line(count: int, spacing_m: float) -> np.ndarray:
    return grid(count, 1, spacing_m)


def ring(count: int, radius_m: float, *, clockwise: bool = False, centre: bool = False) -> np.ndarray:
    """From +x, after the microphone in the `centre` if there is one."""
    around = radius_m * unit_vectors(np.arange(count) * (-360 if clockwise else 360) / count)
    return np.r_[np.zeros((int(centre), 3)), around]
