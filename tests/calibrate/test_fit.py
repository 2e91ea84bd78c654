from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import soundfile

from rtdoa import Calibration, MicArray, RtdoaError, load_array, locate
from rtdoa.arrays import layouts
from rtdoa.arrays.calibration import active_calibration
from rtdoa.arrays.files import write_array_file
from rtdoa.calibrate.direct_path import measure
from rtdoa.calibrate.export import export_sofa
from rtdoa.calibrate.fit import Take, fit_calibration, fit_response
from rtdoa.calibrate.takes import azimuth_in_name, train_from
from rtdoa.dsp.angles import unit_vectors, wrap_deg
from rtdoa.dsp.lattices import even_sphere
from rtdoa.simulate.room import Room
from rtdoa.simulate.scene import Emitter
from tests.calibrate.takes import SWEEPS, take
from tests.helpers import (
    LINE,
    RATE_HZ,
    RING,
    USB,
    between,
    lines,
    median_azimuth,
    run,
    scene,
    share_right,
    sound,
    talker,
)

ELSEWHERE = Room(0.3, (7, 6, 3), (3.1, 3.3, 1.4))


def quiet(*_):
    pass


def takes(array, signal=SWEEPS):
    angles = range(0, 360 if array.coverage.axis_deg is None else 181, 30)
    return [Take(a, measure(take(array, a, signal).T[list(array.channels)], RATE_HZ)) for a in angles]


@cache
def calibrated(array):
    return fit_calibration(array, takes(array), "USB thing (hw:1,0)", quiet)


def mean_error_deg(array, mode, calibration):
    # A high tone, as at low ones the floor bends a line's bearing more than these faults do.
    signal, errors = sound("beeps", 1, frequency_hz=2800) if mode == "tone" else sound("speech", 1.5), []
    for azimuth_deg in (23, 67, 113, 157):
        reports = locate(
            take(array, azimuth_deg, signal, room=ELSEWHERE), RATE_HZ, array, mode=mode, calibration=calibration
        )
        errors.append(np.median([abs(wrap_deg(s.azimuth - azimuth_deg)) for r in reports for s in r.sources]))
    return np.mean(errors)


@pytest.mark.parametrize(
    ("array", "mode"), [(USB, "multi"), (USB, "tone"), (USB, "srp"), (USB, "music"), (LINE, "tone")]
)
def test_every_mode_gains_in_another_room(array, mode):
    after = mean_error_deg(array, mode, calibrated(array))
    assert after < min(2, 0.6 * mean_error_deg(array, mode, None))


@pytest.mark.parametrize("kind", ["speech", "claps", "bursts", "beeps"])
def test_any_sound_with_onsets_will_do(kind):
    signal = sound(kind, 3, seed=2, on=[(0.2, 3)])
    calibration = fit_calibration(USB, takes(USB, signal), None, quiet)
    assert calibration.after_deg < 0.6 * calibration.before_deg


@pytest.mark.parametrize(
    ("name", "azimuth_deg"),
    [
        ("2.wav", 2),
        ("002.WAV", 2),
        ("az_002deg.flac", 2),
        ("take3_az-30.wav", -30),
        ("-4.wav", -4),
        ("mic-12,5°.wav", 12.5),
        ("rec-010.wav", 10),
        ("level_az030_el-20deg.wav", 30),
    ],
)
def test_azimuths_in_any_usual_spelling(name, azimuth_deg):
    assert azimuth_in_name(Path(name)) == azimuth_deg


@pytest.mark.parametrize("name", ["notes.wav", "2027-01-02_30.wav"])
def test_an_unclear_name_is_not_guessed_at(name):
    with pytest.raises(RtdoaError, match=name):
        azimuth_in_name(Path(name))


@pytest.mark.parametrize(("relabel", "cause"), [(lambda a: -a, "opposite way"), (lambda a: a + 135, "turn = 13")])
def test_mislabelled_takes_are_refused(relabel, cause):
    with pytest.raises(RtdoaError, match=cause):
        fit_calibration(USB, [Take(relabel(t.azimuth_deg) % 360, t.path) for t in takes(USB)], None, quiet)


def test_a_steady_tone_is_refused(tmp_path):
    for azimuth_deg in range(0, 360, 60):
        soundfile.write(tmp_path / f"{azimuth_deg}.wav", take(USB, azimuth_deg, sound("tone", 1.5))[RATE_HZ:], RATE_HZ)
    with pytest.raises(RtdoaError, match="no clear onset"):
        train_from(tmp_path, USB, quiet)


def test_it_is_picked_up_for_its_own_device_and_array_only():
    calibration = calibrated(USB)
    calibration.activate()
    assert active_calibration(USB, "USB thing (hw:3,0)").created == calibration.created
    assert (
        active_calibration(USB, "Another")
        is active_calibration(USB, None)
        is active_calibration(RING, "USB thing")
        is None
    )
    for array, device, cause in [(RING, None, "4 microphones"), (LINE, None, "elsewhere"), (USB, "Another", "device")]:
        with pytest.raises(RtdoaError, match=cause):
            calibration.check(array, device)


def test_one_that_is_worse_is_never_made_active():
    with pytest.raises(RtdoaError, match="no better"):
        replace(calibrated(USB), errors_after_deg=np.full(12, 9.0)).activate()
    assert active_calibration(USB, "USB thing") is None


def test_it_turns_with_the_array():
    audio = take(USB, 100, sound("beeps", 1, frequency_hz=1900))
    reports = locate(audio, RATE_HZ, replace(USB, turn_deg=50), mode="tone", calibration=calibrated(USB))
    assert np.median([s.azimuth for r in reports for s in r.sources]) == pytest.approx(150, abs=1.5)


def test_the_command_trains_from_a_folder(tmp_path):
    write_array_file(tmp_path / "a.toml", USB)
    for azimuth_deg in range(0, 360, 45):
        soundfile.write(tmp_path / f"{azimuth_deg:03}.flac", take(USB, azimuth_deg), RATE_HZ)
    soundfile.write(tmp_path / "test.w64", take(USB, 100, sound("speech")), RATE_HZ)
    (tmp_path / "test.w64").rename(tmp_path.parent / "test.w64")
    located = ["locate", "../test.w64", "--array", "a.toml", "--json"]
    assert run("calibrate", "--array", "a.toml", "--from", ".", "--out", "c.json", cwd=tmp_path).returncode == 0
    assert Calibration.load(tmp_path / "c.json").helps
    assert (tmp_path / "c-errors.png").exists()
    bare, given = run(*located, cwd=tmp_path), run(*located, "--calibration", "c.json", cwd=tmp_path)
    assert bare.stdout != given.stdout
    assert median_azimuth(lines(given.stdout)) == pytest.approx(100, abs=2)
    assert "now active" in run("calibrate", "--array", "a.toml", "--from", ".", cwd=tmp_path).stdout
    assert run(*located, cwd=tmp_path).stdout == given.stdout


def test_further_rings_describe_a_body_above_and_below():
    drawn = MicArray.from_positions(0.04 * even_sphere(6))
    ball, between = replace(drawn, body="sphere"), unit_vectors(np.arange(15, 360, 30), np.tile([30, -30], 6))
    rings = [
        Take(a, measure(scene(ball, Emitter(SWEEPS, a, e), room=None).T, RATE_HZ), e)
        for e in (0, 40, -40)
        for a in range(0, 360, 30)
    ]

    def misfit(some):
        fitted, frequencies_hz = (
            replace(drawn, correction=fit_response(drawn, some, quiet).correction),
            np.arange(1, 7) * 1e3,
        )
        ours, true = (array.steering(frequencies_hz, between) for array in (fitted, ball))
        return 1 - np.mean(
            np.abs(np.sum(ours * true.conj(), 2)) / np.linalg.norm(ours, axis=2) / np.linalg.norm(true, axis=2)
        )

    assert misfit(rings) < 0.4 * misfit(rings[:12])


def test_exported_as_sofa_it_steers_as_well(tmp_path):
    export_sofa(calibrated(USB), tmp_path / "a.sofa")
    array, errors = load_array(tmp_path / "a.sofa"), []
    for azimuth_deg in (23, 67, 113, 157):
        reports = locate(take(USB, azimuth_deg, sound("speech"), room=ELSEWHERE), RATE_HZ, array)
        errors.append(np.median([abs(wrap_deg(s.azimuth - azimuth_deg)) for r in reports for s in r.sources]))
    assert np.mean(errors) < 0.6 * mean_error_deg(USB, "multi", None)


def test_the_active_calibration_leaves_another_body_alone():
    (made := calibrated(USB)).activate()
    assert active_calibration(USB, made.device)
    assert active_calibration(replace(USB, body="sphere"), made.device) is None


def test_a_dead_microphone_is_not_calibrated():
    def deaf(azimuth_deg):
        audio = take(USB, azimuth_deg, SWEEPS).T[list(USB.channels)]
        audio[2] = np.random.default_rng(azimuth_deg).normal(0, 1e-4, audio.shape[1])
        return Take(azimuth_deg, measure(audio, RATE_HZ))

    with pytest.raises(RtdoaError, match="Channel 3 does not hear"):
        fit_calibration(USB, list(map(deaf, range(0, 360, 45))), None, quiet)


def heard_by(real, azimuths_deg, distance_m):
    sweeps = (scene(real, Emitter(SWEEPS, a, 0, distance_m), room=ELSEWHERE) for a in azimuths_deg)
    return [Take(a, measure(audio.T, RATE_HZ)) for a, audio in zip(azimuths_deg, sweeps, strict=True)]


def test_an_arc_does_no_harm_outside_it(tmp_path):
    drawn = MicArray.from_positions(layouts.ring(4, 0.045))
    ball = replace(drawn, body="sphere")
    fit_calibration(drawn, heard_by(ball, range(0, 91, 10), 1.3), None, quiet).save(tmp_path / "arc.json")
    for azimuth_deg in (45, 150, 310):
        reports = locate(talker(ball, azimuth_deg), RATE_HZ, drawn, calibration=tmp_path / "arc.json")
        assert share_right(between(reports, 0.6), [azimuth_deg]) > 0.9


def test_an_arc_is_scored_and_holds_at_any_height_within_it():
    fit = fit_response(RING, takes(RING)[:5], quiet)
    assert np.abs(fit.after_deg).mean() < np.abs(fit.before_deg).mean() + 1
    faded, whole = (
        correction.factors(np.array([3000.0]), unit_vectors([15, 60, 240], [0, 45, 0]))[0]
        for correction in (fit.correction, replace(fit.correction, taken_deg=None))
    )
    assert faded[:2] == pytest.approx(whole[:2]) and faded[2] == pytest.approx(1)


def test_a_line_keeps_its_side_through_sofa(tmp_path):
    along_y = MicArray.from_positions(LINE.positions[:, [1, 0, 2]])
    export_sofa(fit_calibration(along_y, heard_by(along_y, range(90, 271, 30), 1.3), None, quiet), tmp_path / "y.sofa")
    assert load_array(tmp_path / "y.sofa").coverage.span_deg == along_y.coverage.span_deg


def test_a_wide_array_does_not_learn_how_near_the_loudspeaker_was():
    wide = MicArray.from_positions(layouts.line(4, 0.4))
    correction = fit_response(wide, heard_by(wide, range(0, 181, 20), 1.3), quiet).correction
    assert np.abs(np.angle(correction.factors(np.array([2000.0]), unit_vectors([40, 90])))).max() < 0.3
