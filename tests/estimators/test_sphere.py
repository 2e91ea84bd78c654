"""The default mode in every direction, on every kind of array, and for every kind of sound."""

from dataclasses import replace

import numpy as np
import pytest

from rtdoa import MicArray, RtdoaError, load_array, locate
from rtdoa.arrays import layouts
from rtdoa.dsp.angles import unit_vectors, wrap_deg
from rtdoa.dsp.lattices import even_sphere
from rtdoa.simulate.room import Outdoors, Room
from rtdoa.simulate.scene import Emitter, staged
from rtdoa.simulate.sounds import shaped
from tests.helpers import RATE_HZ, RING, SOLID, USB, between, scene, share_right, share_right_on_sphere, sound

HALL = Room(0.35, (7, 6, 4.4), (3.3, 2.8, 2.1))
BALL = replace(MicArray.from_positions(0.05 * even_sphere(8)), body="sphere")
WALL = replace(load_array("uma-16"), mounting="upright")
AMBIX, FUMA = load_array("ambix"), load_array("fuma")


def talkers(array, *angles_deg, seconds=2):
    return scene(array, *(Emitter(sound("speech", seconds, seed=k), *a) for k, a in enumerate(angles_deg)), room=HALL)


@pytest.mark.parametrize(
    ("array", "angles_deg"),
    [
        (SOLID, (70, -75)),
        (SOLID, (0, 90)),
        (RING, (200, 85)),
        (replace(RING, tilt_deg=40, roll_deg=-15), (290, 35)),
        (BALL, (250, -40)),
        (AMBIX, (100, 35)),
        (FUMA, (215, -25)),
        (replace(AMBIX, mounting="ceiling", turn_deg=30), (10, -50)),
    ],
)
@pytest.mark.parametrize("mode", ["multi", "srp", "music"])
def test_finds_a_source_anywhere_that_the_array_resolves(array, angles_deg, mode):
    reports = between(locate(talkers(array, angles_deg), RATE_HZ, array, mode=mode), 0.6)
    assert share_right_on_sphere(reports, [angles_deg], 5 if mode == "multi" else 10) > 0.8


def test_two_talkers_one_above_the_other_are_two_in_the_sources_and_the_map():
    stacked = [(80, -12), (80, 25)]
    reports = between(locate(talkers(WALL, *stacked, seconds=3), RATE_HZ, WALL), 1)
    assert share_right_on_sphere(reports, stacked, 4) > 0.9
    cells = reports[-1].map
    near = unit_vectors(*np.transpose([*stacked, (80, 6)])) @ unit_vectors(cells.azimuths_deg, cells.elevations_deg).T
    assert (near > np.cos(np.deg2rad(10))) @ cells.probabilities == pytest.approx([1, 1, 0], abs=0.3)


def test_a_flyover_keeps_one_id():
    audio = scene(RING, Emitter(sound("motor", 5), 40, np.array([25, 155]), 30), room=Outdoors())
    sources = [source for report in between(locate(audio, RATE_HZ, RING), 0.6) for source in report.sources]
    assert {source.id for source in sources} == {1}
    assert max(source.elevation for source in sources) > 85
    assert (sources[0].azimuth, sources[-1].azimuth) == pytest.approx((40, 220), abs=4)


@pytest.mark.parametrize("positions", [layouts.line(2, 0.07), layouts.ring(3, 0.04), layouts.ring(4, 0.006)])
def test_two_or_three_microphones_or_a_centimetre_across(positions):
    array = MicArray.from_positions(positions)
    assert share_right(between(locate(talkers(array, (65, 0)), RATE_HZ, array), 0.6), [65]) > 0.8


@pytest.mark.parametrize(("radius_m", "rt60_s"), [(0.95, 0.3), (4.9, 0)])
def test_metres_across(radius_m, rt60_s):
    array = MicArray.from_positions(layouts.ring(4, radius_m))
    emitters, room = staged(array, [Emitter(sound("speech", 3), 50)], rt60_s)
    assert share_right(between(locate(scene(array, *emitters, room=room), RATE_HZ, array), 1), [50], 3) > 0.8


def test_the_speed_of_sound_counts():
    in_water = replace(MicArray.from_positions(layouts.line(4, 0.2)), sound_speed_m_s=1480)
    audio = scene(in_water, Emitter(sound("bursts"), 50, 0, 20), room=None)
    assert share_right(between(locate(audio, RATE_HZ, in_water), 0.6), [50], 3) > 0.8


@pytest.mark.parametrize(("band_hz", "radius_m"), [((11_000, 19_000), 0.04), ((50, 250), 0.5)])
def test_hears_from_50_hz_to_20_khz(band_hz, radius_m):
    array, (low_hz, high_hz) = MicArray.from_positions(layouts.ring(7, radius_m)), band_hz
    white = np.random.default_rng(0).standard_normal(96_000)
    signal = shaped(white, 48_000, lambda f: (low_hz < f) & (f < high_hz)) * (np.arange(96_000) > 14_000)
    audio = scene(array, Emitter(signal, 140, 5, 20), rate_hz=48_000, room=Outdoors())
    assert share_right(between(locate(audio, 48_000, array), 0.8), [140]) > 0.8


def test_each_source_has_its_own_level():
    white = np.random.default_rng(0).standard_normal(3 * RATE_HZ)
    low, high = (shaped(white, RATE_HZ, lambda f, upper=upper: (f > 2500) == upper) for upper in (False, True))
    audio = scene(RING, Emitter(low, 30), Emitter(high, 200, level_db=-10))
    last = sorted(locate(audio, RATE_HZ, RING, sensitivity=0.9)[-1].sources, key=lambda source: source.azimuth)
    assert [source.level for source in last] == pytest.approx([-26, -36], abs=3)


def test_only_speech_keeps_a_talker_opposite_a_louder_fan():
    audio = scene(USB, Emitter(sound("speech", 4), 20), Emitter(sound("noise", 4, seed=1), 200, level_db=3))
    assert share_right(between(locate(audio, RATE_HZ, USB), 1.5), [20, 200], 8) > 0.8
    assert share_right(between(locate(audio, RATE_HZ, USB, only="speech"), 1.5), [20], 8) > 0.8
    with pytest.raises(RtdoaError, match="cannot tell speech"):
        locate(audio, RATE_HZ, USB, mode="srp", only="speech")


def test_one_signal_from_two_loudspeakers_is_not_a_source_between_them():
    array = MicArray.from_positions(layouts.ring(8, 0.15))  # to one of a hand's size, they do sound like that
    audio = scene(array, Emitter(sound("speech", 3), 60), Emitter(sound("speech", 3), 120))
    azimuths_deg = np.array([s.azimuth for r in between(locate(audio, RATE_HZ, array), 0.8) for s in r.sources])
    assert np.mean(np.abs(np.abs(azimuths_deg - 90) - 30) < 10) > 0.85


def test_a_new_talker_shows_within_200_ms():
    audio = scene(USB, Emitter(sound("speech", 3), 100), Emitter(np.pad(sound("speech", 1, seed=2), (32_000, 0)), 250))
    assert min(r.time for r in locate(audio, RATE_HZ, USB) for s in r.sources if abs(s.azimuth - 250) < 10) < 2.2


def test_a_high_bird_between_the_cells_is_seldom_taken_for_a_false_lobe():
    """Searching the cells' centres alone, half of these are lost, and 30 % of reports hold a ghost."""
    time_s, shares, ghosts = np.arange(96_000) / 48_000, [], []
    bird = np.sin(2 * np.pi * np.cumsum(13_200 + 3000 * (7 * time_s % 1)) / 48_000) * np.sin(7 * np.pi * time_s) ** 2
    for azimuth_deg in range(0, 60, 5):
        audio = scene(RING, Emitter(bird, azimuth_deg, 5), rate_hz=48_000, room=None, snr_db=10)
        reports = between(locate(audio, 48_000, RING), 0.5)
        shares.append(share_right(reports, [azimuth_deg]))
        ghosts += [sum(abs(wrap_deg(s.azimuth - azimuth_deg)) > 10 for s in r.sources) for r in reports]
    assert np.mean(shares) > 0.6
    assert np.mean(ghosts) < 0.12
