"""Points spread evenly over a sphere or a disc: Fibonacci lattices, which have no pole and no preferred axis."""

import numpy as np

from rtdoa.dsp.angles import unit_vectors

GOLDEN_ANGLE_DEG = 180 * (3 - 5**0.5)


def even_sphere(count: int) -> np.ndarray:
    """(count, 3) unit vectors, from the top down."""
    index = np.arange(count)
    return unit_vectors(GOLDEN_ANGLE_DEG * index, np.rad2deg(np.arcsin(1 - (2 * index + 1) / count)))


def even_disc(count: int) -> np.ndarray:
    """(count, 2), within a radius of 1."""
    index = np.arange(count)
    return np.sqrt((index[:, None] + 0.5) / count) * unit_vectors(GOLDEN_ANGLE_DEG * index)[:, :2]
