"""Arrays on other machines, through their MQTT output. The site's positions go back the same way."""

import time

from paho.mqtt.client import Client, MQTTMessage

from rtdoa.errors import RtdoaError
from rtdoa.outputs.mqtt import WAKE_S, Broker, MqttLink, topic_prefix
from rtdoa.outputs.outlet import Failed
from rtdoa.sites.nodes import Node


class SiteLink(MqttLink):
    def __init__(self, broker: Broker, prefix: str, nodes: dict[str, Node], failed: Failed) -> None:
        """`nodes` are by their topics. Our own all start with `prefix`/site."""
        super().__init__(broker, f"{topic_prefix(prefix)}/site", failed)
        self._nodes = {f"{topic_prefix(topic)}/report": node for topic, node in nodes.items()}
        if len(self._nodes) < len(nodes):
            raise RtdoaError("Two arrays have one topic.", "Give each its own.")
        self._client.on_message, self._unsent = self._receive, b""
        self._thread.start()

    def publish(self, line: bytes) -> None:
        """It takes the place of one that has not left yet."""
        self._unsent = line

    def _begin(self) -> None:
        for topic in self._nodes:
            self._client.subscribe(topic)
        super()._begin()

    def _converse(self) -> None:
        while not (self._closing.is_set() or self._client.loop(WAKE_S / 4)):
            if self._unsent and self.connected and not self._client.want_write():
                line, self._unsent = self._unsent, b""
                self._client.publish(f"{self._prefix}/positions", line)

    def _receive(self, _client: Client, _data: object, message: MQTTMessage) -> None:
        if not message.retain and (node := self._nodes.get(message.topic)):  # a retained one may be of any age
            node.receive_line(time.monotonic(), bytes(message.payload))
