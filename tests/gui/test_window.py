"""Real Qt, offscreen; and real PortAudio wherever `card` is used."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QComboBox, QDialog, QFileDialog, QLineEdit

from rtdoa import LiveHeading, Setup, load_array
from rtdoa.arrays.calibration import active_calibration
from rtdoa.arrays.catalogue import describe_array, save_own
from rtdoa.arrays.files import Hardware, write_array_file
from rtdoa.arrays.geometry import Pose
from rtdoa.arrays.spatial_filters import SpatialFilter
from rtdoa.audio.capture import Capture
from rtdoa.audio.devices import choose_input
from rtdoa.audio.feed import demo_feed
from rtdoa.calibrate import orient_guide
from rtdoa.calibrate.signal import cycle
from rtdoa.cli.options import Choices
from rtdoa.engine.live import LiveEngine
from rtdoa.gui.preferences import Preferences
from rtdoa.gui.wizard import RESULT, Wizard
from rtdoa.outputs.colours import source_colour
from rtdoa.outputs.lines import CsvWriter
from rtdoa.outputs.mailbox import Mailbox
from rtdoa.simulate.demo import DEVICE_NAME, DemoScene
from rtdoa.simulate.scene import Emitter
from tests import soundcard
from tests.calibrate.takes import take
from tests.helpers import LINE, RATE_HZ, RING, USB, scene, sound, talker, usb_talker, write_session


def shows(window, azimuth_deg):
    """As the user reads it, from the table."""
    table = window.panels.table
    return any(abs(float(table.item(row, 1).text().rstrip("°")) - azimuth_deg) < 5 for row in range(table.rowCount()))


def dialog(window):
    return next((child for child in window.findChildren(QDialog) if child.isVisible()), None)


def choose(box, text):
    box.setCurrentText(text)
    box.activated.emit(box.currentIndex())


def click_at(qtbot, window, azimuth_deg):
    polar = window.panels.views.polar
    qtbot.mouseClick(polar, Qt.MouseButton.LeftButton, pos=polar.point(azimuth_deg, 0.8).toPoint())


def drop(window, path):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(path)])
    window.dropEvent(
        QDropEvent(
            QPointF(9, 9), Qt.DropAction.CopyAction, data, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
        )
    )


def test_finds_the_array_shows_the_bearing_and_survives_unplugging(card, window, until):
    window.controller.open_any()
    until(lambda: window.controller.live and window.controller.live.now_s)
    assert (window.pickers.input.currentText(), window.pickers.array.currentText()) == (soundcard.NAME, USB.name)
    card.play(usb_talker(225, 8))
    until(lambda: shows(window, 225))
    assert "latency" in window.status.health.text()
    card.unplug()
    until(lambda: "unplugged" in window.banner.text())
    until(lambda: window.panels.table.rowCount() == 0)
    card.plug_in()
    card.play(usb_talker(40, 8))
    until(lambda: shows(window, 40) and not window.banner.isVisible())
    assert "drops 0" not in window.status.health.text()


def test_with_no_array_it_opens_the_demo_and_says_so(window, until):
    from rtdoa.audio.devices import rescan

    rescan()
    window.controller.open_any()
    until(lambda: shows(window, 40))
    assert window.pickers.input.currentText() == DEVICE_NAME
    assert "Plug an array in" in window.banner.text()


def test_records_marks_and_replays(window, until):
    window.controller.open_input(DEVICE_NAME)
    until(lambda: window.controller.live)
    window.record.trigger()
    until(lambda: window.controller.recorder and window.controller.recorder.recorded_s > 1)
    assert not window.pickers.input.isEnabled()
    window.marker.trigger()
    dialog(window).findChild(QLineEdit).setText("<b>door</b>")
    dialog(window).accept()
    window.record.trigger()
    until(lambda: window.controller.last_session)
    drop(window, window.controller.last_session)
    until(lambda: window.controller.player and shows(window, 40))
    assert [marker.text for marker in window.controller.player.recording.markers] == ["<b>door</b>"]


def test_replay_seeks_loops_and_analyses_again(window, until, qtbot, tmp_path):
    drop(window, write_session(tmp_path / "s", RING, np.r_[talker(RING, 30, 3), talker(RING, 200, 3)]))
    until(lambda: window.controller.player)
    player, overview = window.controller.player, window.transport.overview
    window.play.trigger()
    until(lambda: overview.width() > 300)
    qtbot.wait(50)
    at = overview.mapFromScene(overview.getViewBox().mapViewToScene(QPointF(5, 100)))
    qtbot.mouseClick(overview.viewport(), Qt.MouseButton.LeftButton, pos=at)
    until(lambda: shows(window, 200))
    assert (player.playing, player.now_s) == (False, pytest.approx(5, abs=0.1))
    choose(window.pickers.mode, "Classic: beam scan")
    until(lambda: "analysed anew" in window.status.health.text() and shows(window, 200))
    window.loop.trigger()
    window.transport.speed.setCurrentText("4×")
    window.play.trigger()
    until(lambda: player.now_s < 3 and shows(window, 30))


def test_a_dropped_file_asks_for_its_array_and_a_bad_one_says_why(window, until, tmp_path):
    soundfile.write(tmp_path / "a.flac", usb_talker(290, 2), RATE_HZ)
    (tmp_path / "<i>.wav").write_text("text")
    for name, outcome in [
        ("<i>.wav", lambda: "<i>.wav cannot be read" in window.banner.text()),
        ("a.flac", lambda: shows(window, 290)),
    ]:
        drop(window, tmp_path / name)
        dialog(window).findChild(QComboBox).setCurrentText(USB.name)
        dialog(window).accept()
        until(outcome)
    assert window.banner.textFormat() == Qt.TextFormat.PlainText


def test_tone_mode_shows_its_fit_on_a_half_circle_at_1024_by_600(window, until, tmp_path):
    soundfile.write(
        tmp_path / "t.wav", scene(LINE, Emitter(sound("tone", 6, on=[(0.2, 6)], frequency_hz=2000), 65)), RATE_HZ
    )
    write_array_file(tmp_path / "t.toml", LINE)
    window.controller.preferences.mode = "tone"
    drop(window, tmp_path / "t.wav")
    until(
        lambda: window.controller.player and not window.controller.player.analysing, 60
    )  # training may outlast the playing
    window.controller.player.play(False)
    window.controller.player.seek(3)
    until(lambda: shows(window, 65) and window.panels.tone.bars[0].isVisible())
    assert len(window.panels.tone.bars[0].opts["height"]) == 6
    assert window.panels.views.polar.sector_deg == (0, 180)
    assert window.minimumSizeHint().width() <= 1024
    assert window.minimumSizeHint().height() <= 560  # leaves room for the title bar


def test_exports(window, until, tmp_path, monkeypatch):
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda _parent, _title, name, *_: (str(tmp_path / name), ""))
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path))
    drop(window, write_session(tmp_path / "s", RING, talker(RING, 30, 2)))
    until(lambda: window.controller.player)
    window.exports.picture(window.panels)
    window.exports.reports("b.csv", CsvWriter)
    window.exports.turns(".rttm")
    window.exports.stretch((0.5, 1.5))
    window.exports.sources()
    until(lambda: "Wrote 1 source" in window.banner.text())
    assert (tmp_path / "turns.rttm").read_text().startswith("SPEAKER s 1 0.")
    assert (tmp_path / "bearings.png").read_bytes().startswith(b"\x89PNG")
    assert float(list(csv.DictReader((tmp_path / "b.csv").open()))[-1]["azimuth"]) == pytest.approx(30, abs=4)
    assert [soundfile.info(tmp_path / name).duration for name in ("stretch.wav", "source-1.flac")] == [1, 2]


def test_live_listening_is_muted_until_headphones_are_confirmed(card, window, until, qtbot, tmp_path):
    window.controller.open_any()
    until(lambda: window.controller.live and window.controller.live.now_s)
    card.record_speakers(tmp_path / "heard")
    card.play(usb_talker(130, 12))
    until(lambda: shows(window, 130) and window.panels.views.polar.report.sources)
    click_at(qtbot, window, 131)
    assert window.controller.live.listener.target.id > 0
    qtbot.wait(500)
    assert not np.fromfile(tmp_path / "heard", np.float32).any()
    dialog(window).accept()
    until(lambda: np.abs(np.fromfile(tmp_path / "heard", np.float32)).max() > 0.02)
    click_at(qtbot, window, 300)
    assert window.controller.live.listener.target.azimuth == pytest.approx(300, abs=1)


def test_settings_are_remembered(window, until):
    window.controller.open_input(DEVICE_NAME)
    until(lambda: window.controller.live)
    choose(window.pickers.mode, "Classic: subspace")
    window.pickers.sensitivity.setValue(70)
    window.view_menu.actions()[0].trigger()
    window.close()
    remembered = Preferences.load()
    assert (remembered.mode, remembered.sensitivity, remembered.theme) == ("music", 0.7, "light")


def test_a_bad_microphone_is_named_and_the_bearing_goes_on(card, window, until):
    window.controller.open_any()
    until(lambda: window.controller.live and window.controller.live.now_s)
    card.play(usb_talker(225, 10) * [1, 1, 1, -1, 1, 1])
    until(lambda: "Channel 3 is inverted" in window.banner.text() and shows(window, 225))
    assert "without channel 3" in window.banner.text()


def test_the_editor_draws_refuses_nonsense_and_saves_for_the_device(card, window, until):
    window.controller.open_any()
    until(lambda: window.controller.live)
    window.edit.trigger()
    editor = dialog(window)
    assert np.allclose(editor.array.positions, USB.positions)
    editor.shape.setCurrentText("Grid")
    editor.columns.setValue(3)
    assert (len(editor.array), "full circle" in editor.verdict.text()) == (6, True)
    editor.shape.setCurrentText("Line")
    editor.count.setValue(4)
    editor.spacing.setValue(50)
    assert "114 to 3430 Hz" in editor.verdict.text()
    editor.table.item(1, 1).setText("<b>")
    assert (editor.shape.currentText(), editor.save.isEnabled(), "Row 2" in editor.verdict.text()) == (
        "Free",
        False,
        True,
    )
    editor.table.item(1, 1).setText("-20,5")
    editor.name.setText("../Desk")
    editor.save.click()
    until(lambda: window.controller.live and window.controller.live.setup.array.name == "../Desk")
    assert load_array("desk").positions[:, 0].tolist() == [-0.075, -0.0205, 0.025, 0.075]
    assert choose_input(None, None).array_file.name == "../Desk"


def test_orienting_turns_and_mirrors_the_array_and_keeps_it(card, window, until, monkeypatch):
    monkeypatch.setattr(orient_guide, "WALK_S", 0.3)
    window.controller.open_any()
    until(lambda: window.controller.live)
    window.orient.trigger()
    until(lambda: dialog(window))
    step = dialog(window)
    step.start.click()
    for heading, own_deg in [("From the front", 200), ("Now from the left", 110)]:
        until(lambda h=heading: step.heading.text() == h)
        player = card.play(usb_talker(own_deg, 12))
        until(lambda h=heading: step.heading.text() != h)
        player.kill()
    until(lambda: window.controller.live and window.controller.live.setup.array.name == f"My {USB.name}")
    assert "mirrored" in step.message.text()
    step.close()
    card.play(usb_talker(20, 6))
    until(lambda: shows(window, 180))


def test_an_array_saved_by_the_terminal_replaces_what_the_window_remembers(card, window, until):
    for turn_deg in (135, 20):
        path = save_own(replace(USB, name="Mine", turn_deg=turn_deg), soundcard.NAME, Hardware())
        window.controller.open_any()
        until(lambda t=turn_deg: window.controller.live and window.controller.live.setup.array.turn_deg == t)
        window.controller.mount(Pose("flat", 10))
        window.controller.open_any()
        until(lambda: window.controller.live)
        assert window.controller.live.setup.array.turn_deg == 10
    path.unlink()
    window.controller.open_any()
    until(lambda: window.controller.live)
    assert window.controller.live.setup.array.name == USB.name


@pytest.mark.parametrize(("name", "other"), [(soundcard.NAME, DEVICE_NAME), (DEVICE_NAME, soundcard.NAME)])
def test_a_heading_stays_with_its_input_when_that_is_opened_anew(card, window, until, name, other):
    controller, heading = window.controller, LiveHeading()
    heading.set(90)
    feed = demo_feed(DemoScene(USB)) if name == DEVICE_NAME else Capture(choose_input(name, None))
    (engine := LiveEngine(feed, Setup(USB), heading=heading)).watched().start()
    controller.adopt(engine, None)
    for opened, heading_deg in [(other, None), (name, 90)]:
        controller.open_input(opened)
        until(lambda: controller.live and controller.live.now_s)
        assert controller.live.history.stored[-1].heading == heading_deg


@pytest.mark.parametrize("by_command", [False, True])
def test_editing_an_array_keeps_its_spatial_filters(card, window, until, by_command):
    filters = [SpatialFilter((0, 1, 0), (30, 45))]
    path = save_own(replace(USB, name="Mine"), None if by_command else soundcard.NAME, Hardware(), filters)
    if by_command:
        chosen = choose_input(soundcard.NAME, describe_array(str(path)), 6, None)
        (engine := LiveEngine(Capture(chosen), Choices().setup(chosen.array_file, None)).watched()).start()
        window.controller.adopt(engine, None)
    else:
        window.controller.open_any()
    until(lambda: window.controller.live)
    ignored = window.controller.live.setup.ignore
    window.edit.trigger()
    dialog(window).name.setText("Edited")
    dialog(window).save.click()
    until(lambda: window.controller.live and window.controller.live.setup.array.name == "Edited")
    assert window.controller.live.setup.ignore == ignored != ()


def test_the_window_sends_what_it_replays(window, until, tmp_path):
    window.controller.outlets = [mailbox := Mailbox(100)]
    mailbox.connected = True
    drop(window, write_session(tmp_path / "s", RING, talker(RING, 30, 1)))
    until(lambda: window.controller.player and window.controller.player.now_s == 1)
    assert [report.time for report in mailbox.take(0)] == pytest.approx(0.048 * np.arange(1, 21))


def test_the_wizard_runs_to_its_end_over_the_sound_card(card, window, until, tmp_path):
    window.controller.open_any()
    until(lambda: window.controller.live)
    window.calibrate.trigger()
    until(lambda: isinstance(dialog(window), Wizard))
    wizard = dialog(window)
    card.record_speakers(tmp_path / "played")
    wizard.setup.way.setCurrentIndex(1)
    wizard.start.click()

    def turn(asked_deg, turned_deg):
        until(lambda: wizard.heading.text() == f"Turn to {asked_deg}°")
        card.play(np.pad(take(USB, turned_deg, np.tile(cycle(RATE_HZ), 4)), [(0, 0), (0, 1)]))

    turn(0, 0)
    turn(60, 20)
    until(lambda: "The array is at about" in wizard.message.text())
    wizard.pause.click()
    assert not wizard.finish.isEnabled()
    wizard.close()
    window.calibrate.trigger()
    until(lambda: dialog(window) and "1 of 180" in dialog(window).message.text())
    wizard = dialog(window)
    wizard.resume.click()
    for azimuth_deg in range(60, 360, 60):
        turn(azimuth_deg, azimuth_deg)
    until(lambda: "6 of 180" in wizard.walk.text.text() and "unseen" in wizard.walk.text.text())
    wizard.finish.click()
    until(lambda: wizard.pages.currentIndex() == RESULT, 40)
    assert wizard.calibration.after_deg < 0.5 * wizard.calibration.before_deg
    assert window.controller.live.setup.calibration is wizard.calibration
    assert active_calibration(USB, soundcard.NAME).created == wizard.calibration.created
    assert np.abs(np.fromfile(tmp_path / "played", np.float32)).max() > 0.3
    wizard.close()


def test_a_headerless_file_opens_with_its_odas_configuration(window, until, tmp_path):
    soundfile.write(raw := tmp_path / "talk.raw", usb_talker(70, 3), RATE_HZ, "PCM_16")
    window.controller.open_path(raw, str(Path(__file__).parents[1] / "samples" / "odas.cfg"))
    until(lambda: shows(window, 70))


def test_minimised_it_draws_and_meters_nothing_but_records_and_keeps_its_history(window, until):
    window.controller.open_input(DEVICE_NAME)
    until(lambda: shows(window, 40))
    live, polar = window.controller.live, window.panels.views.polar
    window.record.trigger()
    window.showMinimized()
    until(lambda: live.meter.paused and live.recorder)
    since_s = live.now_s
    until(lambda: live.now_s > since_s + 0.1)  # a push may have been under way
    drawn, pushes = polar.report, live.meter.pushes
    until(lambda: live.history.end_s > since_s + 1.5 and live.recorder.recorded_s > 1.5)
    assert (polar.report is drawn, live.meter.pushes) == (True, pushes)
    window.showNormal()
    until(lambda: polar.report.time > since_s + 1.5 and live.meter.pushes > pushes)


def test_the_timeline_draws_a_source_against_its_axes_at_any_size(window, until, tmp_path):
    drop(window, write_session(tmp_path / "s", RING, talker(RING, 130, 3)))
    until(lambda: window.controller.player)
    window.controller.player.play(False)
    window.controller.player.seek(3)
    timeline = window.panels.timeline

    def colours_near(azimuth_deg):
        picture, at = timeline.grab().toImage(), timeline.getViewBox().mapViewToScene(QPointF(-1, azimuth_deg))
        return {picture.pixelColor(round(at.x()) + x, round(at.y()) + y).name() for x in range(9) for y in range(-4, 5)}

    for height_px in (760, 480):
        window.resize(800, height_px)
        until(lambda: source_colour(1).lower() in colours_near(130) - colours_near(230))
