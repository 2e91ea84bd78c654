"""Reports as JSON Lines and as CSV."""

import csv
from collections.abc import Iterable
from typing import TextIO

import msgspec

from rtdoa.report import Report, Source


class _Line(msgspec.Struct, omit_defaults=True):
    time: float
    sources: list[Source]
    gap: float | None = None
    file: str | None = None


class JsonWriter:
    def __init__(self, stream: TextIO) -> None:
        self._stream, self._encoder = stream, msgspec.json.Encoder()

    def write(self, reports: Iterable[Report], file: str | None = None) -> None:
        self._stream.write(
            self._encoder.encode_lines([_Line(r.time, r.sources, r.gap or None, file) for r in reports]).decode()
        )
        self._stream.flush()


class CsvWriter:
    """A row for each source of each report, and one with empty cells for a report with none."""

    def __init__(self, stream: TextIO, with_file: bool = False) -> None:
        self._writer = csv.writer(stream, lineterminator="\n")
        self._writer.writerow(["file"] * with_file + ["time", "id", "azimuth", "elevation", "confidence", "gap"])

    def write(self, reports: Iterable[Report], file: str | None = None) -> None:
        # A spreadsheet would run a name such as =cmd.wav as a formula.
        name = [] if file is None else [f"./{file}" if file.startswith(tuple("=+-@\t\r")) else file]
        for report in reports:
            rows = [msgspec.structs.astuple(source) for source in report.sources] or [(None,) * 4]
            self._writer.writerows([*name, report.time, *row, report.gap or None] for row in rows)
