"""Orders of microphones: those that sound alike, and those worth trying. An order names who stands at each position."""

from collections.abc import Iterator

import numpy as np

from rtdoa.arrays.geometry import MicArray
from rtdoa.health.fit import agreement

SAME_SHARE = 0.04  # of the aperture: distances closer than this count as equal
STARTS = 24


def symmetries(array: MicArray) -> np.ndarray:
    """(count, M): the orders that only turn or mirror the array, which no sound from one place can tell apart."""
    distances_m, slack_m = array.distances_m, SAME_SHARE * array.aperture_m
    orders = np.arange(len(array))[:, None]
    for place in range(1, len(array)):
        fits = (np.abs(distances_m[orders] - distances_m[place, :place, None]) < slack_m).all(axis=1)
        fits[np.arange(len(orders))[:, None], orders] = False
        rows, chosen = np.nonzero(fits)
        orders = np.c_[orders[rows], chosen][:256]  # microphones that nearly touch would multiply without end
    return orders


def plainest(order: np.ndarray, alike: np.ndarray) -> tuple[int, ...]:
    """Of all the turned and mirrored forms of `order`, the one that moves the fewest microphones."""
    forms = np.r_[order[alike], order[None]]
    moved = np.count_nonzero(forms != np.arange(len(order)), axis=1)
    return tuple(min(forms[moved == moved.min()].tolist()))


class Neighbourliness:
    """A quick guide to the order. Near microphones hear long waves alike, so their coherence draws a rough map."""

    def __init__(self, array: MicArray, coherence: np.ndarray) -> None:
        """`coherence` is (F, M, M)."""
        count = len(array)
        axes = np.linalg.svd(array.room_positions, full_matrices=False).U[:, : array.coverage.dimensions]
        self._drawn = axes @ axes.T
        centring = np.eye(count) - 1 / count
        long_waves = np.tensordot(np.clip(agreement(coherence) - 0.4, 1e-3, None), coherence.real, 1)
        powers, shapes = np.linalg.eigh(centring @ long_waves @ centring)
        self._heard = shapes * np.sqrt(np.maximum(powers, 0)) @ shapes.T  # the root, or one talker's axis is all of it

    def candidates(self) -> np.ndarray:
        """The orders that swaps lead to from many starts, best first."""
        rng, count = np.random.default_rng(0), len(self._drawn)
        orders = np.array([np.arange(count), *(rng.permutation(count) for _ in range(STARTS))])
        for _ in range(2 * count):
            gains = self._gains(orders).reshape(len(orders), -1)
            if not len(rising := np.flatnonzero(gains.max(axis=1) > 1e-9)):
                break
            one, other = np.divmod(gains[rising].argmax(axis=1), count)
            orders[rising, one], orders[rising, other] = orders[rising, other], orders[rising, one]
        return orders[np.argsort(-np.sum(self._drawn * self._reordered(orders), axis=(1, 2)), kind="stable")]

    def swaps(self, order: np.ndarray) -> Iterator[np.ndarray]:
        """Each order that is one swap away, best first."""
        first, second = np.triu_indices(len(order), 1)
        for pair in np.argsort(-self._gains(order[None])[0, first, second], kind="stable"):
            swapped = order.copy()
            swapped[[first[pair], second[pair]]] = order[[second[pair], first[pair]]]
            yield swapped

    def best_gain(self, order: np.ndarray) -> float:
        """What the best swap would add to the match, against the whole of the map that was heard."""
        return float(self._gains(order[None]).max() / (np.trace(self._heard) + 1e-12))

    def _reordered(self, orders: np.ndarray) -> np.ndarray:
        return self._heard[orders[:, :, None], orders[:, None]]

    def _gains(self, orders: np.ndarray) -> np.ndarray:
        """(orders, M, M): how much each swap would raise the match of the two maps."""
        heard = self._reordered(orders)
        return _spread(self._drawn) * _spread(heard) - 2 * _spread(self._drawn @ heard)


def _spread(matrix: np.ndarray) -> np.ndarray:
    diagonal = matrix.diagonal(axis1=-2, axis2=-1)
    return diagonal[..., None] + diagonal[..., None, :] - matrix - matrix.mT
