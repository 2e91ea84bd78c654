"""Video files, through FFmpeg's libraries. Importing this loads them."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import av
import numpy as np
from av.stream import Disposition
from av.video.reformatter import VideoReformatter

from rtdoa.audio.compressed import ONLY_THIS_FILE
from rtdoa.errors import RtdoaError
from rtdoa.threads import watched_thread
from rtdoa.video.frames import FRAME_RATE_HZ, LONGEST_SIDE_PX, STALE_S, Frame

SEEK_BEYOND_S = 2.0  # a nearer frame is reached sooner by decoding on
SEEK_BACK_S = (0, 2, 15)  # in a file with no index, a seek finds the key frame after the time, not the one before


class VideoFile:
    """Time counts from the start of its sound track. Without one, it counts from `origin_s`, or the first frame."""

    _now: av.VideoFrame | None
    _next: av.VideoFrame | None
    _asked_s: float

    def __init__(self, path: Path, origin_s: float | None = None) -> None:
        with ExitStack() as stack:
            try:
                file = stack.enter_context(path.open("rb"))
                self._container = stack.enter_context(av.open(file, "r", container_options=ONLY_THIS_FILE))
            except av.FFmpegError:
                raise RtdoaError(f"{path} cannot be read as video.", "Use MP4, MOV, MKV, WebM or AVI.") from None
            except OSError as error:
                raise RtdoaError(f"Cannot read {path}: {error.strerror}.") from None
            streams = self._container.streams
            moving = [s for s in streams.video if s.codec_context and Disposition.attached_pic not in s.disposition]
            if not moving:
                raise RtdoaError(f"{path} has no picture that can be decoded.")
            self._stream, first = moving[0], [*streams.audio, *moving][0]
            self._origin_s = float((first.start_time or 0) * (first.time_base or 0)) if origin_s is None else origin_s
            self._converter, self._converted = VideoReformatter(), Frame(np.nan, np.zeros((0, 0, 4), np.uint8))
            self._seek(0)
            if self._next is None:
                raise RtdoaError(f"{path} is damaged: none of its frames can be decoded.")
            self.shape = self._pixels(self._next).shape[:2]
            self.close = stack.pop_all().close

    def frame_at(self, time_s: float) -> Frame | None:
        """The nearest, unless there is none near. It waits for the decoder."""
        if not self._asked_s <= time_s <= self._asked_s + SEEK_BEYOND_S:
            self._seek(time_s)
        self._asked_s = time_s
        while self._next and (self._now is None or self._due_s(self._now, self._next) <= time_s):
            self._now, self._next = self._next, next(self._decoded, None)
        if self._now is None:
            return None
        shot_s, lasts_s = self._time_s(self._now), float(self._now.duration * (self._stream.time_base or 0))
        if abs(shot_s - time_s) > max(STALE_S, lasts_s):
            return None
        if self._converted.time_s != shot_s:
            self._converted = Frame(shot_s, self._pixels(self._now))
        return self._converted._replace(time_s=time_s) if lasts_s > STALE_S else self._converted  # a still stays fresh

    def _due_s(self, now: av.VideoFrame, later: av.VideoFrame) -> float:
        """Halfway between two frames, but a still lasts until the next picture."""
        gap_s = self._time_s(later) - self._time_s(now)
        return self._time_s(later) - gap_s / 2 * (gap_s <= STALE_S)

    def _time_s(self, frame: av.VideoFrame) -> float:
        return (frame.time or 0) - self._origin_s

    def _pixels(self, frame: av.VideoFrame) -> np.ndarray:
        scale = min(1, LONGEST_SIDE_PX / max(frame.width, frame.height))
        width = round(scale * frame.width * (self._stream.sample_aspect_ratio or 1))
        pixels = self._converter.reformat(frame, width, round(scale * frame.height), "bgra").to_ndarray()
        return np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)))  # a phone only notes how it was held

    def _seek(self, time_s: float) -> None:
        for back_s in SEEK_BACK_S:
            with suppress(av.FFmpegError):  # then decoding goes on from where it is
                self._container.seek(round(max(0, time_s - back_s + self._origin_s) * av.time_base))
            self._decoded, self._asked_s = self._decode(), time_s
            self._now, self._next = None, next(self._decoded, None)
            if self._next and self._time_s(self._next) <= time_s + 1 / FRAME_RATE_HZ:
                return

    def _decode(self) -> Iterator[av.VideoFrame]:
        """A damaged packet is passed over, and a recording that was cut off shows all before that."""
        with suppress(av.FFmpegError):
            for packet in self._container.demux(self._stream):
                with suppress(av.FFmpegError):
                    yield from (frame for frame in self._stream.decode(packet) if frame.pts is not None)


def has_picture(path: Path) -> bool:
    with suppress(RtdoaError):
        VideoFile(path).close()
        return True
    return False


class PlayedVideo:
    """Decodes on a thread of its own, towards the time that was last asked for."""

    def __init__(self, path: Path, origin_s: float | None = None) -> None:
        self.problem: str | None = None
        self._file = VideoFile(path, origin_s)
        self._frame: Frame | None = None
        self._wanted_s, self._asked, self._closed = 0.0, threading.Event(), False
        self._thread = watched_thread("video", self._run, lambda message: setattr(self, "problem", message))
        self._thread.start()

    def frame_at(self, time_s: float) -> Frame | None:
        self._wanted_s, frame = time_s, self._frame
        self._asked.set()
        return frame if frame and abs(frame.time_s - time_s) <= STALE_S else None

    def close(self) -> None:
        self._closed = True
        self._asked.set()
        self._thread.join(2)

    def _run(self) -> None:
        try:
            while self._asked.wait() and not self._closed:
                self._asked.clear()
                self._frame = self._file.frame_at(self._wanted_s)
        finally:
            self._file.close()
