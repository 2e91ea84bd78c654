"""The result of a calibration, its file, and the calibrations that the user has made active."""

from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

from rtdoa import storage
from rtdoa.arrays.catalogue import MME_NAME_LENGTH, fingerprint, product_name
from rtdoa.arrays.correction import Correction
from rtdoa.arrays.geometry import MicArray
from rtdoa.arrays.stored import StoredArray, StoredCorrection
from rtdoa.arrays.tone_model import ToneModel
from rtdoa.errors import RtdoaError

FORMAT_VERSION = 2
SAME_PLACE_M = 1e-4


@dataclass(frozen=True, eq=False)
class Calibration:
    array: MicArray  # as drawn, and as mounted while it was measured
    device: str | None  # None if it was made from recordings
    created: str
    correction: Correction
    tone: ToneModel
    azimuths_deg: np.ndarray
    errors_before_deg: np.ndarray
    errors_after_deg: np.ndarray  # each from a fit that left that azimuth out

    def __post_init__(self) -> None:
        storage.check_shapes(
            (self.correction.log_gain, (None, len(self.array), None)),
            (self.tone.svr.vectors, (None, len(self.array.pairs[0]) + 1)),
            *(
                (table, (self.azimuths_deg.size or 1,))
                for table in (self.azimuths_deg, self.errors_before_deg, self.errors_after_deg)
            ),
        )

    @classmethod
    def load(cls, path: Path | str) -> Calibration:
        return storage.load(Path(path), StoredCalibration, "calibration", FORMAT_VERSION).calibration()

    def save(self, path: Path) -> None:
        storage.save(path, StoredCalibration.of(self), "calibration", FORMAT_VERSION)

    @property
    def before_deg(self) -> float:
        return float(np.abs(self.errors_before_deg).mean())

    @property
    def after_deg(self) -> float:
        return float(np.abs(self.errors_after_deg).mean())

    @property
    def helps(self) -> bool:
        return self.after_deg < self.before_deg

    def check(self, array: MicArray, device: str | None = None) -> None:
        """Refuses another array or device."""
        made_for = f"The calibration was made for the array {self.array.name!r}"
        if len(array) != len(self.array):
            raise RtdoaError(f"{made_for}, with {len(self.array)} microphones; {array.name!r} has {len(array)}.")
        if np.abs(array.positions - self.array.positions).max() > SAME_PLACE_M:
            raise RtdoaError(f"{made_for}, whose microphones stand elsewhere than those of {array.name!r}.")
        if not self.shares_body(array):
            raise RtdoaError(f"{made_for}, which was described with another body than {array.name!r} is.")
        if array.channels != self.array.channels:
            raise RtdoaError(f"{made_for} on channels {list(self.array.channels)}, not {list(array.channels)}.")
        if device and self.device and not _same_product(device, self.device):
            raise RtdoaError(f"The calibration was made with the device {self.device!r}, not {device!r}.")

    def shares_body(self, array: MicArray) -> bool:
        return (array.body, bool(array.measured)) == (self.array.body, bool(self.array.measured))

    def apply(self, array: MicArray) -> MicArray:
        self.check(array)
        return replace(array, correction=self.correction)

    def activate(self) -> Path:
        """From now on it is used, unasked, whenever this array is live on this device."""
        if not self.helps:
            raise RtdoaError("This calibration is no better than the bare geometry, so it cannot be made active.")
        path = _active_path(self.array, self.device)
        self.save(path)
        return path


class StoredCalibration(msgspec.Struct):
    array: StoredArray
    device: str | None
    created: str
    response: StoredCorrection
    tone: ToneModel
    azimuths_deg: np.ndarray
    errors_before_deg: np.ndarray
    errors_after_deg: np.ndarray

    def __post_init__(self) -> None:
        self.calibration()  # so that damage shows while the file is being read

    @classmethod
    def of(cls, made: Calibration) -> StoredCalibration:
        rest = made.tone, made.azimuths_deg, made.errors_before_deg, made.errors_after_deg
        return cls(StoredArray.of(made.array), made.device, made.created, StoredCorrection.of(made.correction), *rest)

    def calibration(self) -> Calibration:
        rest = self.tone, self.azimuths_deg, self.errors_before_deg, self.errors_after_deg
        return Calibration(self.array.array(), self.device, self.created, self.response.correction(), *rest)


def active_calibration(array: MicArray, device: str | None) -> Calibration | None:
    """The newer of the one for this device and one made from recordings of this array."""
    paths = [
        path
        for path in [_active_path(array, name) for name in (device, device and device[:MME_NAME_LENGTH], None)]
        if path.exists()
    ]
    try:
        newest = Calibration.load(max(paths, key=lambda path: path.stat().st_mtime_ns)) if paths else None
    except RtdoaError as error:
        raise RtdoaError(f"{error} Calibrate again, delete that file, or give --calibration none.") from None
    return newest if newest and newest.shares_body(array) else None


CalibrationChoice = Calibration | Path | str | None


def choose_calibration(choice: CalibrationChoice, array: MicArray, device: str | None) -> Calibration | None:
    """A calibration or its file, "auto" for the active one if there is any, or "none"."""
    if choice is None or str(choice).lower() == "none":
        return None
    if str(choice).lower() == "auto":
        return active_calibration(array, device)
    calibration = choice if isinstance(choice, Calibration) else Calibration.load(choice)
    calibration.check(array, device)
    return calibration


def _same_product(one: str, other: str) -> bool:
    """Windows's MME cuts a device's name short."""
    return any(product_name(one[:length]) == product_name(other[:length]) for length in (None, MME_NAME_LENGTH))


def _active_path(array: MicArray, device: str | None) -> Path:
    return storage.USER.user_data_path / "calibrations" / f"{fingerprint(array, device)}.json"
