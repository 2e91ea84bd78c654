"""Coordinates as a spreadsheet or a script saves them, read into the fields of our own array file."""

import csv
import re
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np

from rtdoa.errors import RtdoaError

UNITS_M = {"mm": 0.001, "cm": 0.01, "m": 1.0, "inch": 0.0254, "inches": 0.0254, "in": 0.0254}
UNITS_M |= {
    f"{prefix}{metre}": scale
    for prefix, scale in [("milli", 0.001), ("centi", 0.01), ("", 1.0)]
    for metre in ("metre", "metres", "meter", "meters")
}
CHANNEL, NUMBER = {"channel", "ch", "chan"}, {"mic", "microphone", "index", "idx", "id", "no", "nr", "number"}
SUMMARIES = {"total", "totals", "sum", "mean", "average"}
_NUMBER = re.compile(r"'?([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?)\s*(mm|cm|m|in)?", re.IGNORECASE)


@dataclass(frozen=True)
class _Row:
    line: int
    cells: list[str]

    @property
    def numbers(self) -> list[float]:
        return [number for cell in self.cells if (number := number_in(cell)) is not None]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    def number(self, column: int) -> float:
        if (number := number_in(self.cell(column))) is None:
            raise RtdoaError(f"line {self.line}, column {column + 1} should hold a number, not {self.cell(column)!r}.")
        return number

    def metres(self, column: int, unit_m: float = 1.0) -> float:
        """A unit in the cell overrides the column's."""
        return self.number(column) * UNITS_M.get(_words(self.cell(column))[-1], unit_m)


def from_spreadsheet(text: str) -> dict[str, Any]:
    try:
        # A comma comes last, as it may be the decimal mark.
        rows = max((_rows(text, separator) for separator in "\t;| ,"), key=_coordinate_count)
    except csv.Error as error:
        raise RtdoaError(f"it is not a table: {error}.") from None
    top = takewhile(lambda at: len(rows[at].numbers) < 2, range(len(rows)))
    if headers := [at for at in top if len({_column(rows[at], {"x"}), _column(rows[at], {"y"})} - {None}) == 2]:
        return _by_header(rows[headers[-1]], rows[headers[-1] + 1 :])  # the last, as a title may mention x and y too
    return {"positions": _by_position([row for row in rows if not row.cells[0].startswith("#")])}


def number_in(cell: str) -> float | None:
    """With a decimal point or a decimal comma."""
    found = _NUMBER.fullmatch(cell.replace("−", "-"))
    return float(found[1].replace(",", ".")) if found else None


def _words(cell: str) -> list[str]:
    return re.findall(r"[a-z]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=^[XYZxyz])(?=[Pp]os)", " ", cell).lower())


def _rows(text: str, separator: str) -> list[_Row]:
    lines = [re.sub(r"^# +(?=\S+ )", "#", line.strip(" ")) for line in text.splitlines()]  # NumPy's header, "# x y"
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [_Row(rows.line_num, [cell.strip() for cell in cells]) for cells in rows if "".join(cells).strip()]


def _coordinate_count(rows: list[_Row]) -> int:
    return sum(count for row in rows if (count := len(row.numbers)) >= 2)


def _column(header: _Row, names: set[str]) -> int | None:
    return next((at for at, cell in enumerate(header.cells) if names.intersection(_words(cell))), None)


def _by_header(header: _Row, rows: list[_Row]) -> dict[str, Any]:
    axes = [column for axis in "xyz" if (column := _column(header, {axis})) is not None]
    if twice := [axis for axis in "xyz" if sum(axis in _words(cell) for cell in header.cells) > 1]:
        raise RtdoaError(f"line {header.line} names two columns {twice[0]}. Keep one.")
    below = rows.pop(0) if rows and not rows[0].numbers else header  # a row of units
    units = [[word for word in _words(f"{header.cell(at)} {below.cell(at)}") if word in UNITS_M] for at in axes]
    scales = [UNITS_M[(named or units[0] or ["m"])[-1]] for named in units]
    rows = [row for row in rows if not _is_remark(row, axes) and row.cells != header.cells]
    channel, number = _column(header, CHANNEL), _column(header, NUMBER)
    if channel is None and number is not None and number not in axes:  # the sheet may have been sorted since
        rows.sort(key=lambda row: number_in(row.cell(number)) or 0)
    if not any(row.cell(axes[-1]) for row in rows):
        axes = axes[:2]
    fields: dict[str, Any] = {
        "positions": [[row.metres(at, scale) for at, scale in zip(axes, scales, strict=False)] for row in rows]
    }
    if channel is not None:
        fields["channels"] = _channels([row.number(channel) for row in rows], _words(header.cell(channel)))
    return fields


def _is_remark(row: _Row, axes: list[int]) -> bool:
    filled = [cell for cell in row.cells if cell]
    noted = filled[0].startswith("#") and number_in(row.cell(axes[1])) is None
    return noted or (len(filled) == 1 and not row.numbers) or bool(SUMMARIES.intersection(_words(filled[0])))


def _channels(numbers: list[float], heading: list[str]) -> list[float]:
    if "1" in heading:
        return [number - 1 for number in numbers]
    if "0" in heading or 0 in numbers:
        return numbers
    raise RtdoaError('the channels could count from 0 or from 1. Head them "channel from 0" or "channel from 1".')


def _by_position(rows: list[_Row]) -> list[list[float]]:
    """With no header: x, y and perhaps z, beside any names or running numbers; or a row for each axis."""
    first = next((at for at, row in enumerate(rows) if len(row.numbers) >= 2), None)
    if first is None:
        raise RtdoaError("it holds no coordinates. Give each microphone a row with x, y and z in metres.")
    columns = [at for at, cell in enumerate(rows[first].cells) if number_in(cell) is not None]
    top = next(at for at, row in enumerate(rows) if any(number_in(row.cell(column)) is not None for column in columns))
    rows = [row for row in rows[top:] if not _is_remark(row, columns)]
    if uneven := [row for row in rows if len(row.numbers) > len(columns)]:
        raise RtdoaError(f"line {uneven[0].line} has more numbers than the first row. Head the columns x, y, z.")
    table = np.array([[row.metres(column) for column in columns] for row in rows]).reshape(len(rows), len(columns))
    if len(rows) <= 3 < len(columns):
        table = table.T
    if len(table) and table.shape[1] > 2 and table[0, 0] in (0, 1) and (np.diff(table[:, 0]) == 1).all():
        table = table[:, 1:]
    if table.shape[1] > 3:
        raise RtdoaError(f"it has {table.shape[1]} columns of numbers. Head the coordinates x, y and z.")
    return list(table.tolist())
