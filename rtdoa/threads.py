"""Threads whose failure reaches the user, and those of BLAS."""

import sys
import threading
from collections.abc import Callable, Iterator
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from rtdoa.errors import RtdoaError

Item = TypeVar("Item")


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


def on_one_thread(items: Iterator[Item]) -> Iterator[Item]:
    """BLAS is held to one thread while each item is made, as for small matrices more only spin. Between items, the
    caller's own code has its own setting."""
    blas = ThreadpoolController()
    while True:
        with blas.limit(limits=1):
            item = next(items, None)
        if item is None:
            return
        yield item
