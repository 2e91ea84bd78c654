"""Who sounded, where and when, as a table."""

from collections.abc import Iterable
from itertools import pairwise
from typing import TYPE_CHECKING

from rtdoa.outputs.turns import LASTING_S, TalkerFilter, Turn, TurnFinder, in_order, shares
from rtdoa.report import Report

if TYPE_CHECKING:
    from rich.console import RenderableType

SURE = 0.85


class Summary:
    def __init__(self) -> None:
        self._finder = TurnFinder()
        self._turns: list[Turn] = []
        self.started = False

    def write(self, reports: Iterable[Report]) -> None:
        self.started = True
        self._turns += self._finder.push(reports)

    def table(self, title: str) -> RenderableType:
        """Where there are talkers, other sounds stand apart, and brief doubtful ones are only counted."""
        from rich.console import Group  # late, as --json never needs it
        from rich.text import Text

        turns = in_order(self._turns + self._finder.unfinished())
        if not turns:
            return Text(f"{title}: no source was found.")
        spoken = in_order(TalkerFilter().push(turn for turn in turns if turn.speech is not None or turn.name))
        if not spoken:
            return _table(title, turns)
        parts, rest = [_table(title, spoken)], in_order(set(turns) - set(spoken))
        if len(by_talker := shares(spoken)) > 1:
            names = {turn.id: turn.name or f"source {turn.id}" for turn in spoken}
            parts.append(Text(f"Shares: {', '.join(f'{names[key]} {share:.0%}' for key, share in by_talker.items())}"))
        if lasting := [turn for turn in rest if turn.duration_s >= LASTING_S or _is_a_clear_knock(turn)]:
            parts.append(_table("Other sounds", lasting))
        if brief := len(rest) - len(lasting):
            parts.append(Text(f"Left out: {brief} brief sound{'s' * (brief > 1)}. --json has everything."))
        return Group(*parts)


def _is_a_clear_knock(turn: Turn) -> bool:
    """A brief voice from where no talker sits is most often an echo."""
    return turn.confidence >= SURE and (turn.speech or 0) < 0.5


def _table(title: str, turns: list[Turn]) -> RenderableType:
    from rich.table import Table
    from rich.text import Text

    table, named = Table(title=Text(title), title_justify="left", box=None), any(turn.name for turn in turns)
    for heading in ("Source", "Azimuth", "Elevation", "From (s)", "To (s)", "Confidence", *["Name"] * named):
        table.add_column(heading, justify="left" if heading == "Name" else "right")
    for turn in turns:
        table.add_row(*_cells(turn), *[Text(turn.name or "")] * named)
    return table


def _cells(turn: Turn) -> list[str]:
    azimuth = f"{round(turn.path_deg[0]) % 360}°" if turn.path_deg else f"{turn.azimuth_deg:.1f}°"
    for before, after in pairwise(turn.path_deg):
        azimuth += f" to {round(after) % 360}°" + f" ({after - before:+.0f}°)" * (abs(after - before) > 180)
    elevation = "" if turn.elevation_deg is None else f"{turn.elevation_deg:z.0f}°"
    return [str(turn.id), azimuth, elevation, f"{turn.start_s:.2f}", f"{turn.stop_s:.2f}", f"{turn.confidence:.2f}"]
