from dataclasses import replace
from itertools import chain

import numpy as np
import pytest

from rtdoa import Setup, load_array
from rtdoa.localizer import Localizer
from rtdoa.sessions.format import StoredReport
from rtdoa.sessions.recording import Recording
from rtdoa.sessions.writer import SessionWriter


def test_a_new_analysis_takes_the_stored_headings_unless_it_is_given_others(tmp_path):
    setup = Setup(load_array("respeaker-hat-4"), "srp")
    audio = np.random.default_rng(0).normal(0, 0.01, (16000, 4)).astype(np.float32)
    reports = Localizer(setup, 16000, heading=lambda time_s: 340 + 90 * time_s).process(audio)
    writer = SessionWriter(tmp_path / "s", "test", 16000, 4, setup)
    writer.write(0, audio)
    writer.add([StoredReport.of(report, 0) for report in reports])
    writer.close("")
    session = Recording.of_session(tmp_path / "s")
    for batches in session.reports(), session.analyse():
        assert [r.heading for r in chain(*batches)] == pytest.approx([r.heading for r in reports])
    assert {r.heading for r in chain(*replace(session, heading=lambda _: 7).analyse())} == {7}
