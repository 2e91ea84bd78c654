"""Small parts that several windows use."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QPolygonF, QValidator
from PySide6.QtWidgets import QDoubleSpinBox, QFormLayout, QLabel, QMenu, QWidget

TITLE_BAR_PX = 30


def plain_label(text: str = "") -> QLabel:
    """Shows any text as it is: device names and paths may look like markup."""
    return QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=True)


def polygon(points_px: np.ndarray) -> QPolygonF:
    """From (points, 2), with no Python object for each."""
    result: QPolygonF = pg.functions.create_qpolygonf(len(points_px))
    pg.functions.ndarray_from_qpolygonf(result)[:] = points_px
    return result


class NumberBox(QDoubleSpinBox):
    """Takes every digit that is typed, and then shows the nearest value allowed. Qt's own drops digits unseen."""

    def __init__(self, low: float, high: float, value: float, suffix: str, decimals: int = 0) -> None:
        super().__init__(decimals=decimals, minimum=low, maximum=high, value=value, suffix=suffix)

    def validate(self, text: str, position: int) -> Any:
        if (typed := self._typed(text)) is not None and not self.minimum() <= typed <= self.maximum():
            return QValidator.State.Intermediate, text, position
        return super().validate(text, position)

    def fixup(self, text: str) -> str:
        if (typed := self._typed(text)) is None:
            return text
        return self.textFromValue(min(max(typed, self.minimum()), self.maximum())) + self.suffix()

    def _typed(self, text: str) -> float | None:
        value, is_number = self.locale().toDouble(text.removesuffix(self.suffix()).strip())
        return value if is_number else None


def add_row(form: QFormLayout, label: str, widget: QWidget) -> None:
    widget.setAccessibleName(label)
    form.addRow(label, widget)


def add_action(menu: QMenu, text: str, shortcut: str, act: Callable[[], object], switch: str = "") -> QAction:
    """`switch` makes it a toggle, and is its tool tip."""
    action = menu.addAction(text)
    action.setShortcut(shortcut)
    action.setCheckable(bool(switch))
    action.setToolTip(f"{switch or text} ({shortcut})")
    action.triggered.connect(lambda _checked=False: act())
    return action


def resize_within_screen(window: QWidget, width_px: int, height_px: int) -> None:
    room = window.screen().availableSize() - QSize(0, TITLE_BAR_PX)
    window.resize(QSize(width_px, height_px).boundedTo(room))
