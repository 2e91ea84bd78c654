"""Fourier transforms through NumPy, as importing SciPy's would add half to the time until the first report."""

from bisect import bisect_left, bisect_right

import numpy as np

_FAST = sorted(n for a in range(32) for b in range(21) for c in range(14) if (n := 2**a * 3**b * 5**c) < 1 << 32)


def rfft(signal: np.ndarray, length: int | None = None, axis: int = -1) -> np.ndarray:
    # Unless it is asked to scale, NumPy transforms float32 in double precision, ten times slower.
    spectrum = np.fft.rfft(signal, length, axis, "forward")
    spectrum *= length or signal.shape[axis]
    return spectrum


def fast_length_from(least: int) -> int:
    return _FAST[bisect_left(_FAST, least)]


def fast_length_to(most: int) -> int:
    return _FAST[bisect_right(_FAST, most) - 1]
