"""MQTT against a real broker on loopback, and what every network output says of a source."""

import json
import socket
import time
import tracemalloc
from contextlib import closing

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from pythonosc.osc_message import OscMessage

from rtdoa import Report, RtdoaError, Source
from rtdoa.outputs.mqtt import Broker, MqttPublisher
from rtdoa.outputs.odas import OdasClient, Tracked
from rtdoa.outputs.osc import OscSender
from rtdoa.outputs.outlet import Address
from tests.broker import broker
from tests.helpers import RING, free_port, run, talker, wait_until, write_session

NAMED = Source(3, 90.0, None, 0.5, -30.0, 0.75, 'Zoë/#+ "A"')


def subscriber(port, got):
    client = Client(CallbackAPIVersion.VERSION2)
    client.on_message = lambda _client, _data, message: got.update({message.topic: message.payload.decode()})
    client.connect("127.0.0.1", port)
    client.subscribe("#")
    return client


def test_it_waits_for_the_broker_reconnects_and_keeps_a_name_to_one_level(tmp_path):
    port = free_port()
    with closing(MqttPublisher(Broker.parse(str(port)), "home/hall/")) as publisher:
        publisher.put([Report(0.1, [NAMED])])
        for time_s in (1.0, 2.0):
            wait_until(lambda: not publisher.connected)
            with broker(tmp_path, port):
                client = subscriber(port, got := {})
                wait_until(lambda c=client: c.loop(0.01) or got.get("home/hall/status") == "online")
                wait_until(lambda: publisher.connected)
                publisher.put([Report(time_s, [NAMED])])
                if time_s == 2:
                    publisher.close()
                    wait_until(lambda c=client: c.loop(0.01) or got["home/hall/status"] == "offline")
                wait_until(lambda c=client: c.loop(0.01) or len(got) == 4)
            source = json.loads(got["home/hall/report"])["sources"][0]
            assert (source["name"], source["level"], source["speech"]) == (NAMED.name, -30, 0.75)
            assert json.loads(got["home/hall/source/3"]) == {"time": time_s, **source}
            assert got["home/hall/name/Zoë_A"] == got["home/hall/source/3"]


def test_a_refusal_is_told_and_its_cure_works(tmp_path, monkeypatch):
    told = []
    with broker(tmp_path, port := free_port(), login=("ann", "a secret")):
        with closing(MqttPublisher(Broker.parse(str(port)), "rtdoa", told.append)):
            wait_until(lambda: told)
        assert "RTDOA_MQTT_USER" in told[0]
        monkeypatch.setenv("RTDOA_MQTT_USER", "ann")
        monkeypatch.setenv("RTDOA_MQTT_PASSWORD", "a secret")
        with closing(MqttPublisher(Broker.parse(str(port)), "rtdoa", told.append)) as publisher:
            wait_until(lambda: publisher.connected)


def test_a_broker_that_stops_reading_takes_no_memory():
    with socket.create_server(("127.0.0.1", 0)) as server:
        publisher = MqttPublisher(Broker(Address(*server.getsockname())), "rtdoa")
        with closing(publisher), server.accept()[0] as connection:
            connection.sendall(b"\x20\x02\x00\x00")  # accepted
            wait_until(lambda: publisher.connected)
            tracemalloc.start()
            for _ in range(300):
                publisher.put([Report(1.0, [NAMED])] * 20)
                time.sleep(0.002)
            held_bytes = tracemalloc.get_traced_memory()[0]
            tracemalloc.stop()
    assert held_bytes < 1e6


@pytest.mark.parametrize("topic", ["", "a/#", "+", "$SYS", "a\nb"])
def test_a_bad_topic_is_refused(topic):
    with pytest.raises(RtdoaError, match="A topic is"):
        MqttPublisher(Broker.parse(str(free_port())), topic)


def test_osc_and_odas_carry_what_they_have_room_for():
    assert json.loads(Tracked()(Report(1.0, [NAMED]))[0])["tag"] == NAMED.name
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        receiver.settimeout(10)
        with closing(OscSender(Address(*receiver.getsockname()))) as sender:
            sender.put([Report(0.5, [NAMED])])
        got = [OscMessage(receiver.recv(999)) for _ in range(5)]
    assert [(message.address, *message.params) for message in got[2:]] == [
        ("/rtdoa/level", 3, -30),
        ("/rtdoa/speech", 3, 0.75),
        ("/rtdoa/name", 3, NAMED.name),
    ]


def test_a_sender_that_fails_says_so(monkeypatch):
    monkeypatch.setattr("sys.excepthook", lambda *_: None)
    told = []
    with socket.create_server(("127.0.0.1", 0)) as server:
        client = OdasClient("tracks", Address(*server.getsockname()), lambda _: 1 / 0, told.append)
        wait_until(lambda: client.put([Report(1.0, [])]) or told)
        client.close()
    assert "ZeroDivisionError" in told[0]


def test_a_replay_does_not_wait_for_a_broker_that_has_refused(tmp_path):
    session = write_session(tmp_path / "s", RING, talker(RING, 30, 0.5))
    with broker(tmp_path, port := free_port(), login=("ann", "a secret")):
        done = run("replay", session, "--json", "--mqtt", port)
    assert (done.returncode, len(done.stdout.splitlines())) == (1, 10) and "Not all was sent" in done.stderr
