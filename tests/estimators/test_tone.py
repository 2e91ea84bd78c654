import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtdoa import MicArray, locate
from rtdoa.arrays.tone_model import ToneModel
from rtdoa.dsp.angles import unit_vectors, wrap_deg
from rtdoa.simulate.room import Room
from rtdoa.simulate.scene import Emitter
from tests.helpers import LINE, RATE_HZ, RING, SOLID, USB, between, scene, share_right, sound, talker

PAPER = MicArray.from_positions([[0.08 * n, 0] for n in range(4)])


def plane_wave(array, azimuth_deg, frequency_hz, snr_db=40, rate_hz=48_000, ramp_s=None):
    """With a ramp, it is switched on after 0.1 s."""
    time_s = (
        np.arange(rate_hz // (4 if ramp_s is None else 2))[:, None] / rate_hz
        + array.room_positions @ unit_vectors(azimuth_deg) / 343
    )
    noise = np.random.default_rng(0).normal(0, np.sqrt(0.5) * 10 ** (-snr_db / 20), time_s.shape)
    gate = 1 if ramp_s is None else np.clip((time_s - 0.1) / (ramp_s + 1e-9), 0, 1)
    reports = locate(gate * np.sin(2 * np.pi * frequency_hz * time_s) + noise, rate_hz, array, mode="tone")
    return [source for report in reports for source in report.sources]


@given(azimuth_deg=st.floats(0, 180), frequency_hz=st.floats(600, 3000))
def test_a_line_resolves_any_tone_on_either_side_and_at_both_ends(azimuth_deg, frequency_hz):
    found = plane_wave(LINE, azimuth_deg, frequency_hz, 60)[-1].azimuth
    assert found == pytest.approx(azimuth_deg, abs=0.1 if 10 < azimuth_deg < 170 else 1.2)


@given(azimuth_deg=st.floats(0, 360), frequency_hz=st.floats(500, 3800))
def test_a_ring_covers_the_circle(azimuth_deg, frequency_hz):
    assert abs(wrap_deg(plane_wave(RING, azimuth_deg, frequency_hz)[-1].azimuth - azimuth_deg)) < 0.4


def test_beats_the_papers_error_at_10_db():
    errors = [[s.azimuth - a for s in plane_wave(PAPER, a, 2000, 10)] for a in range(3, 180, 6)]
    assert np.mean([np.sqrt(np.mean(np.square(each))) for each in errors]) < 0.3


def test_an_ambiguous_bearing_is_not_reported():
    assert plane_wave(PAPER, 40, 4000) == []


def test_speech_is_not_a_tone():
    assert share_right(locate(talker(RING, 50, 6), RATE_HZ, RING, mode="tone"), []) > 0.95


def test_in_a_room_the_onset_decides_and_without_one_confidence_is_low():
    audio = scene(RING, Emitter(sound("tone", 3, on=[(0.3, 3)], frequency_hz=1300), 222, distance_m=2), room=Room(0.6))
    heard = between(locate(audio, RATE_HZ, RING, mode="tone"), 0.5)
    assert share_right(heard, [222], 2) == 1
    assert heard[-1].sources[0].confidence > 0.8
    always_on = scene(RING, Emitter(sound("tone", 2, frequency_hz=1300), 222), room=Room(0.15))[RATE_HZ:]
    assert 0 < max(s.confidence for r in locate(always_on, RATE_HZ, RING, mode="tone") for s in r.sources) < 0.4


@pytest.mark.parametrize(("snr_db", "most_deg"), [(22, 0.294 / 2), (10, 0.473 / 2)])
@pytest.mark.parametrize("ramp_s", [0, 0.01])
def test_a_tone_that_is_switched_on_has_half_the_papers_error(snr_db, most_deg, ramp_s):
    errors = [[s.azimuth - a for s in plane_wave(PAPER, a, 2000, snr_db, ramp_s=ramp_s)] for a in range(5, 180, 10)]
    assert np.mean([np.sqrt(np.mean(np.square(each))) for each in errors]) < most_deg


@pytest.mark.parametrize("mode", ["tone", "multi"])
@pytest.mark.parametrize(("array", "frequency_hz", "fade_s"), [(SOLID, 440, 0.3), (RING, 900, 0.15)])
def test_a_tone_that_fades_in_is_right_or_doubtful(mode, array, frequency_hz, fade_s):
    fade = np.clip((np.arange(2 * RATE_HZ) / RATE_HZ - 0.3) / fade_s, 0, 1)
    for azimuth_deg in range(0, 360, 45):
        tone = Emitter(fade * sound("tone", frequency_hz=frequency_hz), azimuth_deg, 0, 2)
        for report in locate(scene(array, tone, room=Room(0.6)), RATE_HZ, array, mode=mode):
            most_deg = 20 if report.time < 0.36 else 10  # in its first report it is no louder than the noise
            assert all(abs(wrap_deg(s.azimuth - azimuth_deg)) < most_deg for s in report.sources if s.confidence > 0.5)


def test_a_tone_that_swells_long_after_a_click_like_start_is_doubtful():
    time_s = np.arange(RATE_HZ) / RATE_HZ
    swell = (time_s > 0.3) * np.clip(0.1 + 3 * (time_s - 0.3), 0, 1)
    audio = scene(RING, Emitter(swell * sound("tone", 1, frequency_hz=1300), 222), room=Room(0.3))
    confidences = [s.confidence for r in between(locate(audio, RATE_HZ, RING, mode="tone"), 0.6) for s in r.sources]
    assert 0 < max(confidences) < 0.4


def test_trains_only_once(monkeypatch):
    first = ToneModel.cached(LINE)
    monkeypatch.delattr(ToneModel, "train")
    assert np.array_equal(ToneModel.cached(LINE).svr.weights, first.svr.weights)


def bursts_in_a_live_room(azimuths_deg, frequency_hz):
    """Each report's error and confidence. A burst starts while the last still rings."""
    time_s, period_s = np.arange(3 * RATE_HZ) / RATE_HZ - 0.1, 0.45
    emitters = []
    for burst, azimuth_deg in enumerate(azimuths_deg):
        gate = np.clip(np.minimum(time_s - period_s * burst, period_s * burst + 0.2 - time_s) / 0.002, 0, 1)
        emitters.append(Emitter(gate * np.sin(2 * np.pi * frequency_hz * time_s), azimuth_deg, 0, 2.0))
    return [
        (abs(wrap_deg(source.azimuth - azimuths_deg[int((report.time - 0.1) // period_s)])), source.confidence)
        for report in locate(scene(USB, *emitters, room=Room(0.8)), RATE_HZ, USB, mode="tone")
        for source in report.sources
        if report.time < 2.7 and (report.time - 0.1) % period_s > 0.08
    ]


@pytest.mark.parametrize("step_deg", [0, 20])
def test_a_burst_in_the_last_ones_echo_is_right_or_doubted(step_deg):
    errors_deg, confidences = np.concatenate(
        [bursts_in_a_live_room(50 * case + step_deg * np.arange(6), 900 + 300 * case) for case in range(6)]
    ).T
    assert np.mean(confidences > 0.8) > 0.15 and errors_deg[confidences > 0.8].max() < 10
    assert step_deg or errors_deg.mean() < 4


@pytest.mark.parametrize("azimuth_deg", [50, 140])
def test_a_low_tone_keeps_its_onset_though_any_field_agrees_with_it(azimuth_deg):
    audio = scene(USB, Emitter(sound("tone", on=[(0.5, 2)], frequency_hz=440), azimuth_deg), snr_db=20)
    reports = between(locate(audio, RATE_HZ, USB, mode="tone"), 0.8)
    assert share_right(reports, [azimuth_deg], 12) > 0.9
    assert reports[-1].spectrum.max() == pytest.approx(reports[-1].sources[0].confidence, abs=0.1)


def sure_errors_deg(reports, azimuth_deg):
    return [abs(wrap_deg(s.azimuth - azimuth_deg)) for r in reports for s in r.sources if s.confidence > 0.5]


@pytest.mark.parametrize("mode", ["multi", "tone"])
def test_a_tone_that_passes_to_another_place_is_no_longer_trusted_at_the_first(mode):
    one, other = (sound("tone", 4, on=[on], frequency_hz=1000) for on in ((0.5, 2), (2, 4)))
    reports = locate(scene(USB, Emitter(one, 60), Emitter(other, 180), room=Room(0.5)), RATE_HZ, USB, mode=mode)
    assert max(sure_errors_deg(between(reports, 1.5, 2), 60)) < 6
    assert max(sure_errors_deg(between(reports, 3.2), 180), default=0) < 10


@pytest.mark.parametrize("mode", ["multi", "tone"])
@pytest.mark.parametrize(("from_s", "frequency_hz"), [(0, 1800), (1.5, 1300)])
def test_a_tone_that_is_carried_away_is_soon_doubted(mode, from_s, frequency_hz):
    times_s = np.linspace(0, 3, 61)
    path_deg = 60 + 25 * np.maximum(times_s - from_s, 0)
    tone = Emitter(sound("tone", 3, on=[(0.5, 3)], frequency_hz=frequency_hz), path_deg, 0, 1.7)
    reports = locate(scene(USB, tone), RATE_HZ, USB, mode=mode)
    errors_deg = [e for r in reports for e in sure_errors_deg([r], np.interp(r.time, times_s, path_deg))]
    assert max(errors_deg) < (23 if (mode, from_s) == ("multi", 0) else 14)  # the network holds an onset for 0.7 s


@pytest.mark.parametrize(("array", "mode", "at_s"), [(LINE, "multi", 1.5), (LINE, "tone", 1.5), (USB, "tone", 0.6)])
def test_a_tones_bearing_does_not_turn_with_the_array(array, mode, at_s):
    def heading(time_s):
        return np.interp(time_s, [at_s, at_s + 0.2], [0, 50])

    tone = Emitter(sound("tone", 3, on=[(0.5, 3)], frequency_hz=1500), 120 - heading(np.linspace(0, 3, 61)))
    reports = locate(scene(array, tone), RATE_HZ, array, mode=mode, heading=heading)
    assert max(sure_errors_deg(reports, 120)) < 15


@pytest.mark.parametrize("mode", ["multi", "tone"])
@pytest.mark.parametrize("hiss", [0, 5e-5])
def test_an_input_that_is_unmuted_makes_no_onset(mode, hiss):
    audio = scene(USB, Emitter(sound("tone", 3, frequency_hz=900), 70), room=Room(0.5))[RATE_HZ:]
    audio[: RATE_HZ // 4] = np.random.default_rng(0).normal(0, hiss, (RATE_HZ // 4, audio.shape[1]))
    assert not sure_errors_deg(between(locate(audio, RATE_HZ, USB, mode=mode), 1.3 * (mode == "multi")), 70)


def test_a_telephones_two_pitches_are_held():
    ring = sum(sound("tone", 3, on=[(0.5, 3)], frequency_hz=pitch_hz) for pitch_hz in (440, 480))
    assert share_right(between(locate(scene(RING, Emitter(ring, 60)), RATE_HZ, RING), 1.6), [60], 10) > 0.9


@pytest.mark.parametrize(("rise_db", "ramp_s"), [(30, 1e-5), (50, 0.03)])
def test_a_jump_in_gain_makes_no_onset(rise_db, ramp_s):
    audio = scene(USB, Emitter(sound("tone", 3, frequency_hz=900), 70), room=Room(0.5))[RATE_HZ:]
    risen = np.clip((np.arange(len(audio)) / RATE_HZ - 1) / ramp_s, 0, 1)
    reports = locate(audio * 10 ** (rise_db / 20 * (risen[:, None] - 1)), RATE_HZ, USB, mode="tone")
    assert reports[-1].sources and not sure_errors_deg(reports, 70)
