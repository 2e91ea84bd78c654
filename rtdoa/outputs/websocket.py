"""A WebSocket server that sends each report as JSON."""

import asyncio
import logging
import re
import socket
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from websockets import ConnectionClosed, Request, Response
from websockets.asyncio.server import ServerConnection, serve

from rtdoa.errors import RtdoaError
from rtdoa.outputs.lines import as_json
from rtdoa.outputs.mailbox import Mailbox
from rtdoa.outputs.outlet import KEPT_REPORTS, PARTING_S, SEND_BUFFER_BYTES, Address, Failed, log_failure
from rtdoa.report import Report
from rtdoa.threads import watched_thread

# Any page that the user visits can open a socket to loopback, and would learn who speaks where in the room.
LOCAL_PAGES = re.compile(r"https?://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?")
# Some programs name this server as their origin. So would a site that points its name here, but none owns these.
OWN_NAMES = re.compile(r"([\d.]+|\[[\da-f:.]+\]|[\w-]+(\.local)?)(:\d+)?")
MOST_CLIENTS = 32
_QUIET = logging.Logger(__name__, logging.CRITICAL)  # a client's failed handshake is not our user's traceback


class WebSocketServer:
    def __init__(self, address: Address, origins: Sequence[str] = (), failed: Failed = log_failure) -> None:
        self.name = f"WebSocket at ws://{address}"
        self._clients: dict[Mailbox, asyncio.Event] = {}
        self._closing, started = asyncio.Event(), Future[asyncio.AbstractEventLoop]()
        running = self._run(address, [origin.rstrip("/").lower() for origin in origins], started)
        self._thread = watched_thread("WebSocket server", lambda: asyncio.run(running), failed)
        self._thread.start()
        try:
            self._loop = started.result()
        except (OSError, UnicodeError) as error:
            raise RtdoaError(f"Cannot serve on {address} ({error}).", "Choose another port.") from None

    @property
    def connected(self) -> bool:
        return bool(self._clients)

    @property
    def ended(self) -> bool:
        return not self._thread.is_alive()

    def put(self, reports: list[Report]) -> None:
        if self._clients and not self.ended and not self._closing.is_set():
            self._loop.call_soon_threadsafe(self._post, reports)

    def close(self) -> None:
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._closing.set)
            self._thread.join(3 * PARTING_S)

    def _post(self, reports: list[Report]) -> None:
        for mailbox, posted in self._clients.items():
            mailbox.put(reports)
            posted.set()

    async def _run(self, address: Address, origins: list[str], started: Future[asyncio.AbstractEventLoop]) -> None:
        try:
            server = await serve(
                self._attend,
                *address,
                process_request=partial(_refuse_foreign_page, origins),
                compression=None,
                max_size=1 << 12,
                close_timeout=PARTING_S / 2,
                logger=_QUIET,
            )
        except (OSError, UnicodeError) as error:
            started.set_exception(error)
            return
        started.set_result(asyncio.get_running_loop())
        await self._closing.wait()
        connections = list(server.connections)
        server.close()
        with suppress(TimeoutError):
            await asyncio.wait_for(server.wait_closed(), PARTING_S)
        for connection in connections:
            connection.transport.abort()

    async def _attend(self, connection: ServerConnection) -> None:
        if len(self._clients) >= MOST_CLIENTS:
            return await connection.close(1013, "too many clients")
        connection.transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SEND_BUFFER_BYTES)
        mailbox = Mailbox(KEPT_REPORTS)
        self._clients[mailbox] = asyncio.Event()
        sending = asyncio.create_task(_send(connection, mailbox, self._clients[mailbox]))
        with suppress(ConnectionClosed):
            async for _ in connection:  # unread messages would hold up the answers to pings
                pass
        sending.cancel()
        del self._clients[mailbox]
        return None


def _refuse_foreign_page(allowed: list[str], connection: ServerConnection, request: Request) -> Response | None:
    host = ",".join(request.headers.get_all("Host")).lower()
    for origin in map(str.lower, request.headers.get_all("Origin")):  # most programs send none
        is_own = origin == f"http://{host}" and OWN_NAMES.fullmatch(host)
        if not (is_own or origin in allowed or LOCAL_PAGES.fullmatch(origin)):
            return connection.respond(403, f"Start rtdoa with --allow-origin {origin} to let this origin in.\n")
    return None


async def _send(connection: ServerConnection, mailbox: Mailbox, posted: asyncio.Event) -> None:
    with suppress(ConnectionClosed):
        while await posted.wait():
            posted.clear()
            for report in mailbox.take(0):
                await connection.send(as_json(report))
