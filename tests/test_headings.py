import socket
import time
from contextlib import closing

import numpy as np
import pytest
import soundfile
from pythonosc.udp_client import SimpleUDPClient

from rtdoa import LiveHeading, RtdoaError, Setup, locate, locate_file
from rtdoa.audio.feed import SimulatedFeed
from rtdoa.dsp.angles import wrap_deg
from rtdoa.engine.live import LiveEngine
from rtdoa.engine.osc_heading import OscHeading
from rtdoa.headings import KEPT_READINGS, read_headings
from rtdoa.outputs.outlet import Address
from rtdoa.sessions.recording import Recording
from rtdoa.simulate.scene import Emitter
from tests.helpers import RATE_HZ, RING, USB, free_port, lines, run, scene, sound, talker, wait_until


@pytest.mark.parametrize(
    "content",
    [
        b"time,heading\n0,350\n2.5,10\n",
        "Time (s);Heading (°)\r\n0;350\r\n2,5;10\r\n;\r\n".encode("utf-8-sig"),
        "heading_deg\ttime_s\tnote\n10\t2.5\tlate\n-10\t0\n".encode("utf-16"),
        b'Heading against time, robot 2\n\n"time","yaw rate","heading"\n0,1,350\n1,1,\n2.5,1,370\nThe end\n',
        b"# time heading\n0.000e+00 3.500e+02\n2.500e+00 1.000e+01\n",
        b"# time (s) heading (deg) pitch (deg)\n0 350 1\n2.5 10 2\n",
        b"time s heading deg pitch deg\n0 350 1\n2.5 10 2\n",
    ],
)
def test_a_table_is_read_as_it_was_saved_and_turns_the_short_way(tmp_path, content):
    (tmp_path / "h.csv").write_bytes(content)
    heading = read_headings(tmp_path / "h.csv")
    assert [heading(time_s) % 360 for time_s in (-1, 1, 2, 9)] == pytest.approx([350, 358, 6, 10])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,10\n1,20\n", "no header"),
        ("time,heading\n", "no readings"),
        ("time (ms),heading\n0,1\n", "another unit"),
        ("time heading (rad)\n0 1\n", "another unit"),
        ("time,heading_rad\n0,1\n", "another unit"),
        ("time,heading\n0,1\n1,north\n", "line 3"),
        ("time,heading\n0,5,10,5\n", "decimal marks"),
        ("time,heading\n1790000000.5,10\n", "clock"),
    ],
)
def test_a_doubtful_table_is_refused(tmp_path, text, cause):
    (tmp_path / "h.csv").write_text(text)
    with pytest.raises(RtdoaError, match=cause):
        read_headings(tmp_path / "h.csv")


def test_a_live_heading_runs_on_briefly_and_forgets_its_past():
    heading, now_s = LiveHeading(), time.time()
    assert heading.at(now_s) == 0
    for ago_s in np.arange(2 * KEPT_READINGS, -1, -1) / 100:
        heading.set((5 - 100 * ago_s) % 360, now_s - ago_s)
    found_deg = [heading.at(now_s + late_s) % 360 for late_s in (-0.075, 0.1, 5)]
    assert found_deg == pytest.approx([357.5, 15, 5], abs=0.01)
    assert heading.at(now_s - 60) == heading.at(now_s - 70)
    for wrong in [(np.nan,), (10, 3.0)]:
        with pytest.raises(RtdoaError, match="heading"):
            heading.set(*wrong)


def test_a_still_talker_keeps_a_bearing_while_the_array_turns(tmp_path):
    audio = scene(USB, Emitter(sound("speech", 2), np.array([100, -80])))
    soundfile.write(tmp_path / "a.wav", audio, RATE_HZ)
    (table := tmp_path / "h.csv").write_text("time,heading\n0,0\n1,90\n2,180\n")
    printed = lines(run("locate", tmp_path / "a.wav", "--array", "respeaker-usb", "--heading", table, "--json").stdout)
    assert np.median([abs(wrap_deg(s["azimuth"] - 100)) for line in printed for s in line["sources"]]) < 8
    for reports in (locate(audio, RATE_HZ, USB, heading=table), locate_file(tmp_path / "a.wav", USB, heading=table)):
        assert [report.heading for report in reports] == [line["heading"] for line in printed]


def test_a_heading_over_osc_survives_rubbish_and_is_kept_in_the_session(tmp_path):
    audio, told, address = talker(RING, 80, 2), [], Address.parse(str(free_port(socket.SOCK_DGRAM)))
    with closing(OscHeading(address, told.append)) as heading, closing(SimpleUDPClient(*address)) as client:
        for value in ("north", [], float("nan"), 120):
            client.send_message("/rtdoa/heading", value)
        wait_until(lambda: heading.at(time.time()) == 120)
        feed = SimulatedFeed("test", 6, RATE_HZ, lambda at, frames: audio.take(range(at, at + frames), 0, mode="wrap"))
        list(LiveEngine(feed, Setup(RING), 1.0, heading).run(tmp_path / "s"))
        with pytest.raises(RtdoaError, match="another port"):
            OscHeading(address, told.append)
    stored = [report for batch in Recording.of_session(tmp_path / "s").reports() for report in batch]
    assert (len(told), {report.heading for report in stored}) == (1, {120})
    assert np.median([source.azimuth for report in stored for source in report.sources]) == pytest.approx(200, abs=6)


@pytest.mark.parametrize("rate_hz", [10, 50])
def test_a_jump_in_a_live_heading_does_not_run_on(rate_hz):
    heading, now_s = LiveHeading(), time.time()
    for ago in range(10, -1, -1):
        heading.set(0 if ago else 90, now_s - ago / rate_hz)
    assert heading.at(now_s + 0.1) == pytest.approx(90, abs=0.01)
