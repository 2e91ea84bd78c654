"""Where sources truly were: a user's table, or what `rtdoa simulate` wrote."""

import math
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from rtdoa import storage
from rtdoa.arrays.spreadsheet import number_in
from rtdoa.columns import read_columns
from rtdoa.errors import RtdoaError

SECONDS, DEGREES = {"s", "sec", "seconds", "time"}, {"deg", "degrees"}
UNITS = {"start": SECONDS, "end": SECONDS, "azimuth": DEGREES, "elevation": DEGREES, "name": set[str]()}
LAYOUT = "It needs the columns start and end, in seconds, and azimuth in degrees; elevation and name are optional."
FRAME_S, FAINT, SHORTEST_PAUSE_S = 0.02, 0.01, 0.3  # the second, in power against the sound's mean


class Stretch(NamedTuple):
    """A time in which a source sounds, and where it is at the start and at the end."""

    name: str
    start_s: float
    end_s: float
    azimuths_deg: tuple[float, float]
    elevations_deg: tuple[float, float] | None

    def at(self, time_s: float) -> tuple[float, float | None]:
        share = min(max((time_s - self.start_s) / (self.end_s - self.start_s), 0), 1)
        return _between(self.azimuths_deg, share), self.elevations_deg and _between(self.elevations_deg, share)


class _StoredSource(msgspec.Struct):
    sound: str
    azimuth: np.ndarray
    elevation: np.ndarray
    sounding: list[tuple[float, float]] | None = None


class _StoredScene(msgspec.Struct):
    duration: float
    sources: list[_StoredSource]


def sounding_s(signal: np.ndarray, rate_hz: int) -> list[tuple[float, float]]:
    """The stretches in which a dry signal sounds. A short pause does not end one."""
    frame = round(FRAME_S * rate_hz)
    power = np.square(signal[: len(signal) // frame * frame]).reshape(-1, frame).mean(axis=1)
    loud_s = np.flatnonzero(power > FAINT * power.mean()) * frame / rate_hz
    runs = np.split(loud_s, np.flatnonzero(np.diff(loud_s) > SHORTEST_PAUSE_S) + 1)
    return [(round(float(run[0]), 3), round(float(run[-1]) + FRAME_S, 3)) for run in runs if len(run)]


def labels_beside(recording: Path) -> Path:
    """A session's name has no suffix, though it may hold dots."""
    stem = recording.resolve() if recording.is_dir() else recording.with_suffix("")
    for suffix in (".csv", ".CSV", ".json"):
        if (path := Path(f"{stem}{suffix}")).is_file():
            return path
    raise RtdoaError(f"{recording} has no labels.", f"Put {stem.name}.csv beside it, or give --labels. {LAYOUT}")


def read_labels(path: Path) -> list[Stretch]:
    if path.suffix.lower() == ".json":
        return _of_scene(storage.load(path, _StoredScene, "scene", 1), path)
    try:
        return [_of_row(*row) for row in read_columns(path, UNITS, ("elevation", "name")) if any(row[1])]
    except OSError as error:
        raise RtdoaError(f"Cannot read the labels in {path}: {error.strerror}.") from None
    except RtdoaError as error:
        raise RtdoaError(error.cause, LAYOUT).of(path) from None


def _of_row(line: int, texts: list[str]) -> Stretch:
    """An angle of 40:120 moves, as in `simulate`."""

    def numbers(text: str, most: int) -> list[float]:
        found = [number_in(part.strip(" °")) for part in text.split(":")]
        if len(found) > most or not all(each is not None and math.isfinite(each) for each in found):
            raise RtdoaError(f"line {line} should hold a number, not {text!r}.")
        return [each or 0.0 for each in found]

    (start_s,), (end_s,), azimuths_deg = numbers(texts[0], 1), numbers(texts[1], 1), numbers(texts[2], 2)
    elevations_deg = numbers(texts[3], 2) if texts[3] else None
    if end_s <= start_s or max(map(abs, elevations_deg or [0])) > 90:
        raise RtdoaError(f"line {line} must end after it starts, and its elevation lie from -90 to 90.")
    if max(azimuths_deg) - min(azimuths_deg) > 180 and all(0 <= each < 360 for each in azimuths_deg):
        raise RtdoaError(
            f"line {line} could move either way round. Across zero, write 350:370; the long way, use two rows."
        )
    ends_deg = (elevations_deg[0], elevations_deg[-1]) if elevations_deg else None
    return Stretch(texts[4] or f"{texts[2]}°", start_s, end_s, (azimuths_deg[0], azimuths_deg[-1]), ends_deg)


def _of_scene(scene: _StoredScene, path: Path) -> list[Stretch]:
    stretches = []
    try:
        for number, source in enumerate(scene.sources, 1):
            azimuths_deg, elevations_deg = np.ravel(source.azimuth)[[0, -1]], np.ravel(source.elevation)[[0, -1]]
            for span_s in [(0.0, scene.duration)] if source.sounding is None else source.sounding:
                if not 0 <= span_s[0] < span_s[1]:
                    raise ValueError
                a, e = (
                    np.interp(span_s, [0, scene.duration], ends).tolist() for ends in (azimuths_deg, elevations_deg)
                )
                stretches.append(Stretch(f"{number}: {source.sound}", *span_s, (a[0], a[1]), (e[0], e[1])))
    except IndexError, ValueError:
        raise RtdoaError(f"{path} is damaged: a source has no angle, or ends before it starts.") from None
    return stretches


def _between(ends: tuple[float, float], share: float) -> float:
    return ends[0] + share * (ends[1] - ends[0])
