"""A long recording beside a CPU hog, and many rounds of unplugging, switching and restarting, on the virtual card."""

import argparse
import os
import sys
import tempfile
import threading
import time
from itertools import cycle
from pathlib import Path

import numpy as np
from PySide6.QtCore import qInstallMessageHandler
from PySide6.QtWidgets import QApplication
from threadpoolctl import threadpool_limits

from benchmarks.common import print_table
from benchmarks.processes import bench, cpu_s, megabytes, start
from rtdoa.gui.controller import EngineController
from rtdoa.gui.preferences import Preferences
from rtdoa.gui.window import MainWindow
from rtdoa.sessions.recording import Recording
from rtdoa.settings import MODES
from tests.soundcard import NAME, SoundCard

HANG_S = 20


def wrong_samples(session, played):
    """Against the loop that was played. Frames of zeros are the card's own, when its player runs late."""
    at, wrong, idle = None, 0, 0
    for _, block in session.blocks(dtype="int16"):
        sounding = block[block.any(axis=1)]
        if at is None and len(sounding):
            at = int(np.flatnonzero((played == sounding[0]).all(axis=1))[0])
        if at is not None:
            wrong += np.count_nonzero(sounding != played.take(range(at, at + len(sounding)), axis=0, mode="wrap"))
            at, idle = (at + len(sounding)) % len(played), idle + len(block) - len(sounding)
    assert at is not None, "nothing was recorded"
    return wrong, idle


def soak(minutes):
    with bench(16, 48_000) as b, b.playing() as (options, environment):
        hog = start("-c", "while True: pass", command=[sys.executable])
        process = start("live", *options, "--record", b.folder / "s", "--duration", 60 * minutes, env=environment)
        sizes = []
        try:
            for _ in range(10):
                time.sleep(6 * minutes - 0.1)
                sizes.append(round(megabytes(process.pid)))
            yield ["Cores used", cpu_s(process.pid) / (60 * minutes)]
            assert process.wait(HANG_S) == 0
        finally:
            hog.kill()
            process.kill()
        session = Recording.of_session(b.folder / "s")
        wrong, idle = wrong_samples(session, b.samples)
        yield ["Seconds recorded; gaps", f"{session.audio.frames / b.rate_hz:g}; {len(session.gaps)}"]
        yield ["Samples that differ from those played; frames in which the card was idle", f"{wrong}; {idle}"]
        yield ["Skips by the localizer", sum(bool(report.gap) for reports in session.reports() for report in reports)]
        yield ["Memory after each tenth (MB)", ", ".join(map(str, sizes))]


def until(condition):
    deadline_s = time.monotonic() + HANG_S
    while not condition():
        assert time.monotonic() < deadline_s, "it hangs"
        QApplication.processEvents()
        time.sleep(0.005)


def holdings():
    return (
        threading.active_count(),
        *(len(list(Path("/proc/self", kind).iterdir())) for kind in ("task", "fd")),
        round(megabytes(os.getpid())),
    )


def rounds(count, folder):
    card = SoundCard(folder)
    os.environ.update(card.environment, XDG_CONFIG_HOME=str(folder), XDG_DATA_HOME=str(folder))
    card.plug_in()
    qInstallMessageHandler(lambda *_: None)  # the offscreen platform remarks on every layout
    _application, window, modes = (
        QApplication([]),
        MainWindow(EngineController(Preferences(recordings=str(folder)))),
        cycle(MODES),
    )
    controller = window.controller
    window.show()

    def flowing():
        until(lambda: controller.live)
        since_s = controller.live.now_s
        until(lambda: controller.live.now_s > since_s + 0.1 and not controller.live.stalled)

    def replug(_):
        card.unplug()
        until(lambda: controller.live.stalled)
        card.plug_in()

    def switch(_):
        controller.configure(mode=next(modes))

    def restart(index):
        controller.live.record(folder / f"session-{index}")
        flowing()
        controller.open_input(NAME)

    controller.open_input(NAME)
    try:
        for name, act in [("Unplug and replug", replug), ("Switch mode", switch), ("Record, stop and start", restart)]:
            held = []
            for index in range(count):
                flowing()
                act(index)
                if index in (count // 10, count - 1):
                    flowing()
                    held.append(holdings())
            yield [name, *(f"{before} → {after}" for before, after in zip(*held, strict=True))]
    finally:
        window.close()
        card.unplug()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30, help="0 leaves it out; 30 need 6 GB of temporary space")
    parser.add_argument("--rounds", type=int, default=100, help="0 leaves them out")
    arguments = parser.parse_args()
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    if arguments.minutes:
        print_table(
            f"{arguments.minutes:g} minutes of 16 channels at 48 kHz", ["What", "Figure"], soak(arguments.minutes)
        )
    if arguments.rounds:
        with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
            headings = ["Rounds", "Python threads", "All threads", "Open files", "MB"]
            print_table("After a tenth of the rounds, and after all", headings, rounds(arguments.rounds, Path(scratch)))
