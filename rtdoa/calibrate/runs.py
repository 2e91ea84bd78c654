"""A guided run: a folder with a plan and the takes made so far. That is all its state, so it survives any crash."""

from contextlib import suppress
from dataclasses import dataclass, replace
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
from rtdoa.calibrate.fit import MIN_TAKES, Progress
from rtdoa.calibrate.plan import Plan
from rtdoa.calibrate.takes import PASSING_FOLDER, train_from
from rtdoa.errors import RtdoaError

FORMAT_VERSION = 2
PLAN_FILE, FITTED_FILE = "run.json", "fitted"


class _StoredPlan(msgspec.Struct, omit_defaults=True):
    array: StoredArray
    device: str
    azimuths_deg: Annotated[list[Annotated[float, msgspec.Meta(ge=0, le=360)]], msgspec.Meta(min_length=MIN_TAKES)]
    continuous: bool = False

    def __post_init__(self) -> None:
        if (self.azimuths_deg[1] - self.azimuths_deg[0]) % 360 < 0.1:
            raise ValueError("Expected a step between the azimuths")

    @classmethod
    def of(cls, plan: Plan) -> _StoredPlan:
        return cls(StoredArray.of(plan.array), plan.device, plan.azimuths_deg, plan.continuous)


@dataclass(frozen=True)
class Run:
    folder: Path
    plan: Plan

    @classmethod
    def open(cls, folder: Path) -> Run:
        stored = storage.load(folder / PLAN_FILE, _StoredPlan, "calibration run", FORMAT_VERSION)
        return cls(folder, Plan(stored.array.array(), stored.device, stored.azimuths_deg, stored.continuous))

    @classmethod
    def newest(cls, array: MicArray, device: str) -> Run | None:
        """The last of this array on this device that has any take."""
        return next((run for run in _kept_runs() if run.is_of(array, device) and run.taken_deg), None)

    @classmethod
    def new(cls, plan: Plan, folder: Path | None = None) -> Run:
        folder = folder or _home() / datetime.now().strftime("%Y-%m-%d-%H%M%S-%f")
        storage.check_free(folder)
        storage.save(folder / PLAN_FILE, _StoredPlan.of(plan), "calibration run", FORMAT_VERSION)
        return cls(folder, plan)

    @classmethod
    def begin(cls, plan: Plan, folder: Path | None = None) -> Run:
        """Goes on with the run in `folder` or, without one, with this plan's newest, if that is unfinished."""
        if folder is None:
            same = next((run for run in _kept_runs() if run.follows(plan)), None)
            return same if same and not same.finished else cls.new(plan)
        if not (folder / PLAN_FILE).exists():
            return cls.new(plan, folder)
        if not (run := cls.open(folder)).follows(plan):
            raise RtdoaError(
                f"{folder} holds a run with another array, device, step or range.", "Choose another folder."
            )
        return run

    def follows(self, plan: Plan) -> bool:
        return storage.encode(_StoredPlan.of(self.plan)) == storage.encode(_StoredPlan.of(plan))

    def is_of(self, array: MicArray, device: str) -> bool:
        return self.follows(replace(self.plan, array=array, device=product_name(device)))

    def ring(self, elevation_deg: float) -> Run:
        return replace(self, plan=self.plan.ring(elevation_deg))

    def path(self, azimuth_deg: float, *, passing: bool = False) -> Path:
        height = f"_el{self.plan.elevation_deg:+.0f}" if self.plan.elevation_deg else ""
        return (self.folder / PASSING_FOLDER if passing else self.folder) / f"az_{azimuth_deg:05.1f}deg{height}.wav"

    @property
    def taken_deg(self) -> list[float]:
        return [azimuth for azimuth in self.plan.azimuths_deg if self.path(azimuth).exists()]

    @property
    def finished(self) -> bool:
        return (self.folder / FITTED_FILE).exists()

    def train(self, progress: Progress) -> tuple[Calibration, list[Path]]:
        """As `train_from`. Only a verdict ends the run: one that is interrupted while it trains still resumes."""
        try:
            result = train_from(self.folder, self.plan.array, progress, self.plan.device)
        except RtdoaError:
            if len(self.taken_deg) >= MIN_TAKES:
                (self.folder / FITTED_FILE).touch()
            raise
        (self.folder / FITTED_FILE).touch()
        return result

    def keep(self, azimuth_deg: float, audio: np.ndarray, rate_hz: int, *, passing: bool = False) -> None:
        path = self.path(azimuth_deg, passing=passing)
        with writing(part := path.with_suffix(".part")):
            path.parent.mkdir(exist_ok=True)
            soundfile.write(part, audio, rate_hz, "FLOAT", format="WAV")
        (self.folder / FITTED_FILE).unlink(missing_ok=True)
        part.replace(path)


def _home() -> Path:
    return storage.USER.user_data_path / "calibration-runs"


def _kept_runs() -> list[Run]:
    """The newest first. A damaged one must not stand in the way of the others."""
    runs = []
    for path in sorted(_home().glob(f"*/{PLAN_FILE}"), reverse=True):
        with suppress(RtdoaError):
            runs.append(Run.open(path.parent))
    return runs
