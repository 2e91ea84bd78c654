import shutil

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from rtdoa import Localizer, RtdoaError, Setup, load_array, locate_file
from rtdoa.estimators.models import shipped
from rtdoa.sessions.export import export_stretch
from rtdoa.sessions.recording import Recording
from rtdoa.sessions.writer import SessionWriter
from rtdoa.simulate.scene import Emitter
from tests.helpers import RATE_HZ, RING, integers, lines, median_azimuth, run, scene, sound, talker, write_session


@given(
    pieces=st.lists(st.tuples(st.sampled_from([0, 1, 300]), st.integers(1, 200)), min_size=1, max_size=8),
    start=st.integers(-50, 900),
)
def test_any_stretch_reads_back_at_its_true_time(tmp_path_factory, pieces, start):
    writer = SessionWriter(tmp_path_factory.mktemp("s"), "test", RATE_HZ, 6, Setup(RING))
    expected = np.zeros(5000, np.int32)
    for lost, count in pieces:
        times = writer.position + lost + np.arange(count, dtype=np.int32)
        expected[times + 50] = times + 1
        writer.write(lost, np.tile(times[:, None] + 1, 6))
    writer.close("")
    assert np.array_equal(
        Recording.of_session(writer.folder).read(start, start + 700, "int32")[:, 5], expected[start + 50 :][:700]
    )


def test_a_line_cut_by_a_crash_is_left_out(tmp_path):
    folder = write_session(tmp_path / "s", RING, talker(RING, 10, 1))
    for name in ("reports.jsonl", "events.jsonl"):
        (folder / name).write_bytes((folder / name).read_bytes()[:-9])
    recording = Recording.of_session(folder)
    assert (sum(map(len, recording.reports())), "cut off" in recording.ending) == (19, True)


def test_truncated_audio_and_an_array_that_does_not_fit_are_named(tmp_path):
    audio = write_session(tmp_path / "s", RING, talker(RING, 10, 1)) / "audio.wav"
    audio.write_bytes(audio.read_bytes()[:200_000])
    recording = Recording.of_session(audio.parent)
    assert "truncated" in recording.ending
    with pytest.raises(RtdoaError, match="needs 16"):
        recording.changed(array=load_array("uma-16"))


def test_a_newer_format_is_refused_by_name(tmp_path):
    header = write_session(tmp_path / "s", RING, talker(RING, 10, 0.5)) / "session.json"
    header.write_text(header.read_text().replace('"version":2', '"version":3'))
    with pytest.raises(RtdoaError, match="newer"):
        Recording.of_session(header.parent)


def test_a_nearly_full_disk_stops_the_writer_with_room_to_say_so(tmp_path, monkeypatch):
    writer = SessionWriter(tmp_path / "s", "test", RATE_HZ, 6, Setup(RING))
    usage = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(OSError, match="full"):
        writer.write(0, np.zeros((10, 6), np.int32))


def test_analysing_again_leaves_the_session_alone(tmp_path):
    folder = write_session(tmp_path / "s", RING, talker(RING, 10, 1))
    before = {path: path.read_bytes() for path in folder.iterdir()}
    again, stored = (lines(run("replay", folder, "--json", *options).stdout) for options in (["--mode", "srp"], []))
    assert (len(again), median_azimuth(again)) == (len(stored), pytest.approx(10, abs=5))
    assert again != stored
    assert len(list(locate_file(folder, RING, mode="tone"))) == 40
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_stretch_is_exported_sample_for_sample(tmp_path):
    audio = talker(RING, 10, 1)
    export_stretch(Recording.of_session(write_session(tmp_path / "s", RING, audio)), 0.25, 0.5, tmp_path / "cut.wav")
    assert np.array_equal(soundfile.read(tmp_path / "cut.wav", dtype="int32")[0], integers(audio)[4000:8000])
    with pytest.raises(RtdoaError, match="never overwritten"):
        export_stretch(Recording.of_session(tmp_path / "s"), 0, 0.1, tmp_path / "s/audio.wav")


def test_each_source_gets_a_file_in_step_with_the_recording(tmp_path):
    talkers = [Emitter(sound("speech", 5, seed=a, on=[(a / 400, 5)]), a) for a in (40, 170)]
    images = [scene(RING, emitter, snr_db=40) for emitter in talkers]
    result = run("separate", write_session(tmp_path / "s", RING, sum(images)), "--out", tmp_path / "out")
    assert result.stdout.count(".flac") == 2
    for own, path in enumerate(sorted((tmp_path / "out").glob("*.flac"))):
        shares = np.linalg.lstsq(np.transpose([image[:, 0] for image in images]), soundfile.read(path)[0])[0]
        assert shares[own] > 0.4
        assert 20 * np.log10(abs(shares[own] / shares[1 - own])) > 10


def test_separate_numbers_the_sources_as_locate_does_in_a_session_begun_late(tmp_path):
    reports = write_session(tmp_path / "s", RING, talker(RING, 10, 1.5)) / "reports.jsonl"
    reports.write_text(reports.read_text().replace('"id":1', '"id":7'))
    located = {source.id for report in locate_file(reports.parent, RING) for source in report.sources}
    run("separate", reports.parent, "--out", tmp_path / "out")
    assert (located, [path.name for path in (tmp_path / "out").glob("*.flac")]) == ({1}, ["source-1.flac"])


@pytest.mark.parametrize(("version", "cause"), [(None, "is missing"), (1, "rtdoa train live")])
def test_a_session_whose_network_is_gone_or_outdated_is_analysed_with_the_shipped_one(tmp_path, version, cause):
    model, events = tmp_path / "mine.onnx", write_session(tmp_path / "s", RING, talker(RING, 10, 1)) / "events.jsonl"
    events.write_text(events.read_text().replace('"model":null', f'"model":"{model}"'))
    if version:
        model.write_bytes(shipped("narrowband-16.onnx").read_bytes().replace(b'"narrowband"', b'"live"      '))
    told = []
    reports = [report for batch in Recording.of_session(events.parent).analyse(told.append) for report in batch]
    assert reports[-1].sources[0].azimuth == pytest.approx(10, abs=4)
    assert [cause in remark for remark in told] == [True]
    with pytest.raises(RtdoaError, match=cause):
        Localizer(Setup(RING, model=str(model)), 16_000)
