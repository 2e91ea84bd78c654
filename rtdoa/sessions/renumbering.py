"""Gives a new analysis the ids of an earlier one, so that what was said of those sources still holds."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import count

import msgspec

from rtdoa.report import Point, Report, Source
from rtdoa.sessions.format import StoredReport
from rtdoa.settings import Setup

SAME_TIME_S, SAME_PLACE = 1.0, 0.35  # the second is about 20 degrees
SetupAt = Callable[[float], Setup]  # from a time in seconds


class Renumbering:
    """Whenever a source starts, it is matched with the earlier source that sounded nearest to it at about that time.

    Places are compared in the array's own frame, so a new mounting or heading changes nothing.
    """

    def __init__(
        self, earlier: Callable[[], Iterable[StoredReport]], then: SetupAt, now: SetupAt, noted: set[int]
    ) -> None:
        """`earlier` is read twice. A source keeps its first match, unless a later one is among the `noted` ids."""
        self._then, self._now, self._noted = then, now, noted
        last_id = max((source.id for line in earlier() for source in line.sources), default=0)
        self._first_free = max([last_id, *noted]) + 1
        self._free, self._earlier = count(self._first_free), iter(earlier())
        self._around: deque[StoredReport] = deque()
        self._ids: dict[int, int] = {}
        self._sounding: set[int] = set()

    def apply(self, report: Report) -> Report:
        """The reports must come in order."""
        for source in report.sources:
            if source.id not in self._sounding:
                self._start(source, report)
        self._sounding &= {source.id for source in report.sources}
        sources = sorted(map(self._renumbered, report.sources), key=lambda source: source.id)
        return replace(report, sources=sources, unwanted=list(map(self._renumbered, report.unwanted)))

    def _renumbered(self, source: Source) -> Source:
        if source.id not in self._ids:
            self._ids[source.id] = next(self._free)
        return msgspec.structs.replace(source, id=self._ids[source.id])

    def _start(self, source: Source, report: Report) -> None:
        taken = {self._ids.get(other.id) for other in report.sources if other.id in self._sounding}
        if self._ids.get(source.id) in taken:
            self._ids.pop(source.id, None)
        unmatched = self._ids.get(source.id, self._first_free) >= self._first_free
        match = self._match(source, report)
        if match is not None and match not in taken and (unmatched or match in self._noted):
            self._ids[source.id] = match
        self._sounding.add(source.id)

    def _match(self, source: Source, report: Report) -> int | None:
        while not self._around or self._around[-1].time < report.time + SAME_TIME_S:
            if (line := next(self._earlier, None)) is None:
                break
            if line.time >= report.time - SAME_TIME_S:
                self._around.append(line)
        while self._around and self._around[0].time < report.time - SAME_TIME_S:
            self._around.popleft()
        point, then = _point(source, report.heading, self._now(report.time)), self._then(report.time)
        distances = [
            (math.dist(point, _point(other, line.heading, then)), other.id)
            for line in self._around
            for other in line.sources
        ]
        distance, nearest = min(distances, default=(math.inf, None))
        return nearest if distance < SAME_PLACE else None


def _point(source: Source, heading_deg: float | None, setup: Setup) -> Point:
    return setup.array.coverage.point_at(source.azimuth - (heading_deg or 0), source.elevation or 0)
