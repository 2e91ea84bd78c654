"""Copies a feed into a session with a cursor and threads of its own, so that nothing else can cost it audio."""

import threading
from pathlib import Path
from queue import SimpleQueue

import numpy as np

from rtdoa.audio.feed import Feed
from rtdoa.audio.ring import Reader
from rtdoa.engine.video_recorder import VideoRecorder
from rtdoa.imaging.camera_pose import CameraPose
from rtdoa.report import Report
from rtdoa.sessions.format import Change, Event, Marker, StoredReport
from rtdoa.sessions.writer import SessionWriter
from rtdoa.settings import Setup
from rtdoa.threads import watched_thread
from rtdoa.video.frames import Frame

WRITE_EVERY_S = 0.1
FAILED = "the recorder failed"
MOST_WAITING_BYTES = 1 << 28  # held for a stalled disk, before audio is lost


class Recorder:
    """One thread empties the ring and another writes, so memory is taken only while the disk stalls."""

    def __init__(self, feed: Feed, folder: Path, setup: Setup, end: int | None = None) -> None:
        self.folder, self._feed = folder, feed
        self.problem: str | None = None
        self.ending = ""  # for the session to keep, if all did not go well
        self._writer = SessionWriter(folder, feed.name, feed.rate_hz, feed.channels, setup)
        self._reader, self.video = Reader(feed.ring, end), VideoRecorder(folder)
        self._start, self._collected_bytes, self._written_bytes = self._reader.position, 0, 0
        self._blocks: SimpleQueue[tuple[int, np.ndarray] | None] = SimpleQueue()
        self._lines: SimpleQueue[Event | StoredReport] = SimpleQueue()
        self._stopping = threading.Event()
        self._threads = [
            watched_thread("recorder", work, self._fail, daemon=False) for work in (self._collect, self._write)
        ]
        for thread in self._threads:
            thread.start()

    @property
    def recorded_s(self) -> float:
        return self._writer.position / self._feed.rate_hz

    @property
    def finished(self) -> bool:
        """No more audio will be taken."""
        return self._reader.finished or self._stopping.is_set()

    def add_reports(self, reports: list[Report]) -> None:
        start_s = self._start / self._feed.rate_hz
        for report in reports:
            if report.time > start_s and not self.problem:
                self._lines.put(StoredReport.of(report, start_s))

    def add_frame(self, frame: Frame, pose: CameraPose | None) -> None:
        if (time_s := frame.time_s - self._start / self._feed.rate_hz) >= 0 and not self.finished:
            self.video.add(frame._replace(time_s=time_s), pose)

    def add_change(self, sample: int, setup: Setup) -> None:
        self._lines.put(Change(max(0, sample - self._start), setup))

    def add_marker(self, sample: int, text: str) -> None:
        self._lines.put(Marker(max(0, sample - self._start), text))

    def stop(self) -> None:
        """Returns when all that was received is on disk."""
        self._stopping.set()
        for thread in self._threads:
            thread.join()
        self.video.stop()

    def _collect(self) -> None:
        ending = False
        while not ending:
            ending = self._stopping.wait(WRITE_EVERY_S) or not threading.main_thread().is_alive()
            full = self._collected_bytes - self._written_bytes > MOST_WAITING_BYTES and not ending
            while self._reader.backlog and not (self._reader.finished or full):
                lost, block = self._reader.read(0)
                self._collected_bytes += block.nbytes
                self._blocks.put((lost, block))
        self._blocks.put(None)

    def _write(self) -> None:
        reason = FAILED
        try:
            while piece := self._blocks.get():
                self._writer.write(*piece)
                self._written_bytes += piece[1].nbytes
                self._write_lines()
            self._write_lines()
            reason = self.ending or "the device was gone" * bool(self._feed.problem)
        except OSError as error:
            reason = str(error.strerror).lower()
            self._fail(f"Recording stopped: {reason}.")
        finally:
            self._writer.close(reason)

    def _fail(self, message: str) -> None:
        """Either thread's failure ends the other."""
        self.ending, self.problem = FAILED, f"{message} The first {self.recorded_s:.1f} s are kept in {self.folder}."
        self._blocks.put(None)
        self._stopping.set()

    def _write_lines(self) -> None:
        self._writer.add([self._lines.get() for _ in range(self._lines.qsize())])
