from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

from rtdoa import MicArray, RtdoaError, locate
from rtdoa.arrays import layouts
from rtdoa.calibrate.orient import orient
from tests.helpers import LINE, RATE_HZ, RING, between, share_right, talker

SQUARE = MicArray.from_positions(layouts.ring(4, 0.032))


@pytest.mark.parametrize(("array", "front_deg", "expected_deg"), [(SQUARE, 130, 320), (LINE, 90, 50)])
def test_every_order_of_four_ends_with_the_right_bearing(array, front_deg, expected_deg):
    front, left, later = (talker(array, front_deg + turn, 2) for turn in (0, 80, -40))
    for order in permutations(range(4)):
        mended = orient(array, front[:, order], left[:, order], RATE_HZ).array
        assert share_right(between(locate(later[:, order], RATE_HZ, mended), 0.6), [expected_deg]) > 0.8


@pytest.mark.parametrize(
    ("drawn", "real"),
    [
        (replace(RING, turn_deg=77), replace(RING, mounting="ceiling", turn_deg=200)),
        (replace(RING, mounting="ceiling"), replace(RING, turn_deg=15)),
        (replace(RING, mounting="upright"), replace(RING, mounting="upright", positions=RING.positions * [-1, 1, 1])),
        (MicArray.from_positions(LINE.positions[:, [1, 0, 2]]), LINE),
    ],
)
def test_any_turn_and_handedness_is_set_right(drawn, real):
    front_deg = 0 if real.axis_deg is None else 90
    mended = orient(drawn, talker(real, front_deg), talker(real, front_deg + 75), RATE_HZ).array
    assert share_right(between(locate(talker(real, 55), RATE_HZ, mended), 0.6), [55]) > 0.8


@pytest.mark.parametrize(
    ("array", "front_deg", "left_deg", "cause"),
    [
        (RING, 10, 15, "should be 90"),
        (RING, 10, 190, "should be 90"),
        (LINE, 10, 90, "one end"),
        (LINE, 90, 95, "front too"),
    ],
)
def test_voices_from_the_wrong_places_change_nothing(array, front_deg, left_deg, cause):
    with pytest.raises(RtdoaError, match=cause):
        orient(array, talker(array, front_deg), talker(array, left_deg), RATE_HZ)


def test_silence_is_too_little():
    with pytest.raises(RtdoaError, match="left is too little"):
        orient(RING, talker(RING, 0), np.zeros((RATE_HZ, 6), np.float32), RATE_HZ)
