"""The array editor: a line, a ring, a grid or free positions, with a drawing and the band that it resolves."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QGridLayout,
    QHeaderView,
    QLineEdit,
    QSpinBox,
    QTableWidget,
    QTableWidgetItem,
    QWidget,
)

from rtdoa.arrays import layouts
from rtdoa.arrays.catalogue import as_own, fingerprint, own_path
from rtdoa.arrays.geometry import MAX_MICROPHONES, MIN_MICROPHONES, SOUND_SPEEDS_M_S, MicArray
from rtdoa.arrays.spreadsheet import number_in
from rtdoa.errors import RtdoaError
from rtdoa.gui.controller import EngineController
from rtdoa.gui.plots import Plot
from rtdoa.gui.theme import Theme
from rtdoa.gui.widgets import NumberBox, add_row, plain_label, resize_within_screen

SHAPES = LINE, RING, GRID, FREE = "Line", "Ring", "Grid", "Free"
BODIES = {"In open air": None, "On a rigid sphere": "sphere"}
COLUMNS = ("Channel", "x (mm)", "y (mm)", "z (mm)")


class Drawing(Plot):
    def __init__(self, theme: Theme) -> None:
        super().__init__(
            "Drawing of the array",
            "The array in its own frame, seen from +z. Numbers are channels.",
            left=COLUMNS[2],
            bottom=COLUMNS[1],
        )
        self._theme = theme
        self.set_theme(theme)
        self.setAspectLocked(True)
        self.showGrid(True, True, 0.4)
        for side in ("left", "bottom"):
            self.getAxis(side).setStyle(hideOverlappingLabels=True, maxTickLevel=1)
            self.getAxis(side).setZValue(-1000)  # the grid goes under the microphones

    def show_array(self, array: MicArray) -> None:
        self.clear()
        plan_mm = 1000 * array.positions[:, :2]
        self.addItem(pg.ScatterPlotItem(pos=plan_mm, size=22, pen=None, brush=self._theme.accent))
        for place_mm, channel in zip(plan_mm, array.channels, strict=True):
            self.addItem(label := pg.TextItem(str(channel), self._theme.window, anchor=(0.5, 0.5)))
            label.setPos(*place_mm)
        margin_mm = 130 * array.aperture_m
        self.setRange(
            **{
                f"{axis}Range": (min(v) - margin_mm, max(v) + margin_mm)
                for axis, v in zip("xy", plan_mm.T, strict=True)
            }
        )


class ArrayEditor(QDialog):
    """The table is the array. A regular layout fills it, and typing a position makes the layout free."""

    def __init__(self, parent: QWidget, controller: EngineController, theme: Theme) -> None:
        super().__init__(parent)
        self._controller, self._theme = controller, theme
        drawn = (
            controller.engine.setup.array
            if controller.engine and not controller.engine.setup.array.ambisonics
            else None
        )
        self._start = drawn or MicArray.from_positions(layouts.ring(4, 0.032))
        self.array: MicArray | None = None
        self.setWindowTitle("Array editor")
        resize_within_screen(self, 820, 560)
        # A recording must not change a device's array.
        taken = controller.player and own_path(self._start.name).exists()
        self.name, self.shape = QLineEdit(as_own(self._start).name + " (replay)" * bool(taken)), QComboBox()
        self.shape.addItems(SHAPES)
        self.shape.setCurrentText(FREE if drawn else RING)
        self.count = QSpinBox(minimum=MIN_MICROPHONES, maximum=MAX_MICROPHONES, value=len(self._start))
        self.columns, self.rows = (QSpinBox(minimum=2, maximum=MAX_MICROPHONES // 2, value=2) for _ in range(2))
        self.spacing, self.diameter = NumberBox(1, 10_000, 40, " mm", 1), NumberBox(2, 10_000, 64, " mm", 1)
        self.clockwise, self.centre = QCheckBox("Channels run clockwise"), QCheckBox("The first is in the centre")
        self.first_channel = QSpinBox(maximum=63, value=min(self._start.channels))
        self.body, self.sound_speed = QComboBox(), NumberBox(*SOUND_SPEEDS_M_S, self._start.sound_speed_m_s, " m/s", 1)
        self.body.addItems(list(BODIES))
        self.body.setCurrentIndex(list(BODIES.values()).index(self._start.body))
        self._fields: dict[QWidget, tuple[str, tuple[str, ...]]] = {
            self.name: ("Name", SHAPES),
            self.shape: ("Layout", SHAPES),
            self.count: ("Microphones", (LINE, RING, FREE)),
            self.columns: ("Columns", (GRID,)),
            self.rows: ("Rows", (GRID,)),
            self.spacing: ("Spacing", (LINE, GRID)),
            self.diameter: ("Diameter", (RING,)),
            self.clockwise: ("", (RING,)),
            self.centre: ("", (RING,)),
            self.first_channel: ("First channel, from 0", (LINE, RING, GRID)),
            self.body: ("Microphones are", (RING, FREE)),
            self.sound_speed: ("Speed of sound", SHAPES),
        }
        self.table, self.drawing, self.verdict = QTableWidget(0, len(COLUMNS)), Drawing(theme), plain_label()
        self._lay_out()
        self._fill(self._start.positions, list(self._start.channels))
        self._reshape()
        for box in (self.count, self.columns, self.rows, self.spacing, self.diameter, self.first_channel):
            box.valueChanged.connect(self._reshape)
        self.sound_speed.valueChanged.connect(self._reshape)
        for changed in (
            self.shape.currentIndexChanged,
            self.body.currentIndexChanged,
            self.clockwise.toggled,
            self.centre.toggled,
        ):
            changed.connect(self._reshape)
        self.table.cellChanged.connect(self._typed)

    def accept(self) -> None:
        if self.array:
            self._controller.keep_array(replace(self.array, name=self.name.text().strip() or "My array"))
            super().accept()

    def _lay_out(self) -> None:
        self._form, whole = QFormLayout(), QGridLayout(self)
        for widget, (label, _) in self._fields.items():
            add_row(self._form, label, widget)
        self.table.setHorizontalHeaderLabels(COLUMNS)
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.table.setAccessibleName("Positions")
        self.table.setTabKeyNavigation(False)
        self.table.verticalHeader().hide()
        self.table.verticalHeader().setDefaultSectionSize(22)
        self.verdict.setMinimumHeight(56)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.save = buttons.addButton("Save and use", QDialogButtonBox.ButtonRole.AcceptRole)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        whole.addLayout(self._form, 0, 0)
        whole.addWidget(self.table, 1, 0, 2, 1)
        whole.addWidget(self.drawing, 0, 1, 2, 1)
        whole.addWidget(self.verdict, 2, 1)
        whole.addWidget(buttons, 3, 0, 1, 2)
        whole.setColumnStretch(0, 2)
        whole.setColumnStretch(1, 3)
        whole.setRowStretch(1, 1)

    def _reshape(self, *_: object) -> None:
        shape, count, spacing_m = self.shape.currentText(), self.count.value(), self.spacing.value() / 1000
        for widget, (_label, shapes) in self._fields.items():
            self._form.setRowVisible(widget, shape in shapes)
        if shape == FREE:
            self.table.setRowCount(count)
        else:
            turning = {"clockwise": self.clockwise.isChecked(), "centre": self.centre.isChecked()}
            positions = {
                LINE: layouts.line(count, spacing_m),
                RING: layouts.ring(count - turning["centre"], self.diameter.value() / 2000, **turning),
                GRID: layouts.grid(self.columns.value(), self.rows.value(), spacing_m),
            }[shape]
            self._fill(positions, [self.first_channel.value() + at for at in range(len(positions))])
        self._read()

    def _fill(self, positions_m: np.ndarray, channels: list[int]) -> None:
        for widget in (self.table, self.count):
            widget.blockSignals(True)
        self.table.setRowCount(len(channels))
        self.count.setValue(len(channels))
        for row, values in enumerate(np.c_[channels, (1000 * positions_m).round(3) + 0.0]):
            for column, value in enumerate(values):
                self.table.setItem(row, column, QTableWidgetItem(f"{value:.7g}"))
        for widget in (self.table, self.count):
            widget.blockSignals(False)

    def _typed(self, _row: int, _column: int) -> None:
        self.shape.setCurrentText(FREE)
        self._read()

    def _read(self) -> None:
        try:
            rows = [[self._cell(row, at) for at in range(len(COLUMNS))] for row in range(self.table.rowCount())]
            drawn = MicArray.from_positions((np.array(rows)[:, 1:] / 1000).round(6), [int(row[0]) for row in rows])
            body: Any = BODIES[self.body.currentText()] if self._form.isRowVisible(self.body) else None
            measured = self._start.measured if not body and fingerprint(drawn) == fingerprint(self._start) else None
            kind = {"body": body, "measured": measured, "sound_speed_m_s": self.sound_speed.value()}
            self.array = replace(drawn, **kind).posed(self._start.pose)
        except RtdoaError as error:
            self.array, text = None, error.cause
        else:
            text = f"It hears {self.array.coverage}, and resolves {self.array.band_summary}"
            if self._start.measured and not measured:
                text += " The saved array has only these positions, and not the measured responses."
            self.drawing.show_array(self.array)
        self.verdict.setText(text)
        self.verdict.setStyleSheet(f"color: {self._theme.text if self.array else self._theme.alarm}")
        self.save.setEnabled(self.array is not None)

    def _cell(self, row: int, column: int) -> float:
        item = self.table.item(row, column)
        text = item.text().strip() if item else ""
        value = 0.0 if column == len(COLUMNS) - 1 and not text else number_in(text)
        if value is None or text[-1:].isalpha() or (column == 0 and not value.is_integer()):
            raise RtdoaError(f"Row {row + 1} needs a {'whole ' * (column == 0)}number under {COLUMNS[column]}.")
        return value
