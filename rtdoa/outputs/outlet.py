"""A way out to another program."""

import logging
import re
import socket
from collections.abc import Callable
from typing import NamedTuple, Protocol

from rtdoa.errors import RtdoaError
from rtdoa.report import Report

LOOPBACK = "127.0.0.1"
KEPT_REPORTS = 20  # for a slow consumer: about a second, as older bearings are of no use
SEND_BUFFER_BYTES = 1 << 15  # the system's own would hold minutes of them
PARTING_S = 1.0  # how long the last reports may take to leave
Failed = Callable[[str], None]  # hears why an outlet's thread has ended
log_failure: Failed = logging.getLogger("rtdoa").error


class Outlet(Protocol):
    name: str

    @property
    def connected(self) -> bool:
        """Whether anyone is there, as far as can be known."""

    @property
    def ended(self) -> bool:
        """Whether it has failed or been closed, so that nobody can come."""

    def put(self, reports: list[Report]) -> None:
        """Never waits."""

    def close(self) -> None: ...


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Address:
        found = re.fullmatch(r"(?:([\w.-]{1,253})?:|\[([0-9a-fA-F:.]+)\]:)?(\d{1,5})", text.strip(), re.ASCII)
        if not found or not 0 < int(found[3]) < 1 << 16:
            raise RtdoaError(f"An address is a port or HOST:PORT, such as 9000 or 192.168.1.20:9000, not {text!r}.")
        host = found[1] or found[2] or LOOPBACK
        return cls(LOOPBACK if host.lower() == "localhost" else host, int(found[3]))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def send_promptly(connection: socket.socket) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SEND_BUFFER_BYTES)
