"""Reports in time order, which one thread adds to while another looks them up."""

from bisect import bisect_right
from collections.abc import Iterable
from operator import attrgetter

from rtdoa.report import Report
from rtdoa.sessions.format import StoredReport

STALE_S = 0.3
_TIME = attrgetter("time")


class History:
    def __init__(self, stored: list[StoredReport] | None = None, most: int | None = None) -> None:
        self.stored, self._most = stored or [], most

    def add(self, reports: Iterable[Report]) -> None:
        self.stored.extend([StoredReport.of(report, 0) for report in reports])
        if self._most and len(self.stored) > 2 * self._most:
            self.stored = self.stored[-self._most :]  # a new list, so that a reader's stays whole

    @property
    def end_s(self) -> float:
        return self.stored[-1].time if self.stored else 0.0

    def between(self, after_s: float, until_s: float) -> list[Report]:
        stored = self.stored
        found = stored[bisect_right(stored, after_s, key=_TIME) : bisect_right(stored, until_s, key=_TIME)]
        return [line.report() for line in found]

    def at(self, time_s: float) -> Report:
        """The newest report by `time_s`, or an empty one inside a gap."""
        stored = self.stored
        index = bisect_right(stored, time_s, key=_TIME) - 1
        return stored[index].report() if index >= 0 and time_s - stored[index].time <= STALE_S else Report(time_s, [])
