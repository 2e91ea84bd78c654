"""Array files: our own TOML, and the formats that are read as if they were."""

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from rtdoa import storage
from rtdoa.arrays.geometry import Body, MicArray, Mounting, as_points
from rtdoa.arrays.peers import from_acoular, from_odas
from rtdoa.arrays.response import Ambisonics
from rtdoa.arrays.sofa import read_sofa
from rtdoa.arrays.spatial_filters import SpatialFilter, blocked_sectors, redrawn
from rtdoa.arrays.spreadsheet import from_spreadsheet
from rtdoa.dsp.angles import SOUND_SPEED_M_S
from rtdoa.errors import RtdoaError
from rtdoa.sectors import Sector

FORMAT_VERSION = 1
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


class ArrayFile(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    positions: list[list[float]] | None = None
    channels: list[int] | None = None
    name: str = ""
    mounting: Mounting = "flat"
    turn: float = 0.0
    tilt: float = 0.0
    roll: float = 0.0
    sound_speed: float = SOUND_SPEED_M_S
    body: Body | None = None
    ambisonics: Ambisonics | None = None  # in place of positions
    responses: str | None = None  # a SOFA file, in place of positions
    source: str = ""
    unverified: str = ""
    device: Hardware = Hardware()
    version: int = FORMAT_VERSION
    spatial_filters: tuple[SpatialFilter, ...] = ()

    @classmethod
    def of(cls, array: MicArray, device: Hardware | None = None) -> ArrayFile:
        return cls(
            None if array.ambisonics or array.measured else (array.positions + 0.0).tolist(),
            list(array.channels),
            array.name,
            array.mounting,
            turn=float(array.turn_deg),
            tilt=float(array.tilt_deg),
            roll=float(array.roll_deg),
            sound_speed=float(array.sound_speed_m_s),
            body=array.body,
            ambisonics=array.ambisonics,
            responses=array.measured.path if array.measured else None,
            device=device or Hardware(),
        )

    def array(self) -> MicArray:
        if [self.positions, self.ambisonics, self.responses].count(None) != 2:
            raise RtdoaError("Give exactly one of positions, ambisonics and responses.")
        stated: list[int] = []
        if self.responses is None:
            positions, measured = np.zeros((4, 3)) if self.positions is None else as_points(self.positions), None
        else:
            positions, measured, stated = read_sofa(Path(self.responses))
        channels = tuple((stated or range(len(positions))) if self.channels is None else self.channels)
        pose = self.mounting, self.turn, self.tilt, self.roll
        return MicArray(positions, channels, self.name, *pose, self.sound_speed, self.body, self.ambisonics, measured)

    def ignored(self, mounted: MicArray) -> tuple[Sector, ...]:
        """For `Setup.ignore`, given this array in the pose that it is used in."""
        return blocked_sectors(self.spatial_filters, mounted)

    def filters_for(self, changed: MicArray) -> tuple[SpatialFilter, ...]:
        """To save with this array, once it has been oriented or edited."""
        return redrawn(self.spatial_filters, self.array().positions, changed.positions)


def read_array_file(path: Path) -> ArrayFile:
    try:
        table = {"responses": path.name} if path.suffix.lower() == ".sofa" else _read_table(path)
        if isinstance(table.get("responses"), str):
            table["responses"] = str((path.parent / table["responses"]).resolve())
        described = msgspec.convert({"name": path.stem, **table}, ArrayFile, strict=False)
        described.array()
    except OSError as error:
        raise RtdoaError(f"Cannot read the array file {path}: {error.strerror}.") from None
    except (ValueError, OverflowError, RecursionError) as error:
        example = "positions = [[-0.03, 0], [0, -0.03], [0.03, 0], [0, 0.03]]"
        hint = "" if path.suffix.lower() in FOREIGN else f" It is TOML, such as: {example}"
        raise RtdoaError(f"The array file {path} is malformed: {error}.{hint}") from None
    except RtdoaError as error:
        raise error.of(f"Array file {path}") from None
    return described


def _read_table(path: Path) -> dict[str, Any]:
    text = storage.read_typed(path)
    return (_from_toml if _OURS.search(text) else FOREIGN.get(path.suffix.lower(), _from_toml))(text)


def _from_toml(text: str) -> dict[str, Any]:
    table = {key.lower(): value for key, value in tomllib.loads(text).items()}
    if isinstance(version := table.get("version"), int) and version > FORMAT_VERSION:
        raise RtdoaError("it was written for a newer rtdoa.", "Upgrade to open it.")
    return table | {key: str(table[key]).lower() for key in ("mounting", "body", "ambisonics") if key in table}


def write_array_file(
    path: Path, array: MicArray, device: Hardware | None = None, filters: Sequence[SpatialFilter] = ()
) -> None:
    fields = {"version": FORMAT_VERSION} | msgspec.to_builtins(ArrayFile.of(array, device))
    fields |= {f"device.{key}": value for key, value in fields.pop("device", {}).items()}
    tables = [b"\n[[spatial_filters]]\n" + storage.toml_lines(msgspec.to_builtins(each)) for each in filters]
    storage.write_atomically(path, b"".join([storage.toml_lines(fields), *tables]))
