"""Reports as JSON Lines and as CSV."""

import csv
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Protocol, TextIO

import msgspec

from rtdoa.outputs.names import as_cell, as_path_cell
from rtdoa.report import Report, Source

_ENCODER = msgspec.json.Encoder()
_FIELDS, _BEFORE_GAP = Source.__struct_fields__, 4  # further fields go last, so that no column ever moves


class Writer(Protocol):
    def write(self, reports: Iterable[Report], file: str | None = None) -> None: ...

    def finish(self) -> None:
        """Call after each recording's last report."""
        return


class _Line(msgspec.Struct, omit_defaults=True):
    time: float
    sources: list[Source]
    gap: float | None = None
    file: str | None = None
    left_out: tuple[int, ...] | None = None
    wall_time: str | None = None
    heading: float | None = None

    @classmethod
    def of(cls, report: Report, file: str | None = None) -> _Line:
        further = report.gap or None, file, report.left_out or None, _wall_time(report), report.heading
        return cls(report.time, report.sources, *further)


def _wall_time(report: Report) -> str | None:
    if report.wall_time is None:
        return None
    return datetime.fromtimestamp(report.wall_time, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def as_json(report: Report) -> str:
    return _ENCODER.encode(_Line.of(report)).decode()


class JsonWriter(Writer):
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, reports: Iterable[Report], file: str | None = None) -> None:
        self._stream.write(_ENCODER.encode_lines([_Line.of(report, file) for report in reports]).decode())
        self._stream.flush()


def _cells(source: Source) -> tuple[object, ...]:
    return msgspec.structs.astuple(
        msgspec.structs.replace(source, name=as_cell(source.name)) if source.name else source
    )


class CsvWriter(Writer):
    """A row for each source of each report, and one with empty cells for a report with none."""

    def __init__(self, stream: TextIO, *, with_file: bool = False, with_wall_time: bool = False) -> None:
        self._stream, self._writer, self._with_wall_time = (
            stream,
            csv.writer(stream, lineterminator="\n"),
            with_wall_time,
        )
        headings = ["time", *_FIELDS[:_BEFORE_GAP], "gap", *["wall_time"] * with_wall_time, *_FIELDS[_BEFORE_GAP:]]
        self._writer.writerow(["file"] * with_file + headings + ["heading"])

    def write(self, reports: Iterable[Report], file: str | None = None) -> None:
        name = [] if file is None else [as_path_cell(file)]
        for report in reports:
            rows = [_cells(source) for source in report.sources] or [(None,) * len(_FIELDS)]
            ending = [report.gap or None, *[_wall_time(report)] * self._with_wall_time]
            self._writer.writerows(
                [*name, report.time, *row[:_BEFORE_GAP], *ending, *row[_BEFORE_GAP:], report.heading] for row in rows
            )
        self._stream.flush()
