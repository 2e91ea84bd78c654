"""Takes on disk: recordings named by azimuth, and the run that they belong to."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
import soundfile

from rtdoa import storage
from rtdoa.arrays.calibration import Calibration
from rtdoa.arrays.catalogue import product_name
from rtdoa.arrays.geometry import MicArray
from rtdoa.arrays.stored import StoredArray
from rtdoa.audio.files import writing
from rtdoa.calibrate.direct_path import DirectPath, measure
from rtdoa.calibrate.fit import MIN_TAKES, Progress, check_calibratable, fit_calibration
from rtdoa.errors import RtdoaError
from rtdoa.sessions.recording import Recording
from rtdoa.settings import Setup

FORMAT_VERSION = 2
PLAN_FILE, FITTED_FILE = "run.json", "fitted"
AUDIO_SUFFIXES = {".wav", ".flac", ".w64", ".rf64", ".aif", ".aiff", ".ogg", ".opus", ".caf", ".mp3"}
AUDIO_SUFFIXES |= {".m4a", ".mp4", ".mov", ".mkv", ".mka", ".webm"}
LONGEST_TAKE_S = 30  # no more of a recording is read
SMALLEST_STEP_DEG = 0.5
_NUMBER = r"(?:(?<![a-z0-9])-|(?<=az)-)?\d+(?:[.,]\d+)?"
_SPELLINGS = [rf"({_NUMBER})[ _-]?(?:deg|°)", rf"(?:azimuth|azi|az|angle|doa)[ _=]?({_NUMBER})", rf"({_NUMBER})"]


def azimuth_in_name(path: Path) -> float:
    """The number marked as an angle (`az_002deg`), or else the only number."""
    for spelling in _SPELLINGS:
        if len(found := re.findall(spelling, path.stem.lower())) == 1:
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


def read_take(path: Path, array: MicArray) -> DirectPath:
    audio, rate_hz = read_start(path, array)
    return measure(audio.T[list(array.channels)], rate_hz)


def train_from(folder: Path, array: MicArray, progress: Progress) -> tuple[Calibration, list[Path]]:
    """The calibration from a folder of takes, and the takes that had no clear onset and were left out."""
    named = named_takes(folder)
    if not named:
        raise RtdoaError(f"{folder} holds no recordings.", "Name them by azimuth: 000.wav, 002.wav and so on.")
    takes, unusable = [], []
    for done, (azimuth_deg, path) in enumerate(named):
        progress("Reading takes", done, len(named))
        if (direct := read_take(path, array)).usable:
            takes.append((azimuth_deg, direct))
        else:
            unusable.append(path)
    if unusable and len(takes) < MIN_TAKES:
        raise RtdoaError(
            f"{len(unusable)} of {len(named)} recordings, such as {unusable[0].name}, have no clear onset. A steady "
            "sound would measure the room, not the array: use the test signal, claps or bursts, well above the noise."
        )
    device = Run.open(folder).plan.device if (folder / PLAN_FILE).exists() else None
    return fit_calibration(array, takes, device, progress), unusable


@dataclass(frozen=True)
class Plan:
    array: MicArray
    device: str
    azimuths_deg: list[float]

    @classmethod
    def of(
        cls, array: MicArray, device: str, step_deg: float = 2, range_deg: tuple[float, float] | None = None
    ) -> "Plan":
        check_calibratable(array)
        start_deg, stop_deg = range_deg or default_range_deg(array)
        if not (step_deg >= SMALLEST_STEP_DEG and 0 < stop_deg - start_deg <= 360):
            raise RtdoaError(
                f"The step must be {SMALLEST_STEP_DEG} degrees or more, and the range must rise, by 360 at most."
            )
        offsets_deg = np.arange(0, min(stop_deg - start_deg + 1e-6, 360 - 1e-6), step_deg)
        if len(offsets_deg) < MIN_TAKES:
            raise RtdoaError(
                f"That gives {len(offsets_deg)} positions, and {MIN_TAKES} are needed.", "Take a smaller step."
            )
        azimuths_deg = ((start_deg + offsets_deg) % 360).round(1)
        if not np.allclose(array.coverage.fold_deg(azimuths_deg), azimuths_deg, atol=0.2):
            raise RtdoaError(
                "A line hears only {:.0f} to {:.0f} degrees. Keep the range within that.".format(
                    *default_range_deg(array)
                )
            )
        return cls(array, product_name(device), azimuths_deg.tolist())


class _StoredPlan(msgspec.Struct):
    array: StoredArray
    device: str
    azimuths_deg: list[Annotated[float, msgspec.Meta(ge=0, le=360)]]

    @classmethod
    def of(cls, plan: Plan) -> "_StoredPlan":
        return cls(StoredArray.of(plan.array), plan.device, plan.azimuths_deg)


def default_range_deg(array: MicArray) -> tuple[float, float]:
    start_deg, span_deg = array.coverage.span_deg
    return start_deg, start_deg + span_deg


@dataclass(frozen=True)
class Run:
    """A folder with a plan and the takes made so far. Its files are its only state, so it survives any crash."""

    folder: Path
    plan: Plan

    @classmethod
    def open(cls, folder: Path) -> "Run":
        stored = storage.load(folder / PLAN_FILE, _StoredPlan, "calibration run", FORMAT_VERSION)
        return cls(folder, Plan(stored.array.array(), stored.device, stored.azimuths_deg))

    @classmethod
    def begin(cls, plan: Plan, folder: Path | None = None, *, reopen: bool = False) -> "Run":
        """In `folder` or else in this plan's newest run, if that is unfinished or `reopen` is set."""
        if folder is None:
            home = storage.USER.user_data_path / "calibration-runs"
            same = [path.parent for path in sorted(home.glob(f"*/{PLAN_FILE}")) if _holds(path.parent, plan)]
            resumable = same and (reopen or not (same[-1] / FITTED_FILE).exists())
            folder = same[-1] if resumable else home / datetime.now().strftime("%Y-%m-%d-%H%M%S-%f")
        if (folder / PLAN_FILE).exists():
            if not _holds(folder, plan):
                raise RtdoaError(
                    f"{folder} holds a run with another array, device, step or range.", "Choose another folder."
                )
        else:
            storage.check_free(folder)
            storage.save(folder / PLAN_FILE, _StoredPlan.of(plan), "calibration run", FORMAT_VERSION)
        return cls(folder, plan)

    def path(self, azimuth_deg: float) -> Path:
        return self.folder / f"az_{azimuth_deg:05.1f}deg.wav"

    @property
    def remaining_deg(self) -> list[float]:
        return [azimuth for azimuth in self.plan.azimuths_deg if not self.path(azimuth).exists()]

    def train(self, progress: Progress) -> tuple[Calibration, list[Path]]:
        """As `train_from`. Only a verdict ends the run: one that is interrupted while it trains still resumes."""
        try:
            result = train_from(self.folder, self.plan.array, progress)
        except RtdoaError:
            (self.folder / FITTED_FILE).touch()
            raise
        (self.folder / FITTED_FILE).touch()
        return result

    def keep(self, azimuth_deg: float, audio: np.ndarray, rate_hz: int) -> None:
        part = self.path(azimuth_deg).with_suffix(".part")
        with writing(part):
            soundfile.write(part, audio, rate_hz, "FLOAT", format="WAV")
        (self.folder / FITTED_FILE).unlink(missing_ok=True)
        part.replace(self.path(azimuth_deg))


def _holds(folder: Path, plan: Plan) -> bool:
    with suppress(RtdoaError):  # a damaged run must not stand in the way of a new one
        return storage.encode(_StoredPlan.of(Run.open(folder).plan)) == storage.encode(_StoredPlan.of(plan))
    return False
