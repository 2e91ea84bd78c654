"""A level meter for each microphone."""

import math

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from rtdoa.engine.meter import Levels
from rtdoa.gui.theme import Theme

FLOOR_DB = -100  # raw microphones read about -85 in a quiet room
SCALE_PX, TEXT_PX, LABEL_PX = 38, 17, 16


class LevelMeters(QWidget):
    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.theme = theme
        self.levels: Levels | None = None
        self._channels: tuple[int, ...] = ()
        self.setMinimumSize(150, 60)
        self.setAccessibleName("Levels")
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setToolTip(
            "Each microphone's level in dB below full scale, by channel.\n"
            "▲ is clipping: lower the input's gain. ✕ is dead: silent, or 30 dB below the others."
        )

    def show_levels(self, levels: Levels | None, channels: tuple[int, ...]) -> None:
        self.levels, self._channels = levels, channels
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        centred, theme = Qt.AlignmentFlag.AlignCenter, self.theme
        top, height = TEXT_PX, self.height() - 2 * TEXT_PX - 2
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.panel))
            font = self.font()
            font.setPixelSize(10)
            painter.setFont(font)
            painter.setPen(QColor(theme.dim))
            for level_db in (0, -50, -100):
                box = QRectF(0, top + height * level_db / FLOOR_DB - 8, SCALE_PX, 16)
                painter.drawText(box, centred, f"−{-level_db}" if level_db else "0 dB")
            if self.levels is None:
                return
            width = min(44.0, (self.width() - SCALE_PX - 8) / len(self._channels))
            marks = zip(self._channels, self.levels.rms_db, self.levels.clipping, self.levels.dead, strict=True)
            for index, (channel, level_db, clipping, dead) in enumerate(marks):
                left, filled = SCALE_PX + index * width, height * min(1, max(0, 1 - level_db / FLOOR_DB))
                painter.fillRect(QRectF(left + 0.15 * width, top, 0.7 * width, height), QColor(theme.window))
                bar = QRectF(left + 0.15 * width, top + height - filled, 0.7 * width, filled)
                painter.fillRect(bar, QColor(theme.alarm if clipping else theme.accent))
                painter.setPen(QColor(theme.alarm if clipping or dead else theme.dim))
                if index % math.ceil(LABEL_PX / width) == 0:
                    painter.drawText(QRectF(left - 6, top + height, width + 12, TEXT_PX), centred, str(channel))
                if clipping or dead:
                    painter.drawText(QRectF(left - 6, 0, width + 12, TEXT_PX), centred, "▲" if clipping else "✕")
