"""The library's live calls, on a simulated input."""

import asyncio
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from rtdoa import RtdoaError, api, listen, listen_to, locate
from rtdoa.audio.feed import SimulatedFeed
from tests.helpers import RATE_HZ, RING, talker, wait_until

AUDIO = talker(RING, 80, 3)


@pytest.fixture(autouse=True)
def feed(monkeypatch):
    feed = SimulatedFeed("test", 6, RATE_HZ, lambda at, frames: feed.audio.take(range(at, at + frames), 0, mode="wrap"))
    feed.audio = AUDIO
    monkeypatch.setattr(api, "choose_input", lambda _, described: SimpleNamespace(device=feed, array_file=described))
    monkeypatch.setattr(api, "Capture", lambda _: feed)
    return feed


def test_an_asynchronous_loop_lets_others_run_and_loses_nothing_to_a_cancelled_wait():
    async def gather():
        reports = listen(array=RING, duration_s=0.5)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(reports), 0.001)
        return [report.time async for report in reports]

    assert asyncio.run(gather()) == pytest.approx(0.048 * np.arange(1, 11))


def test_a_slow_loop_takes_the_newest_report_and_letting_go_closes_the_input(feed):
    threads, reports = set(threading.enumerate()), listen(array=RING, newest=True)
    first = next(reports)
    wait_until(lambda engine=reports._engines[0]: engine.now_s > first.time + 0.4)
    second = next(reports)
    assert second.time > first.time + 0.4
    assert second.gap == pytest.approx(second.time - first.time - 0.048)
    del reports
    assert feed.ring.closed
    wait_until(lambda: set(threading.enumerate()) <= threads)


def test_findings_reach_the_caller(feed, caplog):
    feed.audio = AUDIO * np.float32([1, 1, 0, 1, 1, 1])
    with listen(array=RING, duration_s=10) as reports:
        next(report for report in reports if report.left_out)
        assert [finding.kind for finding in reports.findings] == ["dead"]
    locate(feed.audio, RATE_HZ, RING)
    assert caplog.text.count("Channel 2 is dead") == 2


def test_the_library_ignores_a_sector():
    reports = locate(AUDIO, RATE_HZ, RING, ignore="50-110")
    assert not any(50 <= source.azimuth <= 110 for report in reports for source in report.sources)
    assert np.median([source.azimuth for report in reports for source in report.unwanted]) == pytest.approx(80, abs=6)


@pytest.mark.parametrize(
    "target",
    [
        {"talker": 1},
        {"direction": 80},
        {"direction": (170, 0), "heading": lambda _: 90},
        {"direction": 80, "mode": "tone"},
    ],
)
def test_one_talker_or_direction_is_heard_with_no_sample_missing(target):
    heard = np.concatenate([sound.samples for sound in listen_to(array=RING, duration_s=1.2, **target)])
    assert len(heard) == 1.2 * RATE_HZ
    assert np.corrcoef(heard[8512:], AUDIO[8000 : len(heard) - 512, 0])[0, 1] > 0.7
    with pytest.raises(RtdoaError, match="either"):
        listen_to()
