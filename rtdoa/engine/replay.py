"""Plays a recording, with its stored reports or with new ones."""

import threading
import time
from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from rtdoa.audio.devices import join_or_abandon
from rtdoa.audio.feed import BLOCK_S
from rtdoa.engine.base import Engine
from rtdoa.engine.history import History
from rtdoa.engine.meter import KEPT_S
from rtdoa.errors import RtdoaError
from rtdoa.health.state import Health
from rtdoa.sessions.format import StoredReport
from rtdoa.sessions.recording import Recording
from rtdoa.sessions.renumbering import Renumbering
from rtdoa.settings import Setup
from rtdoa.threads import watched_thread
from rtdoa.video.frames import VideoTrack

READ_S = 0.25


class Player(Engine):
    def __init__(self, recording: Recording, *, reanalyse: bool = False) -> None:
        stored = list(chain.from_iterable(recording.stored_reports())) if recording.header and not reanalyse else None
        super().__init__(recording.path.name, recording.rate_hz, recording.audio.channels, History(stored))
        self.recording, self.reanalysed = recording, stored is None
        self.history.talkers = recording.talkers
        self.playing, self.looping, self.speed = False, False, 1.0
        self.analysing = False
        self.video_track: VideoTrack | None = None
        self._position, self._closed, self._problem = 0, False, ""
        self._named: tuple[list[StoredReport], Recording] | None = None  # the analysis that tells most of the names
        self._changed = threading.Condition()
        self._chunk: tuple[int, np.ndarray] = (0, np.zeros((0, self.channels), np.float32))
        self._threads = [watched_thread("player", self._play, self._fail)]
        self._threads[0].start()
        if stored is None:
            self._analyse_anew(recording)

    @property
    def now_s(self) -> float:
        return self._position / self.rate_hz

    @property
    def duration_s(self) -> float:
        return self.recording.samples / self.rate_hz

    @property
    def setup(self) -> Setup:
        return self.recording.setup_at(self._position)

    @property
    def problem(self) -> str | None:
        left_out = self.history.at(self.now_s).left_out
        return self.failure or self._problem or (Health(left_out=left_out).outcome if left_out else None)

    def configure(self, setup: Setup) -> None:
        """Analyses the whole recording again, with whatever differs in `setup` changed throughout."""
        setup.check_input(self.channels, self.rate_hz)
        new, old = ({f.name: getattr(s, f.name) for f in fields(Setup)} for s in (setup, self.setup))
        self._analyse_anew(self.recording.changed(**{name: new[name] for name in new if new[name] != old[name]}))

    def play(self, playing: bool) -> None:
        with self._changed:
            if playing and self._position >= self.recording.samples:
                self._position = 0
            self.playing = playing
            self._changed.notify()

    def seek(self, time_s: float) -> None:
        with self._changed:
            self._position = min(max(0, round(time_s * self.rate_hz)), self.recording.samples)
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        for thread in self._threads:
            join_or_abandon(thread)
        self.set_video(None)

    def use_video(self, path: Path | None = None) -> None:
        """That file's or, without one, the recording's own, if it has any."""
        if video := self.recording.video(path):
            from rtdoa.video.files import PlayedVideo  # late, as most recordings have no use for FFmpeg

            pose = self.recording.camera_pose(video)
            self.set_video(PlayedVideo(*video), pose)
            self.video_track = video

    def _analyse_anew(self, recording: Recording) -> None:
        """Sources keep the ids that a session stored or, in a plain file, those that names were given to."""
        history, talkers = History(), self.history.talkers
        renumbering = replace(recording, talkers=talkers).renumbering
        if recording.header is None:
            analyses = [(self.history.stored, self.recording), *filter(None, [self._named])]
            earlier, made = max(analyses, key=lambda each: _fullness(each[0], talkers.ids))
            self._named = (earlier, made) if talkers.ids else None
            setups = made.setup_at_time, recording.setup_at_time
            renumbering = partial(Renumbering, lambda: earlier if talkers.ids else (), *setups, talkers.ids)
        history.talkers = talkers
        self.recording, self.history, self.analysing, self.reanalysed, self._problem = (
            recording,
            history,
            True,
            True,
            "",
        )
        thread = watched_thread("analysis", partial(self._analyse, recording, history, renumbering), self._fail)
        self._threads = [*(t for t in self._threads if t.is_alive()), thread]
        thread.start()

    def _analyse(self, recording: Recording, history: History, renumbering: Callable[[], Renumbering]) -> None:
        def tell(remark: str) -> None:
            if self.history is history:
                self._problem = remark

        try:
            renumber = renumbering().apply
            for reports in recording.localize(tell):
                if self._closed or self.history is not history:
                    return
                history.add(map(renumber, reports))
        except RtdoaError as error:
            self._problem = str(error)
        finally:
            if self.history is history:
                self.analysing = False

    def _play(self) -> None:
        block, due_s, shown = round(BLOCK_S * self.rate_hz), 0.0, None
        while not self._closed:
            with self._changed:
                start = self._position
                if not self.playing and start == shown:
                    self._changed.wait(0.2)
                elif self.playing:
                    self._position = min(start + block, self.recording.samples)
                    if self._position == self.recording.samples:
                        self.playing, self._position = self.looping, 0 if self.looping else self._position
            if self.playing:
                audio, shown = self._read(start, block), self._position
                self.meter.push(audio)
                for outlet in self.outlets:
                    outlet.put(self.history.between(start / self.rate_hz, (start + block) / self.rate_hz))
                due_s = max(due_s, time.monotonic() - 0.1) + BLOCK_S / self.speed
            elif start != shown:  # sought while paused
                self.meter.push(self._read(start - (back := round(KEPT_S * self.rate_hz)), back))
                shown = start
            if self.playing and not self.listener.muted:  # the sound card sets the pace
                report = self.history.at(self.now_s)
                self.listener.play(self._read(start, block), self.setup, report, speed=self.speed, wait=True)
                due_s = 0.0
            else:
                self.listener.rest()
                time.sleep(max(0, due_s - time.monotonic()))
        self.listener.rest()

    def _read(self, start: int, count: int) -> np.ndarray:
        first, audio = self._chunk
        if not first <= start <= first + len(audio) - count:
            try:
                first, audio = self._chunk = (
                    start,
                    self.recording.read(start, start + max(count, round(READ_S * self.rate_hz))),
                )
            except RtdoaError as error:
                self._problem, self.playing = str(error), False
                return np.zeros((count, self.channels), np.float32)
        return audio[start - first : start - first + count]


def _fullness(analysis: list[StoredReport], noted: set[int]) -> tuple[int, float]:
    """One may have been broken off, or have ignored a talker."""
    heard = {source.id for line in analysis for source in line.sources} if noted else set()
    return len(noted & heard), analysis[-1].time if analysis else 0
