"""The main window: menus, the tool bar, the panels and the status line."""

from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType

from PySide6.QtCore import QEvent, Qt, QTimer
from PySide6.QtGui import QAction, QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QFileDialog, QMainWindow, QMenu, QToolButton, QVBoxLayout, QWidget

from rtdoa.dsp.frames import STEP_S
from rtdoa.gui import dialogs
from rtdoa.gui.camera_menu import CameraMenu
from rtdoa.gui.controller import EngineController
from rtdoa.gui.editor import ArrayEditor
from rtdoa.gui.exports import Exports
from rtdoa.gui.help import FIRST_HINT, fill_help_menu
from rtdoa.gui.pickers import Pickers
from rtdoa.gui.plot_panels import PlotPanels
from rtdoa.gui.status import Banner, StatusLine
from rtdoa.gui.theme import THEMES
from rtdoa.gui.transport import Transport
from rtdoa.gui.view_menu import ViewMenu
from rtdoa.gui.widgets import add_action, resize_within_screen
from rtdoa.outputs.lines import CsvWriter, JsonWriter
from rtdoa.report import Source
from rtdoa.sessions.format import Marker
from rtdoa.sessions.recording import site_session_of

TICK_MS, MINIMISED_TICK_MS = 16, 1000  # the first is twice for each of a camera's frames, so that none is missed
MOST_IDLE_TICKS = 4  # with no new report, it still draws this often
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
        self.panels, self.exports = PlotPanels(self.theme), Exports(self, controller)
        self.banner, self.status = Banner(), StatusLine()
        self._build_menus()
        self.pickers = Pickers(controller, self.listen, self.record)
        self.transport = Transport(self.play, self.loop, self.select)
        self._lay_out()
        controller.changed.connect(self._refresh)
        controller.told.connect(self._tell)
        controller.array_needed.connect(lambda path: dialogs.ask_array(self, controller, path))
        for view in (self.panels.views, self.panels.table):
            view.picked.connect(self._pick)
            view.chosen.connect(self._edit_talker)
        self.panels.talkers.chosen.connect(self._edit_talker)
        self.panels.talkers.sought.connect(lambda time_s: controller.player.seek(time_s) if controller.player else None)
        self.panels.views.polar.ignored_changed.connect(controller.ignore)
        self.panels.spectrogram.band_chosen.connect(self._choose_band)
        controller.video_opened.connect(lambda: self.panels.views.setCurrentWidget(self.panels.views.camera))
        self.timer = QTimer(self, interval=TICK_MS, timerType=Qt.TimerType.PreciseTimer)
        self.timer.timeout.connect(self._tick)
        self.timer.start()
        self._drawn_step, self._idle_ticks = 0, 0
        self.setAcceptDrops(True)
        self._refresh()
        resize_within_screen(self, *controller.preferences.size)

    def draw(self) -> None:
        controller, engine = self.controller, self.controller.engine
        if controller.recorder and controller.recorder.problem and self.record.isChecked():
            self.record.trigger()
        shown = not self.isMinimized()
        if live := controller.live:
            live.meter.paused = not shown
            if not shown:
                self.panels.talkers.follow_unseen(live.history)
        if not shown:
            return
        self.panels.draw(
            engine, self.theme, controller.scene.truth_deg(engine.now_s) if controller.scene and engine else []
        )
        self.transport.draw()
        self.banner.draw((engine.problem or engine.listener.problem) if engine else None, self.theme)
        if self.panels.text_is_due:
            self.status.draw(controller)
        self.play.setText("Pause" if controller.player and controller.player.playing else "Play")
        self.listen.setChecked(engine is not None and not engine.listener.muted)

    def _tick(self) -> None:
        """Draws each report as soon as it is there, and only once."""
        engine = self.controller.engine
        step, self._idle_ticks = round(engine.now_s / STEP_S) if engine else 0, self._idle_ticks + 1
        if step != self._drawn_step or self._idle_ticks > MOST_IDLE_TICKS or self.isMinimized():
            self._drawn_step, self._idle_ticks = step, 0
            self.draw()
        elif engine and engine.video:
            self.panels.views.show_video(engine)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.WindowStateChange:
            self.timer.setInterval(MINIMISED_TICK_MS if self.isMinimized() else TICK_MS)
        super().changeEvent(event)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(any(url.isLocalFile() for url in event.mimeData().urls()))

    def dropEvent(self, event: QDropEvent) -> None:
        self._open(event.mimeData().urls()[0].toLocalFile())

    def closeEvent(self, event: QCloseEvent) -> None:
        self.timer.stop()
        self.hide()
        for site_window in self.findChildren(QMainWindow):
            site_window.close()
        self.controller.preferences.size = self.normalGeometry().width(), self.normalGeometry().height()
        self.controller.preferences.save()
        self.transport.jobs.finish()
        self.panels.talkers.jobs.finish()
        self.controller.close()
        self.exports.close()

    def _lay_out(self) -> None:
        self.setCentralWidget(centre := QWidget())
        column = QVBoxLayout(centre)
        column.setContentsMargins(8, 4, 8, 0)
        column.addWidget(self.pickers)
        column.addWidget(self.banner)
        column.addWidget(self.panels, 1)
        column.addWidget(self.transport)
        self.setStatusBar(self.status)

    def _build_menus(self) -> None:
        controller, exports = self.controller, self.exports
        file, array, sound = (self.menuBar().addMenu(name) for name in ("&File", "&Array", "&Playback"))
        add_action(file, "Open audio file…", "Ctrl+O", lambda: self._open(QFileDialog.getOpenFileName(self, "Open")[0]))
        add_action(file, "Open session…", "Ctrl+Shift+O", lambda: self._open(self._folder("Open session")))
        add_action(file, "Open site…", "", self._choose_site)
        add_action(file, "Demo of a site", "", lambda: self._open_site(None))
        self._replay = add_action(file, "Replay last recording", "Ctrl+E", lambda: self._open(controller.last_session))
        file.addSeparator()
        self.record = add_action(
            file, "Record", "Ctrl+R", lambda: controller.record(self.record.isChecked()), "Record a session"
        )
        self.marker = add_action(file, "Add a marker…", "Ctrl+M", self._mark)
        add_action(file, "Folder for recordings…", "", self._choose_recordings)
        export = file.addMenu("Export")
        add_action(export, "Picture of the plots…", "Ctrl+P", lambda: exports.picture(self.panels))
        add_action(export, "Reports as CSV…", "Ctrl+S", lambda: exports.reports("bearings.csv", CsvWriter))
        add_action(export, "Reports as JSON Lines…", "", lambda: exports.reports("bearings.jsonl", JsonWriter))
        add_action(export, "Turns as CSV…", "Ctrl+Shift+S", lambda: exports.turns(".csv"))
        add_action(export, "Turns as RTTM…", "", lambda: exports.turns(".rttm"))
        add_action(export, "Selected stretch of audio…", "", lambda: exports.stretch(self.transport.selected_s))
        add_action(export, "One audio file for each source…", "", exports.sources)
        add_action(
            export, "Video with the overlay…", "", lambda: exports.video(level=self.panels.views.level.isChecked())
        )
        file.addSeparator()
        add_action(file, "Quit", "Ctrl+Q", self.close)
        self.orient = add_action(array, "Orient…", "Ctrl+I", lambda: self._guide("orienting", "Orienting"))
        self.edit = add_action(array, "Edit…", "Ctrl+G", lambda: ArrayEditor(self, controller, self.theme).open())
        self.calibrate = add_action(array, "Calibrate…", "Ctrl+K", lambda: self._guide("wizard", "Wizard"))
        add_action(array, "Mounting…", "Ctrl+U", lambda: dialogs.ask_mounting(self, controller))
        add_action(array, "Frequency band…", "Ctrl+B", lambda: dialogs.ask_band(self, controller))
        self.sectors = add_action(array, "Ignored sectors…", "Ctrl+D", lambda: dialogs.ask_ignored(self, controller))
        self.listen = add_action(
            sound, "Listen", "Ctrl+L", lambda: self._listen(self.listen.isChecked()), "Hear the chosen direction"
        )
        add_action(sound, "Let go of the direction", "Esc", self._let_go)
        sound.addSeparator()
        self.play = add_action(sound, "Play", "Space", self._play_or_pause)
        self.loop = add_action(
            sound,
            "Loop",
            "L",
            lambda: setattr(controller.player, "looping", self.loop.isChecked()),
            "Start again at the end",
        )
        self.select = add_action(sound, "Select", "S", lambda: None, "Choose a stretch to export")
        self._replay_actions = [self.play, self.loop, self.select]
        for name, key, by_s in [
            (f"Back {SKIP_S} s", "Left", -SKIP_S),
            (f"On {SKIP_S} s", "Right", SKIP_S),
            ("To the start", "Home", -1e9),
        ]:
            self._replay_actions.append(add_action(sound, name, key, partial(self._skip, by_s)))
        self._talker_menu = QMenu("&Talkers", self)
        self._talker_menu.aboutToShow.connect(self._list_talkers)
        self.camera_menu = CameraMenu(self, controller)
        self.view_menu = ViewMenu(self, self.panels, controller.preferences, self._switch_theme)
        for menu in (self._talker_menu, self.camera_menu, self.view_menu):
            self.menuBar().addMenu(menu)
        fill_help_menu(self.menuBar().addMenu("&Help"), self)

    def _refresh(self) -> None:
        controller = self.controller
        self.pickers.refresh()
        self.status.draw(controller)
        self.camera_menu.refresh()
        for action in (self.listen, self.record, self.loop, self.select):
            for button in action.associatedObjects():
                if isinstance(button, QToolButton):
                    button.setStyleSheet(self.theme.toggle_style)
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

    def _tell(self, message: str) -> None:
        preferences = self.controller.preferences
        if self.controller.live and not preferences.hinted:
            preferences.hinted, message = True, f"{message}\n{FIRST_HINT}".strip()
        self.banner.tell(message)

    def _choose_band(self, band_hz: tuple[float, float] | None) -> None:
        self.controller.configure(band_hz=band_hz)
        self.panels.redraw()  # with the band as it was, if that one is refused

    def _open(self, path: Path | str | None) -> None:
        if not path:
            return
        if (folder := site_session_of(path := Path(path))) or path.suffix.lower() == ".toml":
            self._open_site(folder or path)
        else:
            self.controller.open_path(path)

    def _choose_site(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Open site", "", "Site files (*.toml)")[0]:
            self._open_site(Path(path))

    def _open_site(self, path: Path | None) -> None:
        load = partial(import_module, "rtdoa.gui.site_opening")
        given = self, self.controller, self.theme, path, self._switch_theme
        self.controller.jobs.run(load, lambda loaded: loaded.open_site(*given))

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
                add_action(self._talker_menu, f"{label}…", "", partial(self._edit_talker, key))
        if self._talker_menu.isEmpty():
            self._talker_menu.addAction("Nobody has spoken yet").setEnabled(False)

    def _edit_talker(self, key: int) -> None:
        dialogs.ask_talker(self, self.controller, key, self._known_ids())

    def _let_go(self) -> None:
        self._pick(None)
        self.banner.tell("")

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
        def show(loaded: ModuleType) -> None:
            if self.controller.live is live and QApplication.activeModalWidget() is None:  # the user may have gone on
                getattr(loaded, dialog)(self, self.controller, live, self.theme).open()

        if live := self.controller.live:
            live.listener.muted = True
            load = partial(import_module, f"rtdoa.gui.{module}")  # its libraries take a second to load
            self.controller.jobs.run(load, show)

    def _switch_theme(self) -> None:
        self.controller.preferences.theme = "light" if self.theme is THEMES["dark"] else "dark"
        self.theme = THEMES[self.controller.preferences.theme]
        self.theme.apply()
        self._refresh()
