"""Misses, ghosts, angular error and id switches, report by report."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from operator import attrgetter

import numpy as np

from rtdoa.arrays.coverage import Coverage
from rtdoa.dsp.angles import unit_vectors, wrap_deg
from rtdoa.evaluation.labels import Stretch
from rtdoa.report import Report, Source
from rtdoa.tracking.association import assign

TOLERANCE_DEG = 10.0
NOTICING_S, LINGERING_S = 0.2, 1.0  # after a start and after an end, a source may be reported or not
BRIEF_S = NOTICING_S + 0.05
Point = tuple[float, float]  # a time and an azimuth


@dataclass
class Score:
    errors_deg: list[float] = field(default_factory=list)
    hits: list[Point] = field(default_factory=list)
    misses: list[Point] = field(default_factory=list)
    ghosts: list[Point] = field(default_factory=list)
    switches: int = 0

    def __add__(self, other: Score) -> Score:
        return Score(*(ours + theirs for ours, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))

    @property
    def figures(self) -> dict[str, float | None]:
        """`error` is 100 (1 - F1). The misses are a share of what was due, and the ghosts of what was reported."""
        hits, misses, ghosts = map(len, (self.hits, self.misses, self.ghosts))
        return {
            "error": round(100 * (misses + ghosts) / max(2 * hits + misses + ghosts, 1), 2),
            "missed": round(100 * misses / max(hits + misses, 1), 2),
            "ghosts": round(100 * ghosts / max(hits + ghosts, 1), 2),
            "mean_deg": round(float(np.mean(self.errors_deg)), 2) if hits else None,
            "id_switches": self.switches,
        }


def score(
    reports: Iterable[Report], labels: Sequence[Stretch], coverage: Coverage, tolerance_deg: float = TOLERANCE_DEG
) -> Score:
    """A brief sound, such as a clap, is due once: it is one hit or one miss."""
    result, ids, current, brief = Score(), dict[str, int](), list[Stretch](), set[Stretch]()
    to_come = sorted(labels, key=attrgetter("start_s"), reverse=True)
    time_s = heading_deg = 0.0

    def missed_at(stretch: Stretch, time_s: float) -> Point:
        return time_s, (coverage.fold_deg(stretch.at(time_s)[0] - heading_deg) + heading_deg) % 360

    for report in reports:
        time_s, heading_deg = report.time, report.heading or 0.0
        while to_come and to_come[-1].start_s <= time_s:
            current.append(to_come.pop())
            brief.update(current[-1:] * (current[-1].end_s - current[-1].start_s < BRIEF_S))
        for stretch in [stretch for stretch in current if time_s > stretch.end_s + LINGERING_S]:
            current.remove(stretch)
            result.misses += [missed_at(stretch, stretch.end_s)] * (stretch in brief)
        due = [s in brief or s.start_s + NOTICING_S <= time_s <= s.end_s for s in current]
        gaps_deg = [[_gap_deg(s, *each.at(time_s), heading_deg, coverage) for each in current] for s in report.sources]
        costs = [
            {k: gap / tolerance_deg + (not due[k]) for k, gap in enumerate(row) if gap <= tolerance_deg}
            for row in gaps_deg
        ]
        matches = assign(costs, 10.0)
        for source, row, match in zip(report.sources, gaps_deg, matches, strict=True):
            if match is None:
                result.ghosts.append((time_s, source.azimuth))
            elif due[match]:
                result.hits.append((time_s, source.azimuth))
                result.errors_deg.append(row[match])
                brief.discard(current[match])
                if sum(gap <= 2 * tolerance_deg for gap in row) == 1:  # or it may as well be the other's
                    result.switches += ids.setdefault(current[match].name, source.id) != source.id
                    ids[current[match].name] = source.id
        missed = [stretch for k, stretch in enumerate(current) if due[k] and k not in matches and stretch not in brief]
        result.misses += [missed_at(stretch, time_s) for stretch in missed]
    result.misses += [missed_at(s, s.end_s) for s in current if s in brief and s.start_s + NOTICING_S <= time_s]
    return result


def _gap_deg(
    source: Source, azimuth_deg: float, elevation_deg: float | None, heading_deg: float, coverage: Coverage
) -> float:
    """On the sphere if both have a height. Otherwise in azimuth, of which a degree is less the steeper the source."""
    if coverage.has_height and elevation_deg is not None and source.elevation is not None:
        cosine = unit_vectors(azimuth_deg, elevation_deg) @ unit_vectors(source.azimuth, source.elevation)
        return math.degrees(math.acos(min(max(cosine, -1), 1)))
    told_deg = coverage.angles_deg(coverage.point_at(azimuth_deg - heading_deg, elevation_deg or 0.0))
    return abs(wrap_deg(source.azimuth - heading_deg - told_deg[0])) * math.cos(math.radians(told_deg[1] or 0.0))
