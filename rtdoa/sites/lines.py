"""A site's reports as JSON Lines, as CSV, and as a table."""

import csv
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, TextIO

import msgspec
import numpy as np

from rtdoa.sites.report import Position, SiteReport
from rtdoa.sites.site import Site

if TYPE_CHECKING:
    from rich.console import RenderableType

BRIEF_REPORTS, MOVED_M = 8, 1.0


def as_json(site: Site, report: SiteReport) -> bytes:
    states = {s.name: h.state for s, h in zip(site.stations, report.arrays, strict=True) if h.state != "ok"}
    return msgspec.json.encode(
        {"time": report.time, "positions": report.positions} | ({"states": states} if states else {})
    )


def write_json(stream: TextIO, site: Site, reports: Iterable[SiteReport]) -> None:
    for report in reports:
        print(as_json(site, report).decode(), file=stream, flush=True)


def write_csv(stream: TextIO, reports: Iterable[SiteReport]) -> None:
    """A row for each position of each report, and one with empty cells for a report with none."""
    writer, fields = csv.writer(stream, lineterminator="\n"), Position.__struct_fields__
    writer.writerow(["time", *fields])
    for report in reports:
        rows = list(map(msgspec.structs.astuple, report.positions)) or [(None,) * len(fields)]
        writer.writerows([report.time, *row] for row in rows)
        stream.flush()


class Trails(dict[int, list[tuple[float, Position]]]):
    """For each id, its positions in time."""

    def following(self, reports: Iterable[SiteReport]) -> Iterator[SiteReport]:
        for report in reports:
            for position in report.positions:
                self.setdefault(position.id, []).append((report.time, position))
            yield report

    def table(self) -> RenderableType:
        from rich.table import Table  # late, as --json never needs it

        lasting = {key: trail for key, trail in self.items() if len(trail) >= BRIEF_REPORTS}
        if not lasting:
            return "No source was placed. It takes two arrays that hear it, and their right places and turns."
        result, brief = Table(box=None), len(self) - len(lasting)
        result.caption = f"Left out: {brief} brief sound{'s' * (brief > 1)}." if brief else None
        for heading in ("Source", "x, y (m)", "z (m)", "± (m)", "From (s)", "To (s)", "Confidence"):
            result.add_column(heading, justify="right")
        for key, trail in lasting.items():
            rows = np.array([(p.x, p.y, p.uncertainty, p.confidence) for _, p in trail])
            heights_m, (*middle_m, uncertainty_m, confidence) = (
                [p.z for _, p in trail if p.z is not None],
                np.median(rows, 0),
            )
            moved = np.ptp(np.quantile(rows[:, :2], [0.05, 0.95], axis=0), axis=0).max() > MOVED_M
            places_m = np.median([rows[:BRIEF_REPORTS, :2], rows[-BRIEF_REPORTS:, :2]], axis=1) if moved else [middle_m]
            height = f"{np.median(heights_m):z.2f}" if 2 * len(heights_m) > len(trail) else ""
            rest = (f"{value:.2f}" for value in (uncertainty_m, trail[0][0], trail[-1][0], confidence))
            result.add_row(str(key), " to ".join(f"{x:z.2f}, {y:z.2f}" for x, y in places_m), height, *rest)
        return result
