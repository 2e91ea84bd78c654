import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

from rtdoa import RtdoaError, load_array, locate_file
from rtdoa.cli import COMMANDS, build_app
from tests.helpers import RATE_HZ, RTDOA, assert_refused, lines, median_azimuth, run, usb_talker, write_session

SAMPLES = Path(__file__).parent.parent / "samples"
AUDIO = usb_talker(200, 2)
USB = ["--array", "respeaker-usb"]


@pytest.fixture
def wav(tmp_path):
    soundfile.write(tmp_path / "a.wav", AUDIO, RATE_HZ)
    return tmp_path / "a.wav"


def test_json_keeps_the_contract(wav):
    printed = lines(run("locate", wav, *USB, "--json").stdout)
    assert len(printed) >= 40
    assert list(printed[-1]) == ["time", "sources"]
    assert list(printed[-1]["sources"][0]) == ["id", "azimuth", "elevation", "confidence", "level", "speech"]
    assert median_azimuth(printed) == pytest.approx(200, abs=4)


@pytest.mark.parametrize(
    ("name", "subtype"),
    [
        ("a.flac", "PCM_24"),
        ("a.w64", "DOUBLE"),
        ("a.rf64", "PCM_32"),
        ("A.WAV", "PCM_U8"),
        ("a.aiff", "PCM_16"),
        ("a.ogg", "VORBIS"),
    ],
)
def test_formats_read_alike_and_truncation_is_noticed(tmp_path, name, subtype):
    path = tmp_path / name
    soundfile.write(path, AUDIO * 2, RATE_HZ, subtype, compression_level=0.0 if subtype == "VORBIS" else None)
    azimuths = [source.azimuth for report in locate_file(path, "respeaker-usb") for source in report.sources]
    assert np.median(azimuths) == pytest.approx(200, abs=4)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(RtdoaError, match="truncated"):
        list(locate_file(path, "respeaker-usb"))


def test_a_wav_written_to_a_pipe_is_not_truncated(wav):
    content = bytearray(wav.read_bytes())
    content[4:8] = content[40:44] = b"\xff\xff\xff\xff"
    wav.write_bytes(content)
    assert len(list(locate_file(wav, "respeaker-usb"))) == 41


def test_several_files_csv_table_and_plot(wav, tmp_path):
    hostile = "=[bold]$x^$.wav"
    (tmp_path / hostile).write_bytes(wav.read_bytes())
    printed = lines(run("locate", hostile, "a.wav", *USB, "--json", cwd=tmp_path).stdout)
    assert [report["file"] for report in printed] == [hostile] * 41 + ["a.wav"] * 41
    rows = list(csv.DictReader(run("locate", hostile, "a.wav", *USB, "--csv", cwd=tmp_path).stdout.splitlines()))
    assert (rows[0]["file"], float(rows[-1]["azimuth"])) == (f"./{hostile}", pytest.approx(200, abs=5))
    rows = csv.DictReader(run("locate", hostile, "a.wav", *USB, "--turns", cwd=tmp_path).stdout.splitlines())
    assert [row["file"] for row in rows] == [f"./{hostile}", "a.wav"]
    table = run("locate", hostile, *USB, "--plot", "p.png", cwd=tmp_path).stdout
    assert hostile in table
    assert float(table.splitlines()[2].split()[1].rstrip("°")) == pytest.approx(200, abs=4)
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


def test_stacked_mono_files_equal_one_file(wav, tmp_path):
    paths = [tmp_path / f"{channel}.wav" for channel in range(6)]
    for path, samples in zip(paths, AUDIO.T, strict=True):
        soundfile.write(path, samples, RATE_HZ)
    assert run("locate", *paths, *USB, "--json", "--stack").stdout == run("locate", wav, *USB, "--json").stdout
    assert_refused(run("locate", *paths, *USB), "--stack")


def test_one_bad_file_does_not_stop_the_rest_and_the_order_holds_on_all_cores(wav, tmp_path):
    soundfile.write(tmp_path / "nan.wav", np.where(AUDIO > 0.1, np.nan, AUDIO), RATE_HZ, "FLOAT")
    soundfile.write(tmp_path / "dead.wav", AUDIO * [1, 1, 0, 1, 1, 1], RATE_HZ)
    names = [f"{index}.wav" for index in range(14)]
    for name in names:
        shutil.copy(wav, tmp_path / name)
    result = run("locate", names[0], "gone.wav", "nan.wav", "dead.wav", *names[1:], *USB, "--json", cwd=tmp_path)
    printed = lines(result.stdout)
    assert [report.pop("file") for report in printed][::41] == [names[0], "dead.wav", *names[1:]]
    assert printed[-41:] == printed[:41]
    assert printed[81]["left_out"] == [2]
    assert result.returncode == 1
    for cause in ("gone.wav does not exist", "NaN", "dead.wav: Channel 2 is dead", "2 of 17"):
        assert cause in result.stderr


def piped(content, *arguments):
    return subprocess.run([*RTDOA, "locate", "-", *map(str, arguments)], input=content, capture_output=True, timeout=60)


def test_headerless_pcm_and_standard_input_equal_the_wav(wav, tmp_path):
    expected, samples = run("locate", wav, *USB, "--json").stdout, soundfile.read(wav, dtype="int16")[0]
    (raw := tmp_path / "a.RAW").write_bytes(samples.astype("<i2").tobytes())
    soundfile.write(tmp_path / "a.flac", samples, RATE_HZ)
    odas, told = ["--array", SAMPLES / "odas.cfg"], [*USB, "--rate", RATE_HZ, "--channels", 6, "--bits", 16]
    assert run("locate", raw, *odas, "--json").stdout == run("locate", raw, *told, "--json").stdout == expected
    tagged = wav.read_bytes() + b"LIST\x04\0\0\0INFO" * 900
    for content, options in [(raw.read_bytes(), odas), (tagged, odas), ((tmp_path / "a.flac").read_bytes(), USB)]:
        result = piped(content, *options, "--json")
        assert (result.returncode, median_azimuth(lines(result.stdout)), len(lines(result.stdout))) == (
            0,
            pytest.approx(median_azimuth(lines(expected)), abs=0.05),
            41,
        )
    assert_refused(run("locate", raw, *USB), "--rate, --channels, --bits")
    assert len(list(locate_file(raw, SAMPLES / "odas.cfg"))) == 41
    assert_refused(run("locate", raw, *told, "--channels", 5), "does not look like 5 channels")
    raw.write_bytes(raw.read_bytes()[:-2])
    with pytest.raises(RtdoaError, match="ends inside a frame"):
        list(locate_file(raw, SAMPLES / "odas.cfg"))
    assert b"truncated" in piped(wav.read_bytes()[:200_000], *USB).stderr
    assert b"empty" in piped(b"", *USB).stderr


def test_a_pipe_is_analysed_as_it_arrives(wav):
    with subprocess.Popen(
        [*RTDOA, "locate", "-", *USB, "--json"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        process.stdin.write(wav.read_bytes()[: 44 + 12 * 800])
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["time"] == 0.048


def test_help_loads_no_heavy_library_and_every_command_has_its_own():
    profiled = run("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "typer" in profiled.stderr
    assert "numpy" not in profiled.stderr
    for name in COMMANDS:
        assert name in profiled.stdout
        assert "Usage" in CliRunner().invoke(build_app(name), [name, "--help"]).stdout


def test_bad_input_gets_one_plain_message(wav, tmp_path):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "text.wav").write_text("not audio at all")
    (tmp_path / "cut.wav").write_bytes(wav.read_bytes()[:200_000])
    soundfile.write(tmp_path / "nan.wav", np.where(AUDIO > 0.1, np.nan, AUDIO), RATE_HZ, "FLOAT")
    soundfile.write(tmp_path / "stereo.wav", AUDIO[:, :2], RATE_HZ)
    causes = {
        "none": "does not exist",
        "empty": "empty",
        "text": "as audio",
        "cut": "truncated",
        "nan": "NaN",
        "stereo": "2 channels",
    }
    for name, cause in causes.items():
        assert_refused(run("locate", tmp_path / f"{name}.wav", *USB), cause)
    assert_refused(run("locate", wav, "--array", "respeker-usb"), "Did you mean respeaker-usb?")
    assert_refused(run("locate", wav), "--array")


def test_any_array_can_be_written_as_toml(tmp_path):
    run("arrays", SAMPLES / "odas.cfg", "--out", tmp_path / "a.toml")
    assert "channels = [1, 2, 3, 4]" in (tmp_path / "a.toml").read_text()
    assert_refused(run("arrays", "uma-8", "--out", tmp_path / "a.toml"), "never overwritten")


def test_simulate_writes_a_scene_that_locate_solves(tmp_path):
    assert (
        run("simulate", "s.wav", "--array", "uma-8", "--source", "speech@300", "--duration", 2, cwd=tmp_path).returncode
        == 0
    )
    assert lines((tmp_path / "s.json").read_text())[0]["sources"][0]["azimuth"] == [300]
    assert median_azimuth(
        lines(run("locate", "s.wav", "--array", "s.toml", "--json", cwd=tmp_path).stdout)
    ) == pytest.approx(300, abs=3)


def test_simulate_overwrites_only_its_own_scenes(tmp_path):
    (tmp_path / "desk.toml").write_text("mine")
    assert_refused(run("simulate", "desk.wav", cwd=tmp_path), "desk.toml exists")
    assert [run("simulate", "s.wav", "--duration", 1, cwd=tmp_path).returncode for _ in range(2)] == [0, 0]
    assert_refused(run("simulate", "s.flac", cwd=tmp_path), "share their labels")
    assert_refused(run("simulate", "s.wav", "--site", "demo", cwd=tmp_path), "share their labels")


@pytest.mark.parametrize(("source", "cause"), [("speech@40,120", "beyond 90"), ("noise300@100", "take a frequency")])
def test_simulate_refuses_a_source_that_would_mean_another(tmp_path, source, cause):
    assert_refused(run("simulate", "s.wav", "--source", source, "--duration", 1, cwd=tmp_path), cause)


def test_no_display_is_said_plainly():
    bare = {k: v for k, v in os.environ.items() if k not in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")}
    assert_refused(run("demo", env=bare), "no display")
    assert_refused(run("demo", env=bare | {"DISPLAY": "unix:4321"}), "display")


def test_files_and_the_demo_need_no_portaudio_qt_or_torch(wav, tmp_path):
    (tmp_path / "sounddevice.py").write_text("raise OSError('PortAudio library not found')")
    for name in ("PySide6", "torch"):
        (tmp_path / f"{name}.py").write_text("raise ImportError('absent', name=__name__)")
    bare = os.environ | {"PYTHONPATH": str(tmp_path)}
    assert run("locate", wav, *USB, "--mode", "tone", env=bare).returncode == 0
    assert len(lines(run("demo", "--json", "--duration", 1, env=bare).stdout)) == 20
    assert_refused(run("devices", env=bare), "libportaudio2")
    assert_refused(run("train", env=bare), "needs torch")


def test_a_wheel_carries_the_presets_and_the_models(tmp_path, pytestconfig):
    copy, target = tmp_path / "source", tmp_path / "installed"
    ignored = shutil.ignore_patterns(".*", "build", "*.egg-info", "docs", "rtdoa-training")
    shutil.copytree(pytestconfig.rootpath, copy, ignore=ignored)
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-build-isolation", "--target", target, copy]
    subprocess.run(pip, check=True)
    files = {path.relative_to(target / "rtdoa") for path in (target / "rtdoa").rglob("*")}
    assert files >= {path.relative_to(copy / "rtdoa") for path in (copy / "rtdoa").rglob("*.py")}
    assert files >= {Path("models/live.npz"), Path("models/narrowband-16.onnx"), Path("presets/respeaker-usb.toml")}
    opening = (
        "import rtdoa.estimators.models as m, rtdoa; m.open_live(p := m.shipped('live.npz')); rtdoa.load_array('uma-8')"
    )
    assert str(target) in subprocess.check_output([sys.executable, "-c", f"{opening}; print(p)"], cwd=target, text=True)


def test_a_session_needs_no_array_by_any_of_its_names(tmp_path):
    session = write_session(tmp_path / "session", load_array("respeaker-usb"), AUDIO)
    assert median_azimuth(lines(run("locate", session / "audio.wav", "--json").stdout)) == pytest.approx(200, abs=3)
    assert list(locate_file(session))[-1].sources[0].azimuth == pytest.approx(200, abs=3)
    assert not any(report.sources for report in locate_file(session, ignore="180-220"))
    assert "was recorded as" in run("locate", session, "--array", "ps-eye").stderr
