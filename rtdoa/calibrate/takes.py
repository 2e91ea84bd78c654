"""Takes on disk: recordings named by their direction."""

import re
from pathlib import Path

import numpy as np

from rtdoa.arrays.calibration import Calibration
from rtdoa.arrays.geometry import MicArray
from rtdoa.calibrate.direct_path import DirectPath, measure, measure_onsets
from rtdoa.calibrate.fit import MIN_TAKES, Progress, Take, fit_calibration
from rtdoa.calibrate.signal import compressed
from rtdoa.errors import RtdoaError
from rtdoa.sessions.recording import Recording
from rtdoa.settings import Setup

PASSING_FOLDER = "passing"  # single sweeps from a slow turn, whose names are only roughly right
AUDIO_SUFFIXES = {".wav", ".flac", ".w64", ".rf64", ".aif", ".aiff", ".ogg", ".opus", ".caf", ".mp3"}
AUDIO_SUFFIXES |= {".m4a", ".mp4", ".mov", ".mkv", ".mka", ".webm"}
LONGEST_TAKE_S = 30  # no more of a recording is read
_NUMBER = r"(?:(?<![a-z0-9])-|(?<=az)-)?\d+(?:[.,]\d+)?"
_SPELLINGS = [rf"({_NUMBER})[ _-]?(?:deg|°)", rf"(?:azimuth|azi|az|angle|doa)[ _=]?({_NUMBER})", rf"({_NUMBER})"]
_ELEVATION = re.compile(r"(?<![a-z])(?:elevation|elev|el)[ _=]?([+-]?\d+(?:[.,]\d+)?)(?:[ _-]?(?:deg|°))?")


def elevation_in_name(path: Path) -> float:
    """As in `az030_el-20`. Without one it is level."""
    found = _ELEVATION.search(path.stem.lower())
    if abs(elevation_deg := float(found[1].replace(",", ".")) if found else 0.0) >= 90:
        raise RtdoaError(f"{path} names the elevation {elevation_deg:g}°, and it must lie between -90 and 90.")
    return elevation_deg


def azimuth_in_name(path: Path) -> float:
    """The number marked as an angle (`az_002deg`), or else the only number."""
    for spelling in _SPELLINGS:
        if len(found := re.findall(spelling, _ELEVATION.sub("", path.stem.lower()))) == 1:
            return float(found[0].replace(",", "."))
    raise RtdoaError(
        f"Cannot tell the azimuth of {path} from its name.", f"Name it like 030{path.suffix} or az30deg{path.suffix}."
    )


def named_takes(folder: Path) -> list[tuple[float, Path]]:
    if not folder.is_dir():
        raise RtdoaError(f"{folder} is not a folder of recordings.")
    paths = [p for p in folder.iterdir() if p.suffix.lower() in AUDIO_SUFFIXES and not p.name.startswith(".")]
    sign = -1 if all("az-" in path.name.lower() for path in paths) else 1  # on every name, it is a hyphen, not a minus
    return sorted((sign * azimuth_in_name(path) % 360, path) for path in paths)


def read_start(path: Path, array: MicArray) -> tuple[np.ndarray, int]:
    """A take's (samples, channels), and its rate."""
    recording = Recording.of_files([path], Setup(array))
    recording.audio.check_whole()
    audio = recording.read(0, min(recording.samples, LONGEST_TAKE_S * recording.rate_hz))
    if not np.isfinite(audio[:, array.channels]).all():
        raise RtdoaError(f"{path} holds NaN or infinite samples.", "Record it again, or remove it.")
    return audio, recording.rate_hz


def read_take(path: Path, array: MicArray, *, is_sweep: bool = False) -> DirectPath:
    audio, rate_hz = read_start(path, array)
    heard = audio.T[list(array.channels)]
    return measure_onsets(compressed(heard, rate_hz), rate_hz) if is_sweep else measure(heard, rate_hz)


def train_from(
    folder: Path, array: MicArray, progress: Progress, device: str | None = None
) -> tuple[Calibration, list[Path]]:
    """The calibration from a folder of takes, and the takes that had no clear onset and were left out."""
    named = named_takes(folder)
    if not named:
        raise RtdoaError(f"{folder} holds no recordings.", "Name them by azimuth: 000.wav, 002.wav and so on.")
    passing = named_takes(folder / PASSING_FOLDER) if (folder / PASSING_FOLDER).is_dir() else []
    takes, unusable = [], []
    for done, (azimuth_deg, path) in enumerate(named + passing):
        progress("Reading takes", done, len(named + passing))
        is_passing = done >= len(named)
        if (direct := read_take(path, array, is_sweep=is_passing)).usable:
            takes.append(Take(azimuth_deg, direct, elevation_in_name(path), is_passing))
        else:
            unusable.append(path)
    if unusable and len(takes) < MIN_TAKES:
        raise RtdoaError(
            f"{len(unusable)} of {len(named)} recordings, such as {unusable[0].name}, have no clear onset. A steady "
            "sound would measure the room, not the array: use the test signal, claps or bursts, well above the noise."
        )
    return fit_calibration(array, takes, device, progress), unusable
