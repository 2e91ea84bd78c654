"""A compass dial with the array at its centre: a full circle, or a line's half."""

import math
from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen, QPixmap, QPolygonF, QResizeEvent
from PySide6.QtWidgets import QWidget

from rtdoa.arrays.geometry import MicArray
from rtdoa.dsp.angles import unit_vectors
from rtdoa.gui.theme import Theme
from rtdoa.outputs.colours import SOURCE_COLOURS

MARGIN_PX = 46
HUB = 0.24  # of the radius; the microphones are drawn inside it


class Dial(QWidget):
    """Draws its face once, into a picture; subclasses draw what moves in `paint_over`."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.theme = theme
        self.array: MicArray | None = None
        self.sector_deg: tuple[float, float] = 0, 360  # where the dial starts, and how far it runs
        self.centre, self.radius = QPointF(), 1.0
        self._face: QPixmap | None = None
        self.setMinimumSize(200, 160)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)

    def set_look(self, theme: Theme, array: MicArray | None) -> None:
        self.theme, self.array, self._face = theme, array, None
        self.sector_deg = array.coverage.span_deg if array else (0, 360)
        self.update()

    def point(self, azimuth_deg: float, share: float, beyond_px: float = 0) -> QPointF:
        angle, reach = math.radians(azimuth_deg), share * self.radius + beyond_px
        return QPointF(self.centre.x() + reach * math.cos(angle), self.centre.y() - reach * math.sin(angle))

    def label(self, painter: QPainter, at: QPointF, text: str) -> None:
        painter.drawText(QRectF(at.x() - 60, at.y() - 20, 120, 40), Qt.AlignmentFlag.AlignCenter, text)

    def paint_over(self, painter: QPainter) -> None:
        """Nothing moves on a bare dial."""

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._face = None

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._face is None or self._face.devicePixelRatio() != self.devicePixelRatioF():
            self._face = self._draw_face()
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._face)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self.paint_over(painter)

    def _fit(self) -> None:
        start_deg, span_deg = self.sector_deg
        outline = np.r_[unit_vectors(start_deg + np.arange(span_deg + 1)), HUB * unit_vectors(np.arange(0, 360, 90))]
        low, high = outline[:, :2].min(axis=0), outline[:, :2].max(axis=0)
        self.radius = float(min((np.array([self.width(), self.height()]) - 2 * MARGIN_PX) / (high - low)))
        middle = self.radius * (low + high) / 2
        self.centre = QPointF(self.width() / 2 - middle[0], self.height() / 2 + middle[1])

    def _draw_face(self) -> QPixmap:
        self._fit()
        face = QPixmap(self.size() * self.devicePixelRatioF())
        face.setDevicePixelRatio(self.devicePixelRatioF())
        face.fill(QColor(self.theme.panel))
        start_deg, span_deg = self.sector_deg
        with QPainter(face) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setFont(self.font())
            for share in np.linspace(HUB, 1, 5):
                painter.setPen(QPen(QColor(self.theme.dim if share == 1 else self.theme.grid), 1))
                painter.drawPolyline(QPolygonF([self.point(start_deg + a, share) for a in range(int(span_deg) + 1)]))
            for azimuth in range(math.ceil(start_deg / 10) * 10, int(start_deg + min(span_deg, 359)) + 1, 10):
                painter.setPen(QPen(QColor(self.theme.grid), 1))
                painter.drawLine(self.point(azimuth, 0.97 if azimuth % 30 else HUB), self.point(azimuth, 1))
                if azimuth % 30 == 0:
                    painter.setPen(QColor(self.theme.dim if azimuth % 360 else self.theme.text))
                    self.label(painter, self.point(azimuth, 1, 25), f"{azimuth % 360}°")
            self._draw_array(painter)
        return face

    def _draw_array(self, painter: QPainter) -> None:
        painter.setPen(QPen(QColor(self.theme.text), 1.5))
        painter.setBrush(QColor(self.theme.text))
        tip = self.point(0, HUB, 22)
        painter.drawLine(self.point(0, HUB), tip)
        painter.drawPolygon(QPolygonF([tip, tip + QPointF(-7, -3.5), tip + QPointF(-7, 3.5)]))
        if self.array is None or self.array.ambisonics:
            return
        plan = self.array.room_positions[:, :2]
        plan = plan * (0.72 * HUB * self.radius / np.linalg.norm(plan, axis=1).max())
        apart_px = np.linalg.norm(plan[:, None] - plan, axis=2) + 1e3 * np.eye(len(plan))
        size_px = float(np.clip(apart_px.min() / 2 - 0.5, 2, 7))
        font = self.font()
        font.setPixelSize(9)
        painter.setFont(font)
        for (x, y), channel in zip(plan, self.array.channels, strict=True):
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(self.theme.dim))
            painter.drawEllipse(self.centre + QPointF(x, -y), size_px, size_px)
            if size_px > 5:
                painter.setPen(QColor(self.theme.panel))
                self.label(painter, self.centre + QPointF(x, -y), str(channel))


class TargetDial(Dial):
    """Where a sound should come from, as the array sees it, and the angles already taken."""

    def __init__(self, theme: Theme, what: str) -> None:
        super().__init__(theme)
        self._what = what
        self.setAccessibleName(f"Where {what} should be")
        self.target_deg: float | None = None
        self.done_deg: Sequence[float] = ()
        self.passed_deg: Sequence[float] = ()

    def paint_over(self, painter: QPainter) -> None:
        for azimuths_deg, width_px, inner in ((self.passed_deg, 1.5, 0.95), (self.done_deg, 3, 0.88)):
            painter.setPen(QPen(QColor(SOURCE_COLOURS[2]), width_px))
            for azimuth in azimuths_deg:
                painter.drawLine(self.point(azimuth, inner), self.point(azimuth, 1))
        if self.target_deg is not None:
            painter.setPen(QPen(QColor(SOURCE_COLOURS[0]), 3))
            painter.setBrush(QColor(SOURCE_COLOURS[0]))
            painter.drawLine(self.point(self.target_deg, HUB), self.point(self.target_deg, 1))
            painter.drawEllipse(self.point(self.target_deg, 1), 7, 7)
            painter.setPen(QColor(self.theme.text))
            self.label(painter, self.point(self.target_deg + 24, 0.62), self._what)
