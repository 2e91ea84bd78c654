import numpy as np
import pytest

from rtdoa import locate
from rtdoa.dsp.angles import wrap_deg
from rtdoa.simulate.room import Room
from rtdoa.simulate.scene import Emitter
from tests.helpers import RATE_HZ, RING, USB, between, scene, share_right, sound


def test_counts_four_talkers():
    azimuths_deg = [20, 95, 190, 280]
    audio = scene(RING, *(Emitter(sound("speech", 4, seed=a), a) for a in azimuths_deg))
    assert share_right(between(locate(audio, RATE_HZ, RING), 1.5), azimuths_deg) > 0.8


def test_a_source_leaves_within_a_second_and_returns_with_its_id():
    reports = locate(scene(USB, Emitter(sound("speech", 9, on=[(0, 2), (8, 9)]), 250)), RATE_HZ, USB)
    assert share_right(between(reports, 3, 8), []) == 1
    assert {source.id for report in reports for source in report.sources} == {1}
    assert share_right(between(reports, 8.4), [250]) == 1


def test_follows_a_walking_talker():
    reports = between(locate(scene(RING, Emitter(sound("speech", 4), np.array([300, 420]))), RATE_HZ, RING), 1)
    lags_deg = [wrap_deg(300 + 30 * r.time - r.sources[0].azimuth) for r in reports]
    assert abs(np.mean(lags_deg)) < 2.5
    assert len({r.sources[0].id for r in reports}) == 1


def test_a_clap_is_shown_for_long_enough_to_see():
    since_s = np.arange(2 * RATE_HZ) / RATE_HZ - 0.5
    clap = np.random.default_rng(0).standard_normal(len(since_s)) * np.exp(-np.abs(since_s) / 0.006) * (since_s >= 0)
    reports = locate(scene(USB, Emitter(clap, 33)), RATE_HZ, USB)
    assert share_right(between(reports, 0.65, 1.0), [33]) == 1
    assert share_right(between(reports, 1.5), []) == 1


def test_a_fan_stays_reported():
    assert share_right(between(locate(scene(USB, Emitter(sound("noise", 40), 160)), RATE_HZ, USB), 1), [160]) > 0.95


@pytest.mark.parametrize("frequency_hz", [600, 1000, 2500])
def test_a_tone_keeps_the_bearing_of_its_onset(frequency_hz):
    tone = sound("tone", 22, on=[(0.5, 20)], frequency_hz=frequency_hz)
    reports = locate(scene(RING, Emitter(tone, 310), room=Room(0.5)), RATE_HZ, RING)
    assert share_right(between(reports, 1, 20), [310], 8) > 0.98
    assert between(reports, 19)[0].sources[0].confidence > 0.5
    assert share_right(between(reports, 21), []) == 1


def test_a_tone_stays_reported_while_someone_talks():
    tone = Emitter(sound("tone", 8, on=[(0.5, 8)], frequency_hz=1300), 310)
    reports = locate(scene(RING, tone, Emitter(sound("speech", 8, on=[(2, 8)]), 100)), RATE_HZ, RING)
    assert share_right(between(reports, 3), [310, 100], 8) > 0.9


def test_in_a_room_a_tone_with_no_onset_is_shown_with_low_confidence():
    audio = scene(RING, Emitter(sound("tone", 4, frequency_hz=1200), 75, distance_m=2.5), room=Room(0.6))[RATE_HZ:]
    confidences = [
        source.confidence for report in between(locate(audio, RATE_HZ, RING), 1) for source in report.sources
    ]
    assert 0 < max(confidences) < 0.5


def test_a_voice_on_one_note_is_no_tone():
    time_s = np.arange(3 * RATE_HZ) / RATE_HZ
    cycles = np.cumsum(130 + 4 * np.sin(2 * np.pi * 3 * time_s)) / RATE_HZ
    audio = scene(RING, Emitter(np.diff(cycles % 1, prepend=0) * (time_s > 0.4), 75), room=Room(0.6))
    assert share_right(between(locate(audio, RATE_HZ, RING), 0.7), [75]) > 0.95


def test_a_voice_that_stands_out_of_noise_by_one_harmonic_is_not_taken_for_a_tone_fading_in():
    reports = locate(scene(RING, Emitter(sound("speech", 8), 75), snr_db=3), RATE_HZ, RING)
    confidences = [report.sources[0].confidence for report in between(reports, 1) if report.sources]
    assert np.diff(confidences).min() > -0.5
