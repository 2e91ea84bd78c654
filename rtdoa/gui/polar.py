"""The polar plot."""

import math

from PySide6.QtCore import QLineF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPen, QPolygonF

from rtdoa.dsp.angles import wrap_deg
from rtdoa.gui.dial import HUB, Dial
from rtdoa.gui.theme import Theme, faded
from rtdoa.outputs.colours import source_colour
from rtdoa.report import SPECTRUM_AZIMUTHS_DEG, Report, Source

TRAIL_S, TRAIL_STEP_S = 4.0, 0.19
PICK_DEG, BEAM_DEG = 10, 12
STACKED_DEG, STACK_PX, STEEP_DEG = 12, 44, 45
FIXED_BEARING = -1


class PolarPlot(Dial):
    picked = Signal(object)  # a source, a fixed bearing as a source, or None

    def __init__(self, theme: Theme) -> None:
        super().__init__(theme)
        self.report = Report(0, [])
        self._trail: list[Report] = []
        self._truth_deg: list[float] = []
        self._target: Source | None = None
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.setToolTip(
            "Seen from above; the arrow is 0° and the grey dots are the microphones.\n"
            "A marker is a source: its number is its id, its size its confidence. Trails run inwards as they age.\n"
            "Of sources at one azimuth, the higher is further in. Arrows give elevations.\n"
            "The shaded lobes are the probability spectrum. Triangles are the demo's true bearings.\n"
            "Click a source or a bearing to listen to it, and the centre to let go."
        )

    def show_report(self, report: Report, recent: list[Report], truth_deg: list[float], target: Source | None) -> None:
        self.report, self._truth_deg, self._target = report, truth_deg, target
        self._trail = list({r.time // TRAIL_STEP_S: r for r in recent}.values())
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        away = event.position() - self.centre
        if self.array is None or math.hypot(away.x(), away.y()) < HUB * self.radius:
            self.picked.emit(None)
            return
        azimuth_deg = float(self.array.coverage.fold_deg(math.degrees(math.atan2(-away.y(), away.x()))))
        inset_px = self.radius - math.hypot(away.x(), away.y())
        placed = sorted(self._insets_px(), key=lambda each: abs(each[1] - inset_px))
        near = [source for source, _ in placed if abs(wrap_deg(source.azimuth - azimuth_deg)) < PICK_DEG]
        self.picked.emit(near[0] if near else Source(FIXED_BEARING, round(azimuth_deg, 1), None, 1.0))

    def paint_over(self, painter: QPainter) -> None:
        painter.setPen(Qt.PenStyle.NoPen)
        if self._target:
            painter.setBrush(faded(self.theme.text, 28))
            edge = [self.point(self._target.azimuth + turn, 1) for turn in range(-BEAM_DEG, BEAM_DEG + 1, 4)]
            painter.drawPolygon(QPolygonF([self.centre, *edge]))
        self._paint_spectrum(painter)
        self._paint_trails(painter)
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.setPen(QPen(QColor(self.theme.text), 1.2))
        for azimuth in self._truth_deg:
            spread = 300 / self.radius
            corners = [self.point(azimuth, 1, 2), *(self.point(azimuth + turn, 1, 12) for turn in (-spread, spread))]
            painter.drawPolygon(QPolygonF(corners))
        for source, inset_px in self._insets_px():
            self._paint_source(painter, source, inset_px)

    def _insets_px(self) -> list[tuple[Source, float]]:
        """Of sources at one azimuth, the higher stand further in, as they would on a dome seen from above."""
        rising = sorted(self.report.sources, key=lambda source: source.elevation or 0)
        below = [
            sum(abs(wrap_deg(o.azimuth - s.azimuth)) < STACKED_DEG for o in rising[:at]) for at, s in enumerate(rising)
        ]
        return [(source, 14 + STACK_PX * count) for source, count in zip(rising, below, strict=True)]

    def _paint_spectrum(self, painter: QPainter) -> None:
        shares = (HUB + (1 - HUB) * self.report.spectrum).tolist()
        outer = [
            self.point(azimuth, share) for azimuth, share in zip(SPECTRUM_AZIMUTHS_DEG.tolist(), shares, strict=True)
        ]
        inner = [self.point(azimuth, HUB) for azimuth in range(360, -1, -5)]
        painter.setBrush(faded(self.theme.accent, 50))
        painter.drawPolygon(QPolygonF([*outer, outer[0], *inner]))

    def _paint_trails(self, painter: QPainter) -> None:
        for past in self._trail:
            youth = 1 - (self.report.time - past.time) / TRAIL_S
            for source in past.sources if 0 < youth <= 1 else ():
                painter.setBrush(faded(source_colour(source.id), round(40 + 200 * youth)))
                painter.drawEllipse(
                    self.point(source.azimuth, HUB + (0.92 - HUB) * youth), 1.5 + 1.5 * youth, 1.5 + 1.5 * youth
                )

    def _paint_source(self, painter: QPainter, source: Source, inset_px: float) -> None:
        at, size_px = self.point(source.azimuth, 1, -inset_px), 7 + 6 * source.confidence
        painter.setPen(QPen(faded(source_colour(source.id), 150), 1))
        painter.drawLine(QLineF(self.point(source.azimuth, HUB), at))
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(faded(source_colour(source.id), 255 if source.confidence >= 0.5 else 130))
        painter.drawEllipse(at, size_px, size_px)
        painter.setPen(QColor("black"))
        self.label(painter, at, str(source.id))
        painter.setPen(QColor(self.theme.text))
        text, elevation_deg = f"{round(source.azimuth) % 360}°", round(source.elevation or 0)
        if self.array and (self.array.coverage.has_height or abs(elevation_deg) >= STEEP_DEG):
            text += f"\n{'↓' if elevation_deg < 0 else '↑'}{abs(elevation_deg)}°"
        aside_deg = 1900 / max(self.radius - inset_px, 40)
        self.label(painter, self.point(source.azimuth + aside_deg, 1, -inset_px - 24), text)
