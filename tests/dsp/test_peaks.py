import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtdoa.dsp.peaks import local_maxima, vertex_offsets


def test_ends_and_plateaus():
    spectrum = np.array([3.0, 1, 2, 2, 0, 4])
    assert np.flatnonzero(local_maxima(spectrum, circular=False)).tolist() == [0, 2, 5]
    assert np.flatnonzero(local_maxima(spectrum, circular=True)).tolist() == [2, 5]


@given(st.floats(1, 8))
def test_a_parabola_is_placed_exactly(top):
    spectrum = -((np.arange(10) - top) ** 2)
    assert spectrum.argmax() + vertex_offsets(spectrum, circular=False)[spectrum.argmax()] == pytest.approx(top)
