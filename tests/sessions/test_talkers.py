import json
import re
from dataclasses import replace
from itertools import chain

import numpy as np
import pytest

from rtdoa import RtdoaError, Setup
from rtdoa.engine.history import History
from rtdoa.report import Report, Source
from rtdoa.sessions.format import StoredReport
from rtdoa.sessions.recording import Recording
from rtdoa.sessions.renumbering import Renumbering
from rtdoa.sessions.talkers import Talkers
from rtdoa.sessions.writer import SessionWriter
from tests.helpers import RATE_HZ, RING, integers, run, talker


def report(time_s, *places):
    return Report(time_s, [Source(key, azimuth, 0.0, 0.9 - key / 100) for key, azimuth in places])


@pytest.fixture
def session(tmp_path, pytestconfig):
    """Its stored ids, 5, 4 and 1, are not those of a new analysis. Its notes are the example in the docs."""
    writer = SessionWriter(folder := tmp_path / "Monday 9.30", "test", RATE_HZ, len(RING), Setup(RING, "srp"))
    seats = [(5, 30), (4, 150), (1, 270)]
    writer.write(0, integers(np.concatenate([talker(RING, azimuth, 1.5) for _, azimuth in seats])))
    writer.add([StoredReport.of(report(step * 0.05, seats[step // 30]), 0) for step in range(1, 90)])
    writer.close("")
    docs = (pytestconfig.rootpath / "docs" / "sessions.md").read_text()
    (folder / "notes.json").write_text(re.search("```json\n(.*?)```", docs, re.DOTALL)[1])
    return folder


def test_merges_chain_keep_a_name_and_can_be_undone():
    talkers = Talkers().with_name(1, " Ada\n").with_merge(1, 2).with_name(3, "Bo").with_name(4, "Bo").with_merge(2, 4)
    assert (talkers.names, talkers.merged) == ({3: "Bo"}, {1: 3, 2: 3, 4: 3})
    assert Talkers().with_name(1, "Ada").with_merge(1, 2).names == {2: "Ada"}
    heard = report(1, (1, 10.0), (4, 90.0))
    assert [(s.id, s.azimuth, s.name) for s in talkers.apply(heard).sources] == [(3, 10, "Bo")]
    assert talkers.with_split(3).apply(heard) == heard
    hidden = talkers.with_hidden(3, True).apply(heard)
    assert (hidden.sources, [s.id for s in hidden.unwanted]) == ([], [3])


def test_names_survive_a_new_analysis_with_a_new_turn(session):
    recording = Recording.of_session(session).changed(array=replace(RING, turn_deg=120), mode="music")
    reports = list(chain(*recording.analyse()))
    named = {(s.id, s.name, round(s.azimuth / 30) * 30) for r in reports for s in r.sources if s.id <= 5}
    assert named == {(2, "Bongani", 150), (1, "Ada", 30)}
    assert {s.id for r in reports for s in r.unwanted} == {4}
    assert [marker.text for marker in recording.markers] == ["Budget"]


def test_replay_prints_the_names(session):
    rows = [line.split() for line in run("replay", session, "--rttm").stdout.splitlines()]
    assert [(row[1], row[7]) for row in rows] == [("Monday_9.30", "Bongani"), ("Monday_9.30", "Ada")]


@pytest.mark.parametrize(
    "damage",
    [
        {"talkers": {"names": {"x": 1}}},
        {"talkers": {"merged": {"1": 10**30}}},
        {"talkers": {"merged": {"1": -1}}},
        {"talkers": {"names": {"1": "a" * 81}}},
        {"talkers": {"names": {"1": "\x1b[2J"}}},
        {"version": 99},
    ],
)
def test_notes_that_cannot_be_read_are_named_and_left_alone(session, damage):
    (session / "notes.json").write_text(json.dumps({"format": "rtdoa notes", "version": 1} | damage))
    with pytest.raises(RtdoaError, match=r"notes\.json.*Move it away"):
        Recording.of_session(session)


def test_two_sources_never_share_an_earlier_id():
    earlier, setup = [StoredReport.of(report(time_s, (7, 90.0)), 0) for time_s in (1, 2, 3)], Setup(RING)
    renumber = Renumbering(lambda: earlier, lambda _: setup, lambda _: setup, {7}).apply
    new = [report(1, (1, 88.0)), report(2, (2, 95.0)), report(3, (1, 88.0), (2, 95.0), (3, 200.0))]
    ids = [{source.azimuth: source.id for source in renumber(each).sources} for each in new]
    assert ids == [{88: 7}, {95: 7}, {95: 7, 88: 8, 200: 9}]


def test_live_turns_outlast_their_reports_and_follow_a_merge():
    history = History(most=50)
    for second in range(30):
        history.add(report(second + step / 20, (1 + second // 10, 0.0)) for step in range(1, 21))
        history.turns()
    history.talkers = Talkers().with_merge(2, 1)
    assert len(history.stored) <= 100
    assert [(t.id, round(t.start_s), round(t.stop_s)) for t in history.turns()] == [(1, 0, 20), (3, 20, 30)]
