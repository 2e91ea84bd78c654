"""The polar plot."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QLineF, QPointF, Qt, Signal
from PySide6.QtGui import QBrush, QColor, QMouseEvent, QPainter, QPen, QPolygonF

from rtdoa.arrays.coverage import Coverage
from rtdoa.dsp.angles import unit_vectors, wrap_deg
from rtdoa.gui.dial import HUB, Dial
from rtdoa.gui.overlay import TRAIL_S
from rtdoa.gui.pointer import KeyboardPointer
from rtdoa.gui.theme import Theme, faded, faded_brush
from rtdoa.gui.widgets import polygon
from rtdoa.outputs.colours import source_colour
from rtdoa.report import SPECTRUM_AZIMUTHS_DEG, Report, Source
from rtdoa.sectors import Sector

PICK_DEG, BEAM_DEG = 10, 12
STACKED_DEG, STACK_PX, STEEP_DEG = 12, 44, 45
FIXED_BEARING = -1
DRAG_PX, NAME_PX = 10, 70
CAPTION_DEG = 115  # from outwards: beside its marker, and a little inside the rim
_AROUND = unit_vectors(np.append(SPECTRUM_AZIMUTHS_DEG, 360))[:, :2] * (1, -1)  # on the screen, y runs down


@dataclass
class _Drag:
    pressed: QPointF
    from_deg: float
    coverage: Coverage | None
    swept_deg: float = 0.0  # counter-clockwise, without wrapping
    far: bool = False  # or it is only an unsteady click

    @property
    def sector(self) -> Sector | None:
        swept_deg = np.linspace(self.from_deg, self.from_deg + self.swept_deg, 721)
        if self.coverage and (axis_deg := self.coverage.axis_deg) is not None:  # what is behind shows in front
            swept_deg = axis_deg + np.abs(wrap_deg(swept_deg - axis_deg))
        first, last = round(swept_deg.min()), round(swept_deg.max())
        return Sector(first % 360, last % 360) if self.far and 0 < last - first < 360 else None


class PolarPlot(Dial):
    picked = Signal(object)  # a source, a fixed bearing as a source, or None
    chosen = Signal(int)  # an id, to name, merge or hide
    ignored_changed = Signal(object)  # all the sectors

    def __init__(self, theme: Theme) -> None:
        super().__init__(theme)
        self.report = Report(0, [])
        self.ignored: tuple[Sector, ...] = ()
        self._drag: _Drag | None = None
        self._trail: list[Report] = []
        self._truth_deg: list[float] = []
        self._target: Source | None = None
        KeyboardPointer(self, "Bearings from above")
        self.setToolTip(
            "Seen from above; the arrow is 0° and the grey dots are the microphones.\n"
            "A marker is a source: its number is its id, its size its confidence. Trails run inwards as they age.\n"
            "Of sources at one azimuth, the higher is further in. Arrows give elevations.\n"
            "The shaded lobes are the probability spectrum. Triangles are the demo's true bearings.\n"
            "Click a source or a bearing to listen to it, and the centre to let go. Right-click a source to name it.\n"
            "Drag round the dial to ignore a sector, and right-click it to hear it again."
        )

    def show_report(self, report: Report, trail: list[Report], truth_deg: list[float], target: Source | None) -> None:
        self.report, self._trail, self._truth_deg, self._target = report, trail, truth_deg, target
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        azimuth_deg = self._azimuth_deg(event.position())
        if event.button() == Qt.MouseButton.LeftButton:
            self._drag = _Drag(event.position(), azimuth_deg, self.array.coverage if self.array else None)
        elif source := self._source_at(event.position()):
            self.chosen.emit(source.id)
        elif self.ignored != (kept := tuple(s for s in self.ignored if not s.holds(azimuth_deg, s.lowest_deg))):
            self.ignored_changed.emit(kept)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if drag := self._drag:
            drag.swept_deg += wrap_deg(self._azimuth_deg(event.position()) - drag.from_deg - drag.swept_deg)
            drag.far = (event.position() - drag.pressed).manhattanLength() > DRAG_PX or abs(drag.swept_deg) > 180
            self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        drag, self._drag = self._drag, None
        if drag is None:
            return
        if self.array is None or QLineF(self.centre, drag.pressed).length() < HUB * self.radius:
            self.picked.emit(None)
        elif drag.sector:
            self.ignored_changed.emit((*self.ignored, drag.sector))
        else:
            azimuth_deg = float(self.array.coverage.fold_deg(drag.from_deg)) + self._heading_deg
            fixed = Source(FIXED_BEARING, round(azimuth_deg % 360, 1), None, 1.0)
            self.picked.emit(self._source_at(drag.pressed) or fixed)

    @property
    def _heading_deg(self) -> float:
        return self.report.heading or 0.0

    def _azimuth_deg(self, at: QPointF) -> float:
        """Less the heading, as sectors turn with the array."""
        return QLineF(self.centre, at).angle() - self._heading_deg

    def _source_at(self, at: QPointF) -> Source | None:
        if self.array is None:
            return None
        azimuth_deg = float(self.array.coverage.fold_deg(self._azimuth_deg(at))) + self._heading_deg
        inset_px = self.radius - QLineF(self.centre, at).length()
        placed = sorted(self._insets_px(), key=lambda each: abs(each[1] - inset_px))
        return next((source for source, _ in placed if abs(wrap_deg(source.azimuth - azimuth_deg)) < PICK_DEG), None)

    def _paint_ignored(self, painter: QPainter) -> None:
        """One that leaves out only some elevations covers only part of the way in: the rim is below, the hub above."""
        drawn = [self._drag.sector] if self._drag and self._drag.sector else []
        painter.setBrush(QBrush(faded(self.theme.alarm, 130), Qt.BrushStyle.BDiagPattern))
        for sector in [*self.ignored, *drawn]:
            start_deg = sector.from_deg + self._heading_deg
            azimuths_deg = np.linspace(start_deg, start_deg + sector.width_deg, 2 + int(sector.width_deg / 3)).tolist()
            outer, inner = (
                [self.point(azimuth, share) for azimuth in azimuths_deg]
                for share in np.interp(sector[2:], (-90, 90), (1, HUB)).tolist()
            )
            painter.drawPolygon(QPolygonF([*outer, *reversed(inner)]))

    def paint_over(self, painter: QPainter) -> None:
        painter.setPen(Qt.PenStyle.NoPen)
        self._paint_ignored(painter)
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
        shares = HUB + (1 - HUB) * np.append(self.report.spectrum, self.report.spectrum[0])
        outline = np.concatenate([shares[:, None] * _AROUND, HUB * _AROUND[::-1]])
        painter.setBrush(faded(self.theme.accent, 50))
        painter.drawPolygon(polygon(self.radius * outline + (self.centre.x(), self.centre.y())))

    def _paint_trails(self, painter: QPainter) -> None:
        for past in self._trail:
            youth = 1 - (self.report.time - past.time) / TRAIL_S
            for source in past.sources if 0 < youth <= 1 else ():
                painter.setBrush(faded_brush(source_colour(source.id), round(40 + 200 * youth)))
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
        text = self._caption(source)
        size, aside = self.fontMetrics().size(0, text), QLineF.fromPolar(1, source.azimuth + CAPTION_DEG).p2()
        clear_px = (
            size_px + 4 + min(size.width() / max(abs(aside.x()), 0.01), size.height() / max(abs(aside.y()), 0.01)) / 2
        )
        self.label(painter, at + aside * clear_px, text)

    def _caption(self, source: Source) -> str:
        angles, elevation_deg = [f"{round(source.azimuth) % 360}°"], round(source.elevation or 0)
        if self.array and (self.array.coverage.has_height or abs(elevation_deg) >= STEEP_DEG):
            angles.append(f"{'↓' if elevation_deg < 0 else '↑'}{abs(elevation_deg)}°")
        if source.name is None:
            return "\n".join(angles)
        return f"{self.fontMetrics().elidedText(source.name, Qt.TextElideMode.ElideRight, NAME_PX)}\n{' '.join(angles)}"
