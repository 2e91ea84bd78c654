"""All the plots together, drawn from an engine's newest state."""

from PySide6.QtWidgets import QHBoxLayout, QVBoxLayout, QWidget

from rtdoa.engine.base import Engine
from rtdoa.gui.levels import LevelMeters
from rtdoa.gui.plots import SpectrumPlot, Timeline
from rtdoa.gui.polar import TRAIL_S, PolarPlot
from rtdoa.gui.table import SourceTable
from rtdoa.gui.theme import Theme
from rtdoa.gui.tone_panel import TonePanel
from rtdoa.localizer import Setup
from rtdoa.report import Report


class Instrument(QWidget):
    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.polar, self.spectrum, self.timeline = PolarPlot(theme), SpectrumPlot(), Timeline()
        self.table, self.meters, self.tone = SourceTable(), LevelMeters(theme), TonePanel()
        self._look: tuple[Theme, Setup | None] | None = None
        self._drawn: object = None
        bottom, right, whole = QHBoxLayout(), QVBoxLayout(), QHBoxLayout(self)
        bottom.addWidget(self.table, 3)
        bottom.addWidget(self.meters, 2)
        right.addWidget(self.spectrum, 3)
        right.addWidget(self.tone, 4)
        right.addWidget(self.timeline, 5)
        right.addLayout(bottom, 3)
        whole.addWidget(self.polar, 5)
        whole.addLayout(right, 6)
        whole.setContentsMargins(0, 0, 0, 0)

    def draw(self, engine: Engine | None, theme: Theme, truth_deg: list[float]) -> None:
        """Cheap when nothing is new, so it can be called for every frame."""
        setup = engine.setup if engine else None
        if self._look != (theme, setup):
            self._set_look(theme, setup)
        if engine is None or setup is None:
            self._show(Report(0, []), [], [], None, "Choose an input, or drop a recording here.")
            self.meters.show_levels(None, ())
            return
        now_s, history, stalled = engine.now_s, engine.history, engine.stalled
        report = Report(now_s, []) if stalled else history.at(now_s)  # a stale bearing would pass for a live one
        state = history, report.time, engine.listener.target, stalled, self._look
        if state == self._drawn:
            return
        self._drawn = state
        hint = (
            "No tone is sounding."
            if setup.mode == "tone"
            else "Nothing is sounding. Speak or clap, or raise the sensitivity."
        )
        self._show(report, history.between(now_s - TRAIL_S, now_s), truth_deg, engine, "No audio." if stalled else hint)
        self.timeline.show_history(history, now_s)
        self.meters.show_levels(None if stalled else engine.meter.levels(setup.array), setup.array.channels)
        if setup.mode == "tone":
            self.tone.show_view(None if stalled else engine.meter.tone(setup.array, setup.band_hz), engine.rate_hz)

    def _show(
        self, report: Report, recent: list[Report], truth_deg: list[float], engine: Engine | None, hint: str
    ) -> None:
        self.polar.show_report(report, recent, truth_deg, engine.listener.target if engine else None)
        self.spectrum.show_report(report)
        self.table.show_sources(report.sources, hint)

    def _set_look(self, theme: Theme, setup: Setup | None) -> None:
        self._look, array = (theme, setup), setup.array if setup else None
        self.polar.set_look(theme, array)
        self.spectrum.set_look(theme, array, setup.threshold if setup else 0.5)
        self.timeline.set_look(theme, array)
        self.tone.set_look(theme, array)
        self.tone.setVisible(setup is not None and setup.mode == "tone")
        self.meters.theme = theme
