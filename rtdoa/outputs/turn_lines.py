"""Talkers' turns as RTTM and as CSV."""

import csv
from abc import abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from rtdoa.outputs.lines import Writer
from rtdoa.outputs.names import as_cell, as_path_cell, as_word
from rtdoa.outputs.turns import TalkerFilter, Turn, TurnFinder
from rtdoa.report import Report


class TurnWriter(Writer):
    """Takes reports, and writes each turn once it is over."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self._finder, self._talkers = stream, TurnFinder(), TalkerFilter()
        self._file: str | None = None

    def write(self, reports: Iterable[Report], file: str | None = None) -> None:
        self._file = file
        self.write_turns(self._talkers.push(self._finder.push(reports)))

    def finish(self) -> None:
        turns = self._talkers.push(self._finder.unfinished())
        self._finder, self._talkers = TurnFinder(), TalkerFilter()
        self.write_turns(turns)

    def write_turns(self, turns: Iterable[Turn]) -> None:
        for turn in turns:
            self._write_turn(turn)
        self._stream.flush()

    @abstractmethod
    def _write_turn(self, turn: Turn) -> None: ...


class RttmWriter(TurnWriter):
    """NIST's ten fields, of which scoring tools read the recording, the start, the duration and the talker."""

    def __init__(self, stream: TextIO, path: Path | None = None) -> None:
        super().__init__(stream)
        self._path = path or Path("live")
        self._owners: dict[tuple[str, str], object] = {}

    def _write_turn(self, turn: Turn) -> None:
        path = Path(self._file or self._path)
        recording = self._word("", path.resolve().name if path.is_dir() else path.stem, path)
        talker = self._word(recording, turn.name or f"source-{turn.id}", turn.id)
        times = f"{turn.start_s:.3f} {turn.duration_s:.3f}"
        self._stream.write(f"SPEAKER {recording} 1 {times} <NA> <NA> {talker} <NA> <NA>\n")

    def _word(self, scope: str, name: str, owner: object) -> str:
        """Never one that another owner has, or a scorer would take the two for one."""
        word = as_word(name)
        return word if self._owners.setdefault((scope, word), owner) == owner else f"{word}-{as_word(str(owner))}"


class TurnCsvWriter(TurnWriter):
    def __init__(self, stream: TextIO, *, with_file: bool = False) -> None:
        super().__init__(stream)
        self._writer = csv.writer(stream, lineterminator="\n")
        headings = ["id", "name", "start", "stop", "azimuth", "elevation", "confidence", "level", "speech"]
        self._writer.writerow(["file"] * with_file + headings)

    def _write_turn(self, turn: Turn) -> None:
        file = [] if self._file is None else [as_path_cell(self._file)]
        where = turn.azimuth_deg, turn.elevation_deg, turn.confidence
        self._writer.writerow(
            [*file, turn.id, as_cell(turn.name), turn.start_s, turn.stop_s, *where, turn.level_db, turn.speech]
        )
