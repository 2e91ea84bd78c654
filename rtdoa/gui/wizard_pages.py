"""The calibration wizard's three pages."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyqtgraph as pg
from numpy.typing import ArrayLike
from PySide6.QtWidgets import (
    QComboBox,
    QFormLayout,
    QGridLayout,
    QHBoxLayout,
    QLineEdit,
    QProgressBar,
    QPushButton,
    QWidget,
)

from rtdoa.arrays.calibration import Calibration
from rtdoa.arrays.geometry import MicArray
from rtdoa.audio.devices import list_devices
from rtdoa.calibrate.plan import MARK_STEP_DEG, SMALLEST_STEP_DEG, TABLE_STEP_DEG, Plan, default_range_deg
from rtdoa.calibrate.walk import Prompt
from rtdoa.errors import RtdoaError
from rtdoa.gui.dial import TargetDial
from rtdoa.gui.plots import Plot
from rtdoa.gui.theme import Theme
from rtdoa.gui.widgets import NumberBox, add_row, plain_label
from rtdoa.outputs.colours import SOURCE_COLOURS

DEFAULT_OUTPUT, PHONE = "The default output", "A phone (export the signal for it)"
SLOW_TURN, STEPS = (
    "One slow turn, stopping at marks (under 3 minutes)",
    "Step by step, coarse to fine (finish any time)",
)
CURVES = "Bare geometry", "Calibrated"


class SetupPage(QWidget):
    def __init__(self, array: MicArray) -> None:
        super().__init__()
        self._array, self.way, self.output = array, QComboBox(), QComboBox()
        self.way.addItems([SLOW_TURN, STEPS])
        self.step = NumberBox(SMALLEST_STEP_DEG, 72, MARK_STEP_DEG, "°", 1)
        self.way.currentTextChanged.connect(
            lambda way: self.step.setValue(TABLE_STEP_DEG if way == STEPS else MARK_STEP_DEG)
        )
        self.first, self.last = (NumberBox(-360, 720, end_deg, "°") for end_deg in default_range_deg(array))
        self.output.addItems([DEFAULT_OUTPUT, PHONE])
        self.command = QLineEdit(placeholderText="Optional, such as: turn-to {azimuth}")
        self.signal, self.protractor = QPushButton("Export the signal…"), QPushButton("Save a protractor to print…")
        form, files = QFormLayout(self), QHBoxLayout()
        rows = {"How": self.way, "Stop every": self.step, "From": self.first, "To": self.last}
        for label, widget in (rows | {"Play through": self.output, "Turntable": self.command}).items():
            add_row(form, label, widget)
        files.addWidget(self.signal)
        files.addWidget(self.protractor)
        form.addRow(files)

    def plan(self, device: str) -> Plan:
        range_deg, slow = (self.first.value(), self.last.value()), self.way.currentText() == SLOW_TURN
        return Plan.of(self._array, device, self.step.value(), range_deg, continuous=slow)


class WalkPage(QWidget):
    def __init__(self, array: MicArray, theme: Theme) -> None:
        super().__init__()
        self.dial, self.bar, self.text = TargetDial(theme, "loudspeaker"), QProgressBar(), plain_label()
        self.dial.set_look(theme, array)
        self.bar.setAccessibleName("Progress")
        self._errors = _ErrorPlot(theme, "Error so far", "Positions")
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.addWidget(self.dial, 0, 0)
        grid.addWidget(self._errors, 0, 1)
        grid.addWidget(self.text, 1, 0, 1, 2)
        grid.addWidget(self.bar, 2, 0, 1, 2)
        for column in range(2):
            grid.setColumnStretch(column, 1)
        grid.setRowStretch(0, 1)

    def show_prompt(self, prompt: Prompt) -> None:
        dial = self.dial
        dial.target_deg, dial.done_deg, dial.passed_deg = prompt.azimuth_deg, prompt.taken_deg, prompt.passed_deg
        dial.update()
        self.show_progress(prompt.progress, len(prompt.taken_deg), prompt.total)
        counts, *errors_deg = zip(*prompt.errors_deg, strict=True) if prompt.errors_deg else ((), (), ())
        self._errors.show_curves(counts, errors_deg)
        self._errors.setRange(
            xRange=(0, max(12, len(prompt.taken_deg))), yRange=(0, 1.4 * max([1, *errors_deg[0], *errors_deg[1]]))
        )

    def show_progress(self, text: str, done: int, total: int) -> None:
        self.text.setText(text)
        self.bar.setRange(0, total)
        self.bar.setValue(done)


class _ErrorPlot(Plot):
    def __init__(self, theme: Theme, name: str, bottom: str) -> None:
        super().__init__(name, "The error of fits at angles that they left out.", left="Error (°)", bottom=bottom)
        self.set_theme(theme)
        self.addLegend(offset=(-5, 5), labelTextColor=theme.text)
        self._curves = [
            self.plot(
                pen=pg.mkPen(colour, width=2), name=name, symbol="o", symbolSize=5, symbolBrush=colour, symbolPen=None
            )
            for name, colour in zip(CURVES, SOURCE_COLOURS, strict=False)
        ]

    def show_curves(self, along: ArrayLike, errors_deg: Sequence[ArrayLike]) -> None:
        for curve, values in zip(self._curves, errors_deg, strict=True):
            curve.setData(np.asarray(along), np.asarray(values))


class ResultPage(_ErrorPlot):
    def __init__(self, theme: Theme) -> None:
        super().__init__(theme, "Error by azimuth", "Azimuth (°)")

    def show_calibration(self, calibration: Calibration) -> None:
        azimuths_deg = calibration.azimuths_deg
        gaps_deg = np.diff(azimuths_deg, append=azimuths_deg[0] + 360)
        if gaps_deg.max() > max(2 * gaps_deg[-1], 90):  # an arc through 0 is drawn in one piece
            azimuths_deg = azimuths_deg - 360 * (azimuths_deg > azimuths_deg[gaps_deg.argmax()])
        order, errors_deg = (
            azimuths_deg.argsort(kind="stable"),
            (calibration.errors_before_deg, calibration.errors_after_deg),
        )
        self.show_curves(azimuths_deg[order], [each[order] for each in errors_deg])
        self.autoRange()


def output_names() -> list[str]:
    with suppress(RtdoaError):
        return list(dict.fromkeys(device.name for device in list_devices("output")))
    return []
