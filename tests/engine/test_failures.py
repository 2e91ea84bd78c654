"""A failure in any thread reaches the user, and costs the recording as little as it can."""

import subprocess
import sys

import numpy as np
import pytest
import soundfile

from rtdoa import Localizer, RtdoaError, Setup
from rtdoa.audio.feed import SimulatedFeed
from rtdoa.audio.ring import Reader
from rtdoa.engine.listener import Listener
from rtdoa.engine.live import LiveEngine
from rtdoa.engine.meter import Meter
from rtdoa.engine.replay import Player
from rtdoa.sessions.recording import Recording
from rtdoa.sessions.writer import SessionWriter
from tests.helpers import RATE_HZ, RING, free_port, talker, wait_until, write_session

pytestmark = pytest.mark.qt_no_exception_capture  # or pytest-qt would fail a test for the traceback
AUDIO = talker(RING, 80, 1)


def feed(source=lambda at, frames: AUDIO.take(range(at, at + frames), axis=0, mode="wrap")):
    return SimulatedFeed("test", 6, RATE_HZ, source)


def broken(*_, **__):
    raise ZeroDivisionError("on purpose")


def command(sabotage, *arguments):
    script = f"import rtdoa.cli, rtdoa.localizer, rtdoa.outputs.odas; {sabotage} = lambda *_: 1 / 0; rtdoa.cli.main()"
    return subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True, timeout=60
    )


@pytest.mark.parametrize("window", [[], ["--json"]])
def test_the_recording_outlasts_the_localizer_and_the_command_fails(tmp_path, window):
    result = command(
        "rtdoa.localizer.Localizer.process", "demo", "--duration", 0.6, "--record", tmp_path / "s", *window
    )
    assert result.returncode == 1
    assert "rtdoa: The localizer failed (ZeroDivisionError" in result.stderr
    recording = Recording.of_session(tmp_path / "s")
    assert (recording.samples / recording.rate_hz, "localizer failed" in recording.ending) == (0.6, True)


def test_an_outlets_thread_fails_the_command():
    options = "--headless", "--duration", 0.1, "--odas-tracked", free_port()
    result = command("rtdoa.outputs.odas.OdasClient._run", "demo", *options)
    assert result.returncode == 1
    assert "rtdoa: Not all was sent. The sender of ODAS tracked sources failed" in result.stderr


def test_with_nothing_to_record_a_failed_localizer_ends_the_run(monkeypatch):
    monkeypatch.setattr(Localizer, "process", broken)
    with pytest.raises(RtdoaError, match=r"localizer failed.*on purpose"):
        list(LiveEngine(feed(), Setup(RING)).run())


def test_a_failed_input_ends_the_run_and_keeps_what_was_heard(tmp_path):
    failing = feed(lambda at, frames: AUDIO[at : at + frames] if at < 3000 else broken())
    with pytest.raises(RtdoaError, match="audio input failed"):
        list(LiveEngine(failing, Setup(RING)).run(tmp_path / "s"))
    assert np.allclose(soundfile.read(tmp_path / "s/audio.wav")[0][:3000], AUDIO[:3000], atol=1e-6)
    assert Recording.of_session(tmp_path / "s").ending


@pytest.mark.parametrize("thread", ["writer", "collector"])
def test_a_failed_recorder_says_so_and_the_bearings_go_on(tmp_path, monkeypatch, thread):
    read, reports = Reader.read, []
    if thread == "writer":
        monkeypatch.setattr(SessionWriter, "write", broken)
    else:
        monkeypatch.setattr(Reader, "read", lambda self, least, *rest: read(self, least, *rest) if least else broken())
    with pytest.raises(RtdoaError, match="recorder failed"):
        for batch in LiveEngine(feed(), Setup(RING), 0.4).run(tmp_path / "s"):
            reports += batch
    assert reports[-1].time > 0.3
    assert Recording.of_session(tmp_path / "s").ending == "the recorder failed"


def test_a_failed_listener_is_shown(monkeypatch):
    monkeypatch.setattr(Listener, "play", broken)
    engine = LiveEngine(feed(), Setup(RING))
    engine.listener.muted = False
    engine.watched().start()
    wait_until(lambda: "listener failed" in (engine.problem or ""), 5)
    engine.close()


@pytest.mark.parametrize(("kind", "method", "name"), [(Localizer, "process", "analysis"), (Meter, "push", "player")])
def test_a_failure_in_replay_is_shown(tmp_path, monkeypatch, kind, method, name):
    recording = Recording.of_session(write_session(tmp_path / "s", RING, AUDIO))
    monkeypatch.setattr(kind, method, broken)
    player = Player(recording, reanalyse=True)
    wait_until(lambda: f"{name} failed" in (player.problem or "") and not player.analysing, 5)
    player.close()
