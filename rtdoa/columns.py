"""Named columns of a table, however a spreadsheet, a logger or a person saved it."""

import csv
import json
import re
from collections.abc import Collection, Iterator
from itertools import product
from pathlib import Path

from rtdoa.errors import RtdoaError

Units = dict[str, set[str]]  # for each column's name, the words that may follow it


def read_columns(path: Path, units: Units, optional: Collection[str] = ()) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number and cells, in the order of `units`. Those of a missing optional column are empty."""
    content = path.read_bytes()
    lines = content.decode(json.detect_encoding(content), "replace").splitlines()
    lines = [re.sub(rf"^# +(?={'|'.join(units)})", "", line) for line in lines]  # NumPy's header
    try:
        header_at, separator, columns = _header(lines, units, [name for name in units if name not in optional])
        rows = csv.reader(lines[header_at:], delimiter=separator, skipinitialspace=True)
        header = next(rows)
        for cells in rows:
            line = header_at + rows.line_num
            if cells == header or not cells or cells[0].startswith("#"):
                continue
            texts = [cells[at].strip(" °\t") if 0 <= at < len(cells) else "" for at in columns]
            if any(texts) and any(map(str.strip, cells[len(header) :])):
                raise RtdoaError(f"line {line} has more cells than the header. Are its decimal marks commas too?")
            yield line, texts
    except csv.Error as error:
        raise RtdoaError(f"it is not a table: {error}.") from None


def with_units_attached(line: str, units: Units) -> str:
    """Writes x (mm) and x mm as x(mm), which stays one cell where spaces separate them."""
    for name, words in units.items():
        for word in words:
            line = re.sub(rf"\b({name}) +(?:in +)?({word})\b", r"\1(\2)", line, flags=re.IGNORECASE)
    return re.sub(r"(?<=\w) +(?=[(\[])", "", line)


def _plain(heading: str) -> str:
    return heading.lower().replace("stop", "end")  # as `--turns` heads it


def _header(lines: list[str], units: Units, needed: list[str]) -> tuple[int, str, list[int]]:
    """The header's index, the separator, and each column's index or -1."""
    named = [at for at, line in enumerate(lines) if all(name in _plain(line) for name in needed)]
    cause = f"it has no header that names the columns {' and '.join(needed)}."
    for separator, at in product("\t;,| ", named):
        if separator == " " and re.search("[\t;,|]", lines[at]):  # a title has spaces too
            continue
        heading = with_units_attached(lines[at], units) if separator == " " else lines[at]
        cells = next(csv.reader([heading], delimiter=separator, skipinitialspace=True))
        words = [re.findall(r"[a-z]+", _plain(cell)) or [""] for cell in cells]
        found = {name: [column for column, own in enumerate(words) if own[0] == name] for name in units}
        if not all(found[name] for name in needed):
            continue
        exact = {name: [c for c in some if units[name].issuperset(words[c][1:])] for name, some in found.items()}
        if all(len(exact[name]) == bool(some) for name, some in found.items()):
            return at, separator, [some[0] if some else -1 for some in exact.values()]
        names = ", ".join(repr(cells[column]) for some in found.values() for column in some)
        cause = f"line {at + 1} names another unit, or a column twice: {names}."
    raise RtdoaError(cause)
