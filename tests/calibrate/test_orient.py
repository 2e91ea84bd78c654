from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

from rtdoa import MicArray, RtdoaError, locate
from rtdoa.arrays import layouts
from rtdoa.calibrate.orient import orient
from rtdoa.simulate.room import Room
from rtdoa.simulate.scene import Emitter
from tests.helpers import LINE, RATE_HZ, RING, between, scene, share_right, sound, talker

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
    front_deg = 0 if real.coverage.axis_deg is None else 90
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


@pytest.mark.parametrize("shift", [0, 1, 2, 4])
def test_an_upright_ring_whose_channels_are_shifted_is_rolled_level(shift):
    upright = replace(RING, mounting="upright")
    front, left, later = (np.roll(talker(upright, azimuth_deg), shift, axis=1) for azimuth_deg in (90, 165, 40))
    reports = between(locate(later, RATE_HZ, orient(upright, front, left, RATE_HZ).array), 0.6)
    assert share_right(reports, [40]) > 0.8
    assert abs(reports[-1].sources[0].elevation) < 12


def test_the_order_is_mended_beside_a_dead_microphone():
    front, left, later = (talker(RING, a)[:, [0, 2, 1, 3, 4, 5]] * np.float32([1, 1, 1, 1, 1, 0]) for a in (0, 90, 250))
    result = orient(RING, front, left, RATE_HZ)
    assert "Channel 5 is dead" in result.changes[0]
    assert share_right(between(locate(later, RATE_HZ, result.array), 0.6), [250]) > 0.8


def test_soft_speech_in_a_live_room_is_enough_and_a_fan_does_not_pass_for_it():
    fan = Emitter(sound("noise", 4), 250, level_db=-12)
    front, left = (scene(RING, Emitter(sound("speech", 4, seed=3), a, 15, 2.0), fan, room=Room(0.7)) for a in (70, 160))
    assert orient(RING, front, left, RATE_HZ).array.turn_deg == pytest.approx(-70, abs=4)


def test_silence_is_too_little():
    with pytest.raises(RtdoaError, match="left is too little"):
        orient(RING, talker(RING, 0), np.zeros((RATE_HZ, 6), np.float32), RATE_HZ)
