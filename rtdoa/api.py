"""The library's short cuts: an array of samples, a file or a device in, reports out."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController, threadpool_limits

from rtdoa.arrays.calibration import CalibrationChoice, choose_calibration
from rtdoa.arrays.catalogue import describe_array, load_array
from rtdoa.arrays.files import ArrayFile, Hardware
from rtdoa.arrays.geometry import MicArray
from rtdoa.audio.capture import Capture
from rtdoa.audio.devices import choose_input
from rtdoa.audio.files import in_blocks
from rtdoa.audio.pcm import Pcm
from rtdoa.doctor import Diagnosis, examine
from rtdoa.engine.live import LiveEngine
from rtdoa.errors import RtdoaError
from rtdoa.features.bands import Band
from rtdoa.localizer import Localizer
from rtdoa.report import Report
from rtdoa.sessions.recording import Recording, is_session
from rtdoa.settings import Mode, Only, Setup

ArrayChoice = MicArray | str | Path | ArrayLike


def _array(choice: ArrayChoice) -> MicArray:
    if isinstance(choice, MicArray):
        return choice
    return load_array(choice) if isinstance(choice, str | Path) else MicArray.from_positions(choice)


def _samples(audio: ArrayLike, array: MicArray) -> np.ndarray:
    if isinstance(audio, str | Path):
        raise RtdoaError("This call takes samples. For a file, use locate_file, or read it with soundfile.")
    audio = np.asarray(audio)
    if audio.ndim != 2 or len(array) <= len(audio) <= 128 < audio.shape[1]:
        hint = " Transpose it." * (audio.ndim == 2)
        raise RtdoaError(f"Audio must have the shape (samples, channels), not {audio.shape}.{hint}")
    return audio


def locate(
    audio: ArrayLike,
    rate_hz: int,
    array: ArrayChoice,
    *,
    mode: Mode = "multi",
    sensitivity: float = 0.5,
    band_hz: Band = None,
    calibration: CalibrationChoice = None,
    only: Only | None = None,
) -> list[Report]:
    """Reports for `audio`, which is (samples, channels). `array` is a preset's name, a file, or positions in metres."""
    microphones = _array(array)
    samples = _samples(audio, microphones)
    setup = Setup(
        microphones, mode, sensitivity, band_hz, choose_calibration(calibration, microphones, None), only=only
    )
    with threadpool_limits(1):  # the matrices are small, so more threads only spin
        return Localizer(setup, rate_hz).process(samples)


def locate_file(
    path: Path | str,
    array: ArrayChoice,
    *,
    mode: Mode = "multi",
    sensitivity: float = 0.5,
    band_hz: Band = None,
    calibration: CalibrationChoice = None,
    only: Only | None = None,
) -> Iterator[Report]:
    """Reports for an audio file or a session of any length, in constant memory."""
    described = describe_array(array) if isinstance(array, str | Path) else None
    microphones = described.array() if described else _array(array)
    setup = Setup(
        microphones, mode, sensitivity, band_hz, choose_calibration(calibration, microphones, None), only=only
    )
    if is_session(path := Path(path)):
        recording = Recording.of_session(path).changed(**vars(setup))
    else:
        recording = Recording.of_files([path], setup, Pcm.of(described.device if described else Hardware()))
    batches, blas = recording.analyse(), ThreadpoolController()
    while True:
        with blas.limit(limits=1):  # but not while the caller's own code runs
            reports = next(batches, None)
        if reports is None:
            return
        yield from reports


def diagnose(audio: ArrayLike, rate_hz: int, array: ArrayChoice) -> Diagnosis:
    """What `rtdoa doctor` would say of `audio`, which is (samples, channels)."""
    microphones = _array(array)
    samples = _samples(audio, microphones)
    with threadpool_limits(1):
        return examine(lambda: in_blocks(samples), rate_hz, samples.shape[1], microphones)


def listen(
    device: str | int | None = None,
    array: ArrayChoice | None = None,
    *,
    duration_s: float | None = None,
    mode: Mode = "multi",
    sensitivity: float = 0.5,
    band_hz: Band = None,
    calibration: CalibrationChoice = "auto",
    only: Only | None = None,
) -> Iterator[Report]:
    """Reports from a device, until `duration_s` is over or the loop is left. A known array needs no arguments."""
    given, described = None, None
    if isinstance(array, str | Path):
        described = describe_array(array)
    elif array is not None:
        given = _array(array)
        described = ArrayFile.of(given)
    chosen = choose_input(device, described)
    setup = Setup(given or chosen.array_file.array(), mode, sensitivity, band_hz, only=only)
    setup = replace(setup, calibration=choose_calibration(calibration, setup.array, chosen.device.name))
    with threadpool_limits(1):  # or idle BLAS threads would spin against the audio thread
        for reports in LiveEngine(Capture(chosen), setup, duration_s).run():
            yield from reports
