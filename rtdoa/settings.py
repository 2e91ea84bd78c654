"""What a user chooses about how bearings are made."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from rtdoa.arrays.calibration import Calibration
from rtdoa.arrays.geometry import MicArray
from rtdoa.arrays.tone_model import tone_band_hz
from rtdoa.dsp.frames import GRID_HZ
from rtdoa.errors import RtdoaError

Mode = Literal["multi", "tone", "srp", "music"]
MODES: tuple[Mode, ...] = get_args(Mode)
MIN_RATE_HZ, MAX_RATE_HZ = 8_000, 192_000
MIN_BAND_HZ = 100


@dataclass(frozen=True, eq=False)
class Setup:
    """Everything that decides the reports, apart from the audio."""

    array: MicArray
    mode: Mode = "multi"
    sensitivity: float = 0.5  # a source is reported from a confidence of 1 - sensitivity
    band_hz: tuple[float, float] | None = None
    calibration: Calibration | None = None
    model: str | None = None  # the path of a network from `rtdoa train`, in place of the shipped one

    def __post_init__(self) -> None:
        if not isinstance(self.array, MicArray):
            raise RtdoaError(f"Setup takes a MicArray, from load_array or MicArray.from_positions, not {self.array!r}.")
        if self.mode not in MODES:
            raise RtdoaError(f"There is no mode {self.mode!r}. Choose from: {', '.join(MODES)}.")
        if not 0 <= self.sensitivity <= 1:
            raise RtdoaError(f"Sensitivity runs from 0 to 1, not {self.sensitivity}.")
        if self.band_hz is not None:
            if np.shape(self.band_hz) != (2,):
                raise RtdoaError(f"A band is (low, high) in Hz, not {self.band_hz!r}.")
            object.__setattr__(self, "band_hz", tuple(map(float, self.band_hz)))
        object.__setattr__(self, "sensitivity", float(self.sensitivity))
        if self.calibration is not None:
            self.calibration.check(self.array)

    @property
    def threshold(self) -> float:
        return min(max(1 - self.sensitivity, 0.05), 0.95)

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
        top_hz = min(GRID_HZ[-1], 0.47 * rate_hz)
        if self.band_hz and not min(self.band_hz[1], top_hz) - max(self.band_hz[0], GRID_HZ[0]) >= MIN_BAND_HZ:
            raise RtdoaError(
                f"The band must cover at least {MIN_BAND_HZ} Hz between {GRID_HZ[0]:.0f} and {top_hz:.0f} Hz."
            )
        if self.mode == "tone":
            tone_band_hz(self.array, self.band_hz, rate_hz)
