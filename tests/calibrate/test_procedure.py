import json
import sys

import numpy as np
import pytest
import soundfile
import soxr

from rtdoa import RtdoaError
from rtdoa.audio.feed import demo_feed
from rtdoa.calibrate import signal
from rtdoa.calibrate.checks import fault_of
from rtdoa.calibrate.direct_path import measure
from rtdoa.calibrate.procedure import Procedure, simulated_turntable, turntable
from rtdoa.calibrate.takes import Plan, Run
from rtdoa.simulate.demo import DemoScene
from tests.calibrate.takes import take
from tests.helpers import LINE, RATE_HZ, RING, run, talker


@pytest.mark.parametrize("array", [RING, LINE])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda a: take(a, 42), None),
        (lambda a: take(a, 40), "not been turned"),
        (lambda a: take(a, 38), "wrong way"),
        (lambda a: take(a, 52), "at about 52"),
        (lambda a: np.clip(40 * take(a, 42), -1, 1), "Clipping"),
        (lambda a: 0.1 * take(a, 42, snr_db=-15), "Too quiet"),
        (lambda a: np.r_[take(a, 42)[:8000], take(a, 47)[8000:]], "moving"),
    ],
)
def test_each_take_is_checked(array, change, cause):
    fault = fault_of(change(array).T, RATE_HZ, array, 42, (40, measure(take(array, 40).T, RATE_HZ)))
    assert cause in fault if cause else fault is None


def test_a_lines_first_steps_pass_though_no_turn_can_be_measured():
    for azimuth_deg in (2, 4, 16, 178, 180):
        neighbour = azimuth_deg - 2, measure(take(LINE, azimuth_deg - 2).T, RATE_HZ)
        assert fault_of(take(LINE, azimuth_deg).T, RATE_HZ, LINE, azimuth_deg, neighbour) is None


def test_a_line_that_is_left_at_its_end_fire_is_asked_for_those_takes_again(monkeypatch):
    procedure, prompts = Procedure(Run.begin(Plan.of(LINE, "x")), demo_feed(DemoScene(LINE))), []
    monkeypatch.setattr(procedure, "_next_take", lambda _reader: take(LINE, 0))
    procedure.walk(lambda prompt: prompts.append(prompt) or (prompt.fault and procedure.stop()))
    assert [prompt.azimuth_deg for prompt in prompts] == [0, 2, 4, 6, 8, 10, 12, 6]
    assert "not been turned" in prompts[-1].fault


def test_the_signal_is_found_on_another_clock_and_speech_is_not_taken_for_it():
    fast = soxr.resample(take(RING, 10, np.roll(signal.cycle(RATE_HZ), 5000)), RATE_HZ, 44_100 * 1.0003)
    assert signal.find_sweeps(signal.compressed(fast.T, 44_100), 44_100) / 44_100 == pytest.approx(0.5125, abs=0.01)
    assert signal.find_sweeps(signal.compressed(talker(RING, 10, 4).T, RATE_HZ), RATE_HZ) is None


def test_plans_step_by_two_degrees_over_what_the_array_hears():
    assert [len(Plan.of(array, "x").azimuths_deg) for array in (RING, LINE)] == [180, 91]
    with pytest.raises(RtdoaError, match="0 to 180"):
        Plan.of(LINE, "x", 30, (0, 300))


def test_a_stopped_run_resumes_and_an_angle_can_be_redone():
    scene = DemoScene()
    feed, plan, asked = demo_feed(scene), Plan.of(scene.array, "demo", 72), []
    feed.start()
    first = Procedure(Run.begin(plan), feed, turn=simulated_turntable(scene))
    assert not first.walk(lambda prompt: prompt.done == 1 and first.stop())
    second = Procedure(Run.begin(plan), feed, turn=simulated_turntable(scene))
    assert second.run.remaining_deg == [72, 144, 216, 288]
    second.redo([0])
    second.walk(lambda prompt: asked.append(prompt.azimuth_deg) or (prompt.azimuth_deg == 72 and second.stop()))
    feed.stop()
    assert list(dict.fromkeys(asked)) == [0, 72]


def test_the_turntable_gets_the_azimuth_and_no_shell(tmp_path):
    script = f"import json, sys; json.dump(sys.argv[1:], open('{tmp_path}/out', 'w'))"
    turntable(f'{sys.executable} -c "{script}" --to={{azimuth}} $HOME ;')(12.5)
    assert json.loads((tmp_path / "out").read_text()) == ["--to=12.5", "$HOME", ";"]
    with pytest.raises(RtdoaError, match="turntable"):
        turntable("false")(2)


def test_the_signal_and_the_protractor_are_exported(tmp_path):
    assert run("calibrate", "--export-signal", "s.wav", "--protractor", "p.pdf", cwd=tmp_path).returncode == 0
    assert soundfile.info(tmp_path / "s.wav").duration > 180 * signal.CYCLE_S
    assert (tmp_path / "p.pdf").read_bytes().startswith(b"%PDF")
