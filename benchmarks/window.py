"""The window's frame time, an hour's session, a session past 4 GiB, and the delay of live listening."""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile
from PySide6.QtWidgets import QApplication
from threadpoolctl import threadpool_limits

from benchmarks.common import RATE_HZ, busy_scene, print_table
from rtdoa import Setup, Source, load_array, locate
from rtdoa.audio.feed import SimulatedFeed
from rtdoa.dsp.frames import STEP_S
from rtdoa.engine.live import LiveEngine
from rtdoa.gui.controller import EngineController
from rtdoa.gui.preferences import Preferences
from rtdoa.gui.window import TICK_MS, MainWindow
from rtdoa.sessions.format import StoredReport
from rtdoa.sessions.recording import Recording
from rtdoa.sessions.writer import SessionWriter
from tests.soundcard import SoundCard

ARRAY = load_array("uma-16")


def frame(window):
    """Seconds to update and paint."""
    start_s = time.perf_counter()
    window.draw()
    QApplication.processEvents()
    return time.perf_counter() - start_s


def frame_times(window, audio):
    feed = SimulatedFeed("16", 16, RATE_HZ, lambda at, count: audio.take(range(at, at + count), axis=0, mode="wrap"))
    engine, every_s, counts = LiveEngine(feed, Setup(ARRAY)), [], []
    engine.watched().start()
    window.controller.adopt(engine, None)
    while engine.now_s < 14:
        shown, spent_s = window.panels.views.polar.report, frame(window)
        if engine.now_s > 4:
            every_s.append(spent_s)
            counts.append(len(shown.sources))
        time.sleep(max(0, STEP_S - spent_s))
    yield [f"Frames a second, with 16 channels and {np.mean(counts):.1f} sources", len(every_s) / 10]
    yield ["A frame, mean / 95 % (ms)", f"{1e3 * np.mean(every_s):.1f} / {1e3 * np.quantile(every_s, 0.95):.1f}"]


def hour(window, audio, folder):
    """At 48 kHz this is 11 GB, so it also shows that a session passes 4 GiB, and is never closed, as in a crash."""
    block = (audio * 2**31).astype(np.int32).repeat(3, axis=0)
    reports, writer = locate(audio, RATE_HZ, ARRAY), SessionWriter(folder, "16", 48_000, 16, Setup(ARRAY))
    for start_s in range(0, 3600, 20):
        writer.write(0, block)
        writer.add([StoredReport.of(report, -start_s) for report in reports])
    recording = Recording.of_session(folder)
    whole = np.array_equal(recording.read(recording.samples - len(block), recording.samples, "int32"), block)
    size = f"{(folder / 'audio.wav').stat().st_size / 2**30:.1f} GiB, {soundfile.info(folder / 'audio.wav').format}"
    yield [
        f"An hour's unclosed session ({size}) is whole",
        "yes" if whole and recording.samples == 3600 * 48_000 else "NO",
    ]
    start_s = time.perf_counter()
    window.controller.open_path(folder)
    while not window.controller.player:
        frame(window)
        time.sleep(0.005)
    frame(window)
    yield ["It opens in (s)", time.perf_counter() - start_s]
    seeks_s = []
    for time_s in np.random.default_rng(0).uniform(30, 3500, 20):
        window.controller.player.seek(time_s)
        seeks_s.append(TICK_MS / 1000 + frame(window))  # it may just have missed a tick
        assert abs(window.panels.views.polar.report.time - time_s) < 0.2
    yield ["A seek, until drawn, worst of 20 (ms)", 1e3 * max(seeks_s)]


def listening_delay(folder):
    """From a click reaching the ring buffer to its coming back from the virtual speakers."""
    card = SoundCard(folder)
    os.environ.update(card.environment)
    card.plug_in()
    from rtdoa.audio.devices import rescan

    rescan()
    rng, sent_s, delays_s = np.random.default_rng(0), [], []

    def clicks(at, count):
        clicking = at > RATE_HZ and at % (30 * count) == 0
        sent_s.extend([time.perf_counter() - count / RATE_HZ] * clicking)  # when its first sample was heard
        if not count:
            return np.zeros((0, len(ARRAY)), np.float32)
        steering = ARRAY.steering(np.fft.rfftfreq(count, 1 / RATE_HZ), np.eye(3)[:1])[:, 0]
        click = np.roll(np.fft.irfft(steering, axis=0), 16, axis=0)
        return 0.5 * click * clicking + 1e-5 * rng.standard_normal((count, 16))

    engine = LiveEngine(SimulatedFeed("16", 16, RATE_HZ, clicks), Setup(ARRAY))
    engine.listener.target, engine.listener.muted = Source(-1, 0, None, 1), False
    os.mkfifo(folder / "heard")
    card.record_speakers(folder / "heard")
    engine.watched().start()
    with (folder / "heard").open("rb", buffering=0) as speakers:
        while engine.now_s < 12:
            block = speakers.read(1 << 16)
            if np.abs(np.frombuffer(block[: len(block) // 4 * 4], np.float32)).max(initial=0) > 0.05 and len(
                delays_s
            ) < len(sent_s):
                delays_s.append(time.perf_counter() - sent_s[-1])
    engine.close()
    card.unplug()
    yield [
        f"Live listening's delay, median / worst of {len(delays_s)} (ms)",
        f"{1e3 * np.median(delays_s):.0f} / {1e3 * max(delays_s):.0f}",
    ]


def main(with_hour):
    application, audio = QApplication([]), busy_scene(ARRAY, RATE_HZ, talkers=4)
    window = MainWindow(EngineController(Preferences()))
    window.timer.stop()
    window.show()
    with tempfile.TemporaryDirectory() as folder:
        rows = [*frame_times(window, audio), *(hour(window, audio, Path(folder, "hour")) if with_hour else [])]
        window.controller.close()
        rows += listening_delay(Path(folder))
    print_table(f"At {window.width()} x {window.height()}, on {application.platformName()}", ["What", "Figure"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hour", action="store_true", help="needs 11 GB of temporary space")
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    with threadpool_limits(1):
        main(parser.parse_args().hour)
