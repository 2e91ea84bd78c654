"""Coordinates as a spreadsheet or a script saves them, read into the fields of our own array file."""

import csv
import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import combinations, takewhile
from typing import Any

from rtdoa.arrays.geometry import MAX_MICROPHONES
from rtdoa.columns import with_units_attached
from rtdoa.errors import RtdoaError

UNITS_M = {"mm": 0.001, "cm": 0.01, "dm": 0.1, "m": 1.0, "ft": 0.3048, "feet": 0.3048}
UNITS_M |= dict.fromkeys(("in", "inch", "inches"), 0.0254)
UNITS_M |= {
    f"{prefix}{metre}": scale
    for prefix, scale in [("milli", 0.001), ("centi", 0.01), ("", 1.0)]
    for metre in ("metre", "metres", "meter", "meters")
}
LARGEST_UNSTATED_M = 2.0  # with no unit, a larger array is more likely in centimetres or inches
CHANNEL, NUMBER = (
    {"channel", "channels", "ch", "chan", "input"},
    {"mic", "microphone", "index", "idx", "id", "no", "nr", "number"},
)
PROPERTIES = {"gain", "level", "trim", "delay", "offset", "name", "label"}  # "input gain" numbers no input
_AXES = {axis: {"mm", "cm", "m"} for axis in "xyz"}
_ROW_EACH = "Give each microphone a row, and head the coordinates x, y and z."
SUMMARIES = {"total", "totals", "sum", "mean", "average"}
# "units: mm", "in mm", "(mm)" or a closing ", mm". Any other mention may be of something else: "50 cm square".
_STATED_UNIT = re.compile(
    r"\bunits?\b\W*(?:are )?(?:in )?([a-z]+)|\bin (?=([a-z]+))|[(\[]([a-z]+)[)\]]|[,;] *([a-z]+)\W*$", re.MULTILINE
)
_NUMBER = re.compile(r"'?([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?)\s*(mm|cm|m|in)?", re.IGNORECASE)


@dataclass(frozen=True)
class _Row:
    line: int
    cells: list[str]
    text: str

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
    fields = _fields(rows, 1.0)
    size_m = max((math.dist(*pair) for pair in combinations(fields["positions"][:MAX_MICROPHONES], 2)), default=0)
    if size_m > LARGEST_UNSTATED_M and fields != _fields(rows, 0.01):
        raise RtdoaError(
            f"it states no unit, and in metres the array would be {size_m:.3g} m across.",
            'Head the columns "x (m)" if that is so, "x (mm)" for millimetres, "x (cm)" or "x (in)".',
        )
    return fields


def _fields(rows: list[_Row], unstated_m: float) -> dict[str, Any]:
    above = list(takewhile(lambda row: len(row.numbers) < 2, rows))
    # A title may mention x and y too, so the last such row is the header.
    for at in reversed(range(len(above))):
        if len({_column(above[at], {"x"}), _column(above[at], {"y"})} - {None}) == 2:
            return _by_header(rows[at], rows[at + 1 :], _titled_unit_m(above[:at]) or unstated_m)
    return {"positions": _by_position(rows, _titled_unit_m(above) or unstated_m)}


def number_in(cell: str) -> float | None:
    """With a decimal point or a decimal comma."""
    found = _NUMBER.fullmatch(cell.replace("−", "-"))
    return float(found[1].replace(",", ".")) if found else None


def _words(cell: str) -> list[str]:
    return re.findall(r"[a-z]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=^[XYZxyz])(?=[Pp]os)", " ", cell).lower())


def _rows(text: str, separator: str) -> list[_Row]:
    lines = [re.sub(r"^# +(?=\S+ )", "#", line.strip(" ")) for line in text.splitlines()]  # NumPy's header, "# x y"
    headed = [with_units_attached(line, _AXES) if separator == " " and "x" in line.lower() else line for line in lines]
    rows = csv.reader(headed, delimiter=separator, skipinitialspace=True)
    return [
        _Row(rows.line_num, [cell.strip() for cell in cells], lines[rows.line_num - 1])
        for cells in rows
        if "".join(cells).strip()
    ]


def _coordinate_count(rows: list[_Row]) -> int:
    return sum(count for row in rows if (count := len(row.numbers)) >= 2)


def _column(header: _Row, names: set[str], without: Collection[str] = ()) -> int | None:
    headings = (set(_words(cell)) for cell in header.cells)
    return next((at for at, words in enumerate(headings) if words & names and words.isdisjoint(without)), None)


def _titled_unit_m(titles: list[_Row]) -> float | None:
    text = "\n".join(row.text for row in titles).lower()
    stated = {word: UNITS_M[word] for word in map("".join, _STATED_UNIT.findall(text)) if word in UNITS_M}
    if len(set(stated.values())) > 1:
        raise RtdoaError(
            f"its title gives the units {' and '.join(stated)}.", 'Keep one, or head the columns "x (mm)".'
        )
    return next(iter(stated.values()), None)


def _headed_unit_m(heading: str) -> float | None:
    words = _words(re.sub(r"\bin (?=\w)", "", heading))  # "x in the room" is not in inches
    if units := [word for word in words if word in UNITS_M]:
        return UNITS_M[units[-1]]
    if re.search(r"[(\[]", heading):
        raise RtdoaError(f"the unit in {heading.strip()!r} is not known.", "Use m, cm, mm or in.")
    return None


def _by_header(header: _Row, rows: list[_Row], unit_m: float) -> dict[str, Any]:
    axes = [column for names in ({"x"}, {"y"}, {"z", "height"}) if (column := _column(header, names)) is not None]
    if twice := [axis for axis in "xyz" if sum(axis in _words(cell) for cell in header.cells) > 1]:
        raise RtdoaError(f"line {header.line} names two columns {twice[0]}.", "Keep one.")
    below = rows.pop(0) if rows and not rows[0].numbers else header  # a row of units
    headed_m = [_headed_unit_m(f"{header.cell(at)} {below.cell(at)}") for at in axes]
    rows = [row for row in _without_remarks(rows) if row.cells != header.cells]
    channel, number, unit = (_column(header, names, PROPERTIES) for names in (CHANNEL, NUMBER, {"unit", "units"}))
    if number is not None and number not in axes and all(number_in(row.cell(number)) is not None for row in rows):
        rows.sort(key=lambda row: row.number(number))  # the sheet may have been sorted since
    if not any(row.cell(axes[-1]) for row in rows):
        axes = axes[:2]

    def position_m(row: _Row) -> list[float]:
        own_m = None if unit is None or unit in axes else _headed_unit_m(f"({row.cell(unit)})")
        return [row.metres(at, own_m or m or headed_m[0] or unit_m) for at, m in zip(axes, headed_m, strict=False)]

    fields: dict[str, Any] = {"positions": list(map(position_m, rows))}
    if channel is not None:
        fields["channels"] = _channels([row.number(channel) for row in rows], _words(header.cell(channel)))
    return fields


def _without_remarks(rows: list[_Row]) -> list[_Row]:
    """Notes, totals, and rows commented out with #, unless every microphone's name starts so."""
    comments = not all(row.cells[0].startswith("#") for row in rows if len(row.numbers) >= 2)

    def is_remark(row: _Row) -> bool:
        first, *others = (cell for cell in row.cells if cell)
        hashed = row.cells[0].startswith("#") and not row.cells[0].endswith(("!", "?", "N/A"))  # not a formula's error
        commented = hashed and (comments or len(row.numbers) < 2)
        return commented or not (others or row.numbers) or not SUMMARIES.isdisjoint(_words(first))

    return [row for row in rows if not is_remark(row)]


def _channels(numbers: list[float], heading: list[str]) -> list[float]:
    if "1" in heading:
        return [number - 1 for number in numbers]
    if "0" in heading or 0 in numbers:
        return numbers
    raise RtdoaError('the channels could count from 0 or from 1. Head them "channel from 0" or "channel from 1".')


def _by_position(rows: list[_Row], unit_m: float) -> list[list[float]]:
    """With no header: x, y and perhaps z, beside any names or running numbers."""
    rows = _without_remarks(rows)
    if (first := next((row for row in rows if len(row.numbers) >= 2), None)) is None:
        raise RtdoaError("it holds no coordinates.", "Give each microphone a row with x, y and z in metres.")
    columns = [at for at, cell in enumerate(first.cells) if number_in(cell) is not None]
    top = next(at for at, row in enumerate(rows) if any(number_in(row.cell(column)) is not None for column in columns))
    if first.cells[0].lower() in ("x", "y", "z"):
        raise RtdoaError(f"line {first.line} holds an axis. {_ROW_EACH}")
    if top and len(rows[top - 1].cells) == len(first.cells) and all(map(rows[top - 1].cell, columns)):
        raise RtdoaError(f"line {rows[top - 1].line} heads no columns x and y.", "Give coordinates, under those names.")
    rows = rows[top:]
    if uneven := [row for row in rows if len(row.numbers) > len(columns)]:
        raise RtdoaError(f"line {uneven[0].line} has more numbers than the first row. Head the columns x, y, z.")
    if len(columns) > 2 and {row.number(columns[0]) - at for at, row in enumerate(rows)} in ({0}, {1}):
        columns = columns[1:]
    if len(columns) > 3:
        raise RtdoaError(f"it has {len(columns)} columns of numbers. {_ROW_EACH}")
    return [[row.metres(column, unit_m) for column in columns] for row in rows]
