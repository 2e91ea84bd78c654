"""Level by frequency and time, with the band that is listened in."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent

from rtdoa.gui.plots import COLUMN_S, Plot
from rtdoa.gui.theme import Theme, faded
from rtdoa.outputs.colours import HEAT

ROWS, SHOWN_S = 192, 10
RANGE_DB, TOP_FALL_DB = 60, 0.03  # below the loudest, which is forgotten by this much a column
DRAG_PX = 3


class Spectrogram(Plot):
    band_chosen = Signal(object)  # (low, high) in Hz, or None for all

    def __init__(self) -> None:
        super().__init__(
            "Spectrogram",
            "The first microphone. Drag up or down over a band to use only that, and click to use all again.",
            left="kHz",
        )
        self._image, self._picture = (
            pg.ImageItem(axisOrder="row-major"),
            np.zeros((ROWS, round(SHOWN_S / COLUMN_S)), "u1"),
        )
        self.band = pg.LinearRegionItem(orientation="horizontal", movable=False)
        for item in (self._image, self.band):
            self.addItem(item)
        self.show_seconds(SHOWN_S)
        self.setCursor(Qt.CursorShape.SizeVerCursor)
        self._top_hz, self._top_db, self._column, self._pressed_px = 8000.0, -np.inf, 0, None

    def set_look(self, theme: Theme, rate_hz: int, band_hz: tuple[float, float] | None) -> None:
        self.set_theme(theme)
        self._top_hz = rate_hz / 2
        self.setYRange(0, min(self._top_hz / 1000, 20), padding=0)
        self.getAxis("left").setTicks([[(khz, str(khz)) for khz in range(0, 21, 2 if rate_hz < 20_000 else 5)]])
        self._image.setLookupTable(
            pg.ColorMap(None, [QColor("black"), *(QColor(*c[:3]) for c in HEAT)]).getLookupTable(nPts=256)
        )
        self.band.setBrush(faded("white", 45))
        for edge in self.band.lines:
            edge.setPen("white")
        self._show_band(band_hz)

    def show_levels(self, levels_db: np.ndarray, now_s: float) -> None:
        shift, self._column = int(now_s / COLUMN_S) - self._column, int(now_s / COLUMN_S)
        self._top_db = max(self._top_db - TOP_FALL_DB, float(levels_db.max()), -100)
        if 0 <= shift < 1 / COLUMN_S:
            self._picture = np.roll(self._picture, -shift, axis=1)
        else:  # time has jumped
            self._picture[:], shift = 0, 1
        self._picture[:, -max(shift, 1) :] = (255 * (1 + (levels_db[:, None] - self._top_db) / RANGE_DB)).clip(0)
        self._image.setImage(self._picture, autoLevels=False)
        self._image.setRect(QRectF(-SHOWN_S, 0, SHOWN_S, self._top_hz / 1000))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed_px = event.position().y()  # type: ignore[assignment]

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._pressed_px is not None:
            self._show_band(self._dragged_hz(event))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._pressed_px is not None:
            band_hz, self._pressed_px = self._dragged_hz(event), None
            self.band_chosen.emit(band_hz)

    def _dragged_hz(self, event: QMouseEvent) -> tuple[float, float] | None:
        ends_px = self._pressed_px or 0, event.position().y()
        ends_khz = [self.getViewBox().mapSceneToView(self.mapToScene(0, round(y))).y() for y in ends_px]
        low_hz, high_hz = np.clip(np.round(1000 * np.sort(ends_khz), -1), 0, self._top_hz).tolist()
        return (low_hz, high_hz) if abs(ends_px[1] - ends_px[0]) > DRAG_PX else None

    def _show_band(self, band_hz: tuple[float, float] | None) -> None:
        self.band.setVisible(band_hz is not None)
        self.band.setRegion(np.divide(band_hz or (0, 0), 1000))
