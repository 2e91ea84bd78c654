"""An MP4 of a recording, with its sound: the overlay on its video or, without one, on the map."""

import os
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QGuiApplication, QImage, QPainter

from rtdoa import storage
from rtdoa.engine.history import History
from rtdoa.engine.listener import Limiter
from rtdoa.engine.meter import KEPT_S
from rtdoa.errors import RtdoaError
from rtdoa.gui.direction_views import as_image, fitted, paint_graticule
from rtdoa.gui.overlay import TRAIL_S, Overlay
from rtdoa.gui.theme import THEMES
from rtdoa.gui.views import REPORT_AFTER_S
from rtdoa.imaging.camera_pose import CameraPose
from rtdoa.imaging.projections import Pinhole, map_projection
from rtdoa.sessions.recording import Recording
from rtdoa.settings import Setup
from rtdoa.video.files import VideoFile
from rtdoa.video.frames import FRAME_RATE_HZ, Frame, VideoTrack
from rtdoa.video.writer import VideoWriter

MAP_SIZE_PX, MAP_MARGIN_PX, TEXT_PX = (720, 1280), 50, 14
SOUND_S = 1  # is read at once


def check_video_path(path: Path) -> None:
    if path.suffix.lower() != ".mp4" or not path.parent.is_dir():
        raise RtdoaError(f"The video needs a name that ends in .mp4, in a folder that exists, not {path}.")
    storage.check_free(path)


def export_video(
    recording: Recording,
    history: History,
    video: VideoTrack | None,
    path: Path,
    progress: Callable[[int, int], None],
    *,
    level: bool = False,
) -> None:
    """The sound is the first microphone's, brought up to a level to listen at."""
    check_video_path(path)
    rate_hz, part = recording.rate_hz, path.with_name(f"{path.name}.{os.getpid()}.part")
    with ExitStack() as stack:
        stack.callback(part.unlink, missing_ok=True)
        file = stack.enter_context(closing(VideoFile(*video))) if video else None
        canvas, limiter = _Canvas(file, recording.camera_pose(video) if video else None, recording), Limiter(rate_hz)
        with VideoWriter(part, "mp4", canvas.size_px, rate_hz) as writer:
            margin = round(KEPT_S * rate_hz / 2)
            for start in range(0, recording.samples, SOUND_S * rate_hz):
                progress(start, recording.samples)
                stop = min(start + SOUND_S * rate_hz, recording.samples)
                audio = recording.read(start - margin, stop + margin)
                sound = audio[margin:-margin, recording.setup_at(start).array.channels[0]]
                writer.add_sound(limiter.process(sound, sound))
                for time_s in np.arange(start / rate_hz, stop / rate_hz - 1e-6, 1 / FRAME_RATE_HZ).tolist():
                    around = audio[round(time_s * rate_hz) - start :][: 2 * margin] if level else None
                    writer.add_frame(canvas.frame(time_s, recording.setup_at_time(time_s), history, around))
        part.replace(path)


class _Canvas:
    def __init__(self, file: VideoFile | None, pose: CameraPose | None, recording: Recording) -> None:
        self._file, self._pose, self._rate_hz = file, pose, recording.rate_hz
        self._blank = np.zeros((*(file.shape if file else MAP_SIZE_PX), 4), np.uint8)
        self.size_px = self._blank.shape[1], self._blank.shape[0]
        self._use(recording.setup_at(0))

    def _use(self, setup: Setup) -> None:
        self._area = whole = QRectF(0, 0, *self.size_px)
        if self._file:
            if not (pinhole := self._pose and self._pose.projection(setup.array, whole.width() / whole.height())):
                raise RtdoaError("The video is not aligned.", "Replay it in the window, and choose Camera > Align.")
            self._overlay = Overlay(pinhole, setup, self._rate_hz)
            return
        if not (projection := map_projection(setup.array.coverage)):
            raise RtdoaError("There is no video to draw on, and a line of microphones has no map.")
        self._overlay = Overlay(projection, setup, self._rate_hz)
        self._area = fitted(projection.aspect, whole.adjusted(*np.multiply((1, 1, -1, -1), MAP_MARGIN_PX).tolist()))
        with _painter(image := as_image(self._blank)) as painter:
            painter.fillRect(image.rect(), QColor(THEMES["dark"].panel))
            paint_graticule(painter, self._area, projection, THEMES["dark"])

    def frame(self, time_s: float, setup: Setup, history: History, audio: np.ndarray | None) -> Frame:
        if setup is not self._overlay.setup:
            self._use(setup)
        shot = self._file.frame_at(time_s + self._pose.lag_s) if self._file and self._pose else None
        pixels = (shot.pixels if shot and shot.pixels.shape == self._blank.shape else self._blank).copy()
        report = history.at(time_s + REPORT_AFTER_S)
        self._overlay.show(report, history.between(report.time - TRAIL_S, report.time), audio)
        with _painter(_image := as_image(pixels)) as painter:
            if shot or not isinstance(self._overlay.projection, Pinhole):
                self._overlay.paint(painter, self._area)
            self._overlay.paint_scale(painter, QPointF(8, self.size_px[1] - 8))
        return Frame(time_s, pixels)


def _painter(image: QImage) -> QPainter:
    painter, font = QPainter(image), QGuiApplication.font()
    font.setPixelSize(TEXT_PX)
    painter.setFont(font)
    return painter
