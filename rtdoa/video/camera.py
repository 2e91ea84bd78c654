"""A live camera. It has a thread of its own, so however it stalls, no audio waits for it."""

import threading
import time
from collections import deque
from collections.abc import Callable, Generator
from contextlib import closing

import numpy as np

from rtdoa.errors import RtdoaError
from rtdoa.simulate.demo import DemoScene
from rtdoa.simulate.picture import ScenePicture
from rtdoa.threads import watched_thread
from rtdoa.video.frames import FRAME_RATE_HZ, STALE_S, Frame

SIZE_PX = 1280, 720
KEPT_FRAMES = 12
STALLED_S, OPENING_S, CLOSING_S = 1.5, 5.0, 0.5
Pictures = Generator[np.ndarray]  # each as soon as it is taken


def camera_pictures(name: str) -> Pictures:
    """From the camera of this number, or of this name, such as /dev/video2. It opens when the first is asked for."""
    try:
        import cv2
    except ImportError:
        raise RtdoaError("A live camera needs OpenCV.", 'In a checkout of rtdoa: pip install ".[camera]"') from None

    def pictures() -> Pictures:
        cv2.setNumThreads(1)
        capture = cv2.VideoCapture(int(name)) if name.isdecimal() else cv2.VideoCapture(name)
        try:
            if not capture.isOpened():
                raise RtdoaError(
                    f"The camera {name} cannot be opened.", "Plug it in, close what is using it, or try another number."
                )
            capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))  # USB 2 cannot carry this size raw
            capture.set(cv2.CAP_PROP_FRAME_WIDTH, SIZE_PX[0])
            capture.set(cv2.CAP_PROP_FRAME_HEIGHT, SIZE_PX[1])
            capture.set(cv2.CAP_PROP_FPS, FRAME_RATE_HZ)
            while (read := capture.read())[0]:
                yield cv2.cvtColor(read[1], cv2.COLOR_BGR2BGRA)
            raise RtdoaError(f"The camera {name} has stopped.", "Plug it in, and turn it on again.")
        finally:
            capture.release()

    return pictures()


def demo_pictures(scene: DemoScene, clock: Callable[[], float]) -> Pictures:
    picture = ScenePicture(scene.camera, SIZE_PX[1])
    while True:
        time.sleep(-time.monotonic() % (1 / FRAME_RATE_HZ))
        yield picture.with_sources(scene.truth_directions(clock()))


class LiveVideo:
    """Stamps each picture by `clock`, the audio's, as it arrives. It goes to `sink`, which must not wait."""

    def __init__(self, pictures: Pictures, clock: Callable[[], float], sink: Callable[[Frame], None]) -> None:
        self._pictures, self._clock, self._sink = pictures, clock, sink
        self._frames: deque[Frame] = deque(maxlen=KEPT_FRAMES)
        self._failure: str | None = None
        self._due_s, self._closed = time.monotonic() + OPENING_S, threading.Event()
        self._thread = watched_thread("camera", self._run, self._fail)
        self._thread.start()

    @property
    def problem(self) -> str | None:
        stalled = time.monotonic() > self._due_s
        return self._failure or ("The camera has stalled. The sound goes on." if stalled else None)

    def frame_at(self, time_s: float) -> Frame | None:
        """For a time that is still to come, as with a lag, it is the newest."""
        nearest = min(list(self._frames), key=lambda frame: abs(frame.time_s - time_s), default=None)
        return nearest if nearest and min(time_s, self._clock()) - nearest.time_s < STALE_S else None

    def close(self) -> None:
        self._closed.set()
        self._thread.join(CLOSING_S)

    def _run(self) -> None:
        with closing(self._pictures):
            for pixels in self._pictures:
                if self._closed.is_set():
                    return
                self._frames.append(frame := Frame(self._clock(), pixels))
                self._due_s = time.monotonic() + STALLED_S
                self._sink(frame)

    def _fail(self, message: str) -> None:
        self._failure = message
