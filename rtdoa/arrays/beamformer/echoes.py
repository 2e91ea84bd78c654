"""Takes a room's late echoes out of short-time spectra."""

import numpy as np

DELAY_FRAMES, TAPS = 2, 3  # nearer frames hold the same sound, not its echo
LEAST_POWER, LOADING = 0.03, 1e-3  # of the means


def dereverberated(spectra: np.ndarray) -> np.ndarray:
    """One round of weighted prediction error, on (bins, microphones, frames): x_t - G^H p_t.

    p_t stacks the earlier frames, and G minimises sum_t |x_t - G^H p_t|^2 / |x_t|^2. A steady tone is as easy to
    predict as an echo, and goes too.
    """
    bins, count, frames = spectra.shape
    past = np.zeros((bins, TAPS * count, frames), np.complex64)
    for tap in range(TAPS):
        past[:, tap * count : (tap + 1) * count, DELAY_FRAMES + tap :] = spectra[..., : -DELAY_FRAMES - tap]
    powers = np.square(np.abs(spectra)).mean(axis=1, keepdims=True)
    weighted = past.conj()
    weighted *= 1 / (powers + LEAST_POWER * powers.mean(axis=2, keepdims=True) + 1e-20)
    normal = weighted @ past.mT
    diagonal = np.einsum("fii->fi", normal)
    diagonal += LOADING * diagonal.real.mean(axis=1, keepdims=True) + 1e-20
    return spectra - np.linalg.solve(normal, weighted @ spectra.mT).mT @ past
