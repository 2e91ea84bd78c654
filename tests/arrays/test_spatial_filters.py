from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from rtdoa import RtdoaError
from rtdoa.arrays.catalogue import save_own
from rtdoa.arrays.files import read_array_file
from rtdoa.arrays.spatial_filters import SpatialFilter, blocked_sectors
from rtdoa.cli.options import Choices
from tests.helpers import LINE, RING, SOLID

SAMPLE = Path(__file__).parents[1] / "samples" / "odas.cfg"
USUAL = "direction = ( +0.000, +0.000, +1.000 ); angle = (80.0, 100.0);"


def passed_deg(sectors):
    return [at for at in range(2, 360, 30) if not any(sector.holds(at, 0) for sector in sectors)]


def described(tmp_path, spatial_filter):
    (path := tmp_path / "a.cfg").write_text(SAMPLE.read_text().replace(USUAL, spatial_filter))
    return read_array_file(path)


def test_a_cone_from_a_cfg_turns_with_the_array_and_adds_to_the_option(tmp_path):
    cone = described(tmp_path, "direction = (0, 2.0, 0); angle = (30.0, 45.0);")
    assert passed_deg(Choices().setup(cone, None).ignore) == [62, 92, 122]
    assert passed_deg(Choices(turn=90, ignore=["200-220"]).setup(cone, None).ignore) == [152, 182]
    with pytest.raises(RtdoaError, match="direction other than zero"):
        described(tmp_path, "direction = (0, 0, 0); angle = (30.0, 45.0);")


@pytest.mark.parametrize(
    ("scale", "expected_deg"),
    [((1, 1, 1), [62, 92, 122]), ((1, 2, 1), [62, 92, 122]), ((1, -1, 1), [242, 272, 302])],
    ids=["as it was", "edited", "mirrored"],
)
def test_a_saved_array_keeps_its_cone_among_the_same_microphones(tmp_path, scale, expected_deg):
    cone = described(tmp_path, "direction = (0, 2.0, 0); angle = (30.0, 45.0);")
    changed = replace(cone.array(), positions=cone.array().positions * scale)
    saved = read_array_file(save_own(changed, "A", cone.device, cone.filters_for(changed)))
    assert passed_deg(saved.ignored(saved.array())) == expected_deg


def test_the_usual_filter_takes_only_what_is_surely_below():
    filters = read_array_file(SAMPLE).spatial_filters
    assert [str(sector) for sector in blocked_sectors(filters, SOLID)] == ["0-360:-90--10"]
    assert blocked_sectors(filters, RING) == blocked_sectors(filters, replace(RING, mounting="ceiling")) == ()


def test_filters_multiply_and_a_line_keeps_what_it_cannot_tell_from_a_cone():
    two = [SpatialFilter(direction, (50, 70)) for direction in [(1, 0, 0), (0, 1, 0)]]
    assert passed_deg(blocked_sectors(two, SOLID)) == [32, 62]
    behind = blocked_sectors([SpatialFilter((0, -1, 0), (10, 20))], LINE)
    assert np.array_equal(passed_deg(behind), [92, 272])
