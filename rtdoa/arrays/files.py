"""Array files: our own TOML, and the formats that are read as if they were."""

import json
import re
import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from rtdoa import storage
from rtdoa.arrays.geometry import MicArray, Mounting
from rtdoa.arrays.peers import from_acoular, from_odas
from rtdoa.arrays.spreadsheet import from_spreadsheet
from rtdoa.errors import RtdoaError

FORMAT_VERSION = 1
LARGEST_FILE_BYTES = 1 << 20
FOREIGN = {".cfg": from_odas, ".xml": from_acoular} | dict.fromkeys((".csv", ".tsv", ".txt"), from_spreadsheet)
_OURS = re.compile(
    r"""^[ \t]*["']?positions["']?[ \t]*=[ \t]*\[""", re.MULTILINE | re.IGNORECASE
)  # whatever its suffix


class Hardware(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The device that an array belongs to."""

    names: tuple[str, ...] = ()  # any of these, within an input's name, identifies it
    channels: int | None = None
    rate_hz: int | None = None
    bits: int | None = None  # of its headerless recordings
    advice: str = ""  # for when it has too few channels


class ArrayFile(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    positions: list[list[float]]
    channels: list[int] | None = None
    name: str = ""
    mounting: Mounting = "flat"
    turn: float = 0.0
    source: str = ""
    unverified: str = ""
    device: Hardware = Hardware()
    version: int = FORMAT_VERSION

    def array(self) -> MicArray:
        drawn = MicArray.from_positions(self.positions, self.channels, self.name)
        return replace(drawn, mounting=self.mounting, turn_deg=self.turn)


def read_array_file(path: Path) -> ArrayFile:
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE_BYTES + 1)
        if len(content) > LARGEST_FILE_BYTES:
            raise RtdoaError("it is over 1 MB, far too large to list microphones.")
        text = content.decode(json.detect_encoding(content), "replace")  # a code page's accents are never in numbers
        text = re.sub(r"\r\n?", "\n", text)
        table = (_from_toml if _OURS.search(text) else FOREIGN.get(path.suffix.lower(), _from_toml))(text)
        described = msgspec.convert({"name": path.stem, **table}, ArrayFile, strict=False)
        described.array()
    except OSError as error:
        raise RtdoaError(f"Cannot read the array file {path}: {error.strerror}.") from None
    except (ValueError, OverflowError, RecursionError) as error:
        example = "positions = [[-0.03, 0], [0, -0.03], [0.03, 0], [0, 0.03]]"
        hint = "" if path.suffix.lower() in FOREIGN else f" It is TOML, such as: {example}"
        raise RtdoaError(f"The array file {path} is malformed: {error}.{hint}") from None
    except RtdoaError as error:
        raise RtdoaError(f"Array file {path}: {error}") from None
    return described


def _from_toml(text: str) -> dict[str, Any]:
    table = {key.lower(): value for key, value in tomllib.loads(text).items()}
    if isinstance(version := table.get("version"), int) and version > FORMAT_VERSION:
        raise RtdoaError("it was written for a newer rtdoa. Upgrade to open it.")
    if "mounting" in table:
        table["mounting"] = str(table["mounting"]).lower()
    return table


def write_array_file(path: Path, array: MicArray, device: Hardware | None = None) -> None:
    fields = {"version": FORMAT_VERSION, "name": array.name, "positions": (array.positions + 0.0).tolist()}
    fields |= {"channels": array.channels, "mounting": array.mounting, "turn": array.turn_deg}
    fields |= {f"device.{key}": value for key, value in msgspec.to_builtins(device or Hardware()).items()}
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in fields.items()]
    storage.write_atomically(path, "".join(lines).replace("\x7f", "\\u007f").encode(errors="replace"))
