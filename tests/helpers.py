import json
import socket
import subprocess
import sys
import time

import numpy as np
import pytest

from rtdoa import MicArray, Setup, load_array, locate
from rtdoa.arrays import layouts
from rtdoa.dsp.angles import unit_vectors, wrap_deg
from rtdoa.sessions.format import StoredReport
from rtdoa.sessions.writer import SessionWriter
from rtdoa.simulate import sounds
from rtdoa.simulate.room import Room
from rtdoa.simulate.scene import Emitter, render

RATE_HZ = 16_000
USB = load_array("respeaker-usb")
RING = MicArray.from_positions(layouts.ring(6, 0.0463), name="ring")
LINE = MicArray.from_positions(layouts.line(4, 0.05), name="line")
SOLID = MicArray.from_positions(0.03 * np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1], [0, 0, 1.5]]))
ROOM = Room(0.3)
RTDOA = [sys.executable, "-m", "rtdoa"]


def sound(kind, seconds=2.0, rate_hz=RATE_HZ, seed=0, on=None, **options):
    """`on` lists the stretches, in seconds, in which it sounds."""
    signal = sounds.SOUNDS[kind](round(seconds * rate_hz), rate_hz, np.random.default_rng(seed), **options)
    time_s = np.arange(len(signal)) / rate_hz
    return signal * np.any([(start <= time_s) & (time_s < stop) for start, stop in on or [(0, seconds)]], axis=0)


def scene(array, *emitters, rate_hz=RATE_HZ, room=ROOM, **options):
    """On the array's own channels."""
    heard = render(array, list(emitters), rate_hz=rate_hz, room=room, **options)
    audio = np.zeros((len(heard), max(array.channels) + 1), np.float32)
    audio[:, array.channels] = heard
    return audio


def talker(array, azimuth_deg, seconds=2.0, rate_hz=RATE_HZ, elevation_deg=0.0):
    return scene(array, Emitter(sound("speech", seconds, rate_hz), azimuth_deg, elevation_deg), rate_hz=rate_hz)


def usb_talker(azimuth_deg, seconds):
    return np.pad(talker(USB, azimuth_deg, seconds), [(0, 0), (0, 1)])


def between(reports, start_s, stop_s=np.inf):
    return [report for report in reports if start_s <= report.time <= stop_s]


def share_right(reports, azimuths_deg, tolerance_deg=6):
    """The share of reports that hold exactly these sources."""

    def right(report):
        found = [source.azimuth for source in report.sources]
        return len(found) == len(azimuths_deg) and all(
            any(abs(wrap_deg(azimuth - truth)) <= tolerance_deg for azimuth in found) for truth in azimuths_deg
        )

    return np.mean([right(report) for report in reports])


def share_right_on_sphere(reports, angles_deg, tolerance_deg=6):
    """The same for pairs of azimuth and elevation."""
    truths = unit_vectors(*np.transpose(angles_deg))

    def right(report):
        found = unit_vectors([s.azimuth for s in report.sources], [s.elevation for s in report.sources])
        return len(found) == len(truths) and ((truths @ found.T).max(axis=1) > np.cos(np.deg2rad(tolerance_deg))).all()

    return np.mean([right(report) for report in reports])


def assert_same(first, second, tolerance_deg=0.05, gain_db=0.0):
    """`first` may be louder by `gain_db`."""
    assert [(r.time, r.gap, r.left_out, [s.id for s in r.sources]) for r in first] == [
        (r.time, r.gap, r.left_out, [s.id for s in r.sources]) for r in second
    ]
    for one, other in zip(first, second, strict=True):
        np.testing.assert_allclose(one.spectrum, other.spectrum, atol=0.02 + tolerance_deg / 5)
        for a, b in zip(one.sources, other.sources, strict=True):
            assert abs(wrap_deg(a.azimuth - b.azimuth)) <= tolerance_deg
            # Near a plane's horizon, elevation changes fast with the cosine that is measured.
            assert unit_vectors(0, a.elevation or 0)[0] == pytest.approx(
                unit_vectors(0, b.elevation or 0)[0], abs=0.003
            )
            assert np.sign(a.elevation or 0) * np.sign(b.elevation or 0) >= 0
            assert (a.confidence, a.speech) == pytest.approx((b.confidence, b.speech), abs=0.021)
            assert a.level - gain_db == pytest.approx(b.level, abs=0.21)


def run(*arguments, **options):
    return subprocess.run([*RTDOA, *map(str, arguments)], capture_output=True, text=True, timeout=120, **options)


def start(*arguments):
    return subprocess.Popen([*RTDOA, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def assert_refused(result, cause):
    assert result.returncode != 0
    assert cause in result.stderr, result
    assert len(result.stderr.splitlines()) == 1


def free_port(kind=socket.SOCK_STREAM):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def median_azimuth(printed):
    return np.median([source["azimuth"] for report in printed for source in report["sources"]])


def wait_until(condition, timeout_s=20):
    deadline_s = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline_s, "timed out"
        time.sleep(0.02)


def integers(audio):
    return (np.clip(audio, -1, 0.999) * 2**15).astype(np.int32) << 16


def write_session(folder, array, audio):
    writer = SessionWriter(folder, "test device", RATE_HZ, audio.shape[1], Setup(array))
    writer.write(0, integers(audio))
    writer.add([StoredReport.of(report, 0) for report in locate(integers(audio), RATE_HZ, array)])
    writer.close("")
    return folder
