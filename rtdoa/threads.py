"""Threads whose failure reaches the user, how they wake each other, and those of BLAS."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack

from threadpoolctl import ThreadpoolController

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


class Bell:
    """Wakes one thread. It is a bare lock, as a Condition costs several times more after a sleep.

    A ring that nobody waits for is kept, so check for what is awaited first, and then wait.
    """

    def __init__(self) -> None:
        self._silent = threading.Lock()
        self._silent.acquire()

    def ring(self) -> None:
        try:  # noqa: SIM105 - `suppress` would double its cost
            self._silent.release()
        except RuntimeError:
            pass

    def wait(self, seconds: float | None) -> bool:
        """Whether it rang."""
        return self._silent.acquire(timeout=-1 if seconds is None else seconds)


class OneBlasThread:
    """While it is entered, BLAS has one thread: for small matrices more only spin. The setting is the whole
    process's, so it is given back as soon as the last of our threads leaves."""

    _lock, _entered, _restore = threading.Lock(), 0, ExitStack()

    def __init__(self) -> None:
        self._libraries = ThreadpoolController()

    def __enter__(self) -> None:
        with self._lock:
            if not OneBlasThread._entered:
                self._restore.enter_context(self._libraries.limit(limits=1))
            OneBlasThread._entered += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            OneBlasThread._entered -= 1
            if not OneBlasThread._entered:
                self._restore.close()


def on_one_thread[Item](items: Iterator[Item]) -> Iterator[Item]:
    """Between items, the caller's own code has its own setting."""
    one_thread = OneBlasThread()
    while True:
        with one_thread:
            item = next(items, None)
        if item is None:
            return
        yield item
