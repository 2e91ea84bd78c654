"""`rtdoa doctor` and `rtdoa orient`."""

import json

import pytest
import soundfile
from typer.testing import CliRunner

from rtdoa import Setup
from rtdoa.audio import busy, capture
from rtdoa.audio.devices import portaudio
from rtdoa.cli import build_app
from rtdoa.sessions.writer import SessionWriter
from tests.helpers import RATE_HZ, USB, assert_refused, integers, lines, median_azimuth, run, start, usb_talker


def test_the_exit_status_says_whether_anything_is_wrong(tmp_path):
    soundfile.write(tmp_path / "good.wav", usb_talker(70, 3), RATE_HZ)
    soundfile.write(tmp_path / "bad.wav", usb_talker(70, 3)[:, [0, 2, 1, 3, 4, 5]], RATE_HZ)
    good, bad = (run("doctor", tmp_path / name, "--array", "respeaker-usb") for name in ("good.wav", "bad.wav"))
    assert (good.returncode, bad.returncode) == (0, 1)
    assert "geometry fits" in good.stdout
    assert "channels = [" in bad.stdout
    assert "order" in run("locate", tmp_path / "bad.wav", "--array", "respeaker-usb").stderr
    assert_refused(run("doctor", tmp_path / "good.wav"), "--array")


def test_a_sessions_gaps_are_dropped_audio(tmp_path):
    writer = SessionWriter(tmp_path / "s", "test", RATE_HZ, 6, Setup(USB))
    for lost in (0, 4000):
        writer.write(lost, integers(usb_talker(70, 1)))
    writer.close("")
    (finding,) = json.loads(run("doctor", tmp_path / "s", "--json").stdout)["findings"]
    assert (finding["kind"], "0.25 s" in finding["cause"]) == ("dropped", True)


def test_a_device_is_examined(card):
    assert "only zeros" in run("doctor", "--duration", 1).stdout
    card.play(usb_talker(70, 15) * [1, 1, 0, 1, 1, 1])
    result = run("doctor", "--duration", 2)
    assert (result.returncode, "Channel 2 is dead" in result.stdout) == (1, True)


def test_a_busy_device_is_named_with_the_program_that_holds_it(card, tmp_path, monkeypatch):
    """PulseAudio shares its inputs, so ALSA's refusal and the kernel's files are stood in for."""
    files = {"asound/card2/id": "ArrayUAC10", "asound/card2/pcm0c/sub0/status": "state: RUNNING\nowner_pid   : 1"}
    for name, text in (files | {"asound/card0/pcm0c/sub0/status": "closed", "1/comm": "odaslive"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")

    def refuse(**_):
        raise portaudio().PortAudioError("Device unavailable", -9985)

    monkeypatch.setattr(portaudio(), "InputStream", refuse)
    monkeypatch.setattr(capture, "holders", lambda: busy.holders(tmp_path))
    result = CliRunner().invoke(build_app("doctor"), ["doctor"])
    assert result.exit_code == 1
    assert "close the program" in result.stdout
    assert "ArrayUAC10 is busy: odaslive (process 1)" in result.stdout


def test_orienting_in_the_terminal_is_used_by_live_unasked(card):
    shuffled, process = [0, 2, 1, 3, 4, 5], start("orient")
    for prompt, own_deg in [("Speak from the front", 250), ("Speak from the left", 340)]:
        assert any(prompt in line for line in process.stderr)
        player = card.play(usb_talker(own_deg, 12)[:, shuffled])
        process.stderr.readline()
        player.kill()
    assert (process.wait(20), "out of order" in process.stdout.read()) == (0, True)
    card.play(usb_talker(20, 12)[:, shuffled])
    assert median_azimuth(lines(run("live", "--json", "--duration", 1.5).stdout)) == pytest.approx(130, abs=6)
    assert "my-respeaker-usb-mic-array-v2" in run("devices").stdout


def test_orienting_from_recordings_writes_an_array_file(tmp_path):
    for name, own_deg in [("front.wav", 100), ("left.wav", 10)]:
        soundfile.write(tmp_path / name, usb_talker(own_deg, 2), RATE_HZ)
    run("orient", "--array", "respeaker-usb", "--from", "front.wav", "left.wav", "--out", "mine.toml", cwd=tmp_path)
    printed = lines(run("locate", "left.wav", "--array", "mine.toml", "--json", cwd=tmp_path).stdout)
    assert median_azimuth(printed) == pytest.approx(90, abs=5)
