"""The table of sources."""

import msgspec
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QTableWidget, QTableWidgetItem

from rtdoa.outputs.colours import source_colour
from rtdoa.report import Source

COLUMNS = {
    "Source": "An id that a source keeps through pauses of up to 10 s. Click a row to listen to it.",
    "Azimuth": "Degrees counter-clockwise from the zero direction, seen from above.",
    "Elevation": "Degrees above the horizontal. Blank where the array or the mode cannot tell.",
    "Confidence": "The chance that a source lies within 10° of this bearing.",
    "Level": "The source's own level at the array, in dBFS.",
    "Speech": "The chance that it is a voice. Only the multi mode can tell.",
}
FORMS = "{}", "{:.1f}°", "{:z.0f}°", "{:.2f}", "{:.0f} dB", "{:.2f}"


class SourceTable(QTableWidget):
    picked = Signal(object)

    def __init__(self) -> None:
        super().__init__(0, len(COLUMNS))
        self.sources: list[Source] = []
        self._empty_text = ""
        for column, (name, tip) in enumerate(COLUMNS.items()):
            heading = QTableWidgetItem(name)
            heading.setToolTip(tip)
            self.setHorizontalHeaderItem(column, heading)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(22)
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.setSelectionMode(QAbstractItemView.SelectionMode.NoSelection)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setFrameShape(self.Shape.NoFrame)
        self.setShowGrid(False)
        self.setMinimumSize(430, 100)
        self.cellPressed.connect(lambda row, _column: self.picked.emit(self.sources[row]))

    def show_sources(self, sources: list[Source], empty_text: str) -> None:
        if (sources, empty_text) == (self.sources, self._empty_text):
            return
        self.sources, self._empty_text = sources, empty_text
        self.setRowCount(len(sources))
        for row, source in enumerate(sources):
            for column, (value, form) in enumerate(zip(msgspec.structs.astuple(source), FORMS, strict=False)):
                text = "" if value is None else form.format(value)
                if (item := self.item(row, column)) is None:
                    self.setItem(row, column, item := QTableWidgetItem())
                    item.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
                if column == 0 and item.text() != text:
                    item.setData(Qt.ItemDataRole.DecorationRole, QColor(source_colour(source.id)))
                item.setText(text)
        self.viewport().update()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.sources:
            with QPainter(self.viewport()) as painter:
                painter.setPen(self.palette().placeholderText().color())
                painter.drawText(
                    self.viewport().rect(), Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, self._empty_text
                )
