"""Both beamformers, steered by true bearings, so that no network's doubts enter."""

import csv
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from msgspec.structs import replace as changed

from rtdoa import MicArray, Report, RtdoaError, Setup, Source, load_array, locate
from rtdoa.arrays import layouts
from rtdoa.arrays.beamformer.guide import fixed_direction
from rtdoa.arrays.beamformer.separator import Separator
from rtdoa.dsp.lattices import even_sphere
from rtdoa.engine.beam import Beam
from rtdoa.engine.listener import Limiter
from rtdoa.report import turned
from rtdoa.sessions import export
from rtdoa.sessions.recording import Recording
from rtdoa.simulate.scene import Emitter
from tests.helpers import RATE_HZ, RING, SOLID, scene, sound

STEP, DELAY, SECONDS = 768, 512, 4.8
LEVEL, STACKED = [(40, 0), (170, 0)], [(40, -25), (40, 40)]


def sources(angles_deg):
    return [Source(key, *angles, 1.0, -30.0, 1.0) for key, angles in enumerate(angles_deg, 1)]


def reports(at):
    return [Report(time_s, at(time_s)) for time_s in (0.048 * np.arange(1, 101)).tolist()]


def images(array, angles_deg, on=(None, None), distance_m=1.5):
    return [
        scene(array, Emitter(sound("speech", SECONDS, seed=seed, on=on[seed]), *angles, distance_m), snr_db=40)
        for seed, angles in enumerate(angles_deg)
    ]


def live(array, audio, heard, target):
    beam, setup = Beam(RATE_HZ), Setup(array)
    beam.target = target
    parts = [beam.process(audio[at * STEP : (at + 1) * STEP], setup, report) for at, report in enumerate(heard)]
    return np.r_[np.concatenate(parts)[DELAY:], np.zeros(DELAY)]


def assert_favours_the_first(output, both, by_db=10):
    shares = np.linalg.lstsq(np.transpose([image[:, 0] for image in both]), output)[0]
    assert shares[0] > 0.25
    assert 20 * np.log10(abs(shares[0] / shares[1])) > by_db


@pytest.mark.parametrize(
    ("array", "angles_deg"),
    [
        (SOLID, STACKED),
        (replace(MicArray.from_positions(0.05 * even_sphere(12)), body="sphere"), STACKED),
        (load_array("ambix"), STACKED),
        (load_array("fuma"), LEVEL),
    ],
    ids=["stacked", "sphere", "ambix", "fuma"],
)
def test_any_kind_of_array_tells_two_talkers_apart(array, angles_deg):
    both, heard = images(array, angles_deg), reports(lambda _: sources(angles_deg))
    assert_favours_the_first(Separator(array, RATE_HZ).separate(sum(both), 0, heard)[1], both)
    assert_favours_the_first(live(array, sum(both), heard, heard[0].sources[0]), both)


def test_an_array_metres_across_finds_how_far_its_talkers_are():
    array, heard = MicArray.from_positions(layouts.ring(6, 1.0)), reports(lambda _: sources(LEVEL))
    both = images(array, LEVEL, distance_m=2.2)
    assert_favours_the_first(Separator(array, RATE_HZ).separate(sum(both), 0, heard)[1], both, 15)
    assert_favours_the_first(live(array, sum(both), heard, heard[0].sources[0]), both, 5)


def test_a_turned_array_aims_in_its_own_frame_and_shuts_out_what_is_unwanted():
    both, (wanted, unwanted) = images(RING, LEVEL), sources(LEVEL)
    heard = [turned(replace(r, heading=130.0, unwanted=[unwanted]), 130) for r in reports(lambda _: [wanted])]
    separator, broken = Separator(RING, RATE_HZ), sum(both)
    broken[999] = np.nan
    (only,) = separator.separate(broken, 0, heard).values()
    assert_favours_the_first(only, both)
    assert_favours_the_first(live(RING, broken, heard, fixed_direction(170)), both)
    untracked = [replace(report, sources=[]) for report in heard]
    assert_favours_the_first(separator.separate(broken, 0, untracked, fixed_direction(170))[-1], both)


def test_others_stay_down_while_the_talker_is_silent_even_through_the_limiter():
    audio = sum(images(RING, LEVEL, on=([(0, 2)], None)))
    heard, silent = reports(lambda time_s: sources(LEVEL)[time_s > 2.7 :]), slice(3 * RATE_HZ, None)

    def limited(signal):
        limiter, blocks = Limiter(RATE_HZ), zip(np.split(signal, 100), np.split(audio[:, 0], 100), strict=True)
        return np.concatenate([limiter.process(30 * own, 30 * room) for own, room in blocks])

    for output in (live(RING, audio, heard, sources(LEVEL)[0]), Separator(RING, RATE_HZ).separate(audio, 0, heard)[1]):
        assert 20 * np.log10(limited(audio[:, 0])[silent].std() / limited(output)[silent].std()) > 15


def test_a_steady_tone_is_not_taken_for_an_echo():
    audio = scene(RING, Emitter(0.05 * np.sin(np.arange(2 * RATE_HZ) * 0.5), 40), room=None, snr_db=40)
    output = Separator(RING, RATE_HZ).separate(audio, 0, reports(lambda _: [Source(1, 40, 0, 1, -30, 0.0)]))[1]
    assert output[RATE_HZ:].std() > 0.25 * audio[:, 0].std()


def test_each_turn_gets_a_clip_of_its_track_and_a_name_stays_text(tmp_path, monkeypatch):
    monkeypatch.setattr(export, "STRETCH_S", 2.0)
    both = images(RING, LEVEL, on=(None, [(2.5, 5)]))
    soundfile.write(tmp_path / "a.wav", sum(both), RATE_HZ)
    named = [changed(sources(LEVEL)[0], name="=Ann/.."), sources(LEVEL)[1]]
    given = Recording.of_files([tmp_path / "a.wav"], Setup(RING)), reports(lambda time_s: named[: 1 + (time_s > 2.6)])
    tracks = export.export_sources(*given, out := tmp_path / "out", lambda *_: None)
    rows = list(csv.DictReader((out / "turns.csv").read_text().splitlines()))
    assert [path.name for path in tracks] == ["source-1-=Ann.flac", "source-2.flac"]
    assert [(row["name"], round(float(row["start"]))) for row in rows] == [("'=Ann/..", 0), ("", 2)]
    for row, track in zip(rows, tracks, strict=True):
        start, stop = (round(float(row[edge]) * RATE_HZ) for edge in ("start", "end"))
        assert np.array_equal(soundfile.read(out / row["file"])[0], soundfile.read(track)[0][start:stop])
    assert_favours_the_first(soundfile.read(tracks[0])[0], both)
    fixed = export.export_direction(*given, fixed_direction(170), out, lambda *_: None)
    assert_favours_the_first(soundfile.read(fixed)[0], both[::-1])
    with pytest.raises(RtdoaError, match="never overwritten"):
        export.export_sources(*given, out, lambda *_: None)


def test_a_tap_on_one_microphone_between_two_talkers_spoils_neither():
    array, turns = load_array("uma-8"), [([(0.5, 4)], 40, 0), ([(7.5, 11.5)], 200, 2)]
    audio = scene(array, *(Emitter(sound("speech", 12, seed=seed, on=on), at) for on, at, seed in turns), snr_db=45)
    tap = 0.1 * np.exp(-np.arange(800) / 100) * np.random.default_rng(0).standard_normal(800)
    audio[6 * RATE_HZ :, array.channels[2]][:800] += tap
    tracks = Separator(array, RATE_HZ).separate(audio, 0, locate(audio, RATE_HZ, array))
    assert len(tracks) >= 2 and all(np.abs(track).max() < 1 for track in tracks.values())
