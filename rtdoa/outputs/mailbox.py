"""Reports on their way to a consumer that may be slow or absent."""

import threading
from collections import deque
from collections.abc import Iterable
from dataclasses import replace

from rtdoa.report import Report
from rtdoa.threads import Bell


class Mailbox:
    """Never makes the sender wait, and never grows: the oldest reports give way, and the next carries their gap."""

    def __init__(self, most: int) -> None:
        self.closed = False
        self._reports: deque[Report] = deque()
        self._most, self._lock, self._bell = most, threading.Lock(), Bell()

    def put(self, reports: Iterable[Report]) -> None:
        with self._lock:
            self._reports.extend(reports)
            while len(self._reports) > self._most:
                oldest, heir = self._reports.popleft(), self._reports[0]
                self._reports[0] = replace(heir, gap=round(oldest.gap + max(0, heir.time - oldest.time), 6))
        if self._reports:  # each ring begins the wait anew
            self._bell.ring()

    def take(self, wait_s: float | None = None) -> list[Report]:
        """All that it holds. Nothing means that the wait is over, or that it is closed."""
        while not (self._reports or self.closed) and self._bell.wait(wait_s):
            pass
        with self._lock:
            reports = list(self._reports)
            self._reports.clear()
        return reports

    def close(self) -> None:
        self.closed = True
        self._bell.ring()
