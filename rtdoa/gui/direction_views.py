"""The map, and the camera's picture. A click in either aims the listener in both angles."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen, QPixmap, QPolygonF, QResizeEvent
from PySide6.QtWidgets import QWidget

from rtdoa.arrays.beamformer.guide import fixed_direction
from rtdoa.dsp.angles import angles_deg
from rtdoa.gui.overlay import RING_PX, Overlay
from rtdoa.gui.pointer import KeyboardPointer
from rtdoa.gui.theme import Theme, faded
from rtdoa.imaging.projections import Hemisphere, MapProjection, graticule
from rtdoa.report import Source
from rtdoa.video.frames import Frame

MAP_MARGIN_PX = 22


def fitted(aspect: float, room: QRectF) -> QRectF:
    area = QRectF(QPointF(), QSizeF(aspect, 1).scaled(room.size(), Qt.AspectRatioMode.KeepAspectRatio))
    area.moveCenter(room.center())
    return area


def as_image(pixels: np.ndarray) -> QImage:
    """It shares their memory."""
    return QImage(pixels.data, pixels.shape[1], pixels.shape[0], pixels.strides[0], QImage.Format.Format_RGB32)


def paint_graticule(painter: QPainter, area: QRectF, projection: MapProjection, theme: Theme) -> None:
    def point(place: np.ndarray) -> QPointF:
        return area.topLeft() + QPointF(place[0] * area.width(), place[1] * area.height())

    lines, labels = graticule(projection)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QColor(theme.grid))
    for line in lines:
        for piece in np.split(line, np.flatnonzero(np.isnan(line[:, 0]))):
            painter.drawPolyline(QPolygonF([point(place) for place in piece if np.isfinite(place[0])]))
    painter.setPen(QColor(theme.dim))
    (painter.drawEllipse if isinstance(projection, Hemisphere) else painter.drawRect)(area)
    for place, text in labels:
        outwards = (place - 0.5) * (abs(np.hypot(*(place - 0.5)) - 0.5) < 0.01) * isinstance(projection, Hemisphere)
        at = point(place) + QPointF(*(outwards * (36, 24)))
        painter.drawText(QRectF(at - QPointF(30, 10), QSizeF(60, 20)), Qt.AlignmentFlag.AlignCenter, text)


class _DirectionView(QWidget):
    picked = Signal(object)  # a source, or a fixed direction as a source
    chosen = Signal(int)  # an id, to name, merge or hide
    clicked = Signal(object)  # a place

    def __init__(self, name: str, theme: Theme) -> None:
        super().__init__()
        self.theme, self.area = theme, QRectF(0, 0, 1, 1)
        self.overlay: Overlay | None = None
        self.target: Source | None = None
        self.setMinimumSize(200, 140)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        KeyboardPointer(self, name)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        size_px = np.array([self.area.width(), self.area.height()])
        place = np.array((event.position() - self.area.topLeft()).toTuple()) / size_px
        if np.abs(place - 0.5).max() > 0.5:
            return
        self.clicked.emit(place)
        if self.overlay is None or np.isnan(direction := self.overlay.direction_at(place)).any():
            return
        sources = self.overlay.report.sources
        gaps_px = np.nan_to_num(np.linalg.norm((self.overlay.place_of(sources) - place) * size_px, axis=1), nan=np.inf)
        source = sources[gaps_px.argmin()] if gaps_px.min(initial=np.inf) < 2 * RING_PX else None
        if event.button() == Qt.MouseButton.LeftButton:
            self.picked.emit(source or fixed_direction(*(round(float(angle), 1) for angle in angles_deg(direction))))
        elif source:
            self.chosen.emit(source.id)

    def _paint_overlay(self, painter: QPainter, scale_at: QPointF) -> None:
        if self.overlay:
            self.overlay.paint(painter, self.area, self.target)
            self.overlay.paint_scale(painter, scale_at)


class MapView(_DirectionView):
    def __init__(self, theme: Theme) -> None:
        super().__init__("Map of azimuth and elevation", theme)
        self._projection: MapProjection | None = None
        self._face: QPixmap | None = None
        self.setToolTip(
            "Where sound comes from, in azimuth and elevation (↑ and ↓). Rings are sources, and dots their trails.\n"
            "Click a source or any direction to listen to it. Right-click a source to name it."
        )

    def set_look(self, theme: Theme, projection: MapProjection | None) -> None:
        self.theme, self._projection = theme, projection
        self._fit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._face is None or self._face.devicePixelRatio() != self.devicePixelRatioF():
            self._face = self._draw_face()
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._face)
            self._paint_overlay(painter, QPointF(4, self.height() - 4))

    def _fit(self) -> None:
        """Not left to the next paint, as a click may come before it."""
        if self._projection:
            margins_px = (MAP_MARGIN_PX + 12, MAP_MARGIN_PX + 2, -MAP_MARGIN_PX - 12, -MAP_MARGIN_PX - 2)
            self.area = fitted(self._projection.aspect, QRectF(self.rect().adjusted(*margins_px)))
        self._face = None
        self.update()

    def _draw_face(self) -> QPixmap:
        face = QPixmap(self.size() * self.devicePixelRatioF())
        face.setDevicePixelRatio(self.devicePixelRatioF())
        face.fill(QColor(self.theme.panel))
        if projection := self._projection:
            with QPainter(face) as painter:
                painter.setFont(self.font())
                paint_graticule(painter, self.area, projection, self.theme)
                painter.drawText(QPointF(6, 16), projection.title)
        return face


class CameraView(_DirectionView):
    def __init__(self, theme: Theme) -> None:
        super().__init__("Camera", theme)
        self.frame: Frame | None = None
        self.hint = ""
        self.marks: list[np.ndarray] = []  # places, while aligning

    def show_frame(self, frame: Frame | None, hint: str) -> None:
        if frame is not self.frame or hint != self.hint:
            self.frame, self.hint = frame, hint
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(self.theme.panel))
            painter.setPen(QColor(self.theme.dim))
            if self.frame is None:
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.rect().adjusted(20, 0, -20, 0), flags, self.hint)
                return
            self.area = fitted(self.frame.aspect, QRectF(self.rect()))
            painter.drawImage(self.area, as_image(self.frame.pixels))
            self._paint_overlay(painter, self.area.bottomLeft() + QPointF(4, -4))
            painter.setPen(QPen(QColor("white"), 2))
            for x, y in self.marks:
                painter.drawEllipse(self.area.topLeft() + QPointF(x * self.area.width(), y * self.area.height()), 6, 6)
            if self.hint:
                strip = QRectF(self.area.topLeft(), QSizeF(self.area.width(), 24))
                painter.fillRect(strip, faded("black", 170))
                painter.drawText(strip, Qt.AlignmentFlag.AlignCenter, self.hint)
