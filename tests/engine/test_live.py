import time
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from rtdoa import Localizer, Setup
from rtdoa.audio import feed as feeds
from rtdoa.audio.feed import SimulatedFeed
from rtdoa.engine import live
from rtdoa.engine.listener import CEILING, Limiter
from rtdoa.engine.live import LiveEngine
from rtdoa.engine.meter import Meter
from rtdoa.sessions.recording import Recording
from rtdoa.sessions.writer import SessionWriter
from tests.helpers import RATE_HZ, RING, assert_same, talker, wait_until

AUDIO = talker(RING, 80, 4)


def feed():
    return SimulatedFeed("test", 6, RATE_HZ, lambda at, frames: AUDIO.take(range(at, at + frames), axis=0, mode="wrap"))


def test_a_slow_estimator_skips_ahead_but_costs_no_audio(tmp_path, monkeypatch):
    process, delays_s = Localizer.process, [1.5]
    monkeypatch.setattr(
        Localizer, "process", lambda *given: time.sleep(delays_s.pop() if delays_s else 0) or process(*given)
    )
    engine = LiveEngine(feed(), Setup(RING), 2.5)
    reports = [report for batch in engine.run(tmp_path / "s") for report in batch]
    assert sum(report.gap for report in reports) == pytest.approx(engine.lost_s)
    assert engine.lost_s > 1
    assert np.allclose(soundfile.read(tmp_path / "s/audio.wav")[0], AUDIO[:40_000], atol=1e-6)


def test_changes_of_settings_replay_at_their_sample(tmp_path):
    engine, reports = LiveEngine(feed(), Setup(RING), 2.0), []
    changes = [(1.2, {"mode": "srp"}), (0.5, {"sensitivity": 0.8})]
    for batch in engine.run(tmp_path / "s"):
        reports += batch
        if changes and engine.now_s > changes[-1][0]:
            engine.configure(replace(engine.setup, **changes.pop()[1]))
    recording = Recording.of_session(tmp_path / "s")
    assert [(c.setup.mode, c.setup.sensitivity) for c in recording.changes] == [
        ("multi", 0.5),
        ("multi", 0.8),
        ("srp", 0.8),
    ]
    assert_same([report for batch in recording.analyse() for report in batch], reports)


def test_a_recording_begun_later_starts_at_zero(tmp_path):
    engine = LiveEngine(feed(), Setup(RING), 1.5)
    for _ in engine.run():
        if engine.now_s > 0.7 and not engine.recorder:
            engine.record(tmp_path / "s")
    recording = Recording.of_session(tmp_path / "s")
    times_s = [line.time for line in next(recording.reports())]
    assert 0 < times_s[0] < 0.05
    assert times_s[-1] == pytest.approx(recording.samples / RATE_HZ, abs=0.05)


def test_a_caller_that_stalls_loses_old_reports_but_no_audio(tmp_path, monkeypatch):
    monkeypatch.setattr(live, "UNREAD_REPORTS", 5)
    engine = LiveEngine(feed(), Setup(RING), 1.5)
    batches = engine.run(tmp_path / "s")
    read = len(next(batches))
    wait_until(lambda: engine.finished)
    reports = [report for batch in batches for report in batch]
    assert (len(reports), reports[0].gap) == (5, pytest.approx(0.048 * (26 - read)))
    assert sum(map(len, Recording.of_session(tmp_path / "s").reports())) == 31


def test_a_disk_that_stalls_for_longer_than_the_ring_costs_no_audio(tmp_path, monkeypatch):
    write, delays_s = SessionWriter.write, [2.0]
    monkeypatch.setattr(feeds, "RING_S", 1)
    monkeypatch.setattr(
        SessionWriter, "write", lambda *given: time.sleep(delays_s.pop() if delays_s else 0) or write(*given)
    )
    list(LiveEngine(feed(), Setup(RING), 2.5).run(tmp_path / "s"))
    assert np.allclose(soundfile.read(tmp_path / "s/audio.wav")[0], AUDIO[:40_000], atol=1e-6)


@given(st.lists(st.floats(1e-6, 1e3), min_size=1, max_size=30))
def test_the_limiter_never_passes_the_ceiling(levels):
    limiter = Limiter(RATE_HZ)
    room = AUDIO[4000:4256, 0]
    assert max(np.abs(limiter.process(level * room, room)).max() for level in levels) <= CEILING * 1.0001


def test_the_meter_marks_clipping_and_dead_channels_at_any_gain():
    meter = Meter(RATE_HZ, 6)
    meter.push(np.clip(AUDIO[4000:5000] * [1e-3, 1e-3, 0, 1e-3, 1e-6, 1e3], -1, 1))
    levels = meter.levels(RING)
    assert (np.flatnonzero(levels.dead).tolist(), np.flatnonzero(levels.clipping).tolist()) == ([2, 4], [5])
