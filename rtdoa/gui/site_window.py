"""The window of a site: the floor plan, the positions, and how each array is."""

from pathlib import Path

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QColor
from PySide6.QtWidgets import QHBoxLayout, QHeaderView, QLabel, QMainWindow, QSlider, QToolButton, QVBoxLayout, QWidget

from rtdoa.gui.floor_plan import FloorPlan
from rtdoa.gui.preferences import Preferences
from rtdoa.gui.status import Banner
from rtdoa.gui.table import PlainTable
from rtdoa.gui.theme import THEMES, Theme
from rtdoa.gui.transport import clock
from rtdoa.gui.widgets import add_action, resize_within_screen
from rtdoa.outputs.colours import source_colour
from rtdoa.sites.live import LiveSite
from rtdoa.sites.playback import ReplayedSite, WatchedSite
from rtdoa.sites.report import SiteReport

FRAME_MS, TABLES_PX = 48, 330
POSITIONS = {
    "Id": "It lasts while a source keeps its place, or moves on while it sounds.",
    "x": "In metres.",
    "y": "In metres.",
    "z": "In metres. Blank where the arrays cannot tell.",
    "±": "How far off it may be on the floor plan, in metres.",
    "Conf.": "The chance that a source lies within half a metre of this position.",
}
ARRAYS = {
    "Array": "As the site file names it.",
    "State": "A late or silent array is left out.",
    "Hears": "Its own azimuths.",
}


class SiteWindow(QMainWindow):
    theme_switched = Signal()

    def __init__(self, given: LiveSite | Path, theme: Theme, preferences: Preferences) -> None:
        """From what is to run, or from a site's session."""
        super().__init__()
        self.shown = ReplayedSite(given) if isinstance(given, Path) else WatchedSite(given)
        self.theme, self._preferences, self._news = theme, preferences, ""
        theme.apply()
        self.setWindowTitle(f"{given.name if isinstance(given, Path) else 'Site'} – rtdoa")
        self.plan, self.banner, self.time = FloorPlan(self.shown.site, theme), Banner(), QLabel()
        self.positions, self.arrays = PlainTable("Positions", POSITIONS), PlainTable("Arrays", ARRAYS)
        self.positions.empty_text = "Nothing is heard by two arrays."
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self._lay_out()
        self._timer = QTimer(self, interval=FRAME_MS)
        self._timer.timeout.connect(self.draw)
        self._timer.start()
        resize_within_screen(self, 1100, 720)

    def draw(self) -> None:
        shown = self.shown
        if isinstance(shown, WatchedSite) and shown.finished and shown.wanted.duration_s and not shown.failure:
            self.close()
        if self.isMinimized():
            return
        if shown.news != self._news:
            self._news = shown.news
            self.banner.tell(shown.news)
        self.banner.draw(shown.problem or self.plan.problem, self.theme)
        self.plan.reports = reports = shown.recent()
        self.plan.update()
        self._fill_tables(reports[-1] if reports else SiteReport(0, [], []))
        if isinstance(shown, ReplayedSite):
            self.play.setText("Pause" if shown.playing else "Play")
            self.time.setText(f"{clock(shown.now_s)} of {clock(shown.duration_s)}")
            self.slider.setValue(round(1000 * shown.now_s))
        else:
            wanted, settled = shown.wanted, bool(reports) and shown.running is shown.wanted
            self.record.setText("■ Stop" if wanted.record else "● Record")
            self.record.setEnabled(settled and not wanted.duration_s)
            kind = "● recording" if wanted.record else "simulated" if wanted.scene else "live"
            self.time.setText(f"{kind}  {clock(reports[-1].time)}" if settled else "")

    def closeEvent(self, event: QCloseEvent) -> None:
        self._timer.stop()
        self.hide()
        self.shown.close()

    def _fill_tables(self, report: SiteReport) -> None:
        self.positions.setRowCount(len(report.positions))
        for row, position in enumerate(report.positions):
            self.positions.set_cell(row, 0, str(position.id), QColor(source_colour(position.id)))
            for column, value in enumerate(
                (position.x, position.y, position.z, position.uncertainty, position.confidence), 1
            ):
                self.positions.set_cell(row, column, "" if value is None else f"{value:z.2f}")
        self.arrays.setRowCount(len(report.arrays))
        for row, (station, hearing) in enumerate(zip(self.shown.site.stations, report.arrays, strict=False)):
            azimuths = " ".join(f"{source.azimuth:.0f}°" for source in hearing.sources)
            for column, text in enumerate((station.name, hearing.state, azimuths)):
                self.arrays.set_cell(row, column, text)

    def _lay_out(self) -> None:
        self.setCentralWidget(centre := QWidget())
        column, row, tables, foot = QVBoxLayout(centre), QHBoxLayout(), QVBoxLayout(), QHBoxLayout()
        for table in (self.positions, self.arrays):
            table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
            table.setFixedWidth(TABLES_PX)
            tables.addWidget(table)
        row.addWidget(self.plan, 1)
        row.addLayout(tables)
        column.addWidget(self.banner)
        column.addLayout(row, 1)
        column.addLayout(foot)
        menu, full = self.menuBar().addMenu("&View"), Qt.WindowState.WindowFullScreen
        add_action(menu, "Light or dark", "Ctrl+T", self._switch_theme)
        add_action(menu, "Full screen", "F11", lambda: self.setWindowState(self.windowState() ^ full))
        add_action(menu, "Dismiss the notice", "Esc", lambda: self.banner.tell(""))
        add_action(menu, "Close", "Ctrl+Q", self.close)
        foot.addWidget(button := QToolButton())
        button.setMinimumWidth(72)
        if isinstance(live := self.shown, WatchedSite):
            self.record = add_action(menu, "● Record", "Ctrl+R", lambda: self._record_or_stop(live))
            self.record.setEnabled(False)
            button.setDefaultAction(self.record)
            foot.addWidget(self.time, 1)
        elif isinstance(replay := self.shown, ReplayedSite):
            self.play = add_action(menu, "Play", "Space", lambda: self._play_or_pause(replay))
            button.setDefaultAction(self.play)
            self.slider.setSingleStep(1000)
            self.slider.setPageStep(5000)
            self.slider.setAccessibleName("Time")
            self.slider.setMaximum(round(1000 * min(replay.duration_s, 2e6)))
            self.slider.actionTriggered.connect(
                lambda _: replay.seek(self.slider.sliderPosition() / 1000, playing=replay.playing)
            )
            foot.addWidget(self.slider, 1)
            foot.addWidget(self.time)

    def _record_or_stop(self, live: WatchedSite) -> None:
        live.record(None if live.wanted.record else self._preferences.new_session())

    def _play_or_pause(self, replay: ReplayedSite) -> None:
        replay.seek(replay.now_s * (replay.now_s < replay.duration_s), playing=not replay.playing)

    def _switch_theme(self) -> None:
        self.theme = THEMES["light" if self.theme is THEMES["dark"] else "dark"]
        self.theme.apply()
        self.plan.set_theme(self.theme)
        self.theme_switched.emit()
