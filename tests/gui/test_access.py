"""Small screens, the keyboard, and screen readers."""

import pytest
from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QScreen
from PySide6.QtWidgets import QAbstractButton, QAbstractSpinBox, QComboBox, QDoubleSpinBox, QWidget

from rtdoa.gui.controller import EngineController
from rtdoa.gui.preferences import Preferences
from rtdoa.gui.window import MainWindow
from rtdoa.simulate.demo import DEVICE_NAME
from tests.gui.test_window import dialog, drop, shows
from tests.helpers import RING, talker, write_session

DIALOGS = ["Orient…", "Edit…", "Calibrate…", "Mounting…", "Frequency band…", "Ignored sectors…", "Align…", "Keyboard"]


def action(window, text):
    return next(each for each in window.findChildren(QAction) if each.text() == text)


def assert_usable(window):
    assert window.size().boundedTo(QSize(800, 480)) == window.size()
    for widget in window.findChildren(QWidget):
        if not widget.isVisible() or widget.window() is not window or isinstance(widget.parent(), QAbstractSpinBox):
            continue
        if isinstance(widget, QAbstractButton | QComboBox | QAbstractSpinBox):
            assert widget.focusPolicy() & Qt.FocusPolicy.TabFocus or not widget.isEnabled()
            assert window.rect().contains(widget.mapTo(window, widget.rect().bottomRight()))
        if isinstance(widget, QAbstractButton):
            assert widget.width() >= widget.fontMetrics().horizontalAdvance(widget.text().replace("&", ""))
        if widget.focusPolicy() & Qt.FocusPolicy.TabFocus and widget.focusProxy() is None:
            assert widget.accessibleName() or (isinstance(widget, QAbstractButton) and widget.text()), widget


def test_every_window_fits_800_by_480_and_every_control_has_a_name_and_a_key(qtbot, until, tmp_path, monkeypatch):
    for size in ("size", "availableSize"):
        monkeypatch.setattr(QScreen, size, lambda _: QSize(800, 480))
    window = MainWindow(EngineController(Preferences()))
    window.show()
    window.controller.open_input(DEVICE_NAME)
    until(lambda: shows(window, 40))
    assert "F1" in window.banner.text() and not window.panels.talkers.isVisible()
    window.camera_menu.on.trigger()
    until(window.camera_menu.align.isEnabled)
    assert_usable(window)
    for text in DIALOGS:
        action(window, text).trigger()
        until(lambda: dialog(window))
        assert_usable(dialog(window))
        dialog(window).reject()
    for shown in window.view_menu.shown.values():
        shown.setChecked(False)
        shown.trigger()
    drop(window, write_session(tmp_path / "s", RING, talker(RING, 30, 2)))
    until(lambda: window.controller.player and shows(window, 30) and window.panels.talkers.isVisible())
    assert_usable(window)
    window.close()
    assert (Preferences.load().hinted, Preferences.load().hidden_panels) == (True, [])


def test_the_keyboard_aims_and_names(window, until, qtbot, tmp_path):
    drop(window, write_session(tmp_path / "s", RING, talker(RING, 30, 4)))
    until(lambda: shows(window, 30))
    window.controller.player.play(False)
    qtbot.wait(100)
    window.activateWindow()
    polar = window.panels.views.polar
    polar.setFocus()
    until(polar.hasFocus)
    for key in [Qt.Key.Key_Left] * 9 + [Qt.Key.Key_Return]:
        qtbot.keyClick(polar, key)
    assert window.controller.player.listener.target.azimuth == pytest.approx(180, abs=2)
    qtbot.keyClick(window.panels.table, Qt.Key.Key_F2)
    assert dialog(window).windowTitle() == "Source 1"


@pytest.mark.parametrize(("typed", "shown_hz"), [("15000", 15_000), ("25000", 20_000)])
def test_no_digit_of_a_number_is_dropped(window, qtbot, typed, shown_hz):
    action(window, "Frequency band…").trigger()
    edge = dialog(window).findChildren(QDoubleSpinBox)[1]
    edge.selectAll()
    qtbot.keyClicks(edge, typed)
    assert edge.text().startswith(typed)
    qtbot.keyClick(edge, Qt.Key.Key_Return)
    assert window.controller.preferences.band_hz == (300, shown_hz)


def test_full_screen_and_the_large_view_alone(window, until):
    action(window, "Full screen").trigger()
    window.view_menu.alone.trigger()
    until(lambda: window.isFullScreen() and window.panels.views.width() == window.panels.width())
