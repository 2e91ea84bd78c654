"""What the window needs of an engine, live or replaying. None of it waits."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

from rtdoa.engine.history import History
from rtdoa.engine.listener import Listener
from rtdoa.engine.meter import Meter
from rtdoa.errors import RtdoaError
from rtdoa.imaging.camera_pose import CameraPose
from rtdoa.outputs.outlet import Outlet
from rtdoa.settings import Setup
from rtdoa.video.frames import Video


def check_duration(duration_s: float | None) -> None:
    """None stands for no end."""
    if duration_s is not None and not 0 < duration_s < math.inf:
        raise RtdoaError(f"The duration must be a positive number of seconds, not {duration_s}.")


class Engine(ABC):
    def __init__(self, name: str, rate_hz: int, channels: int, history: History) -> None:
        self.name, self.rate_hz, self.channels, self.history = name, rate_hz, channels, history
        self.meter, self.listener = Meter(rate_hz, channels), Listener(rate_hz)
        self.outlets: Sequence[Outlet] = ()  # each is given the reports as they become the present
        self.video: Video | None = None
        self.camera_pose: CameraPose | None = None
        self._failure: str | None = None

    @property
    def failure(self) -> str | None:
        """Why one of the threads has ended before its time."""
        return self._failure

    @property
    @abstractmethod
    def now_s(self) -> float: ...

    @property
    def pictured_s(self) -> float:
        """The moment to show in a video: one whose report there is already."""
        return self.now_s

    @property
    @abstractmethod
    def setup(self) -> Setup: ...

    @property
    @abstractmethod
    def problem(self) -> str | None:
        """What is wrong now, and what to do about it."""

    @property
    def span_deg(self) -> tuple[float, float]:
        """Where its azimuths start, and how far they run. With a heading, even a line's can be any."""
        turning = any(report.heading is not None for report in self.history.stored[-1:])
        return (0, 360) if turning else self.setup.array.coverage.span_deg

    @property
    def stalled(self) -> bool:
        """Whether the newest report is no longer the present."""
        return False

    @abstractmethod
    def configure(self, setup: Setup) -> None: ...

    @abstractmethod
    def close(self) -> None:
        """Ends the threads. This one may wait, for a disk or a driver."""

    def set_video(self, video: Video | None, pose: CameraPose | None = None) -> None:
        """It may wait a moment for the one before to close."""
        before, self.video, self.camera_pose = self.video, video, pose
        if before:
            before.close()

    def _fail(self, message: str) -> None:
        self._failure = self._failure or message
