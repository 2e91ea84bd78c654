"""All the plots together, drawn from an engine's newest state."""

from collections.abc import Collection

from PySide6.QtWidgets import QHBoxLayout, QVBoxLayout, QWidget

from rtdoa.engine.base import Engine
from rtdoa.engine.history import History
from rtdoa.engine.replay import Player
from rtdoa.gui import spectrogram
from rtdoa.gui.levels import LevelMeters
from rtdoa.gui.plots import Span, SpectrumPlot, Timeline
from rtdoa.gui.table import SourceTable
from rtdoa.gui.talker_timeline import TalkerTimeline
from rtdoa.gui.theme import Theme
from rtdoa.gui.tone_panel import TonePanel
from rtdoa.gui.views import Views
from rtdoa.report import Report
from rtdoa.settings import Setup

TEXT_EVERY_FRAMES = 4


class PlotPanels(QWidget):
    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.views, self.spectrum, self.timeline = Views(theme), SpectrumPlot(), Timeline()
        self.table, self.meters, self.tone = SourceTable(), LevelMeters(theme), TonePanel()
        self.talkers, self.spectrogram = TalkerTimeline(), spectrogram.Spectrogram()
        self.optional: dict[str, QWidget] = {
            "Probability": self.spectrum,
            "Spectrogram": self.spectrogram,
            "Bearing against time": self.timeline,
            "Sources": self.table,
            "Levels": self.meters,
            "Talkers": self.talkers,
        }
        self._hidden: Collection[str] = ()
        self._look: tuple[Theme, Setup | None, Span] | None = None
        self._frames = 0
        self._drawn: dict[object, object] = {}
        self._truth_deg: list[float] = []
        left, bottom, right, whole = QVBoxLayout(), QHBoxLayout(), QVBoxLayout(), QHBoxLayout(self)
        left.addWidget(self.views, 8)
        left.addWidget(self.talkers, 2)
        bottom.addWidget(self.table, 4)
        bottom.addWidget(self.meters, 1)
        right.addWidget(self.spectrum, 3)
        for panel in (self.tone, self.spectrogram, self.timeline):
            right.addWidget(panel, 4)
        right.addLayout(bottom, 3)
        whole.addLayout(left, 1)
        whole.addLayout(right, 1)
        whole.setContentsMargins(0, 0, 0, 0)
        self.setMinimumHeight(180)  # panels are squeezed before the window outgrows its screen

    def hide_panels(self, names: Collection[str]) -> None:
        self._hidden = names
        self.redraw()

    @property
    def text_is_due(self) -> bool:
        """In the frame that was last drawn."""
        return self._frames % TEXT_EVERY_FRAMES == 0

    def redraw(self) -> None:
        self._look, self._drawn = None, {}

    def draw(self, engine: Engine | None, theme: Theme, truth_deg: list[float]) -> None:
        """Call once a report. What moves slowly, or is there to be read, is drawn less often."""
        setup, span_deg = (engine.setup, engine.span_deg) if engine else (None, (0, 360))
        if self._look != (theme, setup, span_deg):
            self._set_look(theme, setup, span_deg, engine.rate_hz if engine else 16_000)
        heard = None if engine is None or engine.stalled else engine  # a stale bearing would pass for a live one
        with_map = self.views.currentWidget() is self.views.map
        report = heard.history.at(heard.now_s, with_map=with_map) if heard else Report(0, [])
        shown = heard and (heard.history, heard.history.talkers, heard.listener.target, heard.meter.pushes)
        analysed = heard and heard.history.end_s >= report.time
        state = shown, report.time, analysed, self._look, self.views.currentIndex(), self.views.level.isChecked()
        duration_s = engine.duration_s if isinstance(engine, Player) else None
        self.talkers.follow(engine.history if engine else None, engine.now_s if engine else 0, duration_s)
        self.views.show_video(engine)
        self._frames, self._truth_deg = self._frames + 1, truth_deg
        due = [self._draw_view_and_spectra]
        if self._frames % 2:
            due.append(self._draw_timeline_and_audio)
        if self.text_is_due:
            due.append(self._draw_table)
        for part in due:
            if self._drawn.get(part) != state:
                self._drawn[part] = state
                part(heard, report)

    def _draw_view_and_spectra(self, engine: Engine | None, report: Report) -> None:
        self.views.show_report(engine, report, self._truth_deg)
        if not self.spectrum.isHidden():
            self.spectrum.show_report(report)
        if engine and not self.spectrogram.isHidden():
            self.spectrogram.show_levels(engine.meter.spectrum_db(engine.setup.array, spectrogram.ROWS), engine.now_s)

    def _draw_table(self, engine: Engine | None, report: Report) -> None:
        hint = "Nothing is sounding. Speak or clap, or raise the sensitivity."
        if engine is None:
            hint = "No audio. Choose an input, or drop a recording here."
        elif report.time > engine.history.end_s + 1:
            hint = "This moment has not been analysed yet. Wait, or go back."
        elif engine.setup.mode == "tone":
            hint = "No tone with a clear bearing. Play one, or try a lower pitch."
        self.table.show_sources(report.sources, hint)

    def _draw_timeline_and_audio(self, engine: Engine | None, report: Report) -> None:
        if engine is None:
            self.timeline.show_history(History(), 0)
            self.meters.show_levels(None, ())
            self.tone.show_view(None, 0)
            return
        setup = engine.setup
        if not self.timeline.isHidden():
            self.timeline.show_history(engine.history, report.time)
        if not self.meters.isHidden():
            self.meters.show_levels(engine.meter.levels(setup.array), setup.array.channels)
        if setup.mode == "tone":
            self.tone.show_view(engine.meter.tone(setup.array, setup.band_hz), engine.rate_hz)

    def _set_look(self, theme: Theme, setup: Setup | None, span_deg: Span, rate_hz: int) -> None:
        self._look, array = (theme, setup, span_deg), setup.array if setup else None
        is_tone = setup is not None and setup.mode == "tone"
        for name, panel in self.optional.items():
            panel.setVisible(name not in self._hidden and not (is_tone and panel is self.talkers))
        self.tone.setVisible(is_tone)
        self.views.set_look(theme, setup, rate_hz)
        self.views.polar.sector_deg = span_deg
        self.spectrum.set_look(theme, span_deg, setup.threshold if setup else 0.5)
        self.spectrogram.set_look(theme, rate_hz, setup.band_hz if setup else None)
        self.timeline.set_look(theme, span_deg)
        self.tone.set_look(theme, array)
        self.meters.theme = theme
