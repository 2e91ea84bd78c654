"""Heat, trails and sources over any projection. The map, the camera and exported video all paint with it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QLinearGradient, QPainter, QPainterPath, QPen

from rtdoa.dsp.angles import unit_vectors
from rtdoa.gui.theme import faded, faded_brush
from rtdoa.imaging.heat import LevelMap, ProbabilityMap
from rtdoa.imaging.projections import Hemisphere, Pinhole, Projection
from rtdoa.outputs.colours import HEAT, source_colour
from rtdoa.report import Report, Source, turned
from rtdoa.settings import Setup

TRAIL_S, TRAIL_STEP_S = 4.0, 0.19
LEVEL_RANGE_DB, LEAST_RANGE_DB, SILENT_DB = 10, 2, -140
OVER_VIDEO = 0.7  # the heat's opacity
RING_PX, NAME_PX = 11, 110
_SHADES = np.array(
    [np.interp(np.linspace(0, 1, 256), np.linspace(0, 1, len(HEAT)), part) for part in np.transpose(HEAT)], np.uint8
).T.copy()


class Overlay:
    def __init__(self, projection: Projection, setup: Setup, rate_hz: int) -> None:
        self.projection, self.setup, self._rate_hz = projection, setup, rate_hz
        # A camera, like the front of an array, turns with it.
        self._turns = isinstance(projection, Pinhole) or not setup.array.coverage.is_round
        self._probability = ProbabilityMap(projection, setup.array)
        self.heat, self._scale = np.zeros((1, 1), np.uint8), ("", "")
        self.report, self._trail, self._turn_deg = Report(0, []), list[Report](), 0.0

    @cached_property
    def _level(self) -> LevelMap:
        return LevelMap(self.projection, self.setup.steered_array, self._rate_hz, self.setup.band_hz)

    def show(self, report: Report, recent: Sequence[Report], audio: np.ndarray | None = None) -> None:
        """With `audio`, the heat is its level, and not the report's probability."""
        self.report, self._trail = report, list({r.time // TRAIL_STEP_S: r for r in recent}.values())
        self._turn_deg = (report.heading or 0.0) * (self._turns or audio is not None)
        if audio is None:
            shares, self._scale = self._probability(turned(report, -self._turn_deg).map), ("0", "1 probability")
        else:
            levels_db = np.maximum(self._level(audio), SILENT_DB)
            top_db = max(np.nanmax(levels_db), SILENT_DB + LEAST_RANGE_DB)
            range_db = np.clip(top_db - np.nanmedian(levels_db), LEAST_RANGE_DB, LEVEL_RANGE_DB)
            shares = np.nan_to_num(1 + (levels_db - top_db) / range_db).clip(0, 1)
            band = "{:.1f} to {:.1f} kHz".format(*self._level.band_hz / 1000)
            self._scale = (
                f"{top_db - range_db:.0f}",
                f"{top_db:.0f} dB, {band}{', as the array faces' * bool(self._turn_deg)}",
            )
        self.heat = (255 * shares).astype(np.uint8)

    def place_of(self, sources: Sequence[Source]) -> np.ndarray:
        angles_deg = np.reshape([(s.azimuth - self._turn_deg, s.elevation or 0.0) for s in sources], (-1, 2))
        return self.projection.places(unit_vectors(*angles_deg.T))

    def direction_at(self, place: np.ndarray) -> np.ndarray:
        """In the frame of the reports."""
        x, y, z = self.projection.directions(place)
        level = (x + 1j * y) * np.exp(1j * np.deg2rad(self._turn_deg))
        return np.array([level.real, level.imag, z])

    def paint(self, painter: QPainter, area: QRectF, target: Source | None = None) -> None:
        painter.save()
        painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
        self._paint_heat(painter, area)
        painter.setPen(Qt.PenStyle.NoPen)
        past = [(source, 1 - (self.report.time - r.time) / TRAIL_S) for r in self._trail for source in r.sources]
        for (source, youth), at in zip(past, self._points(area, [source for source, _ in past]), strict=True):
            if at is not None and 0 < youth <= 1:
                painter.setBrush(faded_brush(source_colour(source.id), round(30 + 190 * youth)))
                painter.drawEllipse(at, 1 + 2 * youth, 1 + 2 * youth)
        for source, at in zip(self.report.sources, self._points(area, self.report.sources), strict=True):
            if at is not None:
                self._paint_source(painter, source, at)
        if target and (at := self._points(area, [target])[0]) is not None:
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.setPen(QPen(QColor("#7fb2e5"), 2, Qt.PenStyle.DashLine))
            painter.drawEllipse(at, 2.2 * RING_PX, 2.2 * RING_PX)
        painter.restore()

    def paint_scale(self, painter: QPainter, corner: QPointF) -> None:
        """What the colours mean. `corner` is its bottom left."""
        (low, high), metrics = self._scale, painter.fontMetrics()
        bar = QRectF(corner.x() + metrics.horizontalAdvance(low) + 10, corner.y() - 14, 50, 9)
        painter.fillRect(
            QRectF(corner - QPointF(0, 19), bar.bottomRight() + QPointF(metrics.horizontalAdvance(high) + 10, 5)),
            faded("black", 170),
        )
        ramp = QLinearGradient(bar.topLeft(), bar.topRight())
        ramp.setStops([(at / (len(HEAT) - 1), QColor(*colour)) for at, colour in enumerate(HEAT)])
        painter.fillRect(bar, ramp)
        painter.setPen(QColor("white"))
        painter.drawText(corner + QPointF(5, -5), low)
        painter.drawText(bar.bottomRight() + QPointF(5, 0), high)

    def _points(self, area: QRectF, sources: Sequence[Source]) -> list[QPointF | None]:
        return [
            area.topLeft() + QPointF(x * area.width(), y * area.height()) if 0 <= x <= 1 and 0 <= y <= 1 else None
            for x, y in self.place_of(sources).tolist()
        ]

    def _paint_heat(self, painter: QPainter, area: QRectF) -> None:
        """Only the part that has any, as smooth scaling is the costliest step of a frame."""
        rows, columns = np.nonzero(self.heat > 2)
        if not len(rows):
            return
        top, left = max(0, rows.min() - 1), max(0, columns.min() - 1)
        colours = _SHADES[self.heat[top : rows.max() + 2, left : columns.max() + 2]]
        (height, width, _), pixel_px = colours.shape, np.divide((area.height(), area.width()), self.heat.shape)
        image = QImage(colours.data, width, height, QImage.Format.Format_RGBA8888)
        painter.save()
        painter.setOpacity(OVER_VIDEO if isinstance(self.projection, Pinhole) else 1)
        if isinstance(self.projection, Hemisphere):
            (outline := QPainterPath()).addEllipse(area)
            painter.setClipPath(outline)
        (y, x), (down, across) = pixel_px * (top, left), pixel_px * (height, width)
        painter.drawImage(QRectF(area.left() + x, area.top() + y, across, down), image)
        painter.restore()

    def _paint_source(self, painter: QPainter, source: Source, at: QPointF) -> None:
        """A ring, so that it hides nothing."""
        colour = faded(source_colour(source.id), 255 if source.confidence >= 0.5 else 140)
        painter.setBrush(Qt.BrushStyle.NoBrush)
        for pen in (QPen(faded("black", 150), 5), QPen(colour, 3)):
            painter.setPen(pen)
            painter.drawEllipse(at, RING_PX, RING_PX)
        text = painter.fontMetrics().elidedText(source.name or str(source.id), Qt.TextElideMode.ElideRight, NAME_PX)
        tag = QRectF(0, 0, painter.fontMetrics().horizontalAdvance(text) + 8, painter.fontMetrics().height())
        tag.moveCenter(at - QPointF(0, RING_PX + 3 + tag.height() / 2))
        painter.fillRect(tag, colour)
        painter.setPen(QColor("black"))
        painter.drawText(tag, Qt.AlignmentFlag.AlignCenter, text)
