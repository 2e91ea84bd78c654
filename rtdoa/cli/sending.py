"""The options that send bearings to other programs."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import Annotated

import typer

from rtdoa.cli.terminal import say
from rtdoa.errors import RtdoaError
from rtdoa.outputs.odas import OdasClient, Tracked, potential
from rtdoa.outputs.outlet import Address, Failed, Outlet

ADDRESS = "[HOST:]PORT"


@dataclass(frozen=True)
class Sending:
    headless: Annotated[bool, typer.Option("--headless", help="No window, as with --json, but print nothing.")] = False
    odas_tracked: Annotated[
        str | None, typer.Option(metavar=ADDRESS, help="Send ODAS's tracked sources. ODAS Studio listens on 9000.")
    ] = None
    odas_potential: Annotated[
        str | None, typer.Option(metavar=ADDRESS, help="Send ODAS's potential sources. ODAS Studio listens on 9001.")
    ] = None
    osc: Annotated[str | None, typer.Option(metavar=ADDRESS, help="Send OSC over UDP.")] = None
    websocket: Annotated[
        str | None, typer.Option(metavar=ADDRESS, help="Serve JSON. The host is loopback unless you give another.")
    ] = None
    allow_origin: Annotated[
        list[str] | None,
        typer.Option(metavar="URL", help="A site whose pages may use the WebSocket. Repeat it for more."),
    ] = None
    mqtt: Annotated[str | None, typer.Option(metavar=ADDRESS, help="Publish JSON to a broker, often on 1883.")] = None
    mqtt_topic: Annotated[str, typer.Option(metavar="TOPIC", help="What every MQTT topic starts with.")] = "rtdoa"

    @contextmanager
    def outlets(self) -> Iterator[list[Outlet]]:
        """An outlet's failure is told at once. The others go on, and the command fails when it ends."""
        failures: list[str] = []

        def failed(message: str) -> None:
            failures.append(message)
            say(message)

        with ExitStack() as stack:
            opened = [stack.enter_context(closing(outlet)) for outlet in self._open(failed)]
            for outlet in opened:
                say(f"Sending: {outlet.name}.")
            yield opened
        if failures:
            raise RtdoaError(f"Not all was sent. {failures[0]}")

    def _open(self, failed: Failed) -> Iterator[Outlet]:
        if self.odas_tracked:
            yield OdasClient("ODAS tracked sources", Address.parse(self.odas_tracked), Tracked(), failed)
        if self.odas_potential:
            yield OdasClient("ODAS potential sources", Address.parse(self.odas_potential), potential, failed)
        if self.osc:
            from rtdoa.outputs.osc import OscSender  # this and the next load asyncio

            yield OscSender(Address.parse(self.osc))
        if self.websocket:
            from rtdoa.outputs.websocket import WebSocketServer

            yield WebSocketServer(Address.parse(self.websocket), self.allow_origin or (), failed)
        if self.mqtt:
            from rtdoa.outputs.mqtt import Broker, MqttPublisher

            yield MqttPublisher(Broker.parse(self.mqtt), self.mqtt_topic, failed)
