"""What a user chooses about how bearings are made."""

from dataclasses import dataclass
from typing import Literal, get_args

import msgspec
import numpy as np

from rtdoa.arrays.calibration import Calibration, StoredCalibration
from rtdoa.arrays.geometry import MicArray
from rtdoa.arrays.stored import StoredArray
from rtdoa.arrays.tone_model import tone_band_hz
from rtdoa.errors import RtdoaError
from rtdoa.features.bands import Bands
from rtdoa.report import Source
from rtdoa.sectors import Sector

Mode = Literal["multi", "tone", "srp", "music"]
Only = Literal["speech"]
MODES: tuple[Mode, ...] = get_args(Mode)
MIN_RATE_HZ, MAX_RATE_HZ = 8_000, 192_000


@dataclass(frozen=True, eq=False)
class Setup:
    """Everything that decides the reports, apart from the audio."""

    array: MicArray
    mode: Mode = "multi"
    sensitivity: float = 0.5  # a source is reported from a confidence of 1 - sensitivity
    band_hz: tuple[float, float] | None = None
    calibration: Calibration | None = None
    model: str | None = None  # the path of a network from `rtdoa train`, in place of the shipped one
    only: Only | None = None  # reports nothing else
    ignore: tuple[Sector, ...] = ()  # or their texts, such as "100-140"

    def __post_init__(self) -> None:
        if not isinstance(self.array, MicArray):
            raise RtdoaError(f"Setup takes a MicArray, from load_array or MicArray.from_positions, not {self.array!r}.")
        if self.mode not in MODES:
            raise RtdoaError(f"There is no mode {self.mode!r}.", f"Choose from: {', '.join(MODES)}.")
        if self.only not in (None, *get_args(Only)):
            raise RtdoaError(f"Only 'speech' can be picked out, not {self.only!r}.")
        if self.only and self.mode != "multi":
            raise RtdoaError(
                f"The mode {self.mode} cannot tell speech from other sounds.", "Use the default mode, multi."
            )
        if not 0 <= self.sensitivity <= 1:
            raise RtdoaError(f"Sensitivity runs from 0 to 1, not {self.sensitivity}.")
        if self.band_hz is not None:
            if np.shape(self.band_hz) != (2,):
                raise RtdoaError(f"A band is (low, high) in Hz, not {self.band_hz!r}.")
            object.__setattr__(self, "band_hz", tuple(map(float, self.band_hz)))
        sectors = [self.ignore] if isinstance(self.ignore, str) else self.ignore
        object.__setattr__(self, "ignore", tuple(map(Sector.of, sectors)))
        object.__setattr__(self, "sensitivity", float(self.sensitivity))
        if self.calibration is not None:
            self.calibration.check(self.array)

    @property
    def threshold(self) -> float:
        return min(max(1 - self.sensitivity, 0.05), 0.95)

    def wants(self, source: Source, heading_deg: float) -> bool:
        """An ignored sector turns with the array, as a robot's own fan does."""
        if self.only and (source.speech or 0) < 0.5:
            return False
        return not any(sector.holds(source.azimuth - heading_deg, source.elevation) for sector in self.ignore)

    @property
    def steered_array(self) -> MicArray:
        return self.calibration.apply(self.array) if self.calibration else self.array

    def check_channels(self, channels: int) -> None:
        if channels <= max(self.array.channels):
            raise RtdoaError(
                f"The audio has {channels} channel{'s' * (channels != 1)}, but the array {self.array.name!r} needs "
                f"{max(self.array.channels) + 1} (it uses {list(self.array.channels)}, counting from 0)."
            )

    def check_input(self, channels: int, rate_hz: int) -> None:
        if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
            raise RtdoaError(f"The sample rate is {rate_hz} Hz; {MIN_RATE_HZ} to {MAX_RATE_HZ} Hz are supported.")
        self.check_channels(channels)
        Bands(self.array, rate_hz, self.band_hz)
        if self.mode == "tone":
            tone_band_hz(self.array, self.band_hz, rate_hz)


class StoredSetup(msgspec.Struct):
    """As a session stores it. These fields are a format: add to them, and change none."""

    array: StoredArray
    mode: Mode
    sensitivity: float
    band_hz: tuple[float, float] | None
    calibration: StoredCalibration | None
    model: str | None
    only: Only | None = None
    ignore: tuple[Sector, ...] = ()

    @classmethod
    def of(cls, setup: Setup) -> StoredSetup:
        calibration = StoredCalibration.of(setup.calibration) if setup.calibration else None
        choices = setup.mode, setup.sensitivity, setup.band_hz
        return cls(StoredArray.of(setup.array), *choices, calibration, setup.model, setup.only, setup.ignore)

    def setup(self) -> Setup:
        calibration = self.calibration.calibration() if self.calibration else None
        choices = self.mode, self.sensitivity, self.band_hz
        return Setup(self.array.array(), *choices, calibration, self.model, self.only, self.ignore)
