"""One writer, and any number of readers that each keep their own place."""

import threading
import time

import numpy as np

from rtdoa.threads import Bell

WAIT_S = 0.2  # for the writer, after which a reader gives what there is


class Ring:
    """Holds the newest frames received. Losses are kept beside them, so that readers know the true time."""

    def __init__(self, frames: int, channels: int, dtype: type) -> None:
        self.frames: np.ndarray = np.zeros((frames, channels), dtype)
        self.received, self.written_s = 0, 0.0  # the second by the wall clock
        self.published = 0  # readers stop here; frames past it wait to learn whether a loss came before them
        self.losses: list[tuple[int, int]] = []  # before which received frame, and how many samples
        self.closed = False
        self.lock, self.awaited = threading.Lock(), dict[Bell, int]()  # by each waiting reader: up to which frame

    def write(self, block: np.ndarray) -> None:
        at = self.received % len(self.frames)
        first = min(len(block), len(self.frames) - at)
        self.frames[at : at + first] = block[:first]
        if first < len(block):
            self.frames[: len(block) - first] = block[first:]
        self.received, self.written_s = self.received + len(block), time.time()

    def publish(self, lost: int = 0) -> None:
        """Releases what was written, saying how many samples were lost just before it."""
        with self.lock:
            if lost:
                self.losses.append((self.published, lost))
            self.published = self.received
            for bell, frame in self.awaited.items():
                if self.published >= frame or self.closed:
                    bell.ring()

    def close(self) -> None:
        with self.lock:
            self.published, self.closed = self.received, True
        self.publish()


class Reader:
    """Starts at the ring's newest frame, and ends at the absolute sample index `end`, or when the ring closes."""

    def __init__(self, ring: Ring, end: int | None = None) -> None:
        self._ring, self._end, self._bell = ring, end, Bell()
        with ring.lock:
            self._cursor, self._losses_seen = ring.published, len(ring.losses)
            self.position = self._cursor + sum(lost for _, lost in ring.losses)  # counts lost samples too

    @property
    def backlog(self) -> int:
        return self._ring.published - self._cursor

    @property
    def finished(self) -> bool:
        return (self._ring.closed and not self.backlog) or (self._end is not None and self.position >= self._end)

    def origin_s(self, rate_hz: int) -> float:
        """The wall-clock time of sample 0, counted back from the newest, so that a drifting clock does not add up."""
        return self._ring.written_s - (self._ring.received - self._cursor + self.position) / rate_hz

    def read(self, least: int, most_behind: int | None = None) -> tuple[int, np.ndarray]:
        """Waits briefly for `least` frames. Returns the samples lost since the last read, and the frames after them.

        A reader that is further behind than `most_behind`, or than the ring is long, skips to the newest frames.
        """
        ring, start = self._ring, self.position
        safe = len(ring.frames) * 7 // 8
        with ring.lock:
            ring.awaited[self._bell] = awaited = self._cursor + least
        while ring.published < awaited and not ring.closed and self._bell.wait(WAIT_S):
            pass
        with ring.lock:
            del ring.awaited[self._bell]
            stop, losses = ring.published, ring.losses[self._losses_seen :]
        if stop - self._cursor > min(most_behind or safe, safe):
            self._advance(stop - least if most_behind else stop - safe // 2)
        for before, lost in losses:
            if before > self._cursor:
                stop = before
                break
            self.position += lost
            self._losses_seen += 1
        if self._end is not None:
            self.position = min(self.position, self._end)
            stop = min(stop, self._cursor + self._end - self.position)
        at, count = self._cursor % len(ring.frames), max(0, stop - self._cursor)
        block = ring.frames[at : at + count].copy()
        if len(block) < count:
            block = np.concatenate([block, ring.frames[: count - len(block)]])
        if ring.received - self._cursor > len(ring.frames):  # overwritten while it was being copied
            block = block[:0]
        self._advance(stop)
        return self.position - len(block) - start, block

    def _advance(self, cursor: int) -> None:
        self.position += cursor - self._cursor
        self._cursor = cursor
