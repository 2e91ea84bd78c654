import csv

import numpy as np
import soundfile
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QComboBox, QDialog, QFileDialog, QLineEdit

from rtdoa.arrays.files import write_array_file
from rtdoa.gui.preferences import Preferences
from rtdoa.outputs.mailbox import Mailbox
from rtdoa.sessions.notes import read_notes
from rtdoa.sessions.recording import Recording
from rtdoa.sessions.talkers import Talkers
from rtdoa.simulate.demo import DEVICE_NAME
from tests.helpers import RATE_HZ, RING, talker, write_session

LEFT, RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton


def answer(window, text=None, same=None, hide=False):
    dialog = next(child for child in window.findChildren(QDialog) if child.isVisible())
    if text:
        dialog.findChild(QLineEdit).setText(text)
    if same:
        dialog.findChild(QComboBox).setCurrentText(same)
    if hide:
        dialog.findChild(QCheckBox).setChecked(True)
    dialog.accept()


def click_row(qtbot, table, row, button):
    qtbot.mouseClick(table.viewport(), button, pos=table.visualItemRect(table.item(row, 0)).center())


def test_naming_merging_hiding_and_marking_in_replay(window, until, qtbot, tmp_path, monkeypatch):
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda _parent, _title, name, *_: (str(tmp_path / name), ""))
    folder = write_session(tmp_path / "s", RING, np.concatenate([talker(RING, at, 2.5) for at in (30, 150, 270)]))
    recorded, timeline = {path: path.read_bytes() for path in folder.iterdir()}, window.panels.talkers
    window.controller.open_path(folder)
    until(lambda: timeline.rowCount() == 3)
    for row, edit in [(0, {"text": "=Ada"}), (2, {"same": "=Ada"}), (1, {"hide": True})]:
        click_row(qtbot, timeline, row, LEFT)
        answer(window, **edit)
    window.marker.trigger()
    answer(window, "Budget")
    until(lambda: [timeline.item(row, 1).text() for row in range(timeline.rowCount())] == ["100%", "hidden"])
    window.controller.configure(sensitivity=0.4)
    until(lambda: not window.controller.player.analysing and read_notes(folder).markers)
    window.exports.turns(".csv")
    until(lambda: "Wrote" in window.banner.text())
    turns = csv.DictReader((tmp_path / "turns.csv").read_text().splitlines())
    assert [(turn["name"], round(float(turn["azimuth"]) / 30) * 30) for turn in turns] == [
        ("'=Ada", 30),
        ("'=Ada", 270),
    ]
    assert Recording.of_session(folder).talkers == window.controller.player.history.talkers
    assert all(path.read_bytes() == content for path, content in recorded.items())


def test_a_name_given_live_reaches_the_outlets_and_a_later_recording(window, until, qtbot):
    window.controller.outlets = [mailbox := Mailbox(100)]
    mailbox.connected = True
    window.controller.open_input(DEVICE_NAME)
    until(lambda: window.panels.table.rowCount())
    click_row(qtbot, window.panels.table, 0, RIGHT)
    answer(window, "Ada")
    until(lambda: any(source.name == "Ada" for report in mailbox.take(0) for source in report.sources))
    window.record.trigger()
    until(lambda: window.controller.recorder and read_notes(window.controller.recorder.folder).talkers.names)


def test_a_dragged_sector_is_ignored_remembered_and_removed(window, until, qtbot):
    polar, controller = window.panels.views.polar, window.controller
    controller.open_input(DEVICE_NAME)
    until(lambda: polar.report.sources)
    qtbot.mousePress(polar, LEFT, pos=polar.point(70, 0.9).toPoint())
    for azimuth_deg in (30, 340):
        qtbot.mouseMove(polar, polar.point(azimuth_deg, 0.9).toPoint())
    qtbot.mouseRelease(polar, LEFT, pos=polar.point(340, 0.9).toPoint())
    (sector,), first = controller.live.setup.ignore, controller.live
    assert np.allclose(sector[:2], (340, 70), atol=1) and first.listener.target is None
    until(lambda: not polar.report.sources)
    controller.preferences.save()
    assert list(Preferences.load().ignored.values()) == [(sector,)]
    controller.open_input(DEVICE_NAME)
    until(lambda: controller.live and controller.live is not first and polar.ignored == (sector,))
    qtbot.mouseClick(polar, RIGHT, pos=polar.point(0, 0.6).toPoint())
    assert controller.live.setup.ignore == ()


def test_a_name_in_a_plain_file_outlasts_an_analysis_without_its_talker(window, until, tmp_path):
    soundfile.write(tmp_path / "a.wav", np.r_[talker(RING, 200), talker(RING, 60)], RATE_HZ)
    write_array_file(tmp_path / "a.toml", RING)
    window.controller.open_path(tmp_path / "a.wav")
    until(lambda: window.controller.player and not window.controller.player.analysing)
    player = window.controller.player
    window.controller.set_talkers(Talkers(names={player.history.at(3.8).sources[0].id: "Ann"}))
    for sectors in (["40-80"], []):
        window.controller.ignore(sectors)
        until(lambda: not player.analysing)
    assert [source.name for source in player.history.at(3.8).sources] == ["Ann"]
