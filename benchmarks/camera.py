"""The acoustic camera: what it drops under full load, and how well its overlay keeps to a moving marker."""

import os
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import av
import cv2
import numpy as np
from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtWidgets import QApplication
from threadpoolctl import threadpool_limits

from benchmarks.common import print_table
from rtdoa import Setup
from rtdoa.audio.feed import SimulatedFeed
from rtdoa.dsp.angles import unit_vectors
from rtdoa.engine.live import LiveEngine
from rtdoa.gui.controller import EngineController
from rtdoa.gui.preferences import Preferences
from rtdoa.gui.window import MainWindow
from rtdoa.simulate.picture import ScenePicture
from rtdoa.simulate.scene import Emitter
from tests.filming import CAMERA, POSE, UPRIGHT, miss_and_lag, path_deg
from tests.helpers import scene, sound

RATE_HZ, FRAME_RATE_HZ, SECONDS, SETTLING_S = 48_000, 30, 30, 8


def jpegs():
    """As a webcam sends them, with its sensor's noise, which makes them costly to decode and to encode again."""
    picture, rng = ScenePicture(CAMERA, 720), np.random.default_rng(0)
    noise = rng.integers(0, 8, (7, 720, 1280, 3), np.uint8)
    for at in range(SECONDS * FRAME_RATE_HZ):
        pixels = picture.with_sources(unit_vectors(*path_deg(at / FRAME_RATE_HZ))[None])[..., :3]
        yield cv2.imencode(".jpg", cv2.add(pixels, noise[at % 7]), [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


def film(pipe, frames, clock):
    with suppress(BrokenPipeError), pipe.open("wb", buffering=0) as lens:
        for at, frame in enumerate(frames):
            time.sleep(max(0, (at - 1) / FRAME_RATE_HZ - clock()))  # the reader knows a frame's end by the next
            lens.write(frame)


def main(folder):
    voice = sound("speech", SECONDS, RATE_HZ)
    audio = scene(UPRIGHT, Emitter(voice, *path_deg(np.linspace(0, SECONDS, 600))), rate_hz=RATE_HZ)
    feed = SimulatedFeed("16", 16, RATE_HZ, lambda at, count: audio.take(range(at, at + count), axis=0, mode="wrap"))
    frames, engine = list(jpegs()), LiveEngine(feed, Setup(UPRIGHT))
    window, loop, shown, places = MainWindow(EngineController(Preferences(hinted=True))), QEventLoop(), set(), {}
    window.show()
    os.mkfifo(pipe := folder / "camera.mjpeg")
    engine.watched().start(folder / "session")
    engine.use_camera(str(pipe))
    engine.camera_pose = POSE
    window.controller.adopt(engine, None)
    threading.Thread(target=film, args=(pipe, frames, feed.clock_s), daemon=True).start()

    def look():
        view = window.panels.views.camera
        if view.frame and SETTLING_S < view.frame.time_s < SECONDS - 1:
            shown.add(view.frame.time_s)
            if view.overlay and (sources := view.overlay.report.sources):
                places[view.frame.time_s] = view.overlay.place_of(sources)[0]

    window.timer.timeout.connect(look)
    began_s, span_s = time.process_time(), SECONDS - 1 - SETTLING_S
    QTimer.singleShot(1000 * SECONDS - 500, loop.quit)
    loop.exec()
    busy, drops = (time.process_time() - began_s) / SECONDS, engine.drops
    window.close()
    with av.open(folder / "session/video.mkv") as video:
        stored = sum(SETTLING_S < frame.time < SECONDS - 1 for frame in video.decode(video=0))
    miss_deg, lag_s = miss_and_lag(list(places), list(places.values()))
    rows = [
        ["Frames a second, shown / recorded", f"{len(shown) / span_s:.1f} / {stored / span_s:.1f}"],
        ["Drops of audio", drops],
        ["Cores busy", f"{busy:.2f}"],
        ["The overlay from the marker: median miss (°) / lag (ms)", f"{miss_deg:.1f} / {1e3 * lag_s:.0f}"],
    ]
    print_table("1280 x 720, 16 channels at 48 kHz, in the window and recording", ["What", "Figure"], rows)


if __name__ == "__main__":
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    application = QApplication([])
    with threadpool_limits(1), tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
