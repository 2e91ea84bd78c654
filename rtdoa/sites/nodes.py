"""An array that reports live, by a clock of its own."""

import math
from typing import Annotated

import msgspec

from rtdoa.report import Source
from rtdoa.sites.report import Hearing

LATE_S, SILENT_S, RESTARTED_S, FORGOTTEN_S = 0.4, 1.5, 5.0, 5.0
MOST_DRIFT, MOST_SOURCES = 1e-3, 32


class _Line(msgspec.Struct):
    time: Annotated[float, msgspec.Meta(ge=0, le=1e10)]
    sources: Annotated[list[Source], msgspec.Meta(max_length=MOST_SOURCES)]


_DECODER = msgspec.json.Decoder(_Line)


def is_plausible(source: Source) -> bool:
    angles_and_level = source.azimuth, source.elevation or 0, source.level or 0
    shares = source.confidence, source.speech or 0
    return 0 <= source.id < 1 << 40 and max(map(abs, angles_and_level)) <= 360 and all(0 <= s <= 1 for s in shares)


class Node:
    """One thread hands it reports, and another asks it. Every `now_s` is the site's own, monotonic time.

    Its clock is set by the report that came fastest, and may then slip only as a real clock drifts.
    """

    def __init__(self) -> None:
        self._offset_s, self._own_s, self._restarted_s = math.inf, 0.0, -math.inf
        self._newest: tuple[float, float, list[Source]] | None = None  # when it came, when it was heard, and what

    def receive(self, now_s: float, own_s: float, sources: list[Source]) -> None:
        waited_s = now_s - self._newest[0] if self._newest else math.inf
        if own_s < self._own_s:
            self._restarted_s, self._offset_s = now_s, math.inf
        slipped_s = self._offset_s + MOST_DRIFT * waited_s if waited_s < FORGOTTEN_S else math.inf
        self._offset_s, self._own_s = min(slipped_s, now_s - own_s), own_s
        self._newest = now_s, own_s + self._offset_s, sources

    def receive_line(self, now_s: float, line: bytes) -> None:
        """As `--json` prints it. Anyone can publish anything to a broker, so what is no report counts as silence."""
        try:
            report = _DECODER.decode(line)
        except msgspec.DecodeError, UnicodeError, RecursionError:
            return
        self.receive(now_s, report.time, list(filter(is_plausible, report.sources)))

    def hearing(self, now_s: float) -> Hearing:
        if (newest := self._newest) is None:
            return Hearing("waiting", [])
        came_s, heard_s, sources = newest
        if now_s - heard_s > LATE_S:
            return Hearing("silent" if now_s - came_s > SILENT_S else "late", [])
        return Hearing("restarted" if now_s - self._restarted_s < RESTARTED_S else "ok", sources)
