"""The library's short cuts: an array of samples, a file or a device in, reports out."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rtdoa.arrays.beamformer.guide import fixed_direction
from rtdoa.arrays.calibration import CalibrationChoice, choose_calibration
from rtdoa.arrays.catalogue import describe_array
from rtdoa.arrays.files import ArrayFile
from rtdoa.arrays.geometry import MicArray
from rtdoa.audio.capture import Capture
from rtdoa.audio.devices import choose_input
from rtdoa.audio.files import in_blocks
from rtdoa.audio.pcm import Pcm
from rtdoa.doctor import Diagnosis, examine
from rtdoa.engine.live import LiveEngine
from rtdoa.engine.sounds import Sound, sounds
from rtdoa.engine.stream import Stream
from rtdoa.errors import RtdoaError
from rtdoa.features.bands import Band
from rtdoa.headings import LiveHeading, read_headings
from rtdoa.localizer import Heading, Localizer
from rtdoa.report import Report
from rtdoa.sectors import Sector
from rtdoa.sessions.recording import Recording, is_session, session_of
from rtdoa.settings import Mode, Only, Setup
from rtdoa.threads import OneBlasThread, on_one_thread

ArrayChoice = MicArray | str | Path | ArrayLike
Sectors = str | Iterable[str | tuple[float, ...]]
HeadingChoice = Heading | str | Path | None
_LOG = logging.getLogger("rtdoa")


class _Choices(NamedTuple):
    mode: Mode
    sensitivity: float
    band_hz: Band
    calibration: CalibrationChoice
    only: Only | None
    ignore: Sectors

    def setup(self, array: MicArray, described: ArrayFile, device: str | None = None) -> Setup:
        calibration = choose_calibration(self.calibration, array, device)
        ignore = _sectors(self.ignore) + described.ignored(array)
        return Setup(array, self.mode, self.sensitivity, self.band_hz, calibration, only=self.only, ignore=ignore)


def _array(choice: ArrayChoice) -> tuple[MicArray, ArrayFile]:
    """The array, and what else its file says."""
    if isinstance(choice, str | Path):
        described = describe_array(choice)
        return described.array(), described
    array = choice if isinstance(choice, MicArray) else MicArray.from_positions(choice)
    return array, ArrayFile.of(array)


def _sectors(choice: Sectors) -> tuple[Sector, ...]:
    return tuple(map(Sector.of, [choice] if isinstance(choice, str) else () if choice is None else choice))


def _heading(choice: HeadingChoice) -> Heading | None:
    if choice is None or callable(choice):
        return choice
    if not isinstance(choice, str | Path):
        raise RtdoaError(f"A heading is a CSV file, a function of time or, live, a LiveHeading. It was {choice!r}.")
    return read_headings(Path(choice))


def _samples(audio: ArrayLike, array: MicArray) -> np.ndarray:
    if isinstance(audio, str | Path):
        raise RtdoaError("This call takes samples.", "For a file, use locate_file, or read it with soundfile.")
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
    ignore: Sectors = (),
    heading: HeadingChoice = None,
) -> list[Report]:
    """Reports for `audio`, which is (samples, channels). `array` is a preset's name, a file, or positions in metres."""
    microphones, described = _array(array)
    samples = _samples(audio, microphones)
    setup = _Choices(mode, sensitivity, band_hz, calibration, only, ignore).setup(microphones, described)
    with OneBlasThread():
        localizer = Localizer(setup, rate_hz, heading=_heading(heading))
        reports = localizer.process(samples)
    if remark := str(localizer.health):
        _LOG.warning(remark)
    return reports


def locate_file(
    path: Path | str,
    array: ArrayChoice | None = None,
    *,
    mode: Mode = "multi",
    sensitivity: float = 0.5,
    band_hz: Band = None,
    calibration: CalibrationChoice = None,
    only: Only | None = None,
    ignore: Sectors = (),
    heading: HeadingChoice = None,
) -> Iterator[Report]:
    """Reports for an audio file or a session of any length, in constant memory.

    With no `array`, a session keeps its own set-up, but for the options that are not at their defaults.
    """
    choices = _Choices(mode, sensitivity, band_hz, calibration, only, ignore)
    if is_session(path := Path(path)) or (array is None and session_of(path)):
        recording = Recording.of_session(session_of(path) or path)
        setup = choices.setup(*_array(recording.setup_at(0).array if array is None else array))
        kept = vars(Setup(setup.array)).items() if array is None else ()
        recording = recording.changed(**{name: v for name, v in vars(setup).items() if (name, v) not in kept})
    elif array is None:
        raise RtdoaError(f"{path} is not a session, so its array must be given.")
    else:
        microphones, described = _array(array)
        recording = Recording.of_files([path], choices.setup(microphones, described), Pcm.of(described.device))
    for reports in on_one_thread(replace(recording, heading=_heading(heading)).analyse(_LOG.warning)):
        yield from reports


def diagnose(audio: ArrayLike, rate_hz: int, array: ArrayChoice) -> Diagnosis:
    """What `rtdoa doctor` would say of `audio`, which is (samples, channels)."""
    microphones = _array(array)[0]
    samples = _samples(audio, microphones)
    with OneBlasThread():
        return examine(lambda: in_blocks(samples), rate_hz, samples.shape[1], microphones)


def listen(
    device: str | int | None = None,
    array: ArrayChoice | None = None,
    *,
    duration_s: float | None = None,
    newest: bool = False,
    mode: Mode = "multi",
    sensitivity: float = 0.5,
    band_hz: Band = None,
    calibration: CalibrationChoice = "auto",
    only: Only | None = None,
    ignore: Sectors = (),
    heading: HeadingChoice | LiveHeading = None,
) -> Stream[Report]:
    """Reports from a device, until `duration_s` is over or the loop is left. A known array needs no arguments.

    With `newest`, a slow loop skips the reports that it missed, and the next one's `gap` covers them.
    """
    choices = _Choices(mode, sensitivity, band_hz, calibration, only, _sectors(ignore))
    build = partial(_engine, device, array, duration_s, heading, choices)
    return Stream(build, partial(LiveEngine.run, newest=newest), newest=newest)


def listen_to(
    device: str | int | None = None,
    array: ArrayChoice | None = None,
    *,
    talker: int | None = None,
    direction: float | tuple[float, float] | None = None,
    duration_s: float | None = None,
    mode: Mode = "multi",
    sensitivity: float = 0.5,
    band_hz: Band = None,
    calibration: CalibrationChoice = "auto",
    only: Only | None = None,
    ignore: Sectors = (),
    heading: HeadingChoice | LiveHeading = None,
) -> Stream[Sound]:
    """The sound of one `talker`, by id, or of one `direction`: an azimuth, or an azimuth and an elevation."""
    if (talker is None) == (direction is None) or not isinstance(talker or 0, int | np.integer):
        raise RtdoaError("Give either talker, which is a source's id, or direction.")
    if direction is not None and (np.asarray(direction).dtype.kind not in "iuf" or np.size(direction) not in (1, 2)):
        raise RtdoaError(f"A direction is an azimuth, or an azimuth and an elevation, as numbers, not {direction!r}.")
    target = int(talker or 0) if direction is None else fixed_direction(*np.ravel(direction).tolist())
    choices = _Choices(mode, sensitivity, band_hz, calibration, only, _sectors(ignore))
    return Stream(partial(_engine, device, array, duration_s, heading, choices), partial(sounds, target=target))


def _engine(
    device: str | int | None,
    array: ArrayChoice | None,
    duration_s: float | None,
    heading: HeadingChoice | LiveHeading,
    choices: _Choices,
) -> LiveEngine:
    given, described = (None, None) if array is None else _array(array)
    chosen = choose_input(device, described)
    setup = choices.setup(given or chosen.array_file.array(), chosen.array_file, chosen.device.name)
    return LiveEngine(
        Capture(chosen), setup, duration_s, heading if isinstance(heading, LiveHeading) else _heading(heading)
    )
