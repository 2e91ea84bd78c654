"""Threads whose failure reaches the user."""

import sys
import threading
from collections.abc import Callable

from rtdoa.errors import RtdoaError


def watched_thread(
    name: str, work: Callable[[], None], failed: Callable[[str], None], *, daemon: bool = True
) -> threading.Thread:
    """Not yet started. If `work` raises, `failed` gets a message for the user, before the thread ends."""

    def run() -> None:
        try:
            work()
        except RtdoaError as error:
            failed(str(error))
        except Exception as error:
            failed(f"The {name} failed ({error!r}). Please report it.")
            sys.excepthook(type(error), error, error.__traceback__)

    return threading.Thread(target=run, name=name, daemon=daemon)
