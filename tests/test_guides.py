"""The examples in the pages on robots and on separation, as they are written."""

import re
import socket
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import soxr

from rtdoa.engine.osc_heading import OscHeading
from rtdoa.headings import read_headings
from rtdoa.outputs.outlet import Address
from rtdoa.simulate.scene import Emitter
from tests.helpers import RATE_HZ, USB, free_port, scene, wait_until


def examples(page, language):
    text = (Path(__file__).parent.parent / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def shell(script):
    subprocess.run(
        ["bash", "-ec", f'rtdoa() {{ "{sys.executable}" -m rtdoa "$@"; }}\n{script}'], check=True, timeout=120
    )


@pytest.fixture(scope="module")
def voice(tmp_path_factory):
    """From 40 degrees. A synthesiser's, as the simulator's own talkers need not pass for speech."""
    path = tmp_path_factory.mktemp("voice") / "dry.wav"
    subprocess.run(
        ["espeak-ng", "-w", path, "Please turn round and look at me, as I have something to say."], check=True
    )
    dry, rate_hz = soundfile.read(path)
    dry = soxr.resample(dry, rate_hz, RATE_HZ)
    return np.pad(scene(USB, Emitter(0.05 * dry / dry.std(), 40)), [(0, 0), (0, 1)])


def test_the_robot_turns_to_the_voice(card, voice, capsys):
    turning, waiting, _ = examples("robots.md", "python")
    card.play(np.tile(voice, (10, 1)))
    turns_deg = []
    exec(
        turning.replace("newest=True", "newest=True, duration_s=20"),
        {"robot": SimpleNamespace(heading_deg=100, turn_to=turns_deg.append)},
    )
    assert turns_deg == [pytest.approx(140, abs=15)]
    exec(waiting, {})
    assert max(float(line.split()[1]) for line in capsys.readouterr().out.splitlines() if line[0].isdigit()) > 0.1


def test_the_table_and_the_message_give_headings(tmp_path):
    (tmp_path / "h.csv").write_text(*examples("robots.md", "csv"))
    assert read_headings(tmp_path / "h.csv")(0.25) % 360 == 0
    port = str(free_port(socket.SOCK_DGRAM))
    with closing(OscHeading(Address.parse(port), print)) as heading:
        exec(examples("robots.md", "python")[2].replace("9200", port), {})
        wait_until(lambda: heading.at(time.time()) == 90)


def test_a_recogniser_gets_clips_from_a_recording(voice, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("meeting.wav", voice, RATE_HZ)
    shell(examples("separation.md", "sh")[0])
    clips = []
    exec(examples("separation.md", "python")[0], {"transcribe": lambda path: clips.append(soundfile.read(path)[0])})
    assert sum(map(len, clips)) > 0.6 * len(voice)
    assert np.corrcoef(soundfile.read("voices/direction-40.flac")[0], voice[:, USB.channels[0]])[0, 1] > 0.6


def test_a_recogniser_gets_live_sound(card, voice, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    card.play(np.tile(voice, (30, 1)))
    shell(examples("separation.md", "sh")[1])
    fed = []
    exec(examples("separation.md", "python")[1], {"feed": lambda samples, _: fed.append(samples)})
    for heard in (np.fromfile("voice.pcm", "<i2") / 2**15, np.concatenate(fed)):
        assert 0.3 * RATE_HZ < len(heard) <= RATE_HZ
        assert 0.1 < heard.std() / voice[:, USB.channels[0]].std() < 3
