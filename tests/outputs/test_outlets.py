"""Each output, against a real listener on loopback."""

import csv
import json
import re
import socket
import threading
import time
import tracemalloc
from contextlib import closing
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pythonosc.osc_message import OscMessage
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from rtdoa import Report, RtdoaError, Source
from rtdoa.outputs.mailbox import Mailbox
from rtdoa.outputs.odas import OdasClient, Tracked, potential
from rtdoa.outputs.osc import OscSender
from rtdoa.outputs.outlet import Address
from rtdoa.outputs.websocket import WebSocketServer
from tests.helpers import RING, free_port, run, start, talker, usb_talker, wait_until, write_session

LEFT, RAISED = Source(3, 90.0, None, 0.981), Source(7, 315.0, 30.0, 0.5)
TRACKED = """{
    "timeStamp": 6,
    "src": [
        { "id": 3, "tag": "dynamic", "x": 0.000, "y": 1.000, "z": 0.000, "activity": 0.981 },
        { "id": 7, "tag": "dynamic", "x": 0.612, "y": -0.612, "z": 0.500, "activity": 0.500 },
        { "id": 0, "tag": "", "x": 0.000, "y": 0.000, "z": 0.000, "activity": 0.000 },
        { "id": 0, "tag": "", "x": 0.000, "y": 0.000, "z": 0.000, "activity": 0.000 }
    ]
}
"""


def listener(port=0):
    server = socket.create_server(("127.0.0.1", port))
    server.settimeout(30)
    return server


def received(server):
    """All that the next client sends."""
    with server.accept()[0] as connection:
        return connection.makefile().read()


def messages(text):
    return [json.loads(part) for part in re.split(r"(?<=^}\n)", text, flags=re.MULTILINE)[:-1]]


def azimuth_of(entry):
    return np.rad2deg(np.arctan2(entry["y"], entry["x"])) % 360


def websocket(port, **options):
    return connect(f"ws://127.0.0.1:{port}", proxy=None, **options)


def test_odas_waits_for_its_listener_keeps_the_layout_and_reconnects():
    port = free_port()
    with closing(OdasClient("tracked", Address.parse(str(port)), Tracked())) as client:
        client.put([Report(9.0, [LEFT])])
        with listener(port) as server, server.accept()[0] as connection, connection.makefile() as stream:
            wait_until(lambda: client.connected)
            client.put([])  # as a replay does between reports
            time.sleep(0.1)
            client.put([Report(0.048, [LEFT, RAISED])])
            assert stream.read(6 * len(TRACKED)) == "".join(TRACKED.replace(": 6,", f": {hop},") for hop in range(1, 7))
        wait_until(lambda: client.put([Report(1.0, [])]) or not client.connected)
        with listener(port) as server:
            wait_until(lambda: client.connected)
            client.put([Report(4.8, [RAISED])])
            client.close()
            last = messages(received(server))[-1]
    assert (last["timeStamp"], [entry["id"] for entry in last["src"]]) == (600, [0, 7, 0, 0])


@given(st.lists(st.sets(st.integers(1, 7)), max_size=12))
def test_a_tracked_source_never_changes_its_slot_while_it_sounds(sounding):
    tracked, before = Tracked(), [0] * 4
    for time_s, ids in enumerate(sounding):
        now = [json.loads(entry)["id"] for entry in tracked(Report(time_s, [Source(i, 0, 0, i / 10) for i in ids]))]
        assert len(set(now) - {0}) == min(4, len(ids))
        assert all(now[slot] == key for slot, key in enumerate(before) if key in ids)
        before = now


def test_potential_sources_are_the_spectrums_peaks():
    spectrum = np.zeros(72)
    spectrum[[18, 40]] = 0.9, 0.2
    entries = potential(Report(1.0, [LEFT], spectrum=spectrum))
    assert entries[0] == '{ "x": 0.000, "y": 1.000, "z": 0.000, "E": 0.981 }'
    assert [(round(azimuth_of(entry)), entry["E"]) for entry in map(json.loads, entries[1:])] == [
        (200, 0.2),
        (0, 0),
        (0, 0),
    ]
    assert json.loads(potential(Report(1.0, [], spectrum=spectrum, unwanted=[LEFT]))[0])["E"] == 0.2


def test_osc_reaches_a_receiver_and_needs_none():
    port = free_port(socket.SOCK_DGRAM)
    with (
        closing(OscSender(Address.parse(f"localhost:{port}"))) as sender,
        socket.socket(type=socket.SOCK_DGRAM) as receiver,
    ):
        sender.put([Report(0.1, [LEFT])] * 3)
        receiver.bind(("127.0.0.1", port))
        receiver.settimeout(10)
        sender.put([Report(0.5, [LEFT, RAISED])])
        got = [OscMessage(receiver.recv(999)) for _ in range(3)]
    assert [(message.address, message.params) for message in got] == [
        ("/rtdoa/report", [0.5, 2]),
        ("/rtdoa/source", [3, 90, pytest.approx(0.981)]),
        ("/rtdoa/source", [7, 315, 0.5, 30]),
    ]


def test_the_websocket_serves_programs_and_local_pages_but_no_foreign_one():
    port = free_port()
    with closing(WebSocketServer(Address.parse(str(port)), ["https://Friend.example/"])) as server:
        for origin in (None, "http://localhost:8000", "https://friend.example"):
            with websocket(port, origin=origin) as client:
                wait_until(lambda: server.connected)
                server.put([Report(0.5, [LEFT])])
                assert json.loads(client.recv(10))["sources"][0]["azimuth"] == 90
            wait_until(lambda: not server.connected)
        for origin in ("https://other.example", "http://localhost.other.example", "null"):
            with pytest.raises(InvalidStatus, match="403"), websocket(port, origin=origin):
                pass
        with pytest.raises(RtdoaError, match="another port"):
            WebSocketServer(Address.parse(str(port)))


@pytest.mark.parametrize(
    ("host", "origin", "status"),
    [
        ("192.0.2.7:8765", "http://192.0.2.7:8765", b"101"),
        ("[2001:db8::7]:8765", "http://[2001:db8::7]:8765", b"101"),
        ("pi.local:8765", "http://pi.local:8765", b"101"),
        ("192.0.2.7:8765", "http://192.0.2.8:8765", b"403"),
        ("192.0.2.7:8765", "http://192.0.2.7", b"403"),
        ("site.example:8765", "http://site.example:8765", b"403"),  # a site that points its own name at us
    ],
)
def test_a_program_may_name_the_server_as_its_origin(host, origin, status):
    """As websocket-client does. The addresses are only written in the headers."""
    headers = f"Host: {host}\r\nOrigin: {origin}\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
    headers += f"Sec-WebSocket-Key: {'A' * 22}==\r\nSec-WebSocket-Version: 13\r\n"
    address = Address.parse(str(free_port()))
    with closing(WebSocketServer(address)), socket.create_connection(address, 10) as client:
        client.sendall(f"GET / HTTP/1.1\r\n{headers}\r\n".encode())
        assert client.recv(999).split()[1] == status


def test_consumers_that_never_read_stall_nothing_and_take_no_memory():
    port, threads = free_port(), set(threading.enumerate())
    with listener() as server:
        outlets = [
            OdasClient("t", Address(*server.getsockname()), Tracked()),
            WebSocketServer(Address.parse(str(port))),
        ]
        with websocket(port, max_queue=1, close_timeout=0.1), server.accept()[0]:
            wait_until(lambda: all(outlet.connected for outlet in outlets))
            tracemalloc.start()
            for first in range(0, 30_000, 20):
                for outlet in outlets:
                    outlet.put([Report(0.048 * step, [LEFT, RAISED]) for step in range(first, first + 20)])
                time.sleep(0.001)
            held_bytes = tracemalloc.get_traced_memory()[0]
            tracemalloc.stop()
            for outlet in outlets:
                outlet.close()
    assert held_bytes < 2e6
    wait_until(lambda: set(threading.enumerate()) <= threads)


@given(st.lists(st.booleans(), min_size=1, max_size=60))
def test_a_mailbox_accounts_for_all_the_time_that_it_drops(readings):
    mailbox, taken = Mailbox(3), []
    for step, reading in enumerate([*readings, True], 1):
        mailbox.put([Report(step, [])])
        taken += mailbox.take(0) if reading else []
    assert np.cumsum([1 + report.gap for report in taken]).tolist() == [report.time for report in taken]


@pytest.mark.parametrize("text", ["", "0", "70000", "host", "a b:9", "ws://localhost:9"])
def test_a_bad_address_is_refused(text):
    with pytest.raises(RtdoaError, match="HOST:PORT"):
        Address.parse(text)


def test_a_replay_waits_for_its_listeners_and_sends_everything(tmp_path):
    session, ports = write_session(tmp_path / "s", RING, talker(RING, 30, 1.5)), [free_port(), free_port()]
    process = start("replay", session, "--headless", "--odas-potential", ports[0], "--websocket", ports[1])
    assert any("Waiting" in line for line in process.stderr)
    with listener(ports[0]) as server, websocket(ports[1], max_queue=None) as client:
        stream, served = messages(received(server)), "".join(f"{message}\n" for message in client)
    assert process.wait(10) == 0
    assert [message["timeStamp"] for message in stream] == list(range(1, 6 * 31 + 1))
    assert azimuth_of(stream[-1]["src"][0]) == pytest.approx(30, abs=5)
    assert served == run("replay", session, "--json").stdout


def test_live_sends_and_prints_csv_with_the_wall_clock(card):
    card.play(usb_talker(115, 15))
    with listener() as server:
        process = start(
            "live",
            "--csv",
            "--duration",
            2,
            "--odas-tracked",
            server.getsockname()[1],
            "--osc",
            free_port(socket.SOCK_DGRAM),
        )
        stream = messages(received(server))
    rows = list(csv.DictReader(process.stdout))
    assert process.wait(10) == 0
    assert np.median([azimuth_of(message["src"][0]) for message in stream]) == pytest.approx(115, abs=5)
    assert time.time() - 30 < datetime.fromisoformat(rows[-1]["wall_time"]).timestamp() < time.time()
