"""Something that fills a ring with audio as time passes."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Self

import numpy as np

from rtdoa.audio.devices import join_or_abandon
from rtdoa.audio.ring import Ring
from rtdoa.errors import RtdoaError
from rtdoa.simulate.demo import DEVICE_NAME, RATE_HZ, DemoScene
from rtdoa.threads import watched_thread

BLOCK_S = 0.016
RING_S = 4  # longer than any reader is kept waiting, and than a sound server's backlog


class Feed(ABC):
    """Samples are 32-bit integers, which hold any device's samples exactly."""

    def __init__(self, name: str, channels: int, rate_hz: int) -> None:
        self.name, self.channels, self.rate_hz = name, channels, rate_hz
        self.ring = Ring(RING_S * rate_hz, channels, np.int32)
        self.problem: str | None = None  # why no audio is coming
        self.failure: str | None = None  # why none will come again
        self.block, self.latency_s = round(BLOCK_S * rate_hz), BLOCK_S  # `block` may be changed before opening
        self._stopping = threading.Event()
        self._thread = watched_thread("audio input", self._run, self._fail)

    def __enter__(self) -> Self:
        self.open()
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        if self.failure:
            raise RtdoaError(self.failure)

    def clock_s(self) -> float:
        """The stream's time now, counted on from its newest sample. It is below zero until the first."""
        ring = self.ring
        heard_s = (ring.received + sum(lost for _, lost in ring.losses)) / self.rate_hz
        return heard_s + time.time() - ring.written_s if ring.received else -1.0

    def open(self) -> None:  # noqa: B027 - only a device has anything to claim
        """Claims the input, so that a failure comes before anything is written."""

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        try:
            join_or_abandon(self._thread)
        finally:
            self.ring.close()

    def _fail(self, message: str) -> None:
        self.problem = self.failure = message
        self.ring.close()

    @abstractmethod
    def _run(self) -> None: ...


class SimulatedFeed(Feed):
    """Plays what `source(position, frames)` gives, in real time."""

    def __init__(self, name: str, channels: int, rate_hz: int, source: Callable[[int, int], np.ndarray]) -> None:
        super().__init__(name, channels, rate_hz)
        self._source = source

    def _run(self) -> None:
        self._source(0, 0)  # any time that it takes to get ready is not lost audio
        frames, started_s = self.block, time.monotonic()
        while not self._stopping.wait(started_s + (self.ring.received + frames) / self.rate_hz - time.monotonic()):
            self.ring.write(np.clip(self._source(self.ring.received, frames), -1, 0.9999) * 2**31)
            self.ring.publish()


def demo_feed(scene: DemoScene) -> SimulatedFeed:
    return SimulatedFeed(DEVICE_NAME, scene.channels, RATE_HZ, scene.audio)


def as_float(block: np.ndarray) -> np.ndarray:
    """A feed's integers, scaled to -1 to 1 just as libsndfile scales them when a session is read back."""
    return block.astype(np.float32) * np.float32(2**-31)
