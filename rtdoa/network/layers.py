"""The network's layers for one step, on matrices whose rows are bands or slots. Training has their twins in torch.

A call of exp or log keeps a loop out of the vector registers, so series stand in for them, to within 1e-4.
"""

import numpy as np

from rtdoa.dsp.compiled import subroutine
from rtdoa.dsp.lanes import LANES, load, same, store

f4 = np.float32
MEMORY_GAIN, NO_NEIGHBOUR = f4(2.0), f4(0.5)


@subroutine
def dense(x: np.ndarray, w: np.ndarray) -> np.ndarray:
    """x W + b, where b is the last row of `w`, if it has one to spare."""
    if w.shape[1] >= LANES:
        return _in_tiles(x, w)
    wider = np.zeros((len(w), LANES), f4)
    _copy(w, 0, wider, 0, w.shape[1])
    return columns(_in_tiles(x, wider), 0, w.shape[1])


product = dense


@subroutine
def plus(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """`y` has the shape of `x`, or of one row. numba's own `+` takes one item at a time."""
    sums = np.empty_like(x)
    for row in range(len(x)):
        other = min(row, len(y) - 1)
        for column in range(x.shape[1]):
            sums[row, column] = x[row, column] + y[other, column]
    return sums


@subroutine
def times(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """As `plus`, but `y` may also be one column."""
    products = np.empty_like(x)
    for row in range(len(x)):
        other = min(row, len(y) - 1)
        for column in range(x.shape[1]):
            products[row, column] = x[row, column] * (y[other, column] if y.shape[1] > 1 else y[other, 0])
    return products


@subroutine
def relu(x: np.ndarray) -> np.ndarray:
    return np.maximum(x.reshape(-1), f4(0)).reshape(x.shape)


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
def columns(x: np.ndarray, first: int, stop: int) -> np.ndarray:
    own = np.empty((len(x), stop - first), f4)
    _copy(x, first, own, 0, stop - first)
    return own


@subroutine
def join(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Side by side."""
    both = np.empty((len(left), left.shape[1] + right.shape[1]), f4)
    _copy(left, 0, both, 0, left.shape[1])
    _copy(right, 0, both, left.shape[1], right.shape[1])
    return both


@subroutine
def taps(x: np.ndarray) -> np.ndarray:
    """Each row between the one before and the one after, or zeros. A product with this is a convolution."""
    rows, width = np.zeros((len(x), 3 * x.shape[1]), f4), x.shape[1]
    _copy(x[:-1], 0, rows[1:], 0, width)
    _copy(x, 0, rows, width, width)
    _copy(x[1:], 0, rows[:-1], 2 * width, width)
    return rows


@subroutine
def total(x: np.ndarray) -> np.ndarray:
    """One row: the sum of all."""
    return product(np.full((1, len(x)), 1, f4), x)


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
    x, y, z = columns(places, 0, 1).ravel(), columns(places, 1, 2).ravel(), columns(places, 2, 3).ravel()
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
        own, output, cell, both = x[k], state[0, k], state[1, k], result[k]
        for c in range(width):
            cell[c] = _logistic(keeping[c]) * cell[c] + _logistic(taking[c]) * _tanh(news[c])
        for c in range(width):
            output[c] = _logistic(giving[c]) * _tanh(cell[c])
            both[c] = f4(kept) * own[c] + MEMORY_GAIN * output[c]
    return result


@subroutine
def _in_tiles(x: np.ndarray, w: np.ndarray) -> np.ndarray:
    """Six rows by LANES columns at a time, which fills the registers. BLAS would first repack these small matrices.

    At an edge, a tile repeats the last row, or overlaps the tile before.
    """
    result, last, inputs = np.empty((len(x), w.shape[1]), f4), len(x) - 1, x.shape[1]
    for i in range(0, len(x), 6):
        j, k, m, n, o = min(i + 1, last), min(i + 2, last), min(i + 3, last), min(i + 4, last), min(i + 5, last)
        for start in range(0, w.shape[1], LANES):
            column = min(start, w.shape[1] - LANES)
            a = b = c = d = e = f = load(w, (inputs, column)) if len(w) > inputs else same(0)
            for at in range(inputs):
                row = load(w, (at, column))
                a, b, c = a + same(x[i, at]) * row, b + same(x[j, at]) * row, c + same(x[k, at]) * row
                d, e, f = d + same(x[m, at]) * row, e + same(x[n, at]) * row, f + same(x[o, at]) * row
            for index, sums in ((i, a), (j, b), (k, c), (m, d), (n, e), (o, f)):
                store(result, (index, column), sums)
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
def _copy(source: np.ndarray, first: int, target: np.ndarray, to: int, width: int) -> None:
    """target[:, to : to + width] = source[:, first : first + width], which is many times slower."""
    if width < LANES:
        for column in range(width):
            for row in range(len(source)):
                target[row, to + column] = source[row, first + column]
        return
    for start in range(0, width, LANES):
        column = min(start, width - LANES)
        for row in range(len(source)):
            store(target, (row, to + column), load(source, (row, first + column)))
