"""What the window keeps of an array and its settings must stay true when another part changes."""

from dataclasses import replace

from rtdoa import Report, Source
from rtdoa.arrays.catalogue import save_own
from rtdoa.arrays.files import Hardware, read_array_file
from rtdoa.arrays.geometry import Pose
from rtdoa.arrays.spatial_filters import SpatialFilter
from rtdoa.engine.history import History
from rtdoa.gui.editor import ArrayEditor
from rtdoa.gui.launcher import EngineLauncher
from rtdoa.gui.preferences import Preferences
from rtdoa.simulate.demo import DEVICE_NAME
from tests import soundcard
from tests.helpers import USB, usb_talker, write_session

AHEAD = SpatialFilter((1.0, 0.0, 0.0), (30.0, 45.0))


def test_voices_only_does_not_keep_another_mode_from_starting():
    assert EngineLauncher(Preferences(mode="tone", only="speech")).setup(USB, None).mode == "tone"


def test_remembered_sectors_hold_only_for_their_mounting():
    launcher, turned = EngineLauncher(Preferences()), USB.posed(Pose(turn_deg=90))
    launcher.remember_ignored("A", replace(launcher.setup(turned, None), ignore=("100-140",)))
    assert launcher.ignored("A", turned) and launcher.ignored("A", USB) is None


def test_an_array_that_is_saved_with_no_device_open_keeps_what_its_file_said():
    mine = replace(USB, name="Mine")
    save_own(mine, "A", Hardware(channels=6), [AHEAD])
    saved = read_array_file(EngineLauncher(Preferences()).save(mine, None))
    assert (saved.device.names, saved.device.channels, len(saved.spatial_filters)) == (("A",), 6, 1)


def test_a_files_cone_turns_with_the_mounting(card, window, until):
    def passed_deg():
        return [at for at in (0, 180) if not any(s.holds(at, 0) for s in window.controller.live.setup.ignore)]

    window.controller.open_input(soundcard.NAME, str(save_own(USB, None, Hardware(channels=6), [AHEAD])))
    until(lambda: window.controller.live)
    assert passed_deg() == [0]
    window.controller.mount(Pose(turn_deg=180))
    assert passed_deg() == [180]


def test_remounting_the_demo_does_not_end_its_recording(window, until):
    window.controller.open_input(DEVICE_NAME)
    until(lambda: window.controller.live)
    window.controller.record(True)
    until(lambda: window.controller.recorder)
    window.controller.mount(Pose("ceiling"))
    assert window.controller.recorder


def test_the_history_keeps_unwanted_sources_for_the_beamformer():
    (history := History()).add([Report(1.0, [], unwanted=[fan := Source(1, 90.0, 0.0, 0.9)])])
    assert history.at(1.0).unwanted == [fan]


def test_sectors_outlast_the_first_saving_of_a_preset(card, window, until):
    window.controller.open_input(soundcard.NAME)
    until(lambda: window.controller.live)
    window.controller.ignore(["100-140"])
    ArrayEditor(window, window.controller, window.theme).accept()
    until(lambda: window.controller.live and window.controller.live.setup.array.name.startswith("My "))
    assert list(map(str, window.controller.live.setup.ignore)) == ["100-140"]


def test_editing_during_replay_leaves_the_devices_array_alone(window, until, tmp_path):
    saved = save_own(mine := replace(USB, name="Mine"), "A", Hardware())
    window.controller.open_path(write_session(tmp_path / "session", mine, usb_talker(40, 1)))
    until(lambda: window.controller.player)
    window.controller.mount(Pose(turn_deg=90))
    ArrayEditor(window, window.controller, window.theme).accept()
    until(lambda: window.controller.player.setup.array.name != "Mine")
    assert read_array_file(saved).array().turn_deg == 0
