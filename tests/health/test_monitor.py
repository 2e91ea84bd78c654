"""The checks as they run behind every localizer."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.signal
from hypothesis import given, settings
from hypothesis import strategies as st

from rtdoa import Localizer, MicArray, Setup, load_array, locate
from rtdoa.arrays import layouts
from rtdoa.settings import MODES
from rtdoa.simulate.room import Room
from rtdoa.simulate.scene import Emitter
from rtdoa.simulate.sounds import shaped
from tests.helpers import LINE, RATE_HZ, RING, assert_same, between, scene, share_right, sound, talker

SQUARE = MicArray.from_positions(layouts.ring(4, 0.032))
DAMAGE = {
    "dead": lambda audio: 0,
    "inverted": lambda audio: -audio[:, 1],
    "processed": lambda audio: 5 * np.roll(audio.mean(axis=1), 400),
    "muffled": lambda audio: scipy.signal.lfilter(*scipy.signal.butter(2, 2000, fs=RATE_HZ), audio[:, 1]),
    "duplicated": lambda audio: audio[:, 2],
}


def damaged(audio, kind, from_s=0):
    audio = audio.copy()
    audio[round(from_s * RATE_HZ) :, 1] = DAMAGE[kind](audio[round(from_s * RATE_HZ) :])
    return audio


@pytest.mark.parametrize("array", [SQUARE, LINE, RING])
@pytest.mark.parametrize("kind", DAMAGE)
def test_with_one_bad_microphone_the_rest_go_on_and_it_says_so(array, kind):
    localizer = Localizer(Setup(array), RATE_HZ)
    reports = between(localizer.process(damaged(talker(array, 65, 5), kind)), 3.5)
    assert share_right(reports, [65]) > 0.85
    assert (reports[-1].left_out, [finding.kind for finding in localizer.health.findings]) == ((1,), [kind])
    assert "without channel 1" in str(localizer.health)


@pytest.mark.parametrize("mode", MODES)
def test_every_mode_goes_on_without_a_dead_microphone(mode):
    signal = sound("beeps", 3, frequency_hz=1700) if mode == "tone" else sound("speech", 3)
    reports = locate(damaged(scene(SQUARE, Emitter(signal, 200)), "dead"), RATE_HZ, SQUARE, mode=mode)
    assert np.median([source.azimuth for report in reports for source in report.sources]) == pytest.approx(200, abs=6)
    assert reports[-1].left_out == (1,)


def test_a_microphone_that_fails_later_is_left_out_and_taken_back():
    audio = talker(RING, 65, 14)
    audio[4 * RATE_HZ : 9 * RATE_HZ, 1] *= -1
    reports = locate(audio, RATE_HZ, RING)
    assert [{r.left_out for r in between(reports, *span)} for span in [(0, 4), (7, 9), (13, 14)]] == [
        {()},
        {(1,)},
        {()},
    ]


@settings(max_examples=5)
@given(cuts=st.lists(st.integers(0, 5 * RATE_HZ), max_size=30))
def test_any_chunking_finds_a_fault_at_the_same_moment(cuts):
    audio, localizer = damaged(talker(SQUARE, 65, 5), "inverted", 1), Localizer(Setup(SQUARE), RATE_HZ)
    chunked, whole = (
        [r for block in np.split(audio, sorted(cuts)) for r in localizer.process(block)],
        locate(audio, RATE_HZ, SQUARE),
    )
    assert_same(chunked, whole)
    assert [report.left_out for report in chunked] == [report.left_out for report in whole]


def test_microphones_that_start_late_are_taken_back_even_on_a_large_array():
    array = MicArray.from_positions(layouts.ring(4, 0.5))
    audio = talker(array, 65, 4)
    audio[:4000, :2] = 0
    assert {report.left_out for report in between(locate(audio, RATE_HZ, array), 1.5)} == {()}


@pytest.mark.parametrize(
    ("array", "azimuth_deg", "snr_db"), [(SQUARE, 0, 200), (SQUARE, 45, 200), (RING, 0, 200), (LINE, 90, 60)]
)
def test_a_clean_simulations_symmetry_is_no_fault(array, azimuth_deg, snr_db):
    localizer = Localizer(Setup(array), RATE_HZ)
    reports = localizer.process(scene(array, Emitter(sound("speech", 3), azimuth_deg), room=None, snr_db=snr_db))
    assert (str(localizer.health), {report.left_out for report in reports}) == ("", {()})


def test_a_low_tone_is_not_clipping():
    localizer, time_s = Localizer(Setup(SQUARE), 48_000), np.arange(96_000)[:, None] / 48_000
    localizer.process(np.round(1e4 * np.sin(2 * np.pi * 101 * time_s + [0, 0.03, 0.06, 0.04])))
    assert str(localizer.health) == ""


def test_bearings_that_may_be_wrong_are_not_confident():
    tee = MicArray.from_positions([[-0.05, 0], [0, 0.05], [0, 0], [0.05, 0]])  # without its stem, it is a line
    square = talker(SQUARE, 65, 5)
    for array, audio in [
        (RING, talker(RING, 65, 5)[:, [1, 0, 2, 3, 4, 5]]),
        (SQUARE, np.c_[np.roll(square.sum(axis=1), 400), square]),
        (RING, damaged(talker(RING, 65, 5), "dead")[:, [0, 1, 3, 2, 4, 5]]),
        (tee, damaged(talker(tee, 300, 5), "dead")),
        (LINE, talker(LINE, 40, 5)[:, [0] * 4]),
    ]:
        confidences = [s.confidence for r in between(locate(audio, RATE_HZ, array), 3.5) for s in r.sources]
        assert 0 < max(confidences) <= 0.35


@pytest.mark.parametrize("kind", ["speech", "tone", "beeps", "chirps", "claps", "music", "noise", "bursts"])
@pytest.mark.parametrize("array", [SQUARE, LINE])
def test_no_healthy_sound_raises_an_alarm(array, kind):
    localizer, audio = Localizer(Setup(array), RATE_HZ), scene(array, Emitter(sound(kind, 4), 45), snr_db=40)
    for block in np.array_split(audio * [1, 0.6, 1.4, 1], 20):
        localizer.process(block)
        assert str(localizer.health) == ""


@pytest.mark.parametrize("seed", range(5))
def test_gusts_on_each_microphone_are_no_fault(seed):
    rng, audio = np.random.default_rng(seed), talker(SQUARE, 65, 8)
    swells = [np.interp(np.linspace(0, 15, len(audio)), range(16), np.exp(rng.normal(0, 1.2, 16))) for _ in range(4)]
    gusts = (shaped(rng.standard_normal(audio.T.shape), RATE_HZ, lambda f: (f > 20) & (f < 300)) * swells).T
    reports = locate(audio + gusts * audio.std() / gusts.std(), RATE_HZ, SQUARE)
    assert {report.left_out for report in reports} == {()}
    assert share_right(between(reports, 0.6), [65]) > 0.9


@pytest.mark.parametrize(("count", "radius_m"), [(8, 0.04), (4, 0.09), (8, 0.11)])
@pytest.mark.parametrize("azimuth_deg", [10, 160])
def test_a_body_that_the_drawing_leaves_out_is_no_fault(count, radius_m, azimuth_deg):
    drawn = MicArray.from_positions(layouts.ring(count, radius_m))
    localizer = Localizer(Setup(drawn), RATE_HZ)
    for block in np.array_split(talker(replace(drawn, body="sphere"), azimuth_deg, 6), 20):
        localizer.process(block)
        assert str(localizer.health) == ""


def test_a_microphone_far_from_the_rest_is_no_fault():
    kinect = load_array("kinect-v1")
    audio = scene(kinect, Emitter(sound("speech", 6), 15, distance_m=2.5), room=Room(0.7))
    assert {report.left_out for report in locate(audio, RATE_HZ, kinect)} == {()}


def test_a_swap_and_its_end_are_noticed_within_15_s_however_late():
    audio = np.tile(talker(RING, 65, 10), (24, 1))
    audio[190 * RATE_HZ : 215 * RATE_HZ, :2] = audio[190 * RATE_HZ : 215 * RATE_HZ, 1::-1]
    reports = locate(audio, RATE_HZ, RING, mode="srp")
    surest = [
        max(s.confidence for r in between(reports, *span) for s in r.sources)
        for span in [(185, 190), (205, 215), (230, 232)]
    ]
    assert [confidence > 0.35 for confidence in surest] == [True, False, True]


def test_a_source_keeps_its_id_when_a_microphone_is_lost():
    reports = locate(damaged(talker(RING, 65, 8), "dead", 3), RATE_HZ, RING)
    assert (reports[-1].left_out, {source.id for report in reports for source in report.sources}) == ((1,), {1})


def test_a_laptop_that_gives_one_signal_on_both_channels_is_told_so():
    localizer, signal = Localizer(Setup(load_array("stereo")), RATE_HZ), talker(RING, 65)[:, :1]
    reports = localizer.process(np.round(signal * [30_000, 27_000]).astype(np.int16))
    assert "processed" in str(localizer.health)
    assert max(source.confidence for report in reports for source in report.sources) <= 0.35


def test_a_change_of_mode_or_band_keeps_what_was_found():
    localizer, audio = Localizer(Setup(RING), RATE_HZ), talker(RING, 70, 5)[:, [0, 3, 2, 1, 4, 5]]
    localizer.process(audio[: 4 * RATE_HZ])
    for setup in (Setup(RING, "tone"), Setup(RING, band_hz=(300, 5000))):
        localizer.configure(setup)
        reports = localizer.process(audio[4 * RATE_HZ :])
        assert localizer.health.doubtful and all(s.confidence <= 0.35 for r in reports for s in r.sources)


@pytest.mark.parametrize(("dead", "elevation_deg", "sure"), [(0, 0, False), (3, -40, False), (3, 0, True)])
def test_a_solid_that_flattens_doubts_what_may_be_a_mirror_image(dead, elevation_deg, sure):
    array = MicArray.from_positions([*np.c_[layouts.ring(3, 0.04)[:, :2], np.zeros(3)], [0, 0, 0.055]])
    audio = talker(array, 130, 3, elevation_deg=elevation_deg)
    audio[:, dead] = 0
    confidences = [s.confidence for r in between(locate(audio, RATE_HZ, array), 2) for s in r.sources]
    assert (np.median(confidences) > 0.8) if sure else max(confidences) <= 0.35


def test_a_steep_line_is_never_sure_of_an_azimuth(caplog):
    steep = replace(LINE, roll_deg=70)
    reports = locate(talker(steep, 90, elevation_deg=12), RATE_HZ, steep)
    assert 0 < max(s.confidence for r in reports for s in r.sources) <= 0.35 and "slopes by 70°" in caplog.text


def test_another_shape_of_array_is_noticed():
    arc = replace(SQUARE, positions=RING.positions[:4])
    localizer = Localizer(Setup(SQUARE), RATE_HZ)
    reports = localizer.process(scene(arc, Emitter(sound("speech", 5), 200)))
    assert [finding.kind for finding in localizer.health.findings] == ["shape"]
    assert max(s.confidence for r in between(reports, 4) for s in r.sources) <= 0.35


def test_a_wrong_shape_is_forgiven_once_fresh_sound_fits():
    arc = scene(replace(SQUARE, positions=RING.positions[:4]), Emitter(sound("speech", 5), 200))
    (localizer := Localizer(Setup(SQUARE), RATE_HZ)).process(arc)
    assert localizer.health.doubtful
    localizer.process(talker(SQUARE, 200, 15))
    assert not localizer.health.findings


def test_two_loudspeakers_are_no_wrong_shape():
    wide, programme = MicArray.from_positions(layouts.ring(8, 0.5)), sound("speech", 4)
    audio = scene(
        wide, Emitter(programme, 40, 0, 2), Emitter(programme, 100, 0, 2.4), room=Room(0.3, (9, 8, 3), (4, 4, 1))
    )
    (localizer := Localizer(Setup(wide), RATE_HZ)).process(audio)
    assert not localizer.health.findings


def test_quieter_hiss_is_not_muffling():
    audio = scene(SQUARE, Emitter(sound("speech", 5, on=[(3, 5)]), 65), snr_db=40)
    audio[:, :2] += np.random.default_rng(0).normal(0, 1e-3, (len(audio), 2))
    assert not any(report.left_out for report in locate(audio, RATE_HZ, SQUARE))


def test_a_muffled_microphone_that_cannot_be_spared_stays_in_use():
    three = MicArray.from_positions(layouts.ring(3, 0.04))
    reports = between(locate(damaged(talker(three, 65, 4), "muffled"), RATE_HZ, three), 3)
    assert 0 < max(s.confidence for r in reports for s in r.sources) <= 0.35
