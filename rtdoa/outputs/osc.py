"""Open Sound Control, over UDP."""

import socket
from contextlib import suppress

from pythonosc.udp_client import SimpleUDPClient

from rtdoa.errors import RtdoaError
from rtdoa.outputs.outlet import Address
from rtdoa.report import Report


class OscSender:
    connected, ended = True, False  # UDP cannot know

    def __init__(self, address: Address) -> None:
        self.name = f"OSC to {address}"
        try:  # once, or each message would wait for a name server
            found = socket.getaddrinfo(*address, type=socket.SOCK_DGRAM)
        except OSError, UnicodeError:
            raise RtdoaError(f"Cannot find the host {address.host!r} for OSC.", "Give its IP address.") from None
        ipv4_first = min(found, key=lambda entry: entry[0] != socket.AF_INET)  # few receivers listen on IPv6
        self._client = SimpleUDPClient(str(ipv4_first[4][0]), address.port)

    def put(self, reports: list[Report]) -> None:
        with suppress(OSError):  # the socket never blocks: a full buffer or a lost network only loses these
            for report in reports:
                self._client.send_message("/rtdoa/report", [report.time, len(report.sources)])
                for source in report.sources:
                    elevation = [] if source.elevation is None else [source.elevation]
                    self._client.send_message(
                        "/rtdoa/source", [source.id, source.azimuth, source.confidence, *elevation]
                    )
                    for field in ("level", "speech", "name"):
                        if (value := getattr(source, field)) is not None:
                            self._client.send_message(f"/rtdoa/{field}", [source.id, value])

    def close(self) -> None:
        self._client.close()
