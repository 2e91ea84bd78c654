"""Localizes a feed as it arrives."""

import threading
import time
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Self

import numpy as np

from rtdoa.audio.devices import join_or_abandon
from rtdoa.audio.feed import BLOCK_S, Feed, as_float
from rtdoa.audio.ring import Reader
from rtdoa.dsp.frames import STEP_S
from rtdoa.engine.base import Engine, check_duration
from rtdoa.engine.history import History
from rtdoa.engine.recorder import Recorder
from rtdoa.errors import RtdoaError
from rtdoa.headings import LiveHeading
from rtdoa.health.findings import Finding, dropped
from rtdoa.imaging.camera_pose import CameraPose, kept_pose_path
from rtdoa.localizer import Heading, Localizer
from rtdoa.outputs.mailbox import Mailbox
from rtdoa.report import REPORT_LAG_S, Report
from rtdoa.settings import Setup
from rtdoa.simulate.demo import DemoScene
from rtdoa.threads import watched_thread
from rtdoa.video.camera import LiveVideo, camera_pictures, demo_pictures
from rtdoa.video.frames import Frame

MOST_BEHIND_S = 1.0
KEPT_REPORTS = 4000
UNREAD_REPORTS = 1250  # a minute of them wait for a caller of `run` that has stalled
MANY_DROPS, DROP_SHOWN_S = 3, 10.0
OVERDUE_S = 1.0
REPORTS_ENDED = "the localizer failed, so the stored reports stop before the audio does"


class LiveEngine(Engine):
    """One thread localizes, and hands the results to sinks. `start` it, perhaps `watched`, or iterate over `run`."""

    def __init__(
        self, feed: Feed, setup: Setup, duration_s: float | None = None, heading: Heading | LiveHeading | None = None
    ) -> None:
        super().__init__(feed.name, feed.rate_hz, feed.channels, History(most=KEPT_REPORTS))
        setup.check_input(feed.channels, feed.rate_hz)
        check_duration(duration_s)
        self.feed, self.heading, self._wanted = feed, heading, setup
        self._localizer = Localizer(setup, feed.rate_hz, heading=self._in_stream_time(heading))
        self.recorder: Recorder | None = None
        self.drops, self.lost_s, self.latency_s = 0, 0.0, 0.0
        self._deadline_s, self._now_s = np.inf, 0.0
        self.duration_s, self._end = duration_s, None if duration_s is None else round(duration_s * feed.rate_hz)
        self._reader, self._dropped_s = Reader(feed.ring, self._end), 0.0
        self._refusal: str | None = None
        self._reports_ended = False
        self.sinks: list[Callable[[list[Report]], None]] = []  # none may wait
        self.audio_sinks: list[Callable[[np.ndarray], None]] = []
        self.working: AbstractContextManager[None] = nullcontext()  # entered for each stretch of arithmetic
        self._worker = watched_thread("localizer", self._localize, self._end_reports)
        self._player: threading.Thread | None = None

    @property
    def now_s(self) -> float:
        return self._now_s

    @property
    def pictured_s(self) -> float:
        return self.feed.clock_s() - REPORT_LAG_S - STEP_S / 2

    @property
    def step(self) -> int:
        return self._localizer.step

    @property
    def setup(self) -> Setup:
        return self._wanted

    @property
    def failure(self) -> str | None:
        recording = self.recorder.problem if self.recorder else None
        return " ".join(filter(None, [self.feed.failure, self._failure, recording])) or None

    @property
    def findings(self) -> tuple[Finding, ...]:
        dropping = self.drops >= MANY_DROPS and self._localizer.position / self.rate_hz - self._dropped_s < DROP_SHOWN_S
        return (*self._localizer.health.findings, *[dropped(self.drops, self.lost_s)] * dropping)

    @property
    def problem(self) -> str | None:
        found = str(self._localizer.health) or " ".join(map(str, self.findings))
        of_video = (self.video and self.video.problem) or (self.recorder and self.recorder.video.problem)
        return self.failure or self.feed.problem or self._refusal or f"{found} {of_video or ''}".strip() or None

    @property
    def stalled(self) -> bool:
        return self.feed.problem is not None or self._reports_ended

    @property
    def finished(self) -> bool:
        """The duration has been heard or, with the device gone, has passed. A recording outlasts a failed localizer."""
        recording = self._reports_ended and (recorder := self.recorder) is not None and not recorder.finished
        overdue = self.feed.problem is not None and time.monotonic() > self._deadline_s
        return overdue or not (self._worker.is_alive() or recording)

    def configure(self, setup: Setup) -> None:
        setup.check_input(self.channels, self.rate_hz)
        self._wanted = setup

    def record(self, folder: Path) -> None:
        self.recorder = Recorder(self.feed, folder, self._localizer.setup, self._end)
        if self._reports_ended:
            self.recorder.ending = REPORTS_ENDED

    def use_camera(self, camera: str | DemoScene) -> None:
        """A camera's number or name, or the demo's own."""
        if isinstance(camera, str):
            pictures, pose = camera_pictures(camera), CameraPose.load(kept_pose_path(self.setup.array))
        else:
            pictures, pose = demo_pictures(camera, self.feed.clock_s), camera.camera_pose
        self.set_video(LiveVideo(pictures, self.feed.clock_s, self._record_frame), pose)

    def stop_recording(self) -> Recorder | None:
        recorder, self.recorder = self.recorder, None
        if recorder:
            recorder.stop()
        return recorder

    def watched(self) -> Self:
        """Also keeps what a window shows and plays."""
        self.sinks.append(self.history.add)
        self.audio_sinks.append(self.meter.push)
        self._player = watched_thread("listener", self._listen, self._fail)
        self._player.start()
        return self

    def start(self, record: Path | None = None) -> None:
        """A recording begun here starts with the stream's first sample."""
        try:
            self.feed.open()
            if record:
                self.record(record)
        except RtdoaError:
            self.feed.stop()
            raise
        self._deadline_s = time.monotonic() + (self.duration_s or np.inf) + OVERDUE_S
        self.feed.start()
        self._worker.start()

    def run(self, record: Path | None = None, *, newest: bool = False) -> Generator[list[Report]]:
        """Starts, yields reports as they come (now and then, none), and closes. It then raises any failure."""
        outbox = Mailbox(1 if newest else UNREAD_REPORTS)
        self.sinks.append(outbox.put)
        self.feed.block = self._localizer.awaited  # with nobody listening, one wake-up a report is enough
        try:
            self.start(record)
            while not self.finished:
                yield outbox.take(0.1)
            yield outbox.take(0)
        finally:
            self.close()
        if self.failure:
            raise RtdoaError(self.failure)

    def close(self) -> None:
        try:
            self.feed.stop()
            if self._worker.is_alive():
                self._worker.join(2)
        finally:  # even on a second Ctrl-C
            if self.recorder:
                self.recorder.stop()
        self.set_video(None)
        self.listener.wake()
        if self._player:
            join_or_abandon(self._player)

    def _in_stream_time(self, heading: Heading | LiveHeading | None) -> Heading | None:
        if isinstance(heading, LiveHeading):
            return lambda time_s: heading.at(self._reader.origin_s(self.rate_hz) + time_s)
        return heading

    def _localize(self) -> None:
        while not self._reader.finished:
            lost, block = self._reader.read(self._localizer.awaited, round(MOST_BEHIND_S * self.rate_hz))
            with self.working:
                self._reconfigure()
                reports = self._process(lost, block)
            if reports:
                for sink in (self._send, self._record, *self.sinks):
                    sink(reports)
                self._now_s = reports[-1].time
                self.latency_s = self.feed.latency_s + time.time() - (reports[0].wall_time or 0)
            for audio_sink in self.audio_sinks:
                audio_sink(as_float(block))
            with self.working:  # after the report has left
                self._localizer.catch_up()

    def _process(self, lost: int, audio: np.ndarray) -> list[Report]:
        localizer = self._localizer
        localizer.origin_s = self._reader.origin_s(self.rate_hz)
        if lost:
            localizer.skip(lost)
            self._dropped_s = localizer.position / self.rate_hz
            self.drops, self.lost_s = self.drops + 1, self.lost_s + lost / self.rate_hz
        return localizer.process(audio)

    def _end_reports(self, message: str) -> None:
        self._reports_ended = True
        if recorder := self.recorder:
            recorder.ending = REPORTS_ENDED
        self._fail(message)

    def _send(self, reports: list[Report]) -> None:
        for outlet in self.outlets:
            outlet.put([self.history.talkers.apply(report) for report in reports])

    def _record(self, reports: list[Report]) -> None:
        if recorder := self.recorder:
            recorder.add_reports(reports)

    def _record_frame(self, frame: Frame) -> None:
        if recorder := self.recorder:
            recorder.add_frame(frame, self.camera_pose)

    def _reconfigure(self) -> None:
        if (wanted := self._wanted) is self._localizer.setup:
            return
        try:
            self._localizer.configure(wanted)
        except RtdoaError as error:
            self._wanted, self._refusal = self._localizer.setup, str(error)
            return
        self._refusal = None
        if recorder := self.recorder:
            recorder.add_change(self._localizer.position, wanted)

    def _listen(self) -> None:
        block = round(BLOCK_S * self.rate_hz)
        while not self.feed.ring.closed:
            reader = Reader(self.feed.ring)
            while not (self.listener.muted or reader.finished):
                audio = as_float(reader.read(block, 6 * block)[1])
                self.listener.play(audio, self._localizer.setup, self.history.at(self.now_s), wait=False)
            self.listener.rest()
            self.listener.sleep()
