"""What estimators hand to the tracker, and what the localizer hands to everyone else."""

from dataclasses import dataclass, field, replace
from types import NoneType
from typing import NamedTuple

import msgspec
import numpy as np

SPECTRUM_AZIMUTHS_DEG = np.arange(0.0, 360.0, 5.0)
DOUBTFUL_CONFIDENCE = 0.35  # something surely sounds, but its bearing may be wrong
REPORT_LAG_S = 0.045  # a report places a moving source where it was this long before
Point = tuple[float, float, float]  # the part of a direction that the array senses; see `arrays.coverage`


class Source(msgspec.Struct, frozen=True, omit_defaults=True):
    """A sounding source. JSON, CSV and sessions all take their fields from here."""

    id: int
    azimuth: float  # degrees
    elevation: float | None
    confidence: float  # the chance of a source within 10 degrees
    # A default from a factory is written as null, where a plain one is left out.
    level: float | None = msgspec.field(default_factory=NoneType)  # its own, in dBFS at the array
    speech: float | None = msgspec.field(default_factory=NoneType)  # the chance of a voice; only in the default mode
    name: str | None = None  # as the user gave it


class DirectionMap(NamedTuple):
    """The chance of a source in each of some cells. Every direction that is left out has next to none."""

    azimuths_deg: np.ndarray
    elevations_deg: np.ndarray
    probabilities: np.ndarray


NO_MAP = DirectionMap(np.zeros(0), np.zeros(0), np.zeros(0))


@dataclass(frozen=True, slots=True)
class Report:
    """The sources at `time`, the end of the newest sample used, in seconds. `gap` seconds were lost just before.

    `left_out` are the channels of microphones found to be bad. Live, `wall_time` is `time` in seconds since 1970.
    Where the array's `heading` is given, bearings are in the fixed frame. `unwanted` are the sources that were heard
    but are not to be reported, which a beamformer must still know of.
    """

    time: float
    sources: list[Source]
    gap: float = 0.0
    spectrum: np.ndarray = field(
        default_factory=lambda: np.zeros(len(SPECTRUM_AZIMUTHS_DEG)), compare=False, repr=False
    )
    left_out: tuple[int, ...] = ()
    wall_time: float | None = field(default=None, compare=False)
    map: DirectionMap = field(default=NO_MAP, compare=False, repr=False)
    heading: float | None = None
    unwanted: list[Source] = field(default_factory=list, compare=False, repr=False)


def turned(report: Report, turn_deg: float) -> Report:
    """With every azimuth raised by this much. By minus its `heading`, it is in the array's own frame again."""
    sources, unwanted = (
        [msgspec.structs.replace(source, azimuth=round((source.azimuth + turn_deg) % 360, 2) % 360) for source in some]
        for some in (report.sources, report.unwanted)
    )
    spectrum = np.interp(SPECTRUM_AZIMUTHS_DEG - turn_deg, SPECTRUM_AZIMUTHS_DEG, report.spectrum, period=360)
    cells = report.map._replace(azimuths_deg=(report.map.azimuths_deg + turn_deg) % 360)
    return replace(report, sources=sources, spectrum=spectrum, map=cells, unwanted=unwanted)


@dataclass(slots=True)
class Detection:
    point: Point
    confidence: float
    level_db: float
    speech: float | None = None
    audible: bool = False  # surely there, however unsure its bearing: reported even below the threshold
    doubtful: bool = False  # followed by its confidence, but shown with a share DOUBTFUL_CONFIDENCE of it


@dataclass(slots=True)
class Estimate:
    spectrum: np.ndarray  # confidence at SPECTRUM_AZIMUTHS_DEG
    detections: list[Detection]
    map: DirectionMap = NO_MAP
