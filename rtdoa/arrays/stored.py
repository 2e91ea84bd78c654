"""An array as sessions, calibrations and runs store it. These fields are a format: add to them, and change none."""

import msgspec
import numpy as np

from rtdoa.arrays.correction import Correction
from rtdoa.arrays.geometry import Body, MicArray, Mounting
from rtdoa.arrays.measured import Measured
from rtdoa.arrays.response import Ambisonics
from rtdoa.dsp.angles import SOUND_SPEED_M_S
from rtdoa.storage import check_shapes


class StoredCorrection(msgspec.Struct, omit_defaults=True):
    frequencies_hz: np.ndarray
    gain: np.ndarray  # (frequencies, microphones, 1), from every direction alike
    phase_rad: np.ndarray
    frame: np.ndarray
    shading: np.ndarray | None = None  # the further terms of the gain's logarithm
    heights: int = 1
    taken_deg: np.ndarray | None = None

    @classmethod
    def of(cls, correction: Correction) -> StoredCorrection:
        gain, shading = np.exp(correction.log_gain[..., :1]).round(5), correction.log_gain[..., 1:]
        tables = correction.frequencies_hz, gain, correction.phase_rad, correction.frame
        return cls(*tables, shading if shading.size else None, correction.heights, correction.taken_deg)

    def correction(self) -> Correction:
        check_shapes((self.gain, (None, None, 1)))
        if not (self.gain > 0).all():
            raise ValueError("Expected gains above 0")
        terms = [np.log(self.gain)] if self.shading is None else [np.log(self.gain), self.shading]
        tables = self.frequencies_hz, np.concatenate(terms, axis=2), self.phase_rad, self.frame
        return Correction(*tables, self.heights, self.taken_deg)


class StoredMeasured(msgspec.Struct):
    acoustic_positions_m: np.ndarray
    frequencies_hz: np.ndarray
    directions: np.ndarray
    residuals: bytes  # by frequency, direction and microphone, each as two little-endian half floats
    path: str
    faces_ahead: bool = True

    @classmethod
    def of(cls, measured: Measured) -> StoredMeasured:
        residuals = np.ascontiguousarray(measured.residuals, np.complex64).view(np.float32).astype("<f2").tobytes()
        tables = measured.acoustic_positions_m, measured.frequencies_hz, measured.directions
        return cls(*tables, residuals, measured.path, measured.faces_ahead)

    def measured(self) -> Measured:
        check_shapes((self.directions, (None, 3)))
        residuals = np.frombuffer(self.residuals, "<f2").astype(np.float32).view(np.complex64)
        residuals = residuals.reshape(self.frequencies_hz.size, len(self.directions), -1)
        tables = self.acoustic_positions_m, self.frequencies_hz, self.directions, residuals
        return Measured(*tables, self.path, self.faces_ahead)


class StoredArray(msgspec.Struct, omit_defaults=True):
    positions: np.ndarray
    channels: tuple[int, ...]
    name: str
    mounting: Mounting
    turn_deg: float
    response: StoredCorrection | None
    tilt_deg: float = 0.0
    roll_deg: float = 0.0
    sound_speed_m_s: float = SOUND_SPEED_M_S
    body: Body | None = None
    ambisonics: Ambisonics | None = None
    measured: StoredMeasured | None = None

    def __post_init__(self) -> None:
        self.array()  # so that damage shows while the file is being read

    @classmethod
    def of(cls, array: MicArray) -> StoredArray:
        response = StoredCorrection.of(array.correction) if array.correction else None
        pose = array.mounting, float(array.turn_deg), response, float(array.tilt_deg), float(array.roll_deg)
        kind = array.body, array.ambisonics, StoredMeasured.of(array.measured) if array.measured else None
        return cls(array.positions, array.channels, array.name, *pose, float(array.sound_speed_m_s), *kind)

    def array(self) -> MicArray:
        pose = self.mounting, self.turn_deg, self.tilt_deg, self.roll_deg
        kind = self.body, self.ambisonics, self.measured.measured() if self.measured else None
        correction = self.response.correction() if self.response else None
        return MicArray(self.positions, self.channels, self.name, *pose, self.sound_speed_m_s, *kind, correction)
