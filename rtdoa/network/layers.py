"""The network's layers for one step, on matrices whose rows are bands or slots. Training has their twins in torch.

A call of exp or log keeps a loop out of the vector registers, so series stand in for them, to within 1e-4.
"""

import numpy as np

from rtdoa.dsp.compiled import subroutine

f4 = np.float32
MEMORY_GAIN, NO_NEIGHBOUR = f4(2.0), f4(0.5)


@subroutine
def dense(x: np.ndarray, w: np.ndarray) -> np.ndarray:
    """x W + b, where b is the last row of `w`."""
    result, bias = x @ w[:-1], w[-1]
    for row in range(len(result)):
        for column in range(len(bias)):
            result[row, column] += bias[column]
    return result


@subroutine
def relu(x: np.ndarray) -> np.ndarray:
    return np.maximum(x, f4(0))


@subroutine
def sigmoid(x: np.ndarray) -> np.ndarray:
    flat = x.reshape(-1)
    result = np.empty_like(flat)
    for index in range(len(flat)):
        result[index] = _logistic(flat[index])
    return result.reshape(x.shape)


@subroutine
def log(x: np.ndarray, scale: float, floor: float) -> np.ndarray:
    """log(scale x + floor) = 16 artanh((r - 1) / (r + 1)), where r is the eighth root."""
    flat = x.reshape(-1)
    result = np.empty_like(flat)
    for index in range(len(flat)):
        root = np.sqrt(np.sqrt(np.sqrt(f4(scale) * flat[index] + f4(floor))))
        u = (root - f4(1)) / (root + f4(1))
        s = u * u
        result[index] = u * (f4(16) + s * (f4(16 / 3) + s * (f4(16 / 5) + s * (f4(16 / 7) + s * f4(16 / 9)))))
    return result.reshape(x.shape)


@subroutine
def packed(x: np.ndarray) -> np.ndarray:
    """Some columns of a matrix, in memory of their own."""
    own = np.empty(x.shape, f4)
    for row in range(x.shape[0]):
        for column in range(x.shape[1]):
            own[row, column] = x[row, column]
    return own


@subroutine
def join(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Side by side."""
    both = np.empty((len(left), left.shape[1] + right.shape[1]), f4)
    for row in range(len(both)):
        _copy(left[row], both[row])
        _copy(right[row], both[row, left.shape[1] :])
    return both


@subroutine
def taps(x: np.ndarray) -> np.ndarray:
    """Each row between the one before and the one after, or zeros. A product with this is a convolution."""
    width = x.shape[1]
    rows, flat = np.zeros((len(x), 3 * width), f4), x.reshape(-1)
    for row in range(len(x)):
        _copy(flat[max(row - 1, 0) * width : (row + 2) * width], rows[row, width * (row == 0) :])
    return rows


@subroutine
def total(x: np.ndarray) -> np.ndarray:
    """One row: the sum of all."""
    sums = np.zeros((1, x.shape[1]), f4)
    for row in range(len(x)):
        for column in range(x.shape[1]):
            sums[0, column] += x[row, column]
    return sums


@subroutine
def highest(x: np.ndarray) -> np.ndarray:
    """One row: the maximum of all."""
    tops = x[:1].copy()
    for row in range(len(x)):
        for column in range(x.shape[1]):
            tops[0, column] = max(tops[0, column], x[row, column])
    return tops


@subroutine
def nearness(places: np.ndarray) -> np.ndarray:
    """(K, K): w / (NO_NEIGHBOUR + the row's sum of w), where w = exp(-distance^2 / 2)."""
    weights = np.empty((len(places), len(places)), f4)
    axes = packed(places.T[:, :])
    x, y, z = axes[0], axes[1], axes[2]
    for k in range(len(weights)):
        row, scale = weights[k], NO_NEIGHBOUR
        for other in range(len(row)):
            u = min((x[other] - x[k]) ** 2 + (y[other] - y[k]) ** 2 + (z[other] - z[k]) ** 2, f4(40)) / f4(16)
            row[other] = f4(1) / (f4(1) + u * (f4(1) + u * (f4(1 / 2) + u * (f4(1 / 6) + u * f4(1 / 24))))) ** 8
            scale += row[other]
        for other in range(len(row)):
            row[other] /= scale
    return weights


@subroutine
def remember(x: np.ndarray, fresh: np.ndarray, w: np.ndarray, kept: float, state: np.ndarray) -> np.ndarray:
    """kept x + MEMORY_GAIN h, where h is the output of each row's LSTM. It is told when a new cell takes the slot."""
    gates, result, width = dense(join(join(x, fresh), state[0]), w), np.empty_like(x), x.shape[1]
    for k in range(len(x)):
        taking, keeping, news, giving = gates[k], gates[k, width:], gates[k, 2 * width :], gates[k, 3 * width :]
        own, output, store, both = x[k], state[0, k], state[1, k], result[k]
        for c in range(width):
            store[c] = _logistic(keeping[c]) * store[c] + _logistic(taking[c]) * _tanh(news[c])
        for c in range(width):
            output[c] = _logistic(giving[c]) * _tanh(store[c])
            both[c] = f4(kept) * own[c] + MEMORY_GAIN * output[c]
    return result


@subroutine
def _logistic(logit: np.float32) -> np.float32:
    return f4(0.5) + f4(0.5) * _tanh(f4(0.5) * logit)


@subroutine
def _tanh(x: np.float32) -> np.float32:
    """Lambert's continued fraction, which reaches 1 at 4.97."""
    x = min(max(x, f4(-4.9718)), f4(4.9718))
    s = x * x
    return (
        x
        * (f4(135135) + s * (f4(17325) + s * (f4(378) + s)))
        / (f4(135135) + s * (f4(62370) + s * (f4(3150) + s * f4(28))))
    )


@subroutine
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for index in range(len(source)):  # a slice's assignment is several times slower, and slow to compile
        target[index] = source[index]
