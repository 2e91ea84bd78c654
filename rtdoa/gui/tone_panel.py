"""Tone mode's workings: the fitted curves over the raw samples, and the PPMCCs."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtWidgets import QHBoxLayout, QWidget

from rtdoa.arrays.geometry import MicArray
from rtdoa.engine.meter import ToneView
from rtdoa.gui.plots import Plot
from rtdoa.gui.theme import Theme
from rtdoa.outputs.colours import SOURCE_COLOURS

SHOWN_MICROPHONES, SHOWN_PERIODS, NAMED_PAIRS = 4, 3, 6


class TonePanel(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._fit = Plot(
            "Fitted curves",
            f"The first {SHOWN_MICROPHONES} microphones' raw samples (dots) and fitted curves. T is one period.",
            left="Fit",
        )
        self._bars = Plot(
            "Correlations",
            "Pearson's correlation of each pair of fitted curves: as they are (blue), and with one shifted\n"
            "by a quarter period (orange), which tells left from right.",
            left="PPMCC",
        )
        colours = SOURCE_COLOURS[:SHOWN_MICROPHONES]
        self.curves = [pg.PlotCurveItem(pen=colour, antialias=True) for colour in colours]
        self._dots = [pg.ScatterPlotItem(pen=None, brush=colour, size=4) for colour in colours]
        self.bars = [pg.BarGraphItem(x=[], height=[], width=0.38, pen=None, brush=SOURCE_COLOURS[i]) for i in (1, 0)]
        self._caption = pg.TextItem(anchor=(0, 0))
        self._caption.setPos(0, 1.6)
        for item in [*self.curves, *self._dots, self._caption]:
            self._fit.addItem(item)
        for item in self.bars:
            self._bars.addItem(item)
        self._fit.setRange(xRange=(0, SHOWN_PERIODS), yRange=(-1.15, 1.6), padding=0)
        self._fit.getAxis("bottom").setTicks([[(n, f"{n} T" if n else "0") for n in range(SHOWN_PERIODS + 1)]])
        self._bars.setYRange(-1, 1)
        for plot in (self._fit, self._bars):
            plot.getAxis("left").setTicks([[(-1, "−1"), (0, "0"), (1, "1")]])
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._fit)
        layout.addWidget(self._bars)

    def set_look(self, theme: Theme, array: MicArray | None) -> None:
        self._fit.set_theme(theme)
        self._bars.set_theme(theme)
        self._caption.setColor(theme.text)
        if array is not None:
            names = [
                f"{array.channels[first]}·{array.channels[second]}" for first, second in zip(*array.pairs, strict=True)
            ]
            self._bars.getAxis("bottom").setTicks([list(enumerate(names))[:: -(-len(names) // NAMED_PAIRS)]])
            self._bars.setXRange(-0.6, len(names) - 0.4, padding=0)

    def show_view(self, view: ToneView | None, rate_hz: int) -> None:
        self._caption.setText("No tone" if view is None else f"{view.frequency_hz:.1f} Hz")
        for item in [*self.curves, *self._dots, *self.bars]:
            item.setVisible(view is not None)
        if view is None:
            return
        count = min(view.samples.shape[1], int(SHOWN_PERIODS * rate_hz / view.frequency_hz) + 1)
        periods, scale = np.linspace(0, SHOWN_PERIODS, 90), np.abs(view.phasors[:SHOWN_MICROPHONES]).max()
        for curve, dots, samples, phasor in zip(self.curves, self._dots, view.samples, view.phasors, strict=False):
            curve.setData(periods, (phasor * np.exp(2j * np.pi * periods)).real / scale)
            every = slice(0, count, -(-count // 60))
            dots.setData(np.arange(count)[every] * view.frequency_hz / rate_hz, samples[every] / scale)
        for bars, heights, shift in zip(self.bars, (view.ppmccs.real, view.ppmccs.imag), (-0.2, 0.2), strict=True):
            bars.setOpts(x=np.arange(len(heights)) + shift, height=heights)
