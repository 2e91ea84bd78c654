import os

import numpy as np
import soundfile

from rtdoa import Setup
from rtdoa.sessions import batch
from rtdoa.sessions.recording import Recording
from tests.helpers import RATE_HZ, RING, talker


def test_another_process_gives_the_same_reports_and_on_request_the_maps(tmp_path, monkeypatch):
    monkeypatch.setattr(batch, "WORTH_A_PROCESS_S", 0)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 2)
    soundfile.write(tmp_path / "a.wav", talker(RING, 80, 1), RATE_HZ)
    with batch.analyses([Recording.of_files([tmp_path / "a.wav"], Setup(RING))] * 2, with_maps=True) as ready:
        here, there = ([report for block in analysis(print) for report in block] for analysis in ready)
    assert here == there and any(report.sources for report in here)
    np.testing.assert_allclose(there[-1].map, here[-1].map, atol=1e-6)
