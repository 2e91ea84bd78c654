"""The arrays that have a name: the presets, and those that the user has saved."""

import difflib
import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files
from itertools import count
from pathlib import Path

import msgspec

from rtdoa import storage
from rtdoa.arrays.files import ArrayFile, Hardware, read_array_file, write_array_file
from rtdoa.arrays.geometry import MicArray
from rtdoa.arrays.spatial_filters import SpatialFilter
from rtdoa.errors import RtdoaError

SHARED_NAMES = ("MCHStreamer",)  # an interface that other boards have too: it finds a given array, but tells none
MME_NAME_LENGTH = 31


def _preset_paths() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(str(files("rtdoa.presets"))).glob("*.toml"))}


@cache
def presets() -> dict[str, ArrayFile]:
    return {key: read_array_file(path) for key, path in _preset_paths().items()}


def own_paths() -> dict[str, Path]:
    """The user's arrays by name, the newest first."""
    paths = (storage.USER.user_data_path / "arrays").glob("*.toml")
    return {path.stem.lower(): path for path in sorted(paths, key=lambda path: -path.stat().st_mtime_ns)}


def product_name(device: str) -> str:
    """A device's name without the card number, which changes with the order of plugging in."""
    return re.sub(r"\s*\((plug)?hw:\d+,\d+\)|(?<=\()\d+- ", "", device)


def fingerprint(array: MicArray, device: str | None = None) -> str:
    """A name for what is kept with this array, whatever it is called and however it is mounted."""
    key = storage.encode([array.positions.round(4) + 0.0, array.channels, product_name(device or "")])
    return hashlib.sha256(key).hexdigest()[:16]


def presets_for(device: str) -> list[str]:
    """The presets that an input of this name could be. Some boards share a name."""
    if any(name in device for name in SHARED_NAMES):
        return []
    return [key for key, p in presets().items() if any(name.lower() in device.lower() for name in p.device.names)]


def _devices_of(path: Path) -> tuple[str, ...]:
    return read_array_file(path).device.names if path.exists() else ()


def own_for(device: str) -> Path | None:
    """The array that the user last saved for this input. A damaged file matters only if it names the input."""
    for name in dict.fromkeys(map(product_name, [device, device[:MME_NAME_LENGTH]])):  # Windows's MME cuts it short
        spelt = json.dumps(name, ensure_ascii=False).encode()[1:-1]
        if path := next((p for p in own_paths().values() if spelt in p.read_bytes() and name in _devices_of(p)), None):
            return path
    return None


def array_beside(recording: Path) -> str | None:
    """The array file of the same name, as `rtdoa simulate` writes."""
    path = recording.parent / f"{recording.stem}.toml"
    return str(path) if path.is_file() else None


def arrays_for(device: str) -> list[str]:
    return [own.stem] if (own := own_for(device)) else presets_for(device)


def own_path(name: str) -> Path:
    """Where an array of this name is kept. The file's stem is what --array takes."""
    key = re.sub(r"\W+", "-", name.lower()).strip("-")[-60:] or "array"
    return storage.USER.user_data_path / "arrays" / f"{'my-' * (key in _preset_paths())}{key}.toml"


def as_own(array: MicArray) -> MicArray:
    """Under the name that it is saved with."""
    return array if own_path(array.name).exists() else replace(array, name=f"My {array.name.removeprefix('My ')}")


def save_own(array: MicArray, device: str | None, hardware: Hardware, filters: Sequence[SpatialFilter] = ()) -> Path:
    """From now on `device` is taken for this array. A file that it replaces is kept beside it."""
    names = (product_name(device),) if device else _devices_of(own_path(array.name))
    candidates = (f"{array.name} {number}" if number > 1 else array.name for number in count(1))
    name = next(name for name in candidates if _devices_of(own_path(name)) in ((), names))  # never another device's
    if (path := own_path(name)).exists():
        storage.write_atomically(path.with_suffix(".previous"), path.read_bytes())
    write_array_file(path, replace(array, name=name), msgspec.structs.replace(hardware, names=names), filters)
    return path


def describe_array(name_or_path: str | Path) -> ArrayFile:
    """A preset or one of the user's arrays by its name, or a file."""
    text, path = str(name_or_path), Path(name_or_path).expanduser()
    if path.is_file() or path.suffix:
        return read_array_file(path)
    named = own_paths() | _preset_paths()
    if text.lower() in named:
        return read_array_file(named[text.lower()])
    close = difflib.get_close_matches(text.lower(), named, 1)
    hint = f"Did you mean {close[0]}?" if close else "`rtdoa arrays` lists the presets."
    raise RtdoaError(f"{text!r} is neither a preset nor an array file. {hint}")


def load_array(name_or_path: str | Path) -> MicArray:
    """A preset or one of the user's arrays by its name, or a file: TOML, ODAS's .cfg, Acoular's .xml, or CSV."""
    return describe_array(name_or_path).array()
