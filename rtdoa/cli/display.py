"""Loads the window, and only then Qt."""

import os
import sys
from types import ModuleType

from rtdoa.errors import RtdoaError


def gui(*, needs_display: bool = True) -> ModuleType:
    """The module `rtdoa.gui.app`. Qt aborts the process when it has no display, so look first."""
    displays = map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))
    if needs_display and sys.platform == "linux" and not any(displays):
        raise RtdoaError(
            "There is no display to open the window on.", "Without one, add --json to `demo`, `live` or `replay`."
        )
    try:
        from rtdoa.gui import app
    except ImportError as error:
        raise RtdoaError(f"Qt cannot be loaded ({error}). scripts/system-packages lists what it needs.") from None
    return app
