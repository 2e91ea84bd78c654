"""Who sounded, where and when, as a table."""

from collections.abc import Iterable
from itertools import pairwise
from typing import TYPE_CHECKING

from rtdoa.outputs.turns import Turn, TurnFinder
from rtdoa.report import Report

if TYPE_CHECKING:
    from rich.console import RenderableType


class Summary:
    def __init__(self) -> None:
        self._finder = TurnFinder()
        self._turns: list[Turn] = []
        self.started = False

    def write(self, reports: Iterable[Report]) -> None:
        self.started = True
        self._turns += self._finder.push(reports)

    def table(self, title: str) -> "RenderableType":
        from rich.table import Table  # late, as --json never needs it
        from rich.text import Text

        turns = sorted(self._turns + self._finder.unfinished(), key=lambda turn: (turn.start_s, turn.id))
        if not turns:
            return Text(f"{title}: no source was found.")
        table = Table(title=Text(title), title_justify="left", box=None)
        for heading in ("Source", "Azimuth", "Elevation", "From (s)", "To (s)", "Confidence"):
            table.add_column(heading, justify="right")
        for turn in turns:
            table.add_row(*_cells(turn))
        return table


def _cells(turn: Turn) -> list[str]:
    azimuth = f"{round(turn.path_deg[0]) % 360}°" if turn.path_deg else f"{turn.azimuth_deg:.1f}°"
    for before, after in pairwise(turn.path_deg):
        azimuth += f" to {round(after) % 360}°" + f" ({after - before:+.0f}°)" * (abs(after - before) > 180)
    elevation = "" if turn.elevation_deg is None else f"{turn.elevation_deg:z.0f}°"
    return [str(turn.id), azimuth, elevation, f"{turn.start_s:.2f}", f"{turn.stop_s:.2f}", f"{turn.confidence:.2f}"]
