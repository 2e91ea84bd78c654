"""Copies a camera's frames into a session. Whatever goes wrong, it is the video that gives way, never the audio."""

import shutil
from pathlib import Path
from queue import SimpleQueue

from rtdoa.errors import RtdoaError
from rtdoa.imaging.camera_pose import CameraPose
from rtdoa.sessions import format
from rtdoa.threads import watched_thread
from rtdoa.video.frames import Frame

MOST_WAITING = 30  # frames. Further ones are left out, and the rest keep their times
SPARE_BYTES = 1 << 28  # of the disk, left for the audio


class VideoRecorder:
    """It writes nothing until a frame comes."""

    def __init__(self, folder: Path) -> None:
        self.problem: str | None = None
        self._folder = folder
        self._waiting: SimpleQueue[tuple[Frame, CameraPose | None] | None] = SimpleQueue()
        self._thread = watched_thread("video recorder", self._write, self._fail)
        self._thread.start()

    def add(self, frame: Frame, pose: CameraPose | None) -> None:
        if self._thread.is_alive() and self._waiting.qsize() < MOST_WAITING:
            self._waiting.put((frame, pose))

    def stop(self) -> None:
        self._waiting.put(None)
        self._thread.join()

    def _write(self) -> None:
        if (item := self._waiting.get()) is None:
            return
        from rtdoa.video.writer import VideoWriter  # late, as most sessions have no use for FFmpeg

        saved, (rows, columns, _) = None, item[0].pixels.shape
        try:
            with VideoWriter(self._folder / format.VIDEO, "matroska", (columns, rows)) as writer:
                while item:
                    if shutil.disk_usage(self._folder).free < SPARE_BYTES:
                        raise RtdoaError("The disk is nearly full.")
                    if (pose := item[1]) and pose is not saved:
                        (saved := pose).save(self._folder / format.CAMERA)
                    writer.add_frame(item[0])
                    item = self._waiting.get()
        except OSError as error:
            raise RtdoaError(f"{error.strerror}.") from None

    def _fail(self, message: str) -> None:
        self.problem = f"The video is no longer recorded, but the sound is. {message}"
