"""A connection that we make to another program, and make again whenever it is lost."""

import threading
from abc import ABC, abstractmethod
from contextlib import suppress

from rtdoa.outputs.mailbox import Mailbox
from rtdoa.outputs.outlet import KEPT_REPORTS, PARTING_S, Failed
from rtdoa.report import Report
from rtdoa.threads import watched_thread

RETRY_S = 0.3


class Link(ABC):
    """A subclass starts the thread, once it is ready."""

    def __init__(self, name: str, thread_name: str, failed: Failed) -> None:
        self.name, self.connected, self._closing = name, False, threading.Event()
        self._thread = watched_thread(thread_name, self._run, failed)

    @property
    def ended(self) -> bool:
        return not self._thread.is_alive()

    def close(self) -> None:
        self._closing.set()
        self._thread.join(PARTING_S)

    @abstractmethod
    def _connect_and_converse(self) -> None:
        """Until the connection is lost, or we close. It calls `_begin` once the other side is ready."""

    def _begin(self) -> None:
        self.connected = True

    def _run(self) -> None:
        while not self._closing.is_set():
            try:
                with suppress(OSError, UnicodeError):  # the second is from a host's name
                    self._connect_and_converse()
            finally:
                self.connected = False
            self._closing.wait(RETRY_S)


class ReportLink(Link):
    """An `Outlet`. Reports wait in its mailbox, and only for the connection that there was when they came."""

    def __init__(self, name: str, thread_name: str, failed: Failed) -> None:
        super().__init__(name, thread_name, failed)
        self._mailbox = Mailbox(KEPT_REPORTS)

    def put(self, reports: list[Report]) -> None:
        if self.connected:
            self._mailbox.put(reports)

    def close(self) -> None:
        self._closing.set()  # first, or the closed mailbox would pass for a lost connection
        self._mailbox.close()
        super().close()

    def _begin(self) -> None:
        self._mailbox.take(0)
        super()._begin()
