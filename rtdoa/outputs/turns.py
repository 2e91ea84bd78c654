"""Who sounded when: reports in, turns out, in bounded memory."""

import cmath
import math
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from rtdoa.dsp.angles import wrap_deg
from rtdoa.dsp.frames import STEP_S
from rtdoa.report import Report, Source

PAUSE_S = 1.0  # a longer silence ends a turn
LATE_S, HOLD_S = 0.12, 0.65  # the network shows a source this long after it starts, and after its last sound
MOVED_DEG = 20.0
LASTING_S = 1.0  # this much expected speech in one turn makes a talker. A ghost has less, however often it comes
MOST_WAITING_TURNS = 256


class Turn(NamedTuple):
    """One source, sounding without a long pause. The direction, confidence, level and speech are means."""

    id: int
    name: str | None
    start_s: float
    stop_s: float
    azimuth_deg: float
    elevation_deg: float | None
    confidence: float
    level_db: float | None
    speech: float | None
    path_deg: tuple[float, ...] = ()  # if it moved: its azimuths at the start, each reversal and the end, unwrapped

    @property
    def duration_s(self) -> float:
        return self.stop_s - self.start_s


class _OpenTurn:
    def __init__(self, time_s: float, source: Source) -> None:
        self.first = self.last = source
        self.first_s = self.last_s = time_s
        self._count, self._direction = 0, 0j
        self._elevation_sum = self._confidence_sum = self._power_sum = self._speech_sum = 0.0
        self._unwrapped_deg = source.azimuth
        self._least = self._most = source.azimuth, time_s  # of that

    @property
    def stop_s(self) -> float:
        hold_s = HOLD_S if self.last.speech is not None else 0  # only the network holds a source for long
        return max(self.first_s, self.last_s - hold_s)

    def add(self, time_s: float, source: Source) -> None:
        self._unwrapped_deg += wrap_deg(source.azimuth - self.last.azimuth)
        reached = self._unwrapped_deg, time_s
        self._least, self._most = min(self._least, reached), max(self._most, reached)
        self.last, self.last_s, self._count = source, time_s, self._count + 1
        self._direction += cmath.rect(source.confidence, math.radians(source.azimuth))
        self._elevation_sum += source.elevation or 0
        self._confidence_sum += source.confidence
        self._power_sum += 10 ** ((source.level or 0) / 10)
        self._speech_sum += source.speech or 0

    def turn(self) -> Turn:
        last, count = self.last, self._count
        return Turn(
            last.id,
            last.name,
            round(max(0, self.first_s - (STEP_S if self.first.speech is None else LATE_S)), 3),
            round(self.stop_s, 3),
            round(math.degrees(cmath.phase(self._direction)), 1) % 360,
            None if last.elevation is None else round(self._elevation_sum / count, 1),
            round(self._confidence_sum / count, 2),
            None if last.level is None else round(10 * math.log10(self._power_sum / count), 1),
            None if last.speech is None else round(self._speech_sum / count, 2),
            self._path_deg(),
        )

    def _path_deg(self) -> tuple[float, ...]:
        """A reversal counts if it was well beyond both ends."""
        ends = self.first.azimuth, self._unwrapped_deg
        extremes = sorted([self._least, self._most], key=lambda extreme: extreme[1])
        reversals = [at for at, _ in extremes if not min(ends) - MOVED_DEG <= at <= max(ends) + MOVED_DEG]
        path_deg = ends[0], *reversals, ends[1]
        return path_deg if any(abs(b - a) > MOVED_DEG for a, b in pairwise(path_deg)) else ()


class TurnFinder:
    """The turns of every source, each as soon as it is over."""

    def __init__(self) -> None:
        self._open: dict[int, _OpenTurn] = {}
        self._time_s = 0.0

    def push(self, reports: Iterable[Report]) -> list[Turn]:
        over = []
        for report in reports:
            self._time_s = report.time
            for key in [key for key, own in self._open.items() if report.time - own.stop_s > PAUSE_S + LATE_S]:
                over.append(self._open.pop(key).turn())
            for source in report.sources:
                if source.id not in self._open:
                    self._open[source.id] = _OpenTurn(report.time, source)
                self._open[source.id].add(report.time, source)
        return over

    def unfinished(self) -> list[Turn]:
        """As they stand. Call it after the last report, too."""
        return [
            own.turn()._replace(stop_s=own.last_s) if own.last_s == self._time_s else own.turn()
            for own in self._open.values()
        ]


class TalkerFilter:
    """Passes the turns of talkers, and not those of brief ghosts or other sounds. A first few words wait for more."""

    def __init__(self) -> None:
        self._talkers: set[int] = set()
        self._waiting: deque[Turn] = deque(maxlen=MOST_WAITING_TURNS)

    def push(self, turns: Iterable[Turn]) -> list[Turn]:
        passed = []
        for turn in turns:
            if turn.name or turn.speech is None or turn.speech >= 0.5:
                if turn.id in self._talkers:
                    passed.append(turn)
                elif turn.name or turn.duration_s * turn.confidence * (turn.speech or 1) >= LASTING_S:
                    self._talkers.add(turn.id)
                    passed += [*(each for each in self._waiting if each.id == turn.id), turn]
                else:
                    self._waiting.append(turn)
        return passed


def shares(turns: Iterable[Turn]) -> dict[int, float]:
    """Each id's part of all the time spoken."""
    spoken_s: dict[int, float] = defaultdict(float)
    for turn in turns:
        spoken_s[turn.id] += turn.duration_s
    total_s = sum(spoken_s.values()) or 1.0
    return {key: spoken_s[key] / total_s for key in sorted(spoken_s)}


def in_order(turns: Iterable[Turn]) -> list[Turn]:
    return sorted(turns, key=lambda turn: (turn.start_s, turn.id))


def source_turns(reports: Iterable[Report]) -> Iterator[Turn]:
    """Of every source, in the order in which they end."""
    finder = TurnFinder()
    for report in reports:
        yield from finder.push([report])
    yield from finder.unfinished()


def talker_turns(reports: Iterable[Report]) -> Iterator[Turn]:
    """Of talkers alone. Each one's are in order."""
    talkers = TalkerFilter()
    for turn in source_turns(reports):
        yield from talkers.push([turn])
