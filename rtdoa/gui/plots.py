"""The probability spectrum, and bearing against time."""

from collections.abc import Iterable

import numpy as np
import pyqtgraph as pg
from numpy.typing import ArrayLike
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent, QPen, QPixmap, QResizeEvent, qRgb

from rtdoa.engine.history import History
from rtdoa.gui.theme import Theme, faded
from rtdoa.gui.widgets import polygon
from rtdoa.outputs.colours import SOURCE_COLOURS
from rtdoa.report import SPECTRUM_AZIMUTHS_DEG, Report
from rtdoa.sessions.talkers import Talkers

ROWS, SHADES = 144, 200  # a bearing picture's rows over 360 degrees; values from SHADES up are sources' colours
type Span = tuple[float, float]  # where azimuths start, and how far they run
COLUMN_S, SHOWN_S, AXIS_PX = 0.05, 20, 24
_ROW_CELLS = np.rint((np.arange(ROWS) + 0.5) * len(SPECTRUM_AZIMUTHS_DEG) / ROWS).astype(int) % len(
    SPECTRUM_AZIMUTHS_DEG
)


class Plot(pg.PlotWidget):
    """A plot that holds still, in the theme's colours."""

    def __init__(self, name: str, tip: str, **labels: str) -> None:
        super().__init__(enableMenu=False)
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._labels = labels
        self.setMouseEnabled(False, False)
        self.hideButtons()
        self.disableAutoRange()
        self.setToolTip(tip)
        self.setMinimumHeight(60)
        self.setAcceptDrops(False)  # so that a dropped file reaches the window
        self.getPlotItem().setContentsMargins(4, 10, 20, 2)
        self.getAxis("left").setWidth(50)

    def set_theme(self, theme: Theme) -> None:
        self.setBackground(theme.panel)
        for side in ("left", "bottom"):
            axis = self.getAxis(side)
            axis.setPen(theme.grid)
            axis.setTextPen(theme.dim)
            axis.enableAutoSIPrefix(False)
            axis.setStyle(hideOverlappingLabels=False)  # or the labels at both ends are lost
            axis.setCacheMode(axis.CacheMode.DeviceCoordinateCache)
            if side in self._labels:
                axis.setLabel(self._labels[side], color=theme.dim)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if event and (label := self._labels.get("left")):  # none is better than half of one
            fits = self.height() > self.fontMetrics().horizontalAdvance(label) + AXIS_PX
            self.getAxis("left").label.setOpacity(fits)

    def show_seconds(self, shown_s: int) -> None:
        self.setXRange(-shown_s, 0, padding=0)
        self.getAxis("bottom").setTicks([[(-ago, f"−{ago} s" if ago else "now") for ago in range(0, shown_s, 5)]])

    def span_azimuths(self, side: str, sector_deg: Span, every_deg: int) -> None:
        start_deg, span_deg = sector_deg
        span = (0, 360) if start_deg % 360 + span_deg > 360 else (start_deg % 360, start_deg % 360 + span_deg)
        self.getAxis(side).setTicks([[(azimuth, f"{azimuth}°") for azimuth in range(0, 361, every_deg)]])
        (self.setXRange if side == "bottom" else self.setYRange)(*span, padding=0.01)


class LivePlot(Plot):
    """For what changes with every report. pyqtgraph draws the axes once, into a picture, and `paint_over` the rest."""

    def __init__(self, name: str, tip: str, **labels: str) -> None:
        self._face: QPixmap | None = None
        super().__init__(name, tip, **labels)
        self.scene().changed.connect(self._forget_face)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self._inside, self._origin_px, self._unit_px = QRectF(), np.zeros(2), np.ones(2)

    def pixels(self, points: ArrayLike) -> np.ndarray:
        """Where each (x, y) is in the widget."""
        return self._origin_px + self._unit_px * np.asarray(points)

    def paint_over(self, painter: QPainter) -> None:
        """Nothing moves on bare axes."""

    def update_inside(self) -> None:
        self.viewport().update(self._inside.toAlignedRect() if self._face else self.viewport().rect())

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._face is None or self._face.size() != self.size() * self.devicePixelRatioF():
            self._face = self._draw_face()
        with QPainter(self.viewport()) as painter:
            painter.drawPixmap(0, 0, self._face)
            painter.setClipRect(self._inside)
            self.paint_over(painter)

    def _forget_face(self) -> None:
        self._face = None
        self.viewport().update()

    def _draw_face(self) -> QPixmap:
        face = QPixmap(self.size() * self.devicePixelRatioF())
        face.setDevicePixelRatio(self.devicePixelRatioF())
        face.fill(self.backgroundBrush().color())
        with QPainter(face) as painter:
            self.render(painter, QRectF(self.rect()), self.rect())
        view = self.getViewBox().childGroup.deviceTransform(self.viewportTransform())
        self._origin_px, self._unit_px = np.array([view.dx(), view.dy()]), np.array([view.m11(), view.m22()])
        self._inside = view.mapRect(self.getViewBox().viewRect())
        return face


class SpectrumPlot(LivePlot):
    def __init__(self) -> None:
        super().__init__(
            "Probability by azimuth",
            "The chance that a source lies within 10° of each azimuth.\n"
            "A peak above the dashed threshold is reported, though beside a clear source it needs more.\n"
            "Sensitivity moves the threshold.",
            left="Probability",
        )
        self._threshold, self._colour = pg.InfiniteLine(angle=0), "black"
        self._outline = np.c_[np.r_[0, SPECTRUM_AZIMUTHS_DEG, 360, 360], np.zeros(len(SPECTRUM_AZIMUTHS_DEG) + 3)]
        self.addItem(self._threshold)
        self.setYRange(0, 1, padding=0.03)
        self.getAxis("left").setTicks([[(0, "0"), (0.5, "0.5"), (1, "1")]])

    def set_look(self, theme: Theme, span_deg: Span, threshold: float) -> None:
        self.set_theme(theme)
        self.span_azimuths("bottom", span_deg, 45)
        self._colour = theme.accent
        self._threshold.setPen(pg.mkPen(theme.dim, style=Qt.PenStyle.DashLine))
        self._threshold.setValue(threshold)

    def show_report(self, report: Report) -> None:
        self._outline[1:-2, 1], self._outline[-2, 1] = report.spectrum, report.spectrum[0]
        self.update_inside()

    def paint_over(self, painter: QPainter) -> None:
        outline_px = self.pixels(self._outline)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(faded(self._colour, 70))
        painter.drawPolygon(polygon(outline_px))  # not smoothed, as the line covers its edge
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(QColor(self._colour), 0))
        painter.drawPolyline(polygon(outline_px[1:-1]))


def picture_colours(theme: Theme) -> np.ndarray:
    ground, ink = (np.array(QColor(colour).getRgb()[:3]) for colour in (theme.panel, theme.dim))  # type: ignore[index]
    shades = ground + np.linspace(0, 0.6, SHADES)[:, None] * (ink - ground)
    sources = [QColor(colour).getRgb()[:3] for colour in SOURCE_COLOURS]  # type: ignore[index]
    return np.r_[shades, np.resize(sources, (256 - SHADES, 3))].astype(np.uint8)


def draw_reports(
    picture: np.ndarray, reports: Iterable[Report], start_s: float, column_s: float, thickness: int
) -> None:
    """Adds `reports` to a (ROWS, columns) picture: the spectrum in shades, and the sources in their colours."""
    for report in reports:
        column = picture[:, min(max(0, int((report.time - start_s) / column_s)), picture.shape[1] - 1)]
        np.maximum(column, (report.spectrum[_ROW_CELLS] * (SHADES - 1)).astype(np.uint8), out=column)
        for source in report.sources:
            row = round(source.azimuth * ROWS / 360 - thickness / 2)
            column[max(0, row) : row + thickness] = SHADES + (source.id - 1) % len(SOURCE_COLOURS)


class BearingPicture(Plot):
    """Azimuth upwards, time to the right."""

    def __init__(self, name: str, tip: str, **labels: str) -> None:
        super().__init__(name, tip, **labels)
        self._image = pg.ImageItem(axisOrder="row-major")
        self.addItem(self._image)

    def set_look(self, theme: Theme, span_deg: Span, every_deg: int) -> None:
        self.set_theme(theme)
        self.span_azimuths("left", span_deg, every_deg)
        self._image.setLookupTable(picture_colours(theme))

    def show_picture(self, picture: np.ndarray, start_s: float, stop_s: float) -> None:
        self._image.setImage(picture, autoLevels=False)
        self._image.setRect(QRectF(start_s, 0, stop_s - start_s, 360))


class Timeline(LivePlot):
    def __init__(self) -> None:
        super().__init__(
            "Bearing against time",
            f"The last {SHOWN_S} seconds. Each source is drawn in its colour, over the probability spectrum in grey.",
            left="Azimuth",
        )
        self._picture = np.zeros((ROWS, round(SHOWN_S / COLUMN_S)), np.uint8)
        self._drawn: tuple[History, Talkers] | None = None
        self._until_s = 0.0
        self._colours: list[int] = []
        self.show_seconds(SHOWN_S)

    def set_look(self, theme: Theme, span_deg: Span) -> None:
        self.set_theme(theme)
        self.span_azimuths("left", span_deg, 90)
        self._colours = [0, *(qRgb(*colour) for colour in picture_colours(theme)[1:].tolist())]  # ticks show through

    def show_history(self, history: History, now_s: float) -> None:
        """Draws only what is new, unless time has jumped or the talkers were edited."""
        now_s = min(now_s, history.end_s)
        newest, columns = int(now_s / COLUMN_S), self._picture.shape[1]
        shift = newest - int(self._until_s / COLUMN_S)
        if (history, history.talkers) != self._drawn or not 0 <= shift < columns:
            self._drawn, self._until_s, shift = (history, history.talkers), now_s - SHOWN_S, columns
        self._picture[:, : columns - shift], self._picture[:, columns - shift :] = self._picture[:, shift:], 0
        draw_reports(
            self._picture, history.between(self._until_s, now_s), (newest + 1 - columns) * COLUMN_S, COLUMN_S, 2
        )
        self._until_s = now_s
        self.update_inside()

    def paint_over(self, painter: QPainter) -> None:
        upright = self._picture[::-1].copy()
        image = QImage(upright.data, upright.shape[1], ROWS, upright.strides[0], QImage.Format.Format_Indexed8)
        image.setColorTable(self._colours)
        area = QRectF(*(QPointF(*corner) for corner in self.pixels([(-SHOWN_S, 360), (0, 0)]).tolist()))
        painter.drawImage(area, image.convertToFormat(QImage.Format.Format_ARGB32_Premultiplied))  # scales far faster
