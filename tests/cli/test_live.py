"""The commands, with real PortAudio on the virtual sound card."""

import json
import resource
import signal
import time
from dataclasses import replace
from datetime import datetime
from itertools import takewhile

import numpy as np
import pytest
import soundfile

from rtdoa import MicArray, listen
from rtdoa.arrays import layouts
from rtdoa.arrays.files import write_array_file
from rtdoa.simulate.scene import Emitter
from tests import soundcard
from tests.helpers import (
    RATE_HZ,
    integers,
    lines,
    median_azimuth,
    run,
    scene,
    share_right,
    sound,
    start,
    usb_talker,
    wait_until,
)


def read_until(process, condition):
    """The reports up to and including the first that meets `condition`."""
    reports = []
    while not reports or not condition(reports[-1]):
        reports.append(json.loads(process.stdout.readline()))
    return reports


def hears(azimuth_deg):
    return lambda report: any(abs(source["azimuth"] - azimuth_deg) < 5 for source in report["sources"])


def test_devices_names_the_preset(card):
    (row,) = [line for line in run("devices").stdout.splitlines() if soundcard.NAME in line]
    assert row.split()[-1] == "respeaker-usb"


def test_live_needs_no_flags_and_its_recording_is_exact_and_replays(card, tmp_path):
    audio = integers(usb_talker(115, 2) + np.array([0.01, 0, 0, 0, 0, -0.02]))
    started_s, process = time.time(), start("live", "--json", "--duration", 4, "--record", tmp_path / "s")
    first = process.stdout.readline()
    card.play(audio)
    printed = lines(first + process.stdout.read())
    assert process.wait() == 0
    assert (len(printed), median_azimuth(printed)) == (83, pytest.approx(115, abs=4))

    recorded = soundfile.read(tmp_path / "s/audio.wav", dtype="int32")[0]
    assert len(recorded) == 4 * RATE_HZ
    assert np.array_equal(recorded[np.flatnonzero(recorded[:, 0])[0] :][: len(audio)], audio)
    clock_s = [datetime.fromisoformat(report.pop("wall_time")).timestamp() - report["time"] for report in printed]
    assert started_s < np.median(clock_s) < time.time() - 4
    assert lines(run("replay", tmp_path / "s", "--json").stdout) == printed
    again = lines(run("replay", tmp_path / "s", "--json", "--reanalyse").stdout)
    assert [(r["time"], len(r["sources"])) for r in again] == [(r["time"], len(r["sources"])) for r in printed]
    assert median_azimuth(again) == pytest.approx(median_azimuth(printed), abs=0.05)
    assert "never overwritten" in run("record", tmp_path / "s").stderr


def test_an_unplugged_device_is_picked_up_again_and_time_stays_true(card, tmp_path):
    process = start("live", "--json", "--duration", 40, "--record", tmp_path / "s")
    read_until(process, lambda report: report["time"] > 0.3)
    card.unplug()
    unplugged_s = time.monotonic()
    assert any("unplugged" in line for line in process.stderr)
    time.sleep(1)
    card.plug_in()
    resumed = read_until(process, lambda report: "gap" in report)[-1]
    assert 1 < resumed["gap"] < time.monotonic() - unplugged_s + 0.5
    card.play(usb_talker(300, 2))
    found = read_until(process, hears(300))[-1]
    process.send_signal(signal.SIGINT)
    assert process.wait(5) == 0
    again = lines(run("replay", tmp_path / "s", "--json", "--reanalyse").stdout)
    assert [r["time"] for r in again if "gap" in r] == [resumed["time"]]
    assert next(filter(hears(300), again))["time"] == found["time"]


def test_a_frozen_driver_is_noticed_and_ctrl_c_still_ends_it(card):
    process = start("live", "--json")
    read_until(process, lambda report: report["time"] > 0.2)
    card.server.send_signal(signal.SIGSTOP)
    assert any("stopped" in line for line in process.stderr)
    process.send_signal(signal.SIGINT)
    assert process.wait(10) == 1


@pytest.mark.parametrize("apart_s", [0.0005, 0.002])
def test_two_quick_interrupts_end_it_as_cleanly_as_one(card, apart_s):
    process = start("live", "--json")
    read_until(process, lambda report: report["time"] > 0.1)
    for _ in range(2):
        process.send_signal(signal.SIGINT)
        time.sleep(apart_s)
    assert (process.wait(10), len(process.stderr.readlines())) == (0, 1)


def test_an_interrupt_while_python_shuts_down_changes_nothing(card):
    process = start("live", "--json")
    read_until(process, lambda report: report["time"] > 0.1)
    for _ in range(500):
        process.send_signal(signal.SIGINT)
        time.sleep(0.002)
    assert (process.wait(10), len(process.stderr.readlines())) == (0, 1)


def test_after_kill_9_at_most_a_second_is_missing(card, tmp_path):
    process = start("live", "--json", "--record", tmp_path / "s")
    heard_s = read_until(process, lambda report: report["time"] > 2)[-1]["time"]
    process.kill()
    process.wait()
    assert soundfile.info(tmp_path / "s/audio.wav").duration > heard_s - 1
    replayed = run("replay", tmp_path / "s", "--json")
    assert lines(replayed.stdout)[-1]["time"] > heard_s - 1
    assert "cut off" in replayed.stderr


def test_a_disk_that_refuses_more_keeps_what_was_recorded(card, tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    result = run("record", tmp_path / "s", "--duration", 20, preexec_fn=small_disk)
    assert result.returncode == 1
    assert "disk is full" in result.stderr
    assert "Traceback" not in result.stderr
    assert len(lines(run("replay", tmp_path / "s", "--json", "--reanalyse").stdout)) >= 19


def test_a_device_that_cannot_be_opened_gets_one_message(card, tmp_path):
    card.unplug()
    result = run("record", tmp_path / "s", "--device", "respeaker")
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
    assert "busy" in result.stderr
    assert not (tmp_path / "s").exists()


def test_the_library_listens_in_three_lines(card):
    reports = listen(duration_s=20)
    next(reports)
    card.play(usb_talker(20, 2))
    next(report for report in reports if report.sources)
    assert share_right(list(takewhile(lambda report: report.sources, reports)), [20]) > 0.8
    reports.close()


def test_ctrl_c_closes_the_window_and_its_recording(card, tmp_path):
    process = start("live", "--record", tmp_path / "s")
    wait_until(lambda: (tmp_path / "s/reports.jsonl").exists() and (tmp_path / "s/reports.jsonl").stat().st_size > 2000)
    process.send_signal(signal.SIGINT)
    assert (process.wait(10), process.stderr.read().count("Traceback")) == (0, 0)
    assert run("replay", tmp_path / "s", "--json").stderr == ""


def test_two_talkers_one_above_the_other_are_shown_live(card, tmp_path):
    array = replace(MicArray.from_positions(layouts.ring(6, 0.07)), mounting="upright")
    write_array_file(tmp_path / "wall.toml", array)
    process = start("live", "--json", "--duration", 3.5, "--array", tmp_path / "wall.toml", "--device", "ReSpeaker")
    process.stdout.readline()
    talkers = [Emitter(sound("speech", 3, seed=k), 80, elevation_deg) for k, elevation_deg in enumerate([-10, 28])]
    card.play(integers(scene(array, *talkers)))
    pairs = [report["sources"] for report in lines(process.stdout.read()) if len(report["sources"]) == 2]
    assert (process.wait(), len(pairs) > 30) == (0, True)
    angles_deg = [sorted((source["elevation"], source["azimuth"]) for source in pair) for pair in pairs]
    assert np.median(angles_deg, axis=0) == pytest.approx(np.array([[-10, 80], [28, 80]]), abs=4)
