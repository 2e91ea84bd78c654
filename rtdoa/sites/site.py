"""Arrays at known places, and the file that lists them."""

import tomllib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from rtdoa import storage
from rtdoa.arrays.catalogue import describe_array, fingerprint
from rtdoa.arrays.files import ArrayFile
from rtdoa.arrays.geometry import MicArray, Mounting
from rtdoa.errors import RtdoaError
from rtdoa.sectors import Sector

FORMAT_VERSION = 1
FEWEST_ARRAYS, MOST_ARRAYS, CLOSEST_M = 2, 64, 0.2
EXAMPLE = 'Each array is an [[arrays]] table, with array = "respeaker-usb", at = [1.0, 1.1, 1.0] and turn = 20.'
Metres = Annotated[float, msgspec.Meta(ge=-1e7, le=1e7)]
Degrees = Annotated[float, msgspec.Meta(ge=-1e4, le=1e4)]


class Entry(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """What a site file says of one array."""

    array: str
    at: Annotated[tuple[Metres, ...], msgspec.Meta(min_length=2, max_length=3)] | None = None
    turn: Degrees = 0.0  # added to the azimuths that the array reports
    name: str = ""
    room: str = ""
    mounting: Mounting | None = None
    tilt: Degrees | None = None
    roll: Degrees | None = None
    device: str | int | None = None
    topic: str | None = None
    calibration: str | None = None
    ignore: tuple[str, ...] = ()

    def label(self, number: int) -> str:
        """Its name or, without one, its place in the file, counted from 1."""
        return self.name or f"array {number}"


class SiteFile(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    arrays: tuple[Entry, ...]
    picture: str | None = None
    picture_width: Annotated[float, msgspec.Meta(gt=0, le=1e5)] | None = None
    picture_at: tuple[Metres, Metres] = (0.0, 0.0)  # its lower left corner
    version: int = FORMAT_VERSION

    def __post_init__(self) -> None:
        if self.picture and not self.picture_width:
            raise ValueError("a picture needs its picture_width, in metres")


@dataclass(frozen=True, eq=False)
class Station:
    """One array of a site."""

    entry: Entry
    name: str
    array: MicArray  # as it reports, which is before the entry's turn
    file: ArrayFile

    @classmethod
    def of(cls, entry: Entry, number: int) -> Station:
        described, pose = describe_array(entry.array), {"mounting": entry.mounting}
        chosen: dict[str, Any] = pose | {"tilt_deg": entry.tilt, "roll_deg": entry.roll}
        array = replace(described.array(), **{key: value for key, value in chosen.items() if value is not None})
        for sector in entry.ignore:
            Sector.of(sector)
        return cls(entry, entry.label(number), array, described)

    @property
    def at_m(self) -> np.ndarray:
        return np.array([*(self.entry.at or ()), 0, 0, 0][:3], float)

    @property
    def placed(self) -> MicArray:
        """In the site's frame."""
        return replace(self.array, turn_deg=self.array.turn_deg + self.entry.turn)


@dataclass(frozen=True, eq=False)
class Site:
    stations: tuple[Station, ...]
    file: SiteFile  # in which every path is whole

    @classmethod
    def of(cls, file: SiteFile) -> Site:
        if not FEWEST_ARRAYS <= len(file.arrays) <= MOST_ARRAYS:
            raise RtdoaError(f"A site has {FEWEST_ARRAYS} to {MOST_ARRAYS} arrays, not {len(file.arrays)}.")
        stations = []
        for number, entry in enumerate(file.arrays, 1):
            try:
                stations.append(Station.of(entry, number))
            except RtdoaError as error:
                raise error.of(entry.label(number)) from None
            if entry.topic is not None and entry.device is not None:
                raise RtdoaError(f"{stations[-1].name} has both a device and a topic.", "It is here, or elsewhere.")
        for key, values in (("name", [s.name for s in stations]), ("topic", [e.topic for e in file.arrays])):
            if twice := [value for value, count in Counter(values).items() if value and count > 1]:
                raise RtdoaError(f"Two arrays have the {key} {twice[0]!r}.", "Give each its own.")
        return cls(tuple(stations), file)

    @property
    def remote(self) -> list[Station]:
        return [station for station in self.stations if station.entry.topic is not None]

    def with_entries(self, entries: Sequence[Entry]) -> Site:
        """The same arrays, at other places or turns."""
        stations = tuple(replace(station, entry=entry) for station, entry in zip(self.stations, entries, strict=True))
        return Site(stations, msgspec.structs.replace(self.file, arrays=tuple(entries)))

    def check_places(self) -> None:
        if unplaced := [station.name for station in self.stations if station.entry.at is None]:
            raise RtdoaError(f"{unplaced[0]} has no place.", "Give it at = [x, y, z] in metres, or run `rtdoa survey`.")
        for one, other in combinations(self.stations, 2):
            if one.entry.room == other.entry.room and np.linalg.norm(one.at_m - other.at_m) < CLOSEST_M:
                raise RtdoaError(
                    f"{one.name} and {other.name} are at one place, so their bearings cannot cross.",
                    "Set them a metre or more apart. Places are in metres.",
                )
        for room, count in Counter(station.entry.room for station in self.stations).items():
            if count < FEWEST_ARRAYS:
                where = f"the room {room!r}" if room else "no room"
                raise RtdoaError(f"Only one array is in {where}.", f"A position takes {FEWEST_ARRAYS} in one room.")

    def calibration_of(self, station: Station) -> str:
        """The active calibration cannot tell two arrays of one kind apart, so neither has it unasked."""
        twins = sum(fingerprint(other.array) == fingerprint(station.array) for other in self.stations) > 1
        return station.entry.calibration or ("none" if twins else "auto")

    def save(self, path: Path, remark: str) -> None:
        fields = msgspec.to_builtins(_with_paths(self.file, lambda text: _relative(text, path.resolve().parent)))
        tables = [b"\n[[arrays]]\n" + storage.toml_lines(entry) for entry in fields.pop("arrays")]
        head = f"# {remark}\n".encode() + storage.toml_lines({"version": FORMAT_VERSION} | fields)
        storage.write_atomically(path, head + b"".join(tables))


def load_site(path: Path | str, *, placed: bool = True) -> Site:
    """From a site file. Unless it must be `placed`, it may be a draft for a survey, with no places yet."""
    path = Path(path).expanduser()
    try:
        table = _lower_keys(tomllib.loads(storage.read_typed(path)))
        if isinstance(version := table.get("version"), int) and version > FORMAT_VERSION:
            raise RtdoaError("it was written for a newer rtdoa.", "Upgrade to open it.")
        site = Site.of(whole_paths(msgspec.convert(table, SiteFile, strict=False), path.parent))
        if placed:
            site.check_places()
    except OSError as error:
        raise RtdoaError(f"Cannot read the site file {path}: {error.strerror}.") from None
    except (ValueError, OverflowError, RecursionError) as error:
        raise RtdoaError(f"The site file {path} is malformed: {error}.", EXAMPLE) from None
    except RtdoaError as error:
        raise error.of(f"Site file {path}") from None
    return site


def whole_paths(file: SiteFile, folder: Path) -> SiteFile:
    """A word with no suffix, such as a preset's name, is no path unless there is such a file."""

    def whole(text: str) -> str:
        path = folder / Path(text).expanduser()
        return str(path.resolve()) if path.suffix or path.is_file() else text

    return _with_paths(file, whole)


def _with_paths(file: SiteFile, change: Callable[[str], str]) -> SiteFile:
    entries = [
        msgspec.structs.replace(e, array=change(e.array), calibration=e.calibration and change(e.calibration))
        for e in file.arrays
    ]
    return msgspec.structs.replace(file, arrays=tuple(entries), picture=file.picture and change(file.picture))


def _relative(text: str, folder: Path) -> str:
    return Path(text).relative_to(folder).as_posix() if Path(text).is_relative_to(folder) else text


def _lower_keys(value: Any) -> Any:
    if isinstance(value, dict):
        table = {key.lower(): _lower_keys(each) for key, each in value.items()}
        return table | ({"mounting": str(table["mounting"]).lower()} if "mounting" in table else {})
    return list(map(_lower_keys, value)) if isinstance(value, list) else value
