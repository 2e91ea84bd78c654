"""ODAS's tracked and potential streams. Its consumers split on the white space, so the layout is kept exactly."""

import json
import socket
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from rtdoa.dsp.angles import unit_vectors, wrap_deg
from rtdoa.dsp.frames import STEP_S
from rtdoa.dsp.peaks import local_maxima
from rtdoa.outputs.link import ReportLink
from rtdoa.outputs.outlet import PARTING_S, Address, Failed, log_failure, send_promptly
from rtdoa.report import SPECTRUM_AZIMUTHS_DEG, Report

HOP_S, SLOTS = 0.008, 4  # as in ODAS's stock configurations
APART_DEG = 10
Entries = Callable[[Report], list[str]]


def _direction(azimuth_deg: float, elevation_deg: float | None) -> str:
    return '"x": {:.3f}, "y": {:.3f}, "z": {:.3f}'.format(*unit_vectors(azimuth_deg, elevation_deg or 0.0))


class Tracked:
    """A source keeps its slot while it sounds, and after a pause gets it back if that is still free."""

    EMPTY = '{ "id": 0, "tag": "", "x": 0.000, "y": 0.000, "z": 0.000, "activity": 0.000 }'

    def __init__(self) -> None:
        self._ids, self._heard_s = [0] * SLOTS, [-1.0] * SLOTS

    def __call__(self, report: Report) -> list[str]:
        entries = [self.EMPTY] * SLOTS
        for source in sorted(report.sources, key=lambda source: (source.id not in self._ids, -source.confidence)):
            if not (free := [slot for slot in range(SLOTS) if entries[slot] is self.EMPTY]):
                break
            slot = min(free, key=lambda slot: (self._ids[slot] != source.id, self._heard_s[slot]))
            self._ids[slot], self._heard_s[slot] = source.id, report.time
            direction, tag = _direction(source.azimuth, source.elevation), json.dumps(source.name or "dynamic")
            entries[slot] = f'{{ "id": {source.id}, "tag": {tag}, {direction}, "activity": {source.confidence:.3f} }}'
        return entries


def potential(report: Report) -> list[str]:
    """The sources, and then the spectrum's lesser peaks, strongest first. An unwanted source's peak is left out."""
    found = [(source.confidence, source.azimuth, source.elevation) for source in report.sources]
    for peak in np.flatnonzero(local_maxima(report.spectrum, circular=True)):
        azimuth_deg = float(SPECTRUM_AZIMUTHS_DEG[peak])
        if all(abs(wrap_deg(azimuth_deg - source.azimuth)) > APART_DEG for source in report.sources + report.unwanted):
            found.append((float(report.spectrum[peak]), azimuth_deg, None))
    strongest = [*sorted(found, key=lambda entry: -entry[0]), *[(0.0, 0.0, 90.0)] * SLOTS][:SLOTS]
    return [f'{{ {_direction(azimuth, elevation)}, "E": {energy:.3f} }}' for energy, azimuth, elevation in strongest]


class OdasClient(ReportLink):
    """Sends a message for each of ODAS's hops, so that programs which count them keep time."""

    def __init__(self, name: str, address: Address, entries: Entries, failed: Failed = log_failure) -> None:
        super().__init__(f"{name} to {address}", f"sender of {name}", failed)
        self._address, self._entries, self._hop = address, entries, 0
        self._socket: socket.socket | None = None
        self._thread.start()

    def close(self) -> None:
        super().close()
        if self.connected and (connection := self._socket):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)  # ends a send that the listener is not taking
            self._thread.join(PARTING_S)

    def _connect_and_converse(self) -> None:
        with socket.create_connection(self._address, PARTING_S) as connection:
            connection.settimeout(None)  # a message cut short would corrupt the stream
            send_promptly(connection)
            self._socket = connection
            self._begin()
            while reports := self._mailbox.take():
                connection.sendall("".join(map(self._messages, reports)).encode())

    def _messages(self, report: Report) -> str:
        entries, last = ",\n        ".join(self._entries(report)), round(report.time / HOP_S)
        covered = round(STEP_S / HOP_S)
        first = self._hop + 1 if 0 <= last - self._hop <= covered + 1 else max(1, last - covered + 1)
        self._hop = last
        return "".join(
            f'{{\n    "timeStamp": {hop},\n    "src": [\n        {entries}\n    ]\n}}\n'
            for hop in range(first, last + 1)
        )
