import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtdoa import NarrowbandLocalizer, RtdoaError
from rtdoa.dsp.snapshots import ideal_covariance, sample_covariance

NETWORK = NarrowbandLocalizer()


def covariance(angles_deg, snr_db, snapshots=1000):
    powers = np.broadcast_to(10 ** (np.array(snr_db) / 10), len(angles_deg))
    return sample_covariance(
        ideal_covariance(np.array(angles_deg, float), powers, 16), snapshots, np.random.default_rng(0)
    )


@given(first=st.floats(-58, 10), gaps=st.lists(st.floats(6, 24), max_size=2), gain=st.floats(1e-6, 1e6))
def test_counts_and_places_sources_at_minus_10_db(first, gaps, gain):
    angles_deg = np.cumsum([first, *gaps])
    assert NETWORK.locate(gain * covariance(angles_deg, -10), 1000).angles_deg == pytest.approx(angles_deg, abs=0.7)


def test_the_network_alone_gives_the_nearest_grid_angles():
    result = NETWORK.locate(covariance([-41.2, 7.9], 0), 1000, refined=False)
    assert result.angles_deg.tolist() == [-41, 8]
    assert result.spectrum.shape == result.grid_deg.shape == (121,)


def test_noise_has_no_source():
    assert len(NETWORK.locate(covariance([], 0), 1000).angles_deg) == 0


def test_refinement_parts_a_close_pair_and_finds_a_masked_source():
    assert NETWORK.locate(covariance([-21, -18.5], -10), 1000, count=2).angles_deg == pytest.approx(
        [-21, -18.5], abs=0.6
    )
    assert NETWORK.locate(covariance([-30, 20], [10, -10]), 1000).angles_deg == pytest.approx([-30, 20], abs=0.4)


@pytest.mark.parametrize(
    ("matrix", "cause"), [(np.eye(8), "16 x 16"), (np.tri(16), "Hermitian"), (np.zeros((16, 16)), "zero")]
)
def test_bad_matrices_are_refused(matrix, cause):
    with pytest.raises(RtdoaError, match=cause):
        NETWORK.locate(matrix, 100)
