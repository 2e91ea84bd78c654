"""A site from above: its arrays, their bearings, and the positions with their trails."""

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImageReader, QPainter, QPaintEvent, QPen, QPixmap, QResizeEvent
from PySide6.QtWidgets import QWidget

from rtdoa.gui.theme import Theme, faded
from rtdoa.outputs.colours import source_colour
from rtdoa.sites.playback import TRAIL_S
from rtdoa.sites.report import WORKING, Hearing, Position, SiteReport
from rtdoa.sites.site import Site, Station

MARGIN_M, MARGIN_PX, LEAST_GRID_PX, MARKER_PX = 1.2, 26, 45, 11
PICTURE_FORMATS = (b"png", b"jpeg", b"jpg", b"bmp", b"webp")  # not SVG, which may refer to other files


class FloorPlan(QWidget):
    def __init__(self, site: Site, theme: Theme) -> None:
        super().__init__()
        self.site, self.theme, self.reports, self.problem = site, theme, list[SiteReport](), ""
        self.setAccessibleName("Floor plan")
        self.setToolTip(
            "Squares are the arrays, and lines their bearings. A disc is a source: it is paler the less sure it is,\n"
            "and the ring round it shows how far off it may be."
        )
        self.setMinimumSize(260, 200)
        places_m = np.array([station.at_m[:2] for station in site.stations])
        self._span_m = QRectF(QPointF(*places_m.min(axis=0) - MARGIN_M), QPointF(*places_m.max(axis=0) + MARGIN_M))
        self._picture, self._picture_m, self._face = self._read_picture(), QRectF(), QPixmap()
        if not self._picture.isNull():
            width_m = site.file.picture_width or 0
            height_m = width_m * self._picture.height() / self._picture.width()
            self._picture_m = QRectF(*site.file.picture_at, width_m, height_m)
            inner_m = self._span_m.adjusted(MARGIN_M / 2, MARGIN_M / 2, -MARGIN_M / 2, -MARGIN_M / 2)
            self._span_m = self._picture_m.united(inner_m)

    @property
    def scale(self) -> float:
        """Pixels a metre."""
        room = self.rect().adjusted(MARGIN_PX, MARGIN_PX, -MARGIN_PX, -MARGIN_PX)
        return min(room.width() / self._span_m.width(), room.height() / self._span_m.height())

    def pixel(self, x_m: float, y_m: float) -> QPointF:
        middle_m, scale = self._span_m.center(), self.scale
        return QPointF(
            self.width() / 2 + scale * (x_m - middle_m.x()), self.height() / 2 - scale * (y_m - middle_m.y())
        )

    def set_theme(self, theme: Theme) -> None:
        self.theme, self._face = theme, QPixmap()
        self.update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._face = QPixmap()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._face.isNull():
            self._face = self._draw_face()
        hearings = self.reports[-1].arrays if self.reports else [Hearing("waiting", [])] * len(self.site.stations)
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._face)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for station, hearing in zip(self.site.stations, hearings, strict=True):
                self._paint_station(painter, station, hearing)
            painter.setPen(Qt.PenStyle.NoPen)
            for report in self.reports[::-2][::-1]:
                for position in report.positions:
                    strength = position.confidence * max(0, 1 - (self.reports[-1].time - report.time) / TRAIL_S)
                    painter.setBrush(faded(source_colour(position.id), round(220 * min(strength, 1))))
                    painter.drawEllipse(self.pixel(position.x, position.y), 2.5, 2.5)
            for position in self.reports[-1].positions if self.reports else ():
                self._paint_position(painter, position)

    def _read_picture(self) -> QPixmap:
        if not (path := self.site.file.picture):
            return QPixmap()
        reader = QImageReader(path)
        reader.setAutoTransform(True)
        picture = QPixmap.fromImage(reader.read()) if reader.format().data() in PICTURE_FORMATS else QPixmap()
        self.problem = f"The picture {path} cannot be shown. Use PNG or JPEG." * picture.isNull()
        return picture

    def _draw_face(self) -> QPixmap:
        face = QPixmap(self.size() * self.devicePixelRatioF())
        face.setDevicePixelRatio(self.devicePixelRatioF())
        face.fill(QColor(self.theme.panel))
        step_m = next(s for s in np.outer(10.0 ** np.arange(-1, 8), [1, 2, 5]).flat if s * self.scale >= LEAST_GRID_PX)
        middle_m, half_m = self._span_m.center().toTuple(), np.array(self.size().toTuple()) / 2 / self.scale
        xs_m, ys_m = (
            step_m * np.arange(np.ceil((m - h) / step_m), (m + h) / step_m)
            for m, h in zip(middle_m, half_m, strict=True)
        )
        with QPainter(face) as painter:
            painter.setFont(self.font())
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.setOpacity(0.45)
            corners = (self.pixel(p.x(), p.y()) for p in (self._picture_m.bottomLeft(), self._picture_m.topRight()))
            painter.drawPixmap(QRectF(*corners), self._picture, QRectF(self._picture.rect()))
            painter.setOpacity(1)
            painter.setPen(QColor(self.theme.grid))
            painter.drawLines([QLineF(x := self.pixel(x_m, 0).x(), 0, x, self.height()) for x_m in xs_m])
            painter.drawLines([QLineF(0, y := self.pixel(0, y_m).y(), self.width(), y) for y_m in ys_m])
            painter.setPen(QColor(self.theme.dim))
            for x_m in xs_m[1:]:
                painter.drawText(QPointF(self.pixel(x_m, 0).x() + 3, self.height() - 5), f"{x_m:z.8g} m")
            for y_m in ys_m[1:]:
                painter.drawText(QPointF(4, self.pixel(0, y_m).y() - 3), f"{y_m:z.8g} m")
        return face

    def _paint_station(self, painter: QPainter, station: Station, hearing: Hearing) -> None:
        centre, works = self.pixel(*station.at_m[:2]), hearing.state in WORKING
        for source in hearing.sources:
            ray = QLineF.fromPolar(8 * self.scale, source.azimuth + station.entry.turn).translated(centre)
            painter.setPen(QPen(faded(self.theme.accent, round(150 * source.confidence)), 1.2))
            painter.drawLine(ray)
        colour = QColor(self.theme.text if works else self.theme.alarm)
        painter.setPen(QPen(colour, 2))
        painter.drawLine(QLineF.fromPolar(17, station.entry.turn).translated(centre))  # its own zero
        painter.setBrush(colour if works else QColor(self.theme.panel))
        painter.drawRect(QRectF(centre - QPointF(6, 6), centre + QPointF(6, 6)))
        text = station.name if hearing.state == "ok" else f"{station.name}: {hearing.state}"
        painter.drawText(QRectF(centre.x() - 120, centre.y() + 16, 240, 20), Qt.AlignmentFlag.AlignHCenter, text)

    def _paint_position(self, painter: QPainter, position: Position) -> None:
        centre, colour = self.pixel(position.x, position.y), source_colour(position.id)
        doubt_px = min(position.uncertainty * self.scale, self.width())
        painter.setPen(QPen(faded(colour, 160), 1))
        painter.setBrush(faded(colour, 30))
        painter.drawEllipse(centre, doubt_px, doubt_px)
        painter.setBrush(faded(colour, round(60 + 195 * min(max(position.confidence, 0), 1))))
        painter.drawEllipse(centre, MARKER_PX, MARKER_PX)
        painter.setPen(QColor("black" if position.confidence > 0.5 else self.theme.text))
        painter.drawText(
            QRectF(centre - QPointF(20, 20), centre + QPointF(20, 20)), Qt.AlignmentFlag.AlignCenter, str(position.id)
        )
