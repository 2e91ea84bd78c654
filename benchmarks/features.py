"""Every mode and feature through the command, the library and the window, at a usual size and at ten times that."""

import argparse
import os
import shutil
import time

import soundfile
from PySide6.QtWidgets import QApplication
from threadpoolctl import threadpool_limits

import rtdoa
from benchmarks.common import print_table
from benchmarks.processes import bench, cost
from rtdoa.gui.controller import EngineController
from rtdoa.gui.preferences import Preferences
from rtdoa.gui.window import MainWindow
from rtdoa.sessions.format import StoredReport
from rtdoa.sessions.writer import SessionWriter
from rtdoa.settings import MODES

SIZES_S, RATES_HZ = (20, 200), (16_000, 44_100, 48_000)


def timed(work):
    started_s = time.perf_counter()
    work()
    return time.perf_counter() - started_s


def in_window(window, path, array, mode):
    """From opening a recording until all of it can be seen."""
    window.controller.preferences.mode, before = mode, window.controller.player
    window.controller.open_path(path, array)
    while window.controller.player in (None, before) or window.controller.player.analysing:
        QApplication.processEvents()
        time.sleep(0.002)
    window.controller.player.play(False)


def session_of(b, audio):
    shutil.rmtree(b.folder / "session", ignore_errors=True)
    writer = SessionWriter(b.folder / "session", "bench", b.rate_hz, len(b.array), rtdoa.Setup(b.array))
    writer.write(0, audio)
    writer.add([StoredReport.of(report, 0) for report in rtdoa.locate(audio, b.rate_hz, b.array)])
    writer.close("")
    return writer.folder


def measure(b, seconds, window):
    path, array = b.wav(seconds), str(b.options[1])
    audio = soundfile.read(path, dtype="int32")[0]
    for mode in MODES:
        yield f"`{mode}`, command", cost("locate", path, *b.options, "--mode", mode, "--json").wall_s
        yield f"`{mode}`, library", timed(lambda mode=mode: rtdoa.locate(audio, b.rate_hz, b.array, mode=mode))
        yield f"`{mode}`, window", timed(lambda mode=mode: in_window(window, path, array, mode))
    yield "`doctor`, command", cost("doctor", path, *b.options).wall_s
    yield "`doctor`, library", timed(lambda: rtdoa.diagnose(audio, b.rate_hz, b.array))
    yield "`locate --plot`", cost("locate", path, *b.options, "--plot", b.folder / "plot.png").wall_s
    session = session_of(b, audio)
    yield "`replay --csv`", cost("replay", session, "--csv").wall_s
    yield "A session, window", timed(lambda: in_window(window, session, None, "multi"))
    yield "`separate`", cost("separate", session, "--out", b.folder / f"sources-{seconds}").wall_s
    scene = ["--duration", seconds, "--rate", b.rate_hz]
    yield "`simulate`", cost("simulate", b.folder / "scene.wav", *b.options, *scene).wall_s


def main(count):
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    _application, window, rows = QApplication([]), MainWindow(EngineController(Preferences())), {}
    window.show()
    for rate_hz in RATES_HZ:
        with bench(count, rate_hz) as b:
            cost("locate", b.wav(1), *b.options, "--mode", "tone")  # the first use trains its SVR
            short, long = (dict(measure(b, seconds, window)) for seconds in SIZES_S)
        for name in short:
            rows.setdefault(name, []).append(f"{short[name]:.2f} / {long[name]:.1f}")
    window.controller.close()
    title = "Seconds for {} / {} s of audio from {} microphones".format(*SIZES_S, count)
    print_table(
        title, ["What", *(f"{rate_hz / 1000:g} kHz" for rate_hz in RATES_HZ)], [[k, *v] for k, v in rows.items()]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--microphones", type=int, default=7, choices=[4, 7, 8])
    with threadpool_limits(1):
        main(parser.parse_args().microphones)
