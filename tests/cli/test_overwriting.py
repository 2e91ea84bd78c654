"""Every command that writes, aimed at a file that it must not lose."""

import shutil
from pathlib import Path

import pytest
import soundfile
from typer.testing import CliRunner

from rtdoa import Calibration, RtdoaError
from rtdoa.arrays.files import write_array_file
from rtdoa.cli import build_app
from tests.helpers import RATE_HZ, usb_talker

USB = "--array respeaker-usb"
CALIBRATION = Path(__file__).parent.parent / "stored/0.2.0/calibration.json"


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("a.wav", usb_talker(100, 0.5), RATE_HZ)


def rtdoa(line):
    words = line.split()
    assert CliRunner().invoke(build_app(words[0]), words, catch_exceptions=False).exit_code == 0


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("calibrate --export-signal b.wav", "b.wav"),
        ("calibrate --protractor b.pdf", "b.pdf"),
        (f"calibrate {USB} --from . --out b.wav", "b.wav"),
        (f"calibrate {USB} --from . --out b.json", "b-errors.png"),
        (f"calibrate {USB} --from . --plot b.png", "b.png"),
        ("calibrate --demo --out b.json", "b.json"),
        ("calibrate --demo --takes b", "b/000.wav"),
        (f"orient {USB} --from a.wav a.wav --out b.toml", "b.toml"),
        ("arrays uma-8 --out b.toml", "b.toml"),
        (f"locate a.wav {USB} --plot b.raw", "b.raw"),
        ("simulate b.wav", "b.wav"),
        ("simulate b.wav", "b.json"),
        ("demo --headless --duration 1 --record b", "b/notes.txt"),
    ],
)
def test_a_file_of_the_users_is_kept(line, name):
    Path(name).parent.mkdir(exist_ok=True)
    shutil.copy("a.wav", name)
    with pytest.raises(RtdoaError, match="never overwritten"):
        rtdoa(line)
    assert Path(name).read_bytes() == Path("a.wav").read_bytes()


@pytest.mark.parametrize(
    "line",
    [
        "calibrate --export-signal b.wav",
        "calibrate --protractor b.pdf",
        f"locate a.wav {USB} --plot b.png",
        *(f"simulate b.{suffix} --duration 0.5 --rt60 0" for suffix in ("wav", "flac", "aiff", "caf", "rf64")),
    ],
)
def test_an_earlier_result_gives_way(line):
    for _ in range(2):
        rtdoa(line)


def test_a_recording_under_an_old_scenes_name_is_kept():
    rtdoa("simulate b.wav --duration 0.5 --rt60 0")
    shutil.copy("a.wav", "b.wav")
    with pytest.raises(RtdoaError, match=r"b\.wav exists"):
        rtdoa("simulate b.wav")


def test_a_calibration_gives_way_only_to_one_of_the_same_array():
    shutil.copy(CALIBRATION, "c.json")
    write_array_file(Path("same.toml"), Calibration.load("c.json").array)
    Path("empty").mkdir()
    for array, cause in [("uma-16", "never overwritten"), ("same.toml", "holds no recordings")]:
        with pytest.raises(RtdoaError, match=cause):
            rtdoa(f"calibrate --array {array} --from empty --out c.json")
