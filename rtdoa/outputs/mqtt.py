"""Reports as JSON, published to an MQTT broker."""

import os
import re
import socket
from abc import abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from rtdoa.errors import RtdoaError
from rtdoa.outputs.lines import as_json
from rtdoa.outputs.link import Link, ReportLink
from rtdoa.outputs.names import as_word
from rtdoa.outputs.outlet import Address, Failed, log_failure, send_promptly
from rtdoa.report import Report

KEEPALIVE_S, WAKE_S = 10, 0.1
_PREFIX = re.compile(r"[^$+#][^+#]{0,200}")


class Broker(NamedTuple):
    address: Address
    login: tuple[str, str | None] | None = None

    @classmethod
    def parse(cls, text: str) -> Broker:
        user, password = os.environ.get("RTDOA_MQTT_USER"), os.environ.get("RTDOA_MQTT_PASSWORD")
        return cls(Address.parse(text), (user, password) if user else None)


def topic_prefix(text: str) -> str:
    if not (_PREFIX.fullmatch(text.rstrip("/")) and text.isprintable()):
        raise RtdoaError(f"A topic is text such as home/hall, with no + or #, and no $ first, not {text!r}.")
    return text.rstrip("/")


class MqttLink(Link):
    """One thread drives the client. The broker tells others if it is lost."""

    def __init__(self, broker: Broker, prefix: str, failed: Failed) -> None:
        super().__init__(f"MQTT to {broker.address}", "MQTT client", failed)
        self._address, self._prefix = broker.address, topic_prefix(prefix)
        self._client = Client(CallbackAPIVersion.VERSION2)
        self._client.will_set(f"{self._prefix}/status", "offline", retain=True)
        self._client.on_connect = self._greet
        if broker.login:
            self._client.username_pw_set(*broker.login)

    @abstractmethod
    def _converse(self) -> None:
        """Until the connection is lost, or we close."""

    def _connect_and_converse(self) -> None:
        try:
            self._client.connect(*self._address, KEEPALIVE_S)
            self._converse()
        finally:
            if connection := self._client.socket():
                connection.close()  # with no goodbye, so that the broker publishes the will

    def _greet(self, client: Client, _data: object, _flags: object, reason: ReasonCode, _properties: object) -> None:
        if reason.is_failure and reason != "Server unavailable":
            raise RtdoaError(
                f"The MQTT broker at {self._address} refused us: {str(reason).lower()}.",
                "Set RTDOA_MQTT_USER and RTDOA_MQTT_PASSWORD.",
            )
        if not reason.is_failure and isinstance(connection := client.socket(), socket.socket):
            send_promptly(connection)
            client.publish(f"{self._prefix}/status", "online", retain=True)
            self._begin()


class MqttPublisher(MqttLink, ReportLink):
    """It gives the client more only once all has left, as the client's own queue has no limit."""

    def __init__(self, broker: Broker, prefix: str, failed: Failed = log_failure) -> None:
        super().__init__(broker, prefix, failed)
        self._thread.start()

    def _converse(self) -> None:
        while not self._client.loop(WAKE_S if self._client.want_write() or not self.connected else 0):
            free = self.connected and not self._client.want_write()
            reports = self._mailbox.take(WAKE_S) if free else []
            if self._closing.is_set() and not reports:
                return
            for report in reports:
                for topic, payload in _messages(report):
                    self._client.publish(f"{self._prefix}/{topic}", payload)


def _messages(report: Report) -> Iterator[tuple[str, str | bytes]]:
    yield "report", as_json(report)
    for source in report.sources:
        payload = msgspec.json.encode({"time": report.time, **msgspec.to_builtins(source)})
        yield f"source/{source.id}", payload
        if source.name:
            yield f"name/{as_word(source.name)}", payload
