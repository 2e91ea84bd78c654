import numpy as np
import pytest

from rtdoa import RtdoaError
from rtdoa.estimators.models import open_live, shipped


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"memory_1": np.zeros((98, 100))}, "is no live network"),
        ({"head": np.array([print], object)}, "is no live network"),
        ({"stamp": np.bytes_("[]")}, "is no live network"),
        ({"stamp": np.bytes_('{"kind": "live", "version": 3, "weights": [], "bias": 0}')}, "is no live network"),
        ({"stamp": np.bytes_('{"kind": "live", "version": 2}')}, "rtdoa train live"),
        ({"stamp": np.bytes_('{"kind": "live", "version": 99}')}, "newer rtdoa"),
    ],
)
def test_a_network_that_does_not_fit_is_refused(tmp_path, change, cause):
    np.savez(tmp_path / "mine.npz", **dict(np.load(shipped("live.npz"))) | change)
    with pytest.raises(RtdoaError, match=cause):
        open_live(tmp_path / "mine.npz")
