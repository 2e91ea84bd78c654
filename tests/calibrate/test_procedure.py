import json
import sys

import numpy as np
import pytest
import soundfile
import soxr

from rtdoa import RtdoaError
from rtdoa.audio.feed import demo_feed
from rtdoa.calibrate import signal
from rtdoa.calibrate.direct_path import bearing_after_deg
from rtdoa.calibrate.plan import Plan
from rtdoa.calibrate.procedure import Procedure, simulated_hand, turntable
from rtdoa.calibrate.runs import FITTED_FILE, Run
from rtdoa.calibrate.takes import read_take
from rtdoa.calibrate.walk import Walk
from rtdoa.simulate.demo import DemoScene
from tests.calibrate.takes import SWEEPS, take
from tests.helpers import LINE, RATE_HZ, RING, run, talker


def hold(walk, azimuth_deg, seconds=2, change=lambda audio: audio, **options):
    for block in np.split(change(take(walk.run.plan.array, azimuth_deg, np.tile(SWEEPS, seconds), **options)), seconds):
        walk.hear(block)


@pytest.mark.parametrize("array", [RING, LINE])
@pytest.mark.parametrize(
    ("azimuth_deg", "options", "cause"),
    [
        (40, {}, ""),
        (38, {}, "Turn it 4° clockwise"),
        (52, {}, "at about 52°. Turn it 10° counter-clockwise"),
        (42, {"change": lambda audio: np.clip(40 * audio, -1, 1)}, "Clipping"),
        (42, {"change": lambda audio: 0.1 * audio, "snr_db": -22, "seconds": 8}, "Too quiet"),
    ],
)
def test_it_moves_on_only_when_the_array_is_still_at_the_mark(array, azimuth_deg, options, cause):
    walk = Walk(Run.begin(Plan.of(array, "x", 2, (40, 48))), RATE_HZ)
    hold(walk, 40)
    hold(walk, azimuth_deg, **options)
    assert (walk.prompt.azimuth_deg, walk.prompt.taken_deg) == (42, (40,))
    assert cause in walk.prompt.fault and bool(cause) == bool(walk.prompt.fault)
    for passing_deg in (46, 44, 42, 40):
        walk.hear(take(array, passing_deg)[RATE_HZ // 2 :])
    assert walk.prompt.azimuth_deg == 42
    hold(walk, 42)
    assert walk.prompt.azimuth_deg == 44


def test_a_lines_first_steps_pass_though_no_turn_can_be_measured():
    walk = Walk(Run.begin(Plan.of(LINE, "x", 2, (0, 8))), RATE_HZ)
    for azimuth_deg in (0, 2, 4):
        hold(walk, azimuth_deg, 3)
    assert walk.prompt.taken_deg == (0, 2, 4)


def test_a_hesitation_short_of_the_mark_gives_way_to_the_stop_at_it():
    walk = Walk(Run.begin(Plan.of(RING, "x", 30)), RATE_HZ)
    for azimuth_deg, seconds in [(0, 2), (54, 2), (60, 4)]:
        hold(walk, azimuth_deg, seconds)
    assert bearing_after_deg(RING, *(read_take(walk.run.path(a), RING) for a in (60, 0)), 0, 0) == pytest.approx(
        60, abs=3
    )


def test_the_error_at_unseen_angles_falls_and_five_positions_are_enough(tmp_path):
    walk = Walk(Run.begin(Plan.of(RING, "x"), tmp_path / "run"), RATE_HZ)
    while not walk.prompt.can_finish:
        hold(walk, walk.prompt.azimuth_deg)
    assert walk.prompt.taken_deg == (0, 60, 120, 180, 240) and "min to go" in walk.prompt.progress
    assert "before" in run("calibrate", "--from", tmp_path / "run").stdout
    for _ in range(7):
        hold(walk, walk.prompt.azimuth_deg)
    (_, _, early_deg), *_, (_, before_deg, after_deg) = walk.prompt.errors_deg
    assert after_deg < min(early_deg, 0.3 * before_deg)


def test_one_slow_uneven_turn_fills_the_table_in_under_three_minutes():
    scene = DemoScene()
    walk, asked, position = Walk(Run.begin(Plan.of(scene.array, "x", continuous=True)), RATE_HZ), None, 0
    turn = simulated_hand(scene, walk.run.plan)
    while walk.queue and position < 180 * RATE_HZ:
        if asked != (asked := walk.queue[0]):
            turn(asked)
        walk.hear(scene.audio(position, RATE_HZ // 2))
        position += RATE_HZ // 2
    calibration = walk.run.train(lambda *_: None)[0]
    assert not walk.queue and len(list(walk.run.folder.glob("passing/*.wav"))) > 120
    assert 0.1 < calibration.after_deg < 0.7 * calibration.before_deg


def test_the_signal_is_found_on_another_clock_and_speech_is_not_taken_for_it():
    fast = soxr.resample(take(RING, 10, np.pad(SWEEPS, (6600, 9000))), RATE_HZ, 44_100 * 1.0003)
    assert signal.find_sweeps(signal.compressed(fast.T, 44_100), 44_100) / 44_100 == pytest.approx(0.5125, abs=0.01)
    assert signal.find_sweeps(signal.compressed(talker(RING, 10, 4).T, RATE_HZ), RATE_HZ) is None


def test_plans_step_by_two_degrees_over_what_the_array_hears():
    assert [len(Plan.of(array, "x").azimuths_deg) for array in (RING, LINE)] == [180, 91]
    with pytest.raises(RtdoaError, match="0 to 180"):
        Plan.of(LINE, "x", 30, (0, 300))


def test_a_stopped_run_resumes_and_an_angle_can_be_redone():
    scene = DemoScene()
    feed, plan, asked = demo_feed(scene), Plan.of(scene.array, "demo", 30), []
    feed.start()
    first = Procedure(Run.begin(plan), feed, turn=simulated_hand(scene, plan))
    assert not first.walk(lambda prompt: prompt.taken_deg and first.stop())
    second = Procedure(Run.newest(scene.array, "demo"), feed, turn=simulated_hand(scene, plan))
    assert second.run.folder == Run.begin(plan).folder
    second.redo(0)
    second.walk(lambda prompt: asked.append(prompt.azimuth_deg) or (prompt.azimuth_deg == 60 and second.stop()))
    feed.stop()
    assert list(dict.fromkeys(asked)) == [0, 60]


def test_a_redo_after_an_early_finish_asks_for_that_angle_alone():
    scene = DemoScene()
    run, asked = Run.begin(Plan.of(scene.array, "demo", 30)), set()
    (run.folder / FITTED_FILE).touch()
    with demo_feed(scene) as feed:
        (again := Procedure(run, feed, turn=simulated_hand(scene, run.plan))).redo(30)
        assert again.walk(lambda prompt: asked.add(prompt.azimuth_deg) or (len(asked) > 1 and again.stop()))
    assert asked == {30}


def test_the_turntable_gets_the_azimuth_and_no_shell(tmp_path):
    script = f"import json, sys; json.dump(sys.argv[1:], open('{tmp_path}/out', 'w'))"
    turntable(f'{sys.executable} -c "{script}" --to={{azimuth}} $HOME ;')(12.5)
    assert json.loads((tmp_path / "out").read_text()) == ["--to=12.5", "$HOME", ";"]
    with pytest.raises(RtdoaError, match="turntable"):
        turntable("false")(2)


def test_the_signal_and_the_protractor_are_exported(tmp_path):
    assert run("calibrate", "--export-signal", "s.wav", "--protractor", "p.pdf", cwd=tmp_path).returncode == 0
    assert soundfile.info(tmp_path / "s.wav").duration > 180 * 5
    assert (tmp_path / "p.pdf").read_bytes().startswith(b"%PDF")
