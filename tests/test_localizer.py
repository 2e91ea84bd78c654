"""The contract that every mode keeps."""

import io
import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from rtdoa import SPECTRUM_AZIMUTHS_DEG, Localizer, MicArray, RtdoaError, Setup, load_array, locate
from rtdoa.arrays.catalogue import presets
from rtdoa.dsp.angles import rotation_about_z
from rtdoa.outputs.lines import JsonWriter
from rtdoa.settings import MODES
from rtdoa.simulate.room import Room
from rtdoa.simulate.scene import Emitter
from tests.helpers import LINE, RATE_HZ, RING, SOLID, assert_same, between, lines, scene, share_right, sound, talker

every_mode = pytest.mark.parametrize("mode", MODES)


@cache
def heard(mode, array=RING, azimuth_deg=130):
    signal = sound("tone", on=[(0.2, 2)], frequency_hz=1700) if mode == "tone" else sound("speech")
    return scene(array, Emitter(signal, azimuth_deg))


@every_mode
@pytest.mark.parametrize(
    ("array", "azimuth_deg", "expected_deg"), [(RING, 130, 130), (RING, 358, 358), (LINE, 62, 62), (LINE, 242, 118)]
)
def test_finds_the_bearing(mode, array, azimuth_deg, expected_deg):
    reports = locate(heard(mode, array, azimuth_deg), RATE_HZ, array, mode=mode)
    assert len(reports) >= 40
    assert share_right(between(reports, 0.6), [expected_deg]) > 0.8
    JsonWriter(text := io.StringIO()).write(reports)
    assert lines(text.getvalue())[-1]["time"] == reports[-1].time
    assert abs(SPECTRUM_AZIMUTHS_DEG[np.argmax(sum(r.spectrum for r in reports))] - expected_deg) % 350 <= 10


@every_mode
@settings(max_examples=5)
@given(cuts=st.lists(st.integers(0, 2 * RATE_HZ), max_size=30))
def test_any_chunking_gives_the_same_reports(mode, cuts):
    localizer = Localizer(Setup(RING, mode), RATE_HZ)
    chunked = [report for block in np.split(heard(mode), sorted(cuts)) for report in localizer.process(block)]
    assert_same(chunked, locate(heard(mode), RATE_HZ, RING, mode=mode))


def test_chunking_changes_nothing_where_a_frame_is_longer_than_a_step():
    wide = MicArray.from_positions([[1, 1], [-1, 1], [-1, -1], [1, -1]])
    audio, localizer = (
        scene(wide, Emitter(sound("speech", 2), 70, distance_m=9), room=None),
        Localizer(Setup(wide), RATE_HZ),
    )
    chunked = [report for block in np.array_split(audio, 97) for report in localizer.process(block)]
    assert_same(chunked, locate(audio, RATE_HZ, wide))
    assert share_right(between(chunked, 1), [70]) > 0.9


@every_mode
@settings(max_examples=3)
@given(order=st.permutations(range(6)))
def test_reordering_microphones_with_their_positions_changes_nothing(mode, order):
    reordered = MicArray.from_positions(RING.positions[order])
    reports = locate(heard(mode)[:, order], RATE_HZ, reordered, mode=mode)
    assert_same(reports, locate(heard(mode), RATE_HZ, RING, mode=mode), 0.3 if mode == "tone" else 0.05)


@every_mode
@pytest.mark.parametrize("array", [RING, LINE])
@settings(max_examples=3)
@given(turn_deg=st.floats(1, 165))
def test_rotating_the_array_rotates_the_bearing(mode, array, turn_deg):
    audio, rotated = heard(mode, array, 62), MicArray.from_positions(array.positions @ rotation_about_z(turn_deg).T)
    before, after = (
        np.median([s.azimuth for r in between(locate(audio, RATE_HZ, each, mode=mode), 0.6) for s in r.sources])
        for each in (array, rotated)
    )
    assert after - before == pytest.approx(turn_deg, abs=1.5 if mode == "music" else 1)  # its peaks are narrow


@every_mode
@settings(max_examples=3)
@given(gain_db=st.floats(-100, 100))
def test_any_gain_gives_the_same_reports(mode, gain_db):
    louder, plain = (locate(heard(mode) * gain, RATE_HZ, RING, mode=mode) for gain in (10 ** (gain_db / 20), 1))
    assert_same(louder, plain, gain_db=gain_db)


@every_mode
def test_a_report_never_uses_later_audio(mode):
    whole = locate(heard(mode), RATE_HZ, RING, mode=mode)
    assert_same(locate(heard(mode)[: round(whole[20].time * RATE_HZ)], RATE_HZ, RING, mode=mode), whole[:21])


@every_mode
def test_offset_and_format_change_nothing(mode):
    audio = heard(mode)
    plain = locate(audio, RATE_HZ, RING, mode=mode)
    for changed in (audio + 0.3, (audio * 2.0**31).astype(np.int32)):
        assert_same(locate(changed, RATE_HZ, RING, mode=mode), plain)


@every_mode
@pytest.mark.parametrize("rate_hz", [8000, 11025, 44100, 96000])
def test_any_rate_gives_the_bearing(mode, rate_hz):
    reports = locate(soxr.resample(heard(mode), RATE_HZ, rate_hz), rate_hz, RING, mode=mode)
    assert len(reports) >= 40
    assert share_right(between(reports, 0.6), [130]) > 0.8


@every_mode
@pytest.mark.parametrize("array", [RING, LINE])
def test_silence_and_diffuse_noise_have_no_source(mode, array):
    noise = scene(array, Emitter(np.zeros(3 * RATE_HZ), 0))
    reports = locate(np.r_[np.zeros_like(noise[:8000]), noise], RATE_HZ, array, mode=mode)
    assert share_right(reports, []) > 0.97


@pytest.mark.parametrize("name", presets())
def test_every_preset_works(name):
    array = load_array(name)
    assert share_right(between(locate(talker(array, 72, 1.5), RATE_HZ, array), 0.5), [72]) > 0.8


def test_thirty_two_microphones():
    array = np.random.default_rng(0).uniform(-0.12, 0.12, (32, 3))
    audio = talker(type(RING).from_positions(array), 200, 1.5)
    assert share_right(between(locate(audio, RATE_HZ, array), 0.5), [200]) > 0.9


@pytest.mark.parametrize(
    ("array", "elevation_deg", "expected_deg"),
    [
        (SOLID, -20, -20),
        (RING, 40, 40),
        (RING, -40, 40),
        (replace(RING, mounting="ceiling", turn_deg=25), -40, -40),
        (replace(RING, mounting="upright"), 20, 20),
    ],
)
def test_bearings_are_in_the_rooms_frame(array, elevation_deg, expected_deg):
    reports = between(locate(talker(array, 70, elevation_deg=elevation_deg), RATE_HZ, array), 0.6)
    assert share_right(reports, [70]) > 0.8
    assert reports[-1].sources[0].elevation == pytest.approx(expected_deg, abs=10)


def test_a_line_has_no_elevation():
    assert {s.elevation for r in locate(heard("multi", LINE, 62), RATE_HZ, LINE) for s in r.sources} == {None}


def test_time_jumps_over_a_gap_and_the_id_is_kept():
    localizer = Localizer(Setup(RING), RATE_HZ)
    before = localizer.process(heard("multi")[:RATE_HZ])
    localizer.skip(3 * RATE_HZ)
    after = localizer.process(heard("multi")[RATE_HZ:])
    assert (after[0].time, [r.gap for r in after[:2]]) == (pytest.approx(4.048), [3.04, 0.0])  # 0.04 s were pending
    assert after[-1].sources[0].id == before[-1].sources[0].id


def test_a_band_picks_out_one_sound():
    low, high = (sound("beeps", 3, seed=seed, frequency_hz=hz) for seed, hz in [(1, 900), (2, 3000)])
    audio = scene(RING, Emitter(low, 40), Emitter(high, 200), room=None)
    for band_hz, azimuth_deg in [((500, 1500), 40), ((2400, 3600), 200)]:
        assert (
            share_right(between(locate(audio, RATE_HZ, RING, mode="tone", band_hz=band_hz), 0.3), [azimuth_deg]) > 0.4
        )


def test_two_working_microphones_or_one_copied_signal_give_no_bearing():
    assert share_right(locate(heard("multi")[:, [0] * 6], RATE_HZ, RING), []) == 1
    assert share_right(locate(heard("multi") * [1, 1, 0, 0, 0, 0], RATE_HZ, RING), []) == 1


@pytest.mark.parametrize(
    ("audio", "rate_hz", "options", "cause"),
    [
        (np.full((RATE_HZ, 6), np.nan), RATE_HZ, {}, "NaN"),
        (np.zeros((RATE_HZ, 2)), RATE_HZ, {}, "2 channels"),
        (np.zeros((6, RATE_HZ)), RATE_HZ, {}, "Transpose"),
        (np.zeros(RATE_HZ), RATE_HZ, {}, "shape"),
        (RATE_HZ, np.zeros((100, 6)), {}, "shape"),
        ("a.wav", RATE_HZ, {}, "locate_file"),
        (np.zeros((100, 6)), 4000, {}, "sample rate"),
        (np.zeros((100, 6)), RATE_HZ, {"mode": "best"}, "no mode"),
        (np.zeros((100, 6)), RATE_HZ, {"sensitivity": 7}, "0 to 1"),
        (np.zeros((100, 6)), RATE_HZ, {"band_hz": (9000, 12000)}, "band"),
    ],
)
def test_bad_input_names_its_cause(audio, rate_hz, options, cause):
    with pytest.raises(RtdoaError, match=cause):
        locate(audio, rate_hz, RING, **options)


def test_an_ignored_sector_is_never_reported_but_still_known():
    audio = scene(RING, Emitter(sound("speech"), 350, 50), Emitter(sound("speech", seed=1), 120))
    for ignore, kept_deg in [("340-20", [120]), (["340-20:30-90", (100, 140)], []), (["340-20:-90-30"], [350, 120])]:
        reports = between(Localizer(Setup(RING, ignore=ignore), RATE_HZ).process(audio), 0.6)
        assert share_right(reports, kept_deg) > 0.9
        assert len(reports[-1].unwanted) == 2 - len(kept_deg)
    with pytest.raises(RtdoaError, match="100-140"):
        Setup(RING, ignore=["100"])


@pytest.mark.parametrize("mode", ["multi", "srp"])
@pytest.mark.parametrize("array", [RING, SOLID])
def test_a_still_talker_stays_put_while_the_array_turns(array, mode):
    times_s, headings_deg = [0, 1, 2.5, 3, 4], [0, 0, 270, 270, 90]
    path_deg = 40 - np.interp(np.linspace(0, 4, 81), times_s, headings_deg)
    audio = scene(array, Emitter(sound("speech", 4), path_deg), room=Room(0.25))
    localizer = Localizer(Setup(array, mode), RATE_HZ, heading=lambda at_s: np.interp(at_s, times_s, headings_deg))
    reports = between(localizer.process(audio), 0.5)
    assert share_right(reports, [40]) > 0.95
    assert {source.id for report in reports for source in report.sources} == {1}


def test_no_kernel_waits_to_be_compiled_or_loaded_until_a_sound_needs_it():
    """In a process of its own, as other tests have loaded them all."""
    script = """
import numpy as np
from numba.core import event
from rtdoa import Localizer, Setup, load_array

localizer, time_s = Localizer(Setup(load_array("uma-8")), 48_000), np.arange(5 * 48_000) / 48_000
whistle = np.sin(2 * np.pi * 13_000 * time_s + np.arange(8)[:, None]).T * (time_s > 4)[:, None]
with event.install_recorder("numba:compiler_lock") as recorder:
    localizer.process(0.1 * whistle + np.random.default_rng(0).normal(0, 1e-3, whistle.shape))
print(len(recorder.buffer))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "0\n"


@pytest.mark.parametrize("kind", [np.int16, np.int32, np.int64])
def test_sixteen_bit_values_give_the_bearing_in_any_integer_type(kind):
    reports = Localizer(Setup(RING), RATE_HZ).process((32767 * talker(RING, 80, 2)).astype(kind))
    azimuths = [source.azimuth for report in reports for source in report.sources]
    assert len(azimuths) > 25 and np.median(azimuths) == pytest.approx(80, abs=3)
