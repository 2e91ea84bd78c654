"""Sixteen nodes through a real broker, and two boards of one kind through real PortAudio."""

import json
import sys
import tempfile
import time
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from rtdoa import RtdoaError, listen_site, load_site
from rtdoa.dsp.angles import wrap_deg
from rtdoa.sites import live
from rtdoa.sites.nodes import Node
from rtdoa.sites.scenes import PlacedSound, SiteScene
from tests.broker import broker
from tests.helpers import assert_refused, free_port, lines, run, sound, start, wait_until
from tests.outputs.test_mqtt import subscriber
from tests.sites.geometry import TRIANGLE, gaps_m, grid_site, site_of
from tests.sites.nodes import Nodes
from tests.soundcard import SoundCard

TALKERS_M = [(2.0, 2.6, 1.5), (11.0, 3.0, 1.5), (6.5, 11.0, 1.5)]


def test_sixteen_nodes_with_late_lost_and_restarted_ones(tmp_path, caplog):
    def until(states):
        for report in islice(reports, 400):
            is_so = [hearing.state for hearing in report.arrays] == [states.get(n, "ok") for n in range(16)]
            if is_so and (gaps := gaps_m(report, TALKERS_M)).shape == (3, 3) and gaps.min(axis=0).max() < 0.2:
                return [p.id for p in report.positions]
        pytest.fail(f"never {states}, but {report}")

    site, port = grid_site(16), free_port()
    with Nodes(site, port, TALKERS_M) as nodes, closing(listen_site(site, mqtt=port)) as reports:
        with broker(tmp_path, port):
            ids = until({})
            nodes.delays_s[[0, 2, 9]] = 0.2, 1.0, np.inf
            assert until({2: "late", 9: "silent"}) == ids
            nodes.delays_s[:], nodes.origins_s[5] = 0, time.monotonic() - 0.1
            assert until({5: "restarted"}) == ids
        assert any({hearing.state for hearing in report.arrays} == {"silent"} for report in islice(reports, 200))
        with broker(tmp_path, port):
            client = subscriber(port, got := {})
            assert until({}) == ids
            wait_until(lambda: client.loop(0.001) or "rtdoa/site/positions" in got)
    assert "positions" in json.loads(got["rtdoa/site/positions"])
    assert all(news in caplog.text for news in ("array 3 is late", "array 10 is silent", "array 6 has restarted"))


def test_a_drifting_clock_is_followed_but_a_delay_stays_late():
    node = Node()
    for now_s in np.arange(0, 3600, 0.5):
        node.receive(now_s, 7 + now_s * (1 - 3e-4), [])
    assert node.hearing(now_s).state == "ok"
    for later_s in now_s + np.arange(2, 60, 0.5):
        node.receive(later_s, 7 + (later_s - 1) * (1 - 3e-4), [])
    assert node.hearing(later_s).state == "late"


@pytest.mark.parametrize("line", [b"", b"\xff", b"[]", b'{"time": 1e99, "sources": []}', b'{"time": 1}'])
def test_what_is_no_report_is_silence(line):
    (node := Node()).receive_line(0, line)
    assert node.hearing(0).state == "waiting"


@pytest.fixture
def boards(monkeypatch):
    """Each behind a sound server of its own, so that one can be unplugged."""
    with tempfile.TemporaryDirectory(prefix="rtdoa-") as one, tempfile.TemporaryDirectory(prefix="rtdoa-") as other:
        cards = {"Left": SoundCard(Path(one)), "Right": SoundCard(Path(other))}
        pcm = (
            'pcm.{} {{ type asym capture.pcm {{ type pulse server "unix:{}/socket" device "microphones.monitor" }} }}\n'
        )
        Path(one, "both.conf").write_text(
            "".join(pcm.format(name, card.folder) for name, card in [*cards.items(), ("default", cards["Left"])])
        )
        monkeypatch.setenv("ALSA_CONFIG_PATH", f"{one}/both.conf")
        for card in cards.values():
            card.plug_in()
        yield list(cards.values())
        for card in cards.values():
            card.unplug()


def test_replugging_one_of_two_boards_does_not_stop_the_other_and_all_is_recorded(boards, tmp_path):
    def until(holds):
        return next(line for line in map(json.loads, islice(process.stdout, 600)) if holds(line))

    def placed():
        """Two players need not start together, so it may take several tries."""
        for _ in range(8):
            players = [board.play(np.pad(own, [(0, 0), (0, 1)])) for board, own in zip(boards, audio, strict=True)]
            found = []
            while any(player.poll() is None for player in players):
                found += until(bool)["positions"]
            if any(np.hypot(p["x"] - 3, p["y"] - 3) < 0.3 for p in found):
                return
        pytest.fail("it was never placed")

    site, path = site_of(TRIANGLE[:2]), tmp_path / "site.toml"
    audio = SiteScene(site, [PlacedSound(sound("speech", 4), np.array([[3, 3, 1.5]]))]).render()
    site.save(path, "Two boards")
    first, second, third = path.read_text().split("[[arrays]]")
    path.write_text(f'{first}[[arrays]]{second}device = "Left"\n[[arrays]]{third}device = "Left"\n')
    assert_refused(run("live", "--site", path, "--json"), "would both be on 'Left'")
    path.write_text(f'{first}[[arrays]]{second}device = "Left"\n[[arrays]]{third}device = "Right"\n')
    with start("live", "--site", path, "--json", "--record", tmp_path / "s") as process:
        try:
            until(lambda line: "states" not in line)
            placed()
            boards[1].unplug()
            until(lambda line: line.get("states") == {"array 2": "silent"})
            boards[1].plug_in()
            until(lambda line: "states" not in line)
            placed()
        finally:
            process.terminate()
        assert "array 2: Right has stopped or been unplugged" in process.communicate()[1]
    events = [[e["event"] for e in lines((tmp_path / f"s/array-{n}/events.jsonl").read_text())] for n in (1, 2)]
    assert events[0][-1] == events[1][-1] == "end" and "gap" in events[1]
    replayed = lines(run("replay", tmp_path / "s", "--json").stdout)
    assert any(line["positions"] for line in replayed[-80:])
    assert any(line["positions"] for line in lines(run("locate", tmp_path / "s", "--json").stdout))
    assert not any(line.get("states", {}).get("array 1") == "silent" for line in replayed)
    assert any(line["positions"] for line in lines(run("locate", tmp_path / "s", "--site", path, "--json").stdout))


@pytest.mark.parametrize(
    ("ending", "cause"),
    [("trap 'echo The disk is full. >&2; exit 1' TERM", "disk is full"), ("kill -9 $$", "status -9")],
)
def test_an_arrays_failure_is_raised_however_the_site_ends(ending, cause, tmp_path, monkeypatch):
    """A script stands in for each array's process."""
    report = """echo '{"time": 0.1, "sources": []}'"""
    (script := tmp_path / "python").write_text(f"#!/bin/sh\n{ending}\nwhile true; do {report}; sleep 0.05; done\n")
    script.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(script))
    monkeypatch.setattr(live, "local_options", lambda *_: {0: [], 1: []})
    reports = live.LiveSite(site_of(TRIANGLE[:2])).run(print)
    next(reports)
    with pytest.raises(RtdoaError, match=cause):
        reports.close()


def test_two_boards_are_surveyed_live(boards, tmp_path):
    site, path = site_of(TRIANGLE[:2]), tmp_path / "site.toml"
    ends_m = np.array([station.at_m for station in site.stations])
    walk_m = np.array([[0.8, 0.2], [0.2, 0.8]] * 2) @ ends_m + [0, 0, 0.3]
    audio = SiteScene(site, [PlacedSound(sound("speech", 16), walk_m)]).render()
    options = ["--array=respeaker-usb", "--device=Left", "--device=Right", "--duration=14", "--out", path]
    with start("survey", f"--distance={np.linalg.norm(ends_m[0] - ends_m[1])}", *options) as process:
        next(line for line in process.stderr if line.startswith("Start now"))
        for board, own in zip(boards, audio, strict=True):
            board.play(np.pad(own, [(0, 0), (0, 1)]))
        assert "Saved as" in (said := process.communicate())[0], said
    way_deg = np.angle(complex(*(ends_m[1] - ends_m[0])[:2]), deg=True)
    for found, true in zip(load_site(path).stations, site.stations, strict=True):
        assert abs(wrap_deg(found.entry.turn + way_deg - true.entry.turn)) < 4
