"""The table of sources."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QTableWidget, QTableWidgetItem

from rtdoa.gui.pointer import CLICKS
from rtdoa.outputs.colours import source_colour
from rtdoa.report import Source

COLUMNS = {
    "Source": "An id that lasts while a source keeps its place. Click a row to listen, and right-click to name it.",
    "Azimuth": "Degrees counter-clockwise from the zero direction, seen from above.",
    "Elevation": "Degrees above the horizontal. Blank where the array or the mode cannot tell.",
    "Confidence": "The chance that a source lies within 10° of this bearing.",
    "Level": "The source's own level at the array, in dBFS.",
    "Speech": "The chance that it is a voice. Only the mode for any sound can tell.",
}
FORMS = {
    "azimuth": "{:.1f}°",
    "elevation": "{:z.0f}°",
    "confidence": "{:.2f}",
    "level": "{:.0f} dB",
    "speech": "{:.2f}",
}


class PlainTable(QTableWidget):
    """Only for reading. `columns` are the headings, with their tool tips."""

    def __init__(self, title: str, columns: dict[str, str]) -> None:
        super().__init__(0, len(columns))
        self.empty_text = ""
        for column, (name, tip) in enumerate(columns.items()):
            heading = QTableWidgetItem(name)
            heading.setToolTip(tip)
            self.setHorizontalHeaderItem(column, heading)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(21)
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.setSelectionMode(QAbstractItemView.SelectionMode.NoSelection)
        self.setAccessibleName(title)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setTabKeyNavigation(False)
        self.setMinimumHeight(66)
        self.setFrameShape(self.Shape.NoFrame)
        self.setShowGrid(False)
        self.setWordWrap(False)

    def set_cell(self, row: int, column: int, text: str, swatch: QColor | None = None) -> None:
        if (item := self.item(row, column)) is None:
            self.setItem(row, column, item := QTableWidgetItem())
            if swatch is None:
                item.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
        item.setData(Qt.ItemDataRole.DecorationRole, swatch)
        item.setText(text)

    def use_row(self, row: int, *, to_name: bool) -> None:
        """What Enter and F2 do."""

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in CLICKS and self.rowCount():
            self.use_row(max(0, self.currentRow()), to_name=event.key() == Qt.Key.Key_F2)
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.rowCount():
            with QPainter(self.viewport()) as painter:
                painter.setPen(self.palette().placeholderText().color())
                painter.drawText(
                    self.viewport().rect(), Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, self.empty_text
                )


class SourceTable(PlainTable):
    picked = Signal(object)  # a source, to listen to
    chosen = Signal(int)  # an id, to name, merge or hide

    def __init__(self) -> None:
        super().__init__("Sources", COLUMNS)
        self.sources: list[Source] = []
        header = self.horizontalHeader()
        for column in range(1, len(COLUMNS)):
            widest_px = max(header.sectionSizeHint(column), self.fontMetrics().horizontalAdvance("-100 dB") + 8)
            self.setColumnWidth(column, widest_px)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.setMinimumWidth(sum(map(self.columnWidth, range(1, len(COLUMNS)))) + 60)

    def show_sources(self, sources: list[Source], empty_text: str) -> None:
        if (sources, empty_text) == (self.sources, self.empty_text):
            return
        self.sources, self.empty_text = sources, empty_text
        self.setRowCount(len(sources))
        for row, source in enumerate(sources):
            self.set_cell(row, 0, source.name or str(source.id), QColor(source_colour(source.id)))
            for column, (field, form) in enumerate(FORMS.items(), 1):
                self.set_cell(row, column, "" if (value := getattr(source, field)) is None else form.format(value))
        self.viewport().update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (row := self.rowAt(round(event.position().y()))) >= 0:
            self.use_row(row, to_name=event.button() == Qt.MouseButton.RightButton)

    def use_row(self, row: int, *, to_name: bool) -> None:
        if to_name:
            self.chosen.emit(self.sources[row].id)
        else:
            self.picked.emit(self.sources[row])
