"""Reports in time order, which one thread adds to while another looks them up."""

import threading
from bisect import bisect_right
from collections import deque
from collections.abc import Iterable, Iterator
from operator import attrgetter

from rtdoa.outputs.turns import TalkerFilter, Turn, TurnFinder, in_order
from rtdoa.report import Report
from rtdoa.sessions.format import StoredReport
from rtdoa.sessions.talkers import Talkers

STALE_S = 0.3
MOST_TURNS = 20_000  # over a day of talk
_TIME = attrgetter("time")


class History:
    """They are stored as they came, and looked up with `talkers` applied, so an edit changes the past too."""

    def __init__(self, stored: list[StoredReport] | None = None, most: int | None = None) -> None:
        self.stored, self._most = stored or [], most
        self.talkers = Talkers()
        self._turns: deque[Turn] = deque(maxlen=MOST_TURNS)
        self._finder, self._found_until_s, self._finding = TurnFinder(), -1.0, threading.Lock()

    def add(self, reports: Iterable[Report]) -> None:
        self.stored.extend([StoredReport.of(report, 0) for report in reports])
        if self._most and len(self.stored) > 2 * self._most:
            self.stored = self.stored[-self._most :]  # a new list, so that a reader's stays whole

    @property
    def end_s(self) -> float:
        return self.stored[-1].time if self.stored else 0.0

    def between(self, after_s: float, until_s: float, every_s: float | None = None) -> list[Report]:
        """Without their maps. With `every_s`, only the last in each period of that length."""
        stored = self.stored
        found = stored[bisect_right(stored, after_s, key=_TIME) : bisect_right(stored, until_s, key=_TIME)]
        if every_s:
            found = list({line.time // every_s: line for line in found}.values())
        return [self.talkers.apply(line.report(with_map=False)) for line in found]

    def at(self, time_s: float, *, with_map: bool = True) -> Report:
        """The newest report by `time_s`, or an empty one inside a gap."""
        stored = self.stored
        index = bisect_right(stored, time_s, key=_TIME) - 1
        fresh = index >= 0 and time_s - stored[index].time <= STALE_S
        return self.talkers.apply(stored[index].report(with_map=with_map)) if fresh else Report(time_s, [])

    def reports(self) -> Iterator[Report]:
        """All that there are now, made one at a time."""
        talkers = self.talkers
        return (talkers.apply(line.report()) for line in list(self.stored))

    def turns(self) -> list[Turn]:
        """Every talker's, hidden or not. They outlast the reports if this is called now and then. It can be slow."""
        with self._finding:
            stored = self.stored
            if new := stored[bisect_right(stored, self._found_until_s, key=_TIME) :]:
                self._turns.extend(self._finder.push(line.report(with_map=False) for line in new))
                self._found_until_s = new[-1].time
            turns = [*self._turns, *self._finder.unfinished()]
        return in_order(TalkerFilter().push(self.talkers.apply_to_turns(turns)))
