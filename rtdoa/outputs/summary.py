"""Who sounded, where and when."""

import cmath
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING

from rtdoa.dsp.angles import wrap_deg
from rtdoa.report import Report, Source

if TYPE_CHECKING:
    from rich.console import RenderableType

PAUSE_S = 1.0  # a longer silence starts a new row
MOVED_DEG = 20.0


@dataclass
class Turn:
    """One source, sounding without a long pause."""

    first: Source
    last: Source
    start_s: float
    stop_s: float
    count: int = 0
    heading: complex = 0
    elevation_sum: float = 0.0
    confidence_sum: float = 0.0
    turned_deg: float = 0.0  # counter-clockwise from the first bearing, without wrapping
    extremes: list[tuple[float, float]] = field(default_factory=lambda: [(0.0, 0.0)] * 2)  # of that, with their times

    def add(self, time_s: float, source: Source) -> None:
        self.turned_deg += wrap_deg(source.azimuth - self.last.azimuth)
        reached = [*self.extremes, (self.turned_deg, time_s)]
        self.extremes = [min(reached), max(reached)]
        self.last, self.stop_s, self.count = source, time_s, self.count + 1
        self.heading += cmath.rect(source.confidence, math.radians(source.azimuth))
        self.elevation_sum += source.elevation or 0
        self.confidence_sum += source.confidence

    def cells(self) -> list[str]:
        azimuth = f"{round(math.degrees(cmath.phase(self.heading)), 1) % 360:.1f}°"
        if len(path_deg := self._path_deg()) > 2 or abs(self.turned_deg) > MOVED_DEG:
            azimuth = f"{round(self.first.azimuth) % 360}°"
            for before, after in pairwise(path_deg):
                long_way = f" ({after - before:+.0f}°)" * (abs(after - before) > 180)
                azimuth += f" to {round(self.first.azimuth + after) % 360}°{long_way}"
        elevation = "" if self.last.elevation is None else f"{self.elevation_sum / self.count:.0f}°"
        times = [f"{self.start_s:.2f}", f"{self.stop_s:.2f}"]
        return [str(self.first.id), azimuth, elevation, *times, f"{self.confidence_sum / self.count:.2f}"]

    def _path_deg(self) -> list[float]:
        """The start, the end, and between them where it turned back from well beyond both."""
        low_deg, high_deg = min(0, self.turned_deg) - MOVED_DEG, max(0, self.turned_deg) + MOVED_DEG
        in_order = sorted(self.extremes, key=lambda extreme: extreme[1])
        return [0, *(turned for turned, _ in in_order if not low_deg <= turned <= high_deg), self.turned_deg]


class Summary:
    def __init__(self) -> None:
        self._turns: list[Turn] = []
        self._newest: dict[int, Turn] = {}
        self.started = False

    def write(self, reports: Iterable[Report]) -> None:
        self.started = True
        for report in reports:
            for source in report.sources:
                turn = self._newest.get(source.id)
                if turn is None or report.time - turn.stop_s > PAUSE_S:
                    turn = self._newest[source.id] = Turn(source, source, report.time, report.time)
                    self._turns.append(turn)
                turn.add(report.time, source)

    def table(self, title: str) -> "RenderableType":
        from rich.table import Table  # late, as --json never needs it
        from rich.text import Text

        if not self._turns:
            return Text(f"{title}: no source was found.")
        table = Table(title=Text(title), title_justify="left", box=None)
        for heading in ("Source", "Azimuth", "Elevation", "From (s)", "To (s)", "Confidence"):
            table.add_column(heading, justify="right")
        for turn in self._turns:
            table.add_row(*turn.cells())
        return table
