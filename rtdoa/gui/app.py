"""Runs the window."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer, QtMsgType, qInstallMessageHandler
from PySide6.QtWidgets import QApplication

from rtdoa.engine.base import Engine
from rtdoa.engine.live import LiveEngine
from rtdoa.errors import RtdoaError
from rtdoa.gui.preferences import Preferences
from rtdoa.gui.theme import THEMES
from rtdoa.outputs.outlet import Outlet
from rtdoa.simulate.demo import DemoScene

if TYPE_CHECKING:
    from rtdoa.sites.live import LiveSite


def _starting(kind: QtMsgType, _context: object, _text: str) -> None:
    """Qt aborts the process when it cannot reach the display, with no exception to catch."""
    if kind == QtMsgType.QtFatalMsg:
        advice = "Check DISPLAY, and the libraries in scripts/system-packages; --json needs no window."
        print(f"rtdoa: Qt cannot open the display. {advice}", file=sys.stderr, flush=True)
        os._exit(1)


def _application() -> QApplication:
    qInstallMessageHandler(_starting)
    application = QApplication(["rtdoa"])
    qInstallMessageHandler(None)
    for number in (signal.SIGINT, signal.SIGTERM):  # handled on the window's next frame
        signal.signal(number, lambda *_: QTimer.singleShot(0, application.closeAllWindows))
    return application


def start_offscreen() -> None:
    """For painting with no window and no display."""
    QApplication(["rtdoa", "-platform", "offscreen"])


def show(
    engine: Engine | None = None,
    *,
    record: Path | None = None,
    scene: DemoScene | None = None,
    outlets: Sequence[Outlet] = (),
) -> None:
    """Shows `engine`, or the array that it finds, until the window closes."""
    from rtdoa.gui.controller import EngineController  # late, as a site's window has no use for them
    from rtdoa.gui.window import MainWindow

    application = _application()
    window = MainWindow(EngineController(Preferences.load(), outlets))
    gc.freeze()  # a full collection would hold up a frame
    if isinstance(engine, LiveEngine):
        engine.watched().start(record)
        if engine.duration_s is not None:
            overdue = QTimer(window, interval=100)
            overdue.timeout.connect(lambda: engine.finished and application.closeAllWindows())
            overdue.start()
    if engine is None:
        window.controller.open_any()
    else:
        window.controller.adopt(engine, scene)
    window.show()
    application.exec()
    if engine and engine.failure:  # the banner has shown it, but a script sees only the exit status
        raise RtdoaError(engine.failure)


def show_site(given: LiveSite | Path) -> None:
    from rtdoa.gui.site_window import SiteWindow  # late, as one array has no use for it

    application = _application()
    preferences = Preferences.load()
    window = SiteWindow(given, THEMES.get(preferences.theme, THEMES["dark"]), preferences)
    window.show()
    application.exec()
    if window.shown.failure:
        raise RtdoaError(window.shown.failure)
