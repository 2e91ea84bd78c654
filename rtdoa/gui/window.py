"""The main window: menus, the tool bar, the panels and the status line."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QAction, QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QFileDialog, QHBoxLayout, QMainWindow, QMenu, QToolButton, QVBoxLayout, QWidget

from rtdoa.gui import dialogs
from rtdoa.gui.controller import EngineController
from rtdoa.gui.editor import ArrayEditor
from rtdoa.gui.exports import Exports
from rtdoa.gui.pickers import Pickers
from rtdoa.gui.plot_panels import PlotPanels
from rtdoa.gui.status import Banner, StatusLine
from rtdoa.gui.theme import THEMES
from rtdoa.gui.transport import Transport
from rtdoa.outputs.lines import CsvWriter, JsonWriter
from rtdoa.report import Source
from rtdoa.sessions.format import Marker

FRAME_MS = 16
SKIP_S = 5


class MainWindow(QMainWindow):
    listen: QAction
    play: QAction
    loop: QAction
    select: QAction

    def __init__(self, controller: EngineController) -> None:
        super().__init__()
        self.controller, self.theme = controller, THEMES.get(controller.preferences.theme, THEMES["dark"])
        self.theme.apply()
        self._headphones_on = False
        self.panels, self.pickers, self.exports = PlotPanels(self.theme), Pickers(controller), Exports(self, controller)
        self.banner, self.status = Banner(), StatusLine()
        self._build_menus()
        self.transport = Transport(self.play, self.loop, self.select)
        self._lay_out()
        controller.changed.connect(self._refresh)
        controller.told.connect(self.banner.tell)
        controller.array_needed.connect(lambda path: dialogs.ask_array(self, controller, path))
        for view in (self.panels.polar, self.panels.table):
            view.picked.connect(self._pick)
            view.chosen.connect(self._edit_talker)
        self.panels.talkers.chosen.connect(self._edit_talker)
        self.panels.talkers.sought.connect(lambda time_s: controller.player.seek(time_s) if controller.player else None)
        self.panels.polar.ignored_changed.connect(controller.ignore)
        self.timer = QTimer(self, interval=FRAME_MS, timerType=Qt.TimerType.PreciseTimer)
        self.timer.timeout.connect(self.draw)
        self.timer.start()
        self.setAcceptDrops(True)
        self.resize(*controller.preferences.size)
        self._refresh()

    def draw(self) -> None:
        controller, engine = self.controller, self.controller.engine
        self.panels.draw(
            engine, self.theme, controller.scene.truth_deg(engine.now_s) if controller.scene and engine else []
        )
        self.transport.draw()
        self.banner.draw((engine.problem or engine.listener.problem) if engine else None, self.theme)
        self.status.draw(controller)
        self.play.setText("Pause" if controller.player and controller.player.playing else "Play")
        self.listen.setChecked(engine is not None and not engine.listener.muted)
        if controller.recorder and controller.recorder.problem and self.record.isChecked():
            self.record.trigger()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(any(url.isLocalFile() for url in event.mimeData().urls()))

    def dropEvent(self, event: QDropEvent) -> None:
        self._open(event.mimeData().urls()[0].toLocalFile())

    def closeEvent(self, event: QCloseEvent) -> None:
        self.timer.stop()
        self.hide()
        self.controller.preferences.size = self.width(), self.height()
        self.controller.preferences.save()
        self.transport.jobs.finish()
        self.panels.talkers.jobs.finish()
        self.controller.close()
        self.exports.close()

    def _lay_out(self) -> None:
        self.setCentralWidget(centre := QWidget())
        bar, column = QHBoxLayout(), QVBoxLayout(centre)
        bar.addWidget(self.pickers, 1)
        for action in (self.listen, self.record):
            button = QToolButton()
            button.setDefaultAction(action)
            button.setMinimumWidth(76)
            bar.addWidget(button)
        column.setContentsMargins(8, 4, 8, 0)
        column.addLayout(bar)
        column.addWidget(self.banner)
        column.addWidget(self.panels, 1)
        column.addWidget(self.transport)
        self.setStatusBar(self.status)

    def _build_menus(self) -> None:
        controller, exports = self.controller, self.exports
        file, array, sound, view = (self.menuBar().addMenu(name) for name in ("&File", "&Array", "&Playback", "&View"))
        _add(file, "Open audio file…", "Ctrl+O", lambda: self._open(QFileDialog.getOpenFileName(self, "Open")[0]))
        _add(file, "Open session…", "Ctrl+Shift+O", lambda: self._open(self._folder("Open session")))
        self._replay = _add(file, "Replay last recording", "Ctrl+E", lambda: self._open(controller.last_session))
        file.addSeparator()
        self.record = _add(
            file, "Record", "Ctrl+R", lambda: controller.record(self.record.isChecked()), "Record a session"
        )
        self.marker = _add(file, "Add a marker…", "Ctrl+M", self._mark)
        _add(file, "Folder for recordings…", "", self._choose_recordings)
        export = file.addMenu("Export")
        _add(export, "Picture of the plots…", "Ctrl+P", lambda: exports.picture(self.panels))
        _add(export, "Reports as CSV…", "Ctrl+S", lambda: exports.reports("bearings.csv", CsvWriter))
        _add(export, "Reports as JSON Lines…", "", lambda: exports.reports("bearings.jsonl", JsonWriter))
        _add(export, "Turns as CSV…", "Ctrl+Shift+S", lambda: exports.turns(".csv"))
        _add(export, "Turns as RTTM…", "", lambda: exports.turns(".rttm"))
        _add(export, "Selected stretch of audio…", "", lambda: exports.stretch(self.transport.selected_s))
        _add(export, "One audio file for each source…", "", exports.sources)
        file.addSeparator()
        _add(file, "Quit", "Ctrl+Q", self.close)
        self.orient = _add(array, "Orient…", "Ctrl+I", lambda: self._guide("orienting", "Orienting"))
        self.edit = _add(array, "Edit…", "Ctrl+G", lambda: ArrayEditor(self, controller, self.theme).open())
        self.calibrate = _add(array, "Calibrate…", "Ctrl+K", lambda: self._guide("wizard", "Wizard"))
        _add(array, "Mounting…", "Ctrl+U", lambda: dialogs.ask_mounting(self, controller))
        _add(array, "Frequency band…", "Ctrl+B", lambda: dialogs.ask_band(self, controller))
        self.sectors = _add(array, "Ignored sectors…", "Ctrl+D", lambda: dialogs.ask_ignored(self, controller))
        self.listen = _add(
            sound, "Listen", "Ctrl+L", lambda: self._listen(self.listen.isChecked()), "Hear the chosen direction"
        )
        _add(sound, "Let go of the direction", "Esc", lambda: self._pick(None))
        sound.addSeparator()
        self.play = _add(sound, "Play", "Space", self._play_or_pause)
        self.loop = _add(
            sound,
            "Loop",
            "L",
            lambda: setattr(controller.player, "looping", self.loop.isChecked()),
            "Start again at the end",
        )
        self.select = _add(sound, "Select", "S", lambda: None, "Choose a stretch to export")
        self._replay_actions = [self.play, self.loop, self.select]
        for name, key, by_s in [
            (f"Back {SKIP_S} s", "Left", -SKIP_S),
            (f"On {SKIP_S} s", "Right", SKIP_S),
            ("To the start", "Home", -1e9),
        ]:
            self._replay_actions.append(_add(sound, name, key, partial(self._skip, by_s)))
        self._talker_menu = QMenu("&Talkers", self)
        self._talker_menu.aboutToShow.connect(self._list_talkers)
        self.menuBar().insertMenu(view.menuAction(), self._talker_menu)
        _add(view, "Light or dark", "Ctrl+T", self._switch_theme)

    def _refresh(self) -> None:
        controller = self.controller
        self.pickers.refresh()
        self.transport.attach(controller.player, self.theme)
        self.setWindowTitle(f"{controller.engine.name} – rtdoa" if controller.engine else "rtdoa")
        self.record.setChecked(controller.recorder is not None)
        self.record.setText("■ Stop" if controller.recorder else "● Record")
        self.loop.setChecked(bool(controller.player and controller.player.looping))
        for actions, enabled in [
            ([self.record, self.calibrate], controller.live),
            (self._replay_actions, controller.player),
            ([self.listen, self.sectors], controller.engine),
            ([self.marker], controller.recorder or controller.player),
            ([self._replay], controller.last_session),
        ]:
            for action in actions:
                action.setEnabled(enabled is not None)
        self.orient.setEnabled(
            controller.live is not None and controller.recorder is None
        )  # a new array would end the recording
        self.edit.setEnabled(controller.recorder is None)

    def _open(self, path: Path | str | None) -> None:
        if path:
            self.controller.open_path(Path(path))

    def _folder(self, title: str) -> str:
        return QFileDialog.getExistingDirectory(self, title, self.controller.preferences.recordings)

    def _choose_recordings(self) -> None:
        self.controller.preferences.recordings = (
            self._folder("Folder for recordings") or self.controller.preferences.recordings
        )

    def _play_or_pause(self) -> None:
        if player := self.controller.player:
            player.play(not player.playing)

    def _skip(self, by_s: float) -> None:
        if player := self.controller.player:
            player.seek(player.now_s + by_s)

    def _mark(self) -> None:
        if engine := self.controller.engine:
            sample = round(engine.now_s * engine.rate_hz)
            dialogs.ask_marker(self, lambda text: self.controller.add_marker(Marker(sample, text)))

    def _known_ids(self) -> list[int]:
        return sorted({*self.panels.talkers.ids, *(source.id for source in self.panels.table.sources)})

    def _list_talkers(self) -> None:
        self._talker_menu.clear()
        if engine := self.controller.engine:
            for key in self._known_ids():
                label = engine.history.talkers.label(key).replace("&", "&&")
                _add(self._talker_menu, f"{label}…", "", partial(self._edit_talker, key))
        if self._talker_menu.isEmpty():
            self._talker_menu.addAction("Nobody has spoken yet").setEnabled(False)

    def _edit_talker(self, key: int) -> None:
        dialogs.ask_talker(self, self.controller, key, self._known_ids())

    def _pick(self, target: Source | None) -> None:
        if engine := self.controller.engine:
            engine.listener.target = target
            if target is not None:
                self._listen(True)

    def _listen(self, on: bool) -> None:
        def confirmed() -> None:
            self._headphones_on = True
            self._listen(True)

        if on and self.controller.live and not self.controller.scene and not self._headphones_on:
            dialogs.ask_headphones(self, confirmed)
        elif engine := self.controller.engine:
            engine.listener.muted, engine.listener.problem = not on, None

    def _guide(self, module: str, dialog: str) -> None:
        if live := self.controller.live:
            live.listener.muted = True
            load = partial(import_module, f"rtdoa.gui.{module}")  # its libraries take a second to load
            self.controller.jobs.run(
                load, lambda loaded: getattr(loaded, dialog)(self, self.controller, live, self.theme).open()
            )

    def _switch_theme(self) -> None:
        self.controller.preferences.theme = "light" if self.theme is THEMES["dark"] else "dark"
        self.theme = THEMES[self.controller.preferences.theme]
        self.theme.apply()
        self._refresh()


def _add(menu: QMenu, text: str, shortcut: str, act: Callable[[], object], switch: str = "") -> QAction:
    """`switch` makes it a toggle, and is its tool tip."""
    action = menu.addAction(text)
    action.setShortcut(shortcut)
    action.setCheckable(bool(switch))
    action.setToolTip(f"{switch or text} ({shortcut})")
    action.triggered.connect(lambda _checked=False: act())
    return action
