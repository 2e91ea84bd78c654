"""Headings that arrive as Open Sound Control, over UDP."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress

from pythonosc.osc_packet import OscPacket, ParseError

from rtdoa.errors import RtdoaError
from rtdoa.headings import LiveHeading
from rtdoa.outputs.outlet import Address
from rtdoa.threads import watched_thread

OSC_ADDRESS = "/rtdoa/heading"
WAKE_S = 0.2


class OscHeading(LiveHeading):
    """`tell` hears of a failure, and of the first message that could not be used."""

    def __init__(self, address: Address, tell: Callable[[str], None]) -> None:
        super().__init__()
        self._tell, self._told, self._closing = tell, False, threading.Event()
        self._socket = socket.socket(socket.AF_INET6 if ":" in address.host else socket.AF_INET, socket.SOCK_DGRAM)
        try:
            self._socket.bind(address)
        except (OSError, UnicodeError) as error:
            self._socket.close()
            raise RtdoaError(f"Cannot take headings on {address} ({error}).", "Choose another port.") from None
        self._socket.settimeout(WAKE_S)
        self._thread = watched_thread("heading receiver", self._receive, tell)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._socket.close()

    def _receive(self) -> None:
        while not self._closing.is_set():
            with suppress(TimeoutError):
                self._take(self._socket.recv(1 << 16))

    def _take(self, datagram: bytes) -> None:
        try:
            for timed in OscPacket(datagram).messages:
                if timed.message.address == OSC_ADDRESS:
                    self.set(*timed.message.params)
        except (ParseError, RtdoaError, TypeError, ValueError, RecursionError) as error:
            if not self._told:
                self._tell(f"Ignored a heading ({error}). Send {OSC_ADDRESS} with a number of degrees.")
            self._told = True
