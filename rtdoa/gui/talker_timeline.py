"""Who spoke when: a row for each talker, with their share."""

import time

import numpy as np
from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter
from PySide6.QtWidgets import QHeaderView, QStyledItemDelegate, QStyleOptionViewItem

from rtdoa.engine.history import History
from rtdoa.gui.jobs import Jobs
from rtdoa.gui.table import PlainTable
from rtdoa.gui.theme import faded
from rtdoa.gui.transport import clock
from rtdoa.outputs.colours import source_colour
from rtdoa.outputs.turns import Turn, shares
from rtdoa.sessions.talkers import Talkers

COLUMNS = {
    "Talker": "Click a talker to name, merge or hide them.",
    "Share": "Their part of all the time spoken.",
    "Turns": "When each spoke, from the start. In replay, click to go there.",
}
TALKER, SHARE, TURNS = range(3)
REFRESH_S, LEAST_SPAN_S, MARGIN_PX = 0.5, 30.0, 4
UNSEEN_REFRESH_S = 30.0  # a live history keeps three minutes of reports


class TalkerTimeline(PlainTable):
    chosen = Signal(int)  # an id
    sought = Signal(float)  # a time in seconds

    def __init__(self) -> None:
        super().__init__("Talkers", COLUMNS)
        self.jobs = Jobs()
        self.ids: list[int] = []
        self._spans_s: dict[int, np.ndarray] = {}
        self._talkers, self._span_s, self._cursor_s = Talkers(), LEAST_SPAN_S, -1.0
        self._history: History | None = None
        self._asked: tuple[Talkers, float] | None = None
        self._due_s = self._unseen_due_s = 0.0
        self.empty_text = "Nobody has spoken yet."
        self.setColumnWidth(TALKER, 120)
        self.setColumnWidth(SHARE, 58)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Interactive)
        self.horizontalHeader().setStretchLastSection(True)
        self.setItemDelegateForColumn(TURNS, _Lanes(self))

    def follow(self, history: History | None, now_s: float, duration_s: float | None) -> None:
        """Call often. A live history has no duration."""
        if history is not self._history:
            self._history, self._asked = history, None
            self._show(history, [], Talkers(), LEAST_SPAN_S)
        cursor_s = -1.0 if duration_s is None else now_s
        if abs(cursor_s - self._cursor_s) * self.columnWidth(TURNS) >= self._span_s:
            self._cursor_s = cursor_s
            self.viewport().update()
        if history and (history.talkers, history.end_s) != self._asked and time.monotonic() >= self._due_s:
            talkers, span_s = history.talkers, duration_s or max(LEAST_SPAN_S, history.end_s)
            self._asked, self._due_s = (talkers, history.end_s), np.inf  # one job at a time

            def found(turns: list[Turn]) -> None:
                self._due_s = time.monotonic() + REFRESH_S * (1 + len(turns) / 500)
                self._show(history, turns, talkers, span_s)

            self.jobs.run(history.turns, found)

    def follow_unseen(self, history: History) -> None:
        """Call now and then while nothing is drawn, as turns must be found before their reports are forgotten."""
        if time.monotonic() >= self._unseen_due_s:
            self._unseen_due_s = time.monotonic() + UNSEEN_REFRESH_S
            self.jobs.run(history.turns)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        index = self.indexAt(event.position().toPoint())
        if index.column() == TURNS and event.button() == Qt.MouseButton.LeftButton:
            lane = _lane(self.visualRect(index))
            self.sought.emit((event.position().x() - lane.left()) / lane.width() * self._span_s)
        elif index.isValid():
            self.use_row(index.row(), to_name=True)

    def use_row(self, row: int, *, to_name: bool) -> None:
        self.chosen.emit(self.ids[row])

    def paint_lane(self, painter: QPainter, cell: QRect, row: int) -> None:
        key, lane = self.ids[row], _lane(cell)
        colour, scale = (
            faded(source_colour(key), 70 if key in self._talkers.hidden else 255),
            lane.width() / self._span_s,
        )
        painter.fillRect(lane, self.palette().alternateBase())
        for start, stop in np.unique(np.rint(self._spans_s[key] * scale), axis=0).tolist():
            painter.fillRect(QRectF(lane.left() + start, lane.top(), max(1, stop - start), lane.height()), colour)
        if self._cursor_s >= 0:
            cursor = QRectF(lane.left() + self._cursor_s * scale, cell.top(), 1, cell.height())
            painter.fillRect(cursor, self.palette().text())

    def _show(self, history: History | None, turns: list[Turn], talkers: Talkers, span_s: float) -> None:
        if history is not self._history:
            return
        by_talker = shares(turn for turn in turns if turn.id not in talkers.hidden)
        self.ids, self._talkers, self._span_s = [*by_talker, *sorted(talkers.hidden)], talkers, span_s
        self._spans_s = {key: np.array([(t.start_s, t.stop_s) for t in turns if t.id == key]) for key in self.ids}
        self.setRowCount(len(self.ids))
        for row, key in enumerate(self.ids):
            self.set_cell(row, TALKER, talkers.label(key), QColor(source_colour(key)))
            self.set_cell(row, SHARE, f"{by_talker[key]:.0%}" if key in by_talker else "hidden")
        self.model().setHeaderData(TURNS, Qt.Orientation.Horizontal, f"Turns, 0:00 to {clock(round(span_s))[:-2]}")
        self.viewport().update()


class _Lanes(QStyledItemDelegate):
    def __init__(self, timeline: TalkerTimeline) -> None:
        super().__init__(timeline)
        self._timeline = timeline

    def paint(
        self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        self._timeline.paint_lane(painter, option.rect, index.row())


def _lane(cell: QRect) -> QRectF:
    return QRectF(cell.adjusted(MARGIN_PX, MARGIN_PX, -MARGIN_PX, -MARGIN_PX))
