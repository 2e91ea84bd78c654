"""All the plots together, drawn from an engine's newest state."""

from itertools import cycle

from PySide6.QtWidgets import QHBoxLayout, QVBoxLayout, QWidget

from rtdoa.engine.base import Engine
from rtdoa.engine.history import History
from rtdoa.engine.replay import Player
from rtdoa.gui.levels import LevelMeters
from rtdoa.gui.plots import SpectrumPlot, Timeline
from rtdoa.gui.polar import TRAIL_S, PolarPlot
from rtdoa.gui.table import SourceTable
from rtdoa.gui.talker_timeline import TalkerTimeline
from rtdoa.gui.theme import Theme
from rtdoa.gui.tone_panel import TonePanel
from rtdoa.report import Report
from rtdoa.settings import Setup


class PlotPanels(QWidget):
    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.polar, self.spectrum, self.timeline = PolarPlot(theme), SpectrumPlot(), Timeline()
        self.table, self.meters, self.tone = SourceTable(), LevelMeters(theme), TonePanel()
        self.talkers = TalkerTimeline()
        self._look: tuple[Theme, Setup | None] | None = None
        self._turns = cycle([self._draw_polar, self._draw_spectrum_and_table, self._draw_timeline_and_audio])
        self._drawn: dict[object, object] = {}
        self._truth_deg: list[float] = []
        left, bottom, right, whole = QVBoxLayout(), QHBoxLayout(), QVBoxLayout(), QHBoxLayout(self)
        left.addWidget(self.polar, 8)
        left.addWidget(self.talkers, 3)
        bottom.addWidget(self.table, 4)
        bottom.addWidget(self.meters, 1)
        right.addWidget(self.spectrum, 3)
        right.addWidget(self.tone, 4)
        right.addWidget(self.timeline, 5)
        right.addLayout(bottom, 3)
        whole.addLayout(left, 5)
        whole.addLayout(right, 6)
        whole.setContentsMargins(0, 0, 0, 0)

    def draw(self, engine: Engine | None, theme: Theme, truth_deg: list[float]) -> None:
        """A report lasts three frames, so each frame draws a third of the plots, and none takes long."""
        setup = engine.setup if engine else None
        if self._look != (theme, setup):
            self._set_look(theme, setup)
        heard = None if engine is None or engine.stalled else engine  # a stale bearing would pass for a live one
        report = heard.history.at(heard.now_s) if heard else Report(0, [])
        shown = heard and (heard.history, heard.history.talkers, heard.listener.target, heard.meter.pushes)
        state, duration_s = (shown, report.time, self._look), engine.duration_s if isinstance(engine, Player) else None
        self.talkers.follow(engine.history if engine else None, report.time, duration_s)
        turn, self._truth_deg = next(self._turns), truth_deg
        if self._drawn.get(turn) != state:
            self._drawn[turn] = state
            turn(heard, report)

    def _draw_polar(self, engine: Engine | None, report: Report) -> None:
        recent = engine.history.between(report.time - TRAIL_S, report.time) if engine else []
        self.polar.show_report(report, recent, self._truth_deg, engine.listener.target if engine else None)

    def _draw_spectrum_and_table(self, engine: Engine | None, report: Report) -> None:
        hint = "Nothing is sounding. Speak or clap, or raise the sensitivity."
        if engine is None:
            hint = "No audio. Choose an input, or drop a recording here."
        elif report.time > engine.history.end_s + 1:
            hint = "This moment has not been analysed yet. Wait, or go back."
        elif engine.setup.mode == "tone":
            hint = "No tone with a clear bearing. Play one, or try a lower pitch."
        self.spectrum.show_report(report)
        self.table.show_sources(report.sources, hint)

    def _draw_timeline_and_audio(self, engine: Engine | None, report: Report) -> None:
        if engine is None:
            self.timeline.show_history(History(), 0)
            self.meters.show_levels(None, ())
            self.tone.show_view(None, 0)
            return
        setup = engine.setup
        self.timeline.show_history(engine.history, report.time)
        self.meters.show_levels(engine.meter.levels(setup.array), setup.array.channels)
        if setup.mode == "tone":
            self.tone.show_view(engine.meter.tone(setup.array, setup.band_hz), engine.rate_hz)

    def _set_look(self, theme: Theme, setup: Setup | None) -> None:
        self._look, array = (theme, setup), setup.array if setup else None
        self.polar.set_look(theme, array)
        self.polar.ignored = setup.ignore if setup else ()
        self.talkers.setVisible(setup is None or setup.mode != "tone")
        self.spectrum.set_look(theme, array, setup.threshold if setup else 0.5)
        self.timeline.set_look(theme, array)
        self.tone.set_look(theme, array)
        self.tone.setVisible(setup is not None and setup.mode == "tone")
        self.meters.theme = theme
