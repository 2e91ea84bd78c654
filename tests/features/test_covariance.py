import numpy as np

from rtdoa import MicArray
from rtdoa.arrays import layouts
from rtdoa.features.bands import Bands
from rtdoa.features.covariance import FLOOR, POWER, CovarianceFramer


def test_a_wide_arrays_noise_floor_owes_nothing_to_the_padding_before_the_stream():
    array = MicArray.from_positions(layouts.ring(4, 4.5))
    bands, noise = Bands(array, 16_000), np.random.default_rng(0).standard_normal((4, 8 * 768), np.float32)
    first, second = CovarianceFramer(array, bands).push(noise).measures[5:7]  # a frame lasts over five steps
    np.testing.assert_array_equal(first[FLOOR], first[POWER])
    assert (second[FLOOR] < second[POWER]).any()
