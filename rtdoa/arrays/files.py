"""Array files, and the presets, which are array files too."""

import difflib
import json
import tomllib
from dataclasses import replace
from functools import cache
from importlib.resources import files
from pathlib import Path

import msgspec

from rtdoa import storage
from rtdoa.arrays.geometry import MicArray, Mounting
from rtdoa.errors import RtdoaError

FORMAT_VERSION = 1
LARGEST_FILE_BYTES = 1 << 20


class Hardware(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The device that an array belongs to."""

    names: tuple[str, ...] = ()  # any of these, within an input's name, identifies it
    channels: int | None = None
    rate_hz: int | None = None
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
        if path.stat().st_size > LARGEST_FILE_BYTES:
            raise RtdoaError("it is over 1 MB, far too large to list microphones.")
        table = {key.lower(): value for key, value in tomllib.loads(path.read_text("utf-8-sig")).items()}
        if isinstance(version := table.get("version"), int) and version > FORMAT_VERSION:
            raise RtdoaError("it was written for a newer rtdoa. Upgrade to open it.")
        if "mounting" in table:
            table["mounting"] = str(table["mounting"]).lower()
        described = msgspec.convert({"name": path.stem, **table}, ArrayFile, strict=False)
        described.array()
    except OSError as error:
        raise RtdoaError(f"Cannot read the array file {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise RtdoaError(f"The array file {path} is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        example = "positions = [[-0.03, 0], [0, -0.03], [0.03, 0], [0, 0.03]]"
        raise RtdoaError(f"The array file {path} is malformed: {error}. It is TOML, such as: {example}") from None
    except RtdoaError as error:
        raise RtdoaError(f"Array file {path}: {error}") from None
    return described


def write_array_file(path: Path, array: MicArray) -> None:
    fields = {"version": FORMAT_VERSION, "name": array.name, "positions": array.positions.tolist()}
    fields |= {"channels": array.channels, "mounting": array.mounting, "turn": array.turn_deg}
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in fields.items()]
    storage.write_atomically(path, "".join(lines).encode())


@cache
def presets() -> dict[str, ArrayFile]:
    return {path.stem: read_array_file(path) for path in sorted(Path(str(files("rtdoa.presets"))).glob("*.toml"))}


def presets_for(device_name: str) -> list[str]:
    """The presets that an input of this name could be. Some boards share a name."""
    return [key for key, p in presets().items() if any(name.lower() in device_name.lower() for name in p.device.names)]


def describe_array(name_or_path: str | Path) -> ArrayFile:
    """A preset by its name, or a file."""
    text, path = str(name_or_path), Path(name_or_path).expanduser()
    if path.is_file() or path.suffix:
        return read_array_file(path)
    if text.lower() in presets():
        return presets()[text.lower()]
    close = difflib.get_close_matches(text.lower(), presets(), 1)
    hint = f"Did you mean {close[0]}?" if close else "`rtdoa arrays` lists the presets."
    raise RtdoaError(f"{text!r} is neither a preset nor an array file. {hint}")


def load_array(name_or_path: str | Path) -> MicArray:
    """A preset by its name, or a TOML file."""
    return describe_array(name_or_path).array()
