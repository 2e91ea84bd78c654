"""The library's short cuts: an array of samples, a file or a device in, reports out."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from rtdoa.arrays.files import ArrayFile, describe_array, load_array
from rtdoa.arrays.geometry import MicArray
from rtdoa.audio.capture import Capture
from rtdoa.audio.devices import choose_input
from rtdoa.engine.inputs import CalibrationChoice, choose_calibration
from rtdoa.engine.live import LiveEngine
from rtdoa.errors import RtdoaError
from rtdoa.estimators.base import Band
from rtdoa.localizer import Localizer, Mode, Setup
from rtdoa.report import Report
from rtdoa.sessions.recording import Recording

ArrayChoice = MicArray | str | Path | ArrayLike


def _array(choice: ArrayChoice) -> MicArray:
    if isinstance(choice, MicArray):
        return choice
    return load_array(choice) if isinstance(choice, str | Path) else MicArray.from_positions(choice)


def locate(
    audio: ArrayLike,
    rate_hz: int,
    array: ArrayChoice,
    *,
    mode: Mode = "multi",
    sensitivity: float = 0.5,
    band_hz: Band = None,
    calibration: CalibrationChoice = None,
) -> list[Report]:
    """Reports for `audio`, which is (samples, channels). `array` is a preset's name, a file, or positions in metres."""
    audio, microphones = np.asarray(audio), _array(array)
    if audio.ndim == 2 and len(microphones) <= len(audio) <= 128 < audio.shape[1]:
        raise RtdoaError(f"Audio must have the shape (samples, channels), not {audio.shape}. Transpose it.")
    setup = Setup(microphones, mode, sensitivity, band_hz, choose_calibration(calibration, microphones, None))
    with threadpool_limits(1):  # the matrices are small, so more threads only spin
        return Localizer(setup, rate_hz).process(audio)


def locate_file(
    path: Path | str,
    array: ArrayChoice,
    *,
    mode: Mode = "multi",
    sensitivity: float = 0.5,
    band_hz: Band = None,
    calibration: CalibrationChoice = None,
) -> Iterator[Report]:
    """Reports for an audio file of any length, in constant memory."""
    microphones = _array(array)
    setup = Setup(microphones, mode, sensitivity, band_hz, choose_calibration(calibration, microphones, None))
    for reports in Recording.of_files([Path(path)], setup).analyse():
        yield from reports


def listen(
    device: str | int | None = None,
    array: ArrayChoice | None = None,
    *,
    duration_s: float | None = None,
    mode: Mode = "multi",
    sensitivity: float = 0.5,
    band_hz: Band = None,
    calibration: CalibrationChoice = "auto",
) -> Iterator[Report]:
    """Reports from a device, until `duration_s` is over or the loop is left. A known array needs no arguments."""
    given, described = None, None
    if isinstance(array, str | Path):
        described = describe_array(array)
    elif array is not None:
        given = _array(array)
        described = ArrayFile(given.positions.tolist(), list(given.channels), given.name)
    chosen = choose_input(device, described)
    setup = Setup(given or chosen.array_file.array(), mode, sensitivity, band_hz)
    setup = replace(setup, calibration=choose_calibration(calibration, setup.array, chosen.device.name))
    for reports in LiveEngine(Capture(chosen), setup, duration_s).run():
        yield from reports
