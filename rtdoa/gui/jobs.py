"""Work that could wait, done off the window's thread, with its outcome delivered back on it."""

import sys
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

from PySide6.QtCore import QObject, Signal

from rtdoa.errors import RtdoaError


class Jobs(QObject):
    """Runs one job at a time, in order. The thread is a daemon, so a hung driver cannot keep the program open."""

    failed = Signal(str)
    _deliver = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self._queue: SimpleQueue[tuple[Callable[[], Any], Callable[[Any], object] | None] | None] = SimpleQueue()
        self._deliver.connect(self._call)
        self._thread = threading.Thread(target=self._work, name="window jobs", daemon=True)
        self._thread.start()

    def run(self, job: Callable[[], Any], then: Callable[[Any], object] | None = None) -> None:
        self._queue.put((job, then))

    def post(self, call: Callable[..., object], *arguments: object) -> None:
        """From any thread: calls `call` on the window's."""
        self._deliver.emit(lambda: call(*arguments))

    def finish(self, wait_s: float = 0.0) -> None:
        self._queue.put(None)
        self._thread.join(wait_s)

    def _call(self, call: Callable[[], object]) -> None:
        call()

    def _work(self) -> None:
        while item := self._queue.get():
            job, then = item
            try:
                result = job()
            except (RtdoaError, OSError) as error:
                self.post(self.failed.emit, str(error))
            except Exception as error:  # a bug must not leave later jobs unserved
                sys.excepthook(type(error), error, error.__traceback__)
                self.post(self.failed.emit, f"Something went wrong ({error!r}). Try again, and please report it.")
            else:
                if then:
                    self.post(then, result)
