"""What estimators hand to the tracker, and what the localizer hands to everyone else."""

from dataclasses import dataclass, field

import msgspec
import numpy as np

SPECTRUM_AZIMUTHS_DEG = np.arange(0.0, 360.0, 5.0)
DOUBTFUL_CONFIDENCE = 0.35  # something surely sounds, but its bearing may be wrong


class Source(msgspec.Struct, frozen=True):
    """A sounding source. Angles are in degrees, and `confidence` is the chance that it is within 10 of `azimuth`."""

    id: int
    azimuth: float
    elevation: float | None
    confidence: float


@dataclass(frozen=True, slots=True)
class Report:
    """The sources at `time`, the end of the newest sample used, in seconds. `gap` seconds were lost just before.

    `left_out` are the channels of microphones found to be bad. Live, `wall_time` is `time` in seconds since 1970.
    """

    time: float
    sources: list[Source]
    gap: float = 0.0
    spectrum: np.ndarray = field(
        default_factory=lambda: np.zeros(len(SPECTRUM_AZIMUTHS_DEG)), compare=False, repr=False
    )
    left_out: tuple[int, ...] = ()
    wall_time: float | None = field(default=None, compare=False)


@dataclass(slots=True)
class Detection:
    azimuth_deg: float
    confidence: float
    ring_profile: list[float]  # this step's evidence for each ring of elevation
    direct: tuple[float, float] | None = None  # the azimuth and the weight of any direct sound in this step
    audible: bool = False  # surely there, however unsure its bearing: reported even below the threshold


@dataclass(slots=True)
class Estimate:
    spectrum: np.ndarray  # confidence at SPECTRUM_AZIMUTHS_DEG
    detections: list[Detection]
