"""The View menu: the theme, full screen, and which panels show."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMenu, QWidget

from rtdoa.gui.plot_panels import PlotPanels
from rtdoa.gui.preferences import Preferences
from rtdoa.gui.widgets import add_action

SMALL_SCREEN_PX = 1000, 600
HIDDEN, HIDDEN_ON_SMALL_SCREENS = {"Spectrogram"}, {"Spectrogram", "Levels", "Talkers"}


class ViewMenu(QMenu):
    def __init__(
        self, window: QWidget, panels: PlotPanels, preferences: Preferences, switch_theme: Callable[[], None]
    ) -> None:
        super().__init__("&View", window)
        self._panels, self._preferences, size = panels, preferences, window.screen().size()
        is_small = size.width() < SMALL_SCREEN_PX[0] or size.height() < SMALL_SCREEN_PX[1]
        usual = HIDDEN_ON_SMALL_SCREENS if is_small else HIDDEN
        hidden = usual if preferences.hidden_panels is None else preferences.hidden_panels
        add_action(self, "Light or dark", "Ctrl+T", switch_theme)
        full = Qt.WindowState.WindowFullScreen
        add_action(self, "Full screen", "F11", lambda: window.setWindowState(window.windowState() ^ full))
        self.addSeparator()
        for index in range(panels.views.count()):
            add_action(self, panels.views.tabText(index), f"Ctrl+{index + 1}", partial(self._choose_view, index))
        add_action(self, "Probability or level in dB", "Ctrl+Shift+L", panels.views.level.click)
        self.addSeparator()
        self.alone = add_action(self, "Only the large view", "F10", self._apply, "Hides every other panel")
        self.shown = {name: add_action(self, name, "", self._chosen, "Shows it") for name in panels.optional}
        for name, action in self.shown.items():
            action.setChecked(name not in hidden)
        self._apply()

    def _choose_view(self, index: int) -> None:
        if self._panels.views.isTabEnabled(index):
            self._panels.views.setCurrentIndex(index)

    def _chosen(self) -> None:
        self._preferences.hidden_panels = [name for name, action in self.shown.items() if not action.isChecked()]
        self.alone.setChecked(False)
        self._apply()

    def _apply(self) -> None:
        self._panels.hide_panels(
            [name for name, a in self.shown.items() if self.alone.isChecked() or not a.isChecked()]
        )
