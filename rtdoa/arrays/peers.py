"""Other programs' descriptions of an array, each read into the fields of our own array file."""

from typing import Any
from xml.etree import ElementTree

import libconf
import msgspec

from rtdoa.errors import RtdoaError


class _Microphone(msgspec.Struct):
    mu: list[float]


class _General(msgspec.Struct):
    mics: list[_Microphone]
    spatialfilters: list[dict[str, Any]] = []


class _Mapping(msgspec.Struct):
    map: list[int]


class _Raw(msgspec.Struct):
    rate_hz: int | None = msgspec.field(name="fs", default=None)
    bits: int | None = msgspec.field(name="nbits", default=None)
    channels: int | None = msgspec.field(name="nchannels", default=None)


class _Odas(msgspec.Struct):
    general: _General
    mapping: _Mapping | None = None
    raw: _Raw = msgspec.field(default_factory=_Raw)


def from_odas(text: str) -> dict[str, Any]:
    if any(line.strip().startswith("@include") for line in text.splitlines()):  # libconf would open any file it names
        raise RtdoaError("@include is not followed.", "Copy the raw, mapping and general sections into one file.")
    try:
        config = msgspec.convert(_lower_case(libconf.loads(text)), _Odas)
    except (libconf.ConfigParseError, ValueError) as error:
        raise RtdoaError(f"it is not an ODAS configuration with general.mics: {error}.") from None
    positions = [microphone.mu for microphone in config.general.mics]
    if config.mapping is None and config.raw.channels not in (None, len(positions)):
        raise RtdoaError(f"it has no mapping.map to say which of its {config.raw.channels} channels are microphones.")
    mapped = config.mapping.map if config.mapping else range(1, len(positions) + 1)
    if len(mapped) != len(positions):
        raise RtdoaError(f"mapping.map has {len(mapped)} channels, but general.mics has {len(positions)} microphones.")
    if min(mapped, default=1) < 0:
        raise RtdoaError("mapping.map counts channels from 1.")
    used = [at for at, channel in enumerate(mapped) if channel]  # to ODAS, 0 is a microphone that reads no channel
    return {
        "positions": [positions[at] for at in used],
        "channels": [mapped[at] - 1 for at in used],
        "device": msgspec.structs.asdict(config.raw),
        "spatial_filters": config.general.spatialfilters,
    }


def _lower_case(setting: Any) -> Any:
    if isinstance(setting, dict):
        return {name.lower(): _lower_case(value) for name, value in setting.items()}
    return list(map(_lower_case, setting)) if isinstance(setting, tuple) else setting


def from_acoular(text: str) -> dict[str, Any]:
    if "<!ENTITY" in text:
        raise RtdoaError("XML entities are not expanded.", "Write the coordinates out.")
    try:
        root = ElementTree.fromstring(text.strip())
    except ElementTree.ParseError as error:
        raise RtdoaError(f"it is not XML: {error}.") from None
    points = [{key.lower(): value for key, value in point.items()} for point in root.iterfind(".//{*}pos")]
    if not points or "factor" in points[0]:
        what = "gains, not positions" if points else 'no <pos x="..." y="..." z="..."/>'
        raise RtdoaError(f"it holds {what}.", "Give Acoular's microphone geometry file.")
    positions = []
    for number, point in enumerate(points, 1):
        try:
            positions.append([float(point["x"]), float(point["y"]), float(point.get("z", 0))])
        except KeyError, ValueError:
            raise RtdoaError(f"pos number {number} needs x and y in metres, with a decimal point.") from None
    return {"positions": positions}
