"""Replay's controls, and an overview of the whole recording to click in."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QComboBox, QGridLayout, QLabel, QToolButton, QWidget

from rtdoa.engine.history import History
from rtdoa.engine.replay import Player
from rtdoa.gui.jobs import Jobs
from rtdoa.gui.plots import COLUMN_S, ROWS, BearingPicture, draw_reports
from rtdoa.gui.theme import Theme, faded

SPEEDS = (0.25, 0.5, 1.0, 1.5, 2.0, 4.0)
COLUMNS, REPORTS_PER_COLUMN = 900, 6
MOST_MARKS = 200


def clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds, 1), 60)
    return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{rest:04.1f}" if minutes >= 60 else f"{minutes:.0f}:{rest:04.1f}"


def overview_picture(history: History, duration_s: float) -> np.ndarray:
    picture = np.zeros((ROWS, max(1, min(COLUMNS, int(duration_s / COLUMN_S)))), np.uint8)
    stored = history.stored[:: 1 + len(history.stored) // (COLUMNS * REPORTS_PER_COLUMN)]
    reports = (history.talkers.apply(line.report(with_map=False)) for line in stored)
    draw_reports(picture, reports, 0, max(duration_s, COLUMN_S) / picture.shape[1], 7)
    return picture


class Transport(QWidget):
    def __init__(self, play: QAction, loop: QAction, select: QAction) -> None:
        super().__init__()
        self.player: Player | None = None
        self.jobs, self._selecting = Jobs(), select
        self._pictured: tuple[object, ...] = ()
        self._marks: list[Any] = []
        self.overview = BearingPicture(
            "Overview", "The whole recording. Click to go there. Dashed lines are markers, and red is lost audio."
        )
        self.overview.setFixedHeight(76)
        self.overview.getAxis("bottom").tickStrings = lambda values, *_: [clock(v).removesuffix(".0") for v in values]
        self._cursor, self.selection = pg.InfiniteLine(), pg.LinearRegionItem()
        for item in (self._cursor, self.selection):
            self.overview.addItem(item)
        self.selection.hide()
        self.overview.scene().sigMouseClicked.connect(self._clicked)
        select.toggled.connect(self._select)
        self.speed, self.time = QComboBox(), QLabel()
        self.speed.addItems([f"{speed:g}×" for speed in SPEEDS])
        self.speed.setToolTip("The speed of replay. The sound's pitch changes with it.")
        self.speed.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # or a click would leave it holding the space bar
        self.speed.setAccessibleName("Speed")
        self.speed.currentIndexChanged.connect(
            lambda index: self.player and setattr(self.player, "speed", SPEEDS[index])
        )
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setVerticalSpacing(2)
        for (row, column), action in {(0, 0): play, (0, 1): loop, (1, 1): select}.items():
            button = QToolButton()
            button.setDefaultAction(action)
            button.setMinimumWidth(72)
            layout.addWidget(button, row, column)
        layout.addWidget(self.speed, 1, 0)
        layout.addWidget(self.time, 2, 0, 1, 2, Qt.AlignmentFlag.AlignCenter)
        layout.addWidget(self.overview, 0, 2, 3, 1)
        layout.setColumnStretch(2, 1)

    @property
    def selected_s(self) -> tuple[float, float] | None:
        return self.selection.getRegion() if self._selecting.isChecked() else None

    def attach(self, player: Player | None, theme: Theme) -> None:
        if player is not self.player:
            self._selecting.setChecked(False)
        self.player = player
        self.setVisible(player is not None)
        for mark in self._marks:
            self.overview.removeItem(mark)
        self._marks = []
        if player is None:
            return
        self.speed.setCurrentIndex(SPEEDS.index(player.speed))
        self.overview.set_look(theme, player.span_deg, 180)
        self.overview.setXRange(0, player.duration_s, padding=0)
        self._cursor.setPen(pg.mkPen(theme.text, width=2))
        self.selection.setBrush(faded(theme.accent, 60))
        self.selection.setBounds((0, player.duration_s))
        for gap in player.recording.gaps[:MOST_MARKS]:
            span_s = gap.sample / player.rate_hz, (gap.sample + gap.lost) / player.rate_hz
            self._marks.append(
                pg.LinearRegionItem(span_s, movable=False, brush=faded(theme.alarm, 70), pen=theme.alarm)
            )
        for marker in player.recording.markers[:MOST_MARKS]:
            text = pg.TextItem(marker.text, theme.text, anchor=(0, 0))  # set as plain text, never as markup
            text.setPos(marker.sample / player.rate_hz, self.overview.viewRange()[1][1])
            self._marks += [text, pg.InfiniteLine(text.pos().x(), pen=pg.mkPen(theme.dim, style=Qt.PenStyle.DashLine))]
        for mark in self._marks:
            self.overview.addItem(mark)

    def draw(self) -> None:
        if (player := self.player) is None:
            return
        self._cursor.setValue(player.now_s)
        self.time.setText(f"{clock(player.now_s)} / {clock(player.duration_s)}")
        history, duration_s = player.history, player.duration_s
        state = history, history.talkers, int(20 * history.end_s / max(duration_s, 1)), player.analysing
        if state != self._pictured:
            self._pictured = state
            self.overview.span_azimuths("left", player.span_deg, 180)
            self.jobs.run(
                lambda: overview_picture(history, duration_s), lambda p: self.overview.show_picture(p, 0, duration_s)
            )

    def _clicked(self, event: Any) -> None:
        if self.player:
            self.player.seek(self.overview.getViewBox().mapSceneToView(event.scenePos()).x())

    def _select(self, on: bool) -> None:
        if on and self.player:
            start_s = min(self.player.now_s, 0.8 * self.player.duration_s)
            self.selection.setRegion((start_s, start_s + 0.2 * self.player.duration_s))
        self.selection.setVisible(on)
