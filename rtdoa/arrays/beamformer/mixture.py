"""A mixture of complex angular central Gaussians, which tells sources apart by how each reaches the microphones.

Shapes: F bins, M microphones, T frames, K classes. `parts` is (F, 2, M, T): the real and imaginary parts of the unit
vectors y, apart and with time last so that the loops vectorise. A class exists only within its `spans` (K, 2).
"""

import numpy as np

from rtdoa.dsp.compiled import kernel, subroutine

LOADING = 1e-3  # of the mean eigenvalue


@kernel
def covariance(parts: np.ndarray, weights: np.ndarray, start: int, stop: int) -> np.ndarray:
    """sum_t w_t y_t y_t^H, (M, M), for one bin."""
    count, own = parts.shape[1], weights[start:stop]
    total = np.empty((count, count), np.complex128)
    for row in range(count):
        a, b = parts[0, row, start:stop], parts[1, row, start:stop]
        for column in range(row + 1):
            c, d = parts[0, column, start:stop], parts[1, column, start:stop]
            real = imaginary = np.float32(0)
            for t in range(len(own)):
                real += own[t] * (a[t] * c[t] + b[t] * d[t])
                imaginary += own[t] * (b[t] * c[t] - a[t] * d[t])
            total[row, column], total[column, row] = complex(real, imaginary), complex(real, -imaginary)
    return total


@kernel
def covariances(parts: np.ndarray, weights: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """The same for weights (F, K, T), as (F, K, M, M)."""
    totals = np.empty((len(parts), len(spans), parts.shape[2], parts.shape[2]), np.complex128)
    for f in range(len(parts)):
        for k in range(len(spans)):
            total = covariance(parts[f], weights[f, k], spans[k, 0], spans[k, 1])
            for row in range(len(total)):
                for column in range(len(total)):
                    totals[f, k, row, column] = total[row, column]
    return totals


@subroutine
def _factor(matrix: np.ndarray) -> float:
    """Loads B, and turns its lower triangle into L, where B = L L^H. Gives det(B)^(1 / M)."""
    count, trace, determinant = len(matrix), 1e-12, 1.0
    for row in range(count):
        trace += matrix[row, row].real
    for row in range(count):
        matrix[row, row] += LOADING * trace / count
        for column in range(row + 1):
            rest = matrix[row, column]
            for inner in range(column):
                rest -= matrix[row, inner] * matrix[column, inner].conjugate()
            matrix[row, column] = np.sqrt(rest.real) if row == column else rest * (1 / matrix[column, column].real)
        determinant *= matrix[row, row].real ** 2
    return determinant ** (1 / count)


@subroutine
def _add_squared_lengths(
    parts: np.ndarray, lower: np.ndarray, start: int, solved: np.ndarray, sums: np.ndarray
) -> None:
    """Adds |L^-1 y_t|^2 to `sums`, whose first frame is `start`. `solved` is room to work in."""
    for row in range(len(lower)):
        a, b = solved[0, row], solved[1, row]
        c, d = parts[0, row, start:], parts[1, row, start:]
        for t in range(len(sums)):
            a[t], b[t] = c[t], d[t]
        for column in range(row):
            c, d = solved[0, column], solved[1, column]
            real, imaginary = np.float32(lower[row, column].real), np.float32(lower[row, column].imag)
            for t in range(len(sums)):
                a[t], b[t] = a[t] - real * c[t] + imaginary * d[t], b[t] - real * d[t] - imaginary * c[t]
        scale = np.float32(1 / lower[row, row].real)
        for t in range(len(sums)):
            a[t], b[t] = scale * a[t], scale * b[t]
            sums[t] += a[t] * a[t] + b[t] * b[t]


@kernel
def refine(parts: np.ndarray, priors: np.ndarray, spans: np.ndarray, shares: np.ndarray, fits: np.ndarray) -> None:
    """One step of expectation and maximisation, in place, on the shares g and the fits r, both (F, K, T):

    B_k = sum_t g_kt r_kt y_t y_t^H, scaled to a determinant of 1;  r_kt = 1 / (y_t^H B_k^-1 y_t);
    g_kt = p_kt r_kt^M / sum_k p_kt r_kt^M. The priors p (K, T) are the same in every bin, which ties the bins together.
    """
    frames = parts.shape[3]
    solved, work = np.empty(parts.shape[1:], np.float32), np.empty(frames, np.float32)
    totals = np.empty(frames, np.float32)
    for f in range(len(parts)):
        totals[:] = 1e-30
        for k in range(len(spans)):
            start, stop = spans[k, 0], spans[k, 1]
            share, fit, prior = shares[f, k, start:stop], fits[f, k, start:stop], priors[k, start:stop]
            own, total = work[start:stop], totals[start:stop]
            for t in range(len(own)):
                own[t] = share[t] * fit[t]
            lower = covariance(parts[f], work, start, stop)
            size = np.float32(_factor(lower))
            own[:] = 0
            _add_squared_lengths(parts[f], lower, start, solved, own)
            for t in range(len(own)):
                fit[t], share[t] = np.float32(1) / (size * own[t] + np.float32(LOADING)), prior[t]
            for _ in range(len(lower)):
                for t in range(len(own)):
                    share[t] *= fit[t]
            for t in range(len(own)):
                total[t] += share[t]
        for k in range(len(spans)):
            share, total = shares[f, k, spans[k, 0] : spans[k, 1]], totals[spans[k, 0] : spans[k, 1]]
            for t in range(len(share)):
                share[t] = share[t] / total[t] + np.float32(1e-12)  # denormal numbers are slow
