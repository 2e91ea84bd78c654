"""Arrays on this machine. Each runs in a process of its own, as PortAudio finds a replugged device only by ending
every stream in its process."""

import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from rtdoa.arrays.calibration import choose_calibration
from rtdoa.audio import devices
from rtdoa.errors import RtdoaError
from rtdoa.outputs.outlet import Failed
from rtdoa.sites.nodes import Node
from rtdoa.sites.site import Site, Station
from rtdoa.threads import watched_thread

PARTING_S = 8.0  # for a recording to be closed


def local_options(site: Site, settings: dict[str, Any]) -> dict[int, list[str]]:
    """For each array that has no topic, the options of its `rtdoa live`. Any mistake shows before anything starts."""
    options, taken = {}, dict[int, str]()
    for index, station in enumerate(site.stations):
        if station.entry.topic is None:
            try:
                device = devices.choose_input(station.entry.device, station.file).device
                choose_calibration(site.calibration_of(station), station.array, device.name)
            except RtdoaError as error:
                raise error.of(station.name) from None
            if (other := taken.setdefault(device.index, station.name)) != station.name:
                raise RtdoaError(
                    f"{other} and {station.name} would both be on {device.name!r}.",
                    "In the site file, give each array its device from `rtdoa devices`, or its topic.",
                )
            # A number changes as other devices fall busy, so it serves only where a name would not.
            named = str(device.index) if device.name in devices.twins_of(device) else device.name
            options[index] = _options(
                station, settings | {"device": named, "calibration": site.calibration_of(station)}
            )
    return options


def _options(station: Station, settings: dict[str, Any]) -> list[str]:
    given = settings | {key: getattr(station.entry, key) for key in ("array", "mounting", "tilt", "roll")}
    given["band"] = "{:g}-{:g}".format(*given.pop("band_hz")) if "band_hz" in given else None
    pairs = [*given.items(), *(("ignore", sector) for sector in station.entry.ignore)]
    return [f"--{key}={value}" for key, value in pairs if value is not None]


class LocalArray:
    def __init__(
        self, node: Node, options: Sequence[str], record: Path | None, tell: Callable[[str], None], failed: Failed
    ) -> None:
        self._node, self._tell, self._failed, self._closing = node, tell, failed, False
        # -P keeps a folder that happens to be called rtdoa, as the one for recordings is, from standing in for us.
        command = [
            sys.executable,
            "-P",
            "-m",
            "rtdoa",
            "live",
            "--json",
            *options,
            *[f"--record={record}"] * bool(record),
        ]
        self._process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True
        )
        self._readers = [watched_thread("array's reader", read, failed) for read in (self._reports, self._remarks)]
        for reader in self._readers:
            reader.start()

    def stop(self) -> None:
        self._closing = True
        self._process.terminate()

    def close(self) -> None:
        """After `stop`."""
        for reader in self._readers:
            reader.join(PARTING_S)
        with self._process:
            self._process.kill()

    def _reports(self) -> None:
        for line in self._process.stdout or ():
            self._node.receive_line(time.monotonic(), line)

    def _remarks(self) -> None:
        remark = ""
        for line in self._process.stderr or ():
            self._tell(remark := line.decode(errors="replace").strip())
        status = self._process.wait()
        if status == 1:  # it has said why, which while it closes may be that its recording had failed
            self._failed(remark)
        elif status and not self._closing:
            self._failed(remark := f"Its process ended with status {status}, perhaps for lack of memory.")
            self._tell(remark)
