"""A picture with its time, and what every source of them offers."""

from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

FRAME_RATE_HZ = 30
STALE_S = 0.5  # an older frame no longer shows the present
LONGEST_SIDE_PX = 1920  # a larger picture is scaled down as it is read
VIDEO_SUFFIXES = (".mp4", ".mov", ".mkv", ".webm", ".avi")


class VideoTrack(NamedTuple):
    path: Path
    origin_s: float | None = None  # the file's time at the audio's start. By default, where its sound or picture starts


class Frame(NamedTuple):
    time_s: float
    pixels: np.ndarray  # (rows, columns, 4): blue, green, red and a spare byte, which Qt draws without converting

    @property
    def aspect(self) -> float:
        return float(self.pixels.shape[1] / self.pixels.shape[0])


class Video(Protocol):
    @property
    def problem(self) -> str | None: ...

    def frame_at(self, time_s: float) -> Frame | None:
        """The nearest that is to hand. It never waits."""

    def close(self) -> None: ...
