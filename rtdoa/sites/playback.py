"""What the window needs of a site, live or replaying. Only opening and closing wait."""

import time
from bisect import bisect_right
from collections import deque
from contextlib import closing
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

from rtdoa.dsp.frames import STEP_S
from rtdoa.errors import RtdoaError
from rtdoa.sites.live import LiveSite
from rtdoa.sites.local import PARTING_S
from rtdoa.sites.report import SiteReport
from rtdoa.sites.session import stored_reports, stored_site
from rtdoa.threads import watched_thread

TRAIL_S = 6.0


class WatchedSite:
    def __init__(self, wanted: LiveSite) -> None:
        self.site, self.wanted, self.news = wanted.site, wanted, "Starting…"
        self.running: LiveSite | None = None  # what the newest report came from
        self.failure: str | None = None
        self._failed_parts: list[str] = []
        self._reports, self._closing = deque[SiteReport](maxlen=round(TRAIL_S / STEP_S)), False
        self._thread = watched_thread("site", self._run, lambda message: setattr(self, "failure", message))
        self._thread.start()

    @property
    def finished(self) -> bool:
        return not self._thread.is_alive()

    @property
    def problem(self) -> str | None:
        """Why it has ended, or else why a part of it has."""
        return self.failure or " ".join(self._failed_parts) or None

    def recent(self) -> list[SiteReport]:
        return [] if self.finished else list(self._reports)

    def record(self, folder: Path | None) -> None:
        """Each array records in its own process, from its start. So the site starts anew."""
        self.wanted = replace(self.wanted, record=folder)

    def close(self) -> None:
        self._closing = True
        self._thread.join(PARTING_S)

    def _run(self) -> None:
        outcome = ""
        while not self._closing:
            wanted, self._failed_parts = self.wanted, []
            try:
                self._follow(wanted, outcome)
                outcome = f"Saved the session in {wanted.record}." if wanted.record else ""
            except RtdoaError as error:
                if wanted.record and self.running is not None and self.running is not wanted:
                    self.record(None)  # a recording that cannot begin does not end the site
                if wanted is self.wanted:
                    raise
                outcome = str(error)
            if wanted is self.wanted:
                return
            self.news = "Starting…"
            self._reports.clear()

    def _follow(self, wanted: LiveSite, opening_news: str) -> None:
        with closing(wanted.run(lambda message: setattr(self, "news", message), self._failed_parts)) as reports:
            for report in reports:
                if self._closing or wanted is not self.wanted:
                    return
                if self.running is not wanted:
                    self.running, self.news = wanted, opening_news
                self._reports.append(report)


class ReplayedSite:
    def __init__(self, folder: Path) -> None:
        self.site, self.news, self.failure, self.problem = stored_site(folder), "", None, None
        self._reports = list(stored_reports(folder, self.site))
        self.duration_s = self._reports[-1].time if self._reports else 0.0
        self.seek(0, playing=True)

    @property
    def now_s(self) -> float:
        return min(self._sought_s + self._playing * (time.monotonic() - self._since_s), self.duration_s)

    @property
    def playing(self) -> bool:
        return self._playing and self.now_s < self.duration_s

    def seek(self, time_s: float, *, playing: bool) -> None:
        self._sought_s, self._since_s, self._playing = max(0, time_s), time.monotonic(), playing

    def recent(self) -> list[SiteReport]:
        first, last = (bisect_right(self._reports, self.now_s - ago, key=attrgetter("time")) for ago in (TRAIL_S, 0))
        return self._reports[first:last]

    def close(self) -> None:
        pass
