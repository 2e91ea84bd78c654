"""PortAudio's devices, and which input and array the user means."""

import atexit
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rtdoa.arrays.catalogue import arrays_for, describe_array, presets, presets_for, product_name
from rtdoa.arrays.files import ArrayFile, Hardware
from rtdoa.arrays.geometry import MIN_MICROPHONES
from rtdoa.audio.busy import holders
from rtdoa.errors import RtdoaError

FEW_CHANNELS = "Its firmware, or the format set in the system's sound settings, may hide the raw microphones."
PORTAUDIO_LOCK = threading.RLock()  # PortAudio's own calls are not safe across threads
before_rescan: set[Callable[[], None]] = set()  # closes the streams that a rescan would pull from under their owners


def portaudio() -> Any:
    """The sounddevice module, loaded late so that files and the demo work without PortAudio."""
    try:
        import sounddevice
    except OSError:
        raise RtdoaError("PortAudio is not installed. On Debian or Ubuntu: apt-get install libportaudio2") from None
    return sounddevice


def rescan() -> None:
    """PortAudio lists devices only when it starts, so start it again. No input may be open."""
    with PORTAUDIO_LOCK:
        for close in list(before_rescan):
            close()
        portaudio()._terminate()
        portaudio()._initialize()


def join_or_abandon(thread: threading.Thread) -> bool:
    """Waits for a thread that uses PortAudio. If a driver hangs it, shutting PortAudio down at exit would hang too."""
    if thread.is_alive():
        thread.join(1.5)
    if thread.is_alive() and "sounddevice" in sys.modules:
        atexit.unregister(portaudio()._exit_handler)
    return not thread.is_alive()


@dataclass(frozen=True)
class Device:
    index: int
    name: str
    host_api: str
    channels: int
    rate_hz: int

    @property
    def adapts(self) -> bool:
        """ALSA's plug-ins claim 32 channels or more whatever lies behind them."""
        return self.host_api == "ALSA" and "(hw:" not in self.name and self.channels >= 32


def list_devices(kind: str = "input") -> list[Device]:
    with PORTAUDIO_LOCK:
        host_apis = portaudio().query_hostapis()
        return [
            Device(d["index"], d["name"], host_apis[d["hostapi"]]["name"], count, round(d["default_samplerate"]))
            for d in portaudio().query_devices()
            if (count := d[f"max_{kind}_channels"])
        ]


def find_device(wanted: str | int, kind: str = "input") -> Device:
    """By its number in `rtdoa devices`, or by any part of its name."""
    devices, text = list_devices(kind), str(wanted).lower()
    found = [d for d in devices if str(d.index) == text or d.name.lower() == text] or [
        d for d in devices if text in d.name.lower() and not text.isdigit()
    ]
    if not found:
        raise RtdoaError(
            f"No audio {kind} matches {str(wanted)!r}. Plug it in, or close the program that is keeping it busy. "
            f"`rtdoa devices` lists what is there.{holders()}"
        )
    best = max(found, key=lambda device: device.channels)  # Windows lists a device once for each host API
    if rivals := [d.name for d in found if d.host_api == best.host_api and d is not best]:
        raise RtdoaError(
            f"{str(wanted)!r} matches {best.name!r} and {rivals[0]!r}. Give more of the name, or its number."
        )
    return best


def find_again(device: Device) -> Device | None:
    """After a rescan, when numbers may have changed."""
    same = [
        d for d in list_devices() if product_name(d.name) == product_name(device.name) and d.host_api == device.host_api
    ]
    return max(same, key=lambda d: d.name == device.name, default=None)


@dataclass(frozen=True)
class Input:
    """A device, how to open it, and the array that it carries."""

    device: Device
    channels: int
    rates_hz: tuple[int, ...]  # to try in turn
    array_file: ArrayFile


def choose_input(
    wanted: str | int | None, array_file: ArrayFile | None, channels: int | None = None, rate_hz: int | None = None
) -> Input:
    """Fills in whichever of the device and the array was left out."""
    device = _likeliest(array_file) if wanted is None else find_device(wanted)
    if array_file is None:
        if len(known := arrays_for(device.name)) != 1:
            choice = f"It could be {' or '.join(known)}" if known else "It is not a known array"
            raise RtdoaError(f"Which array is {device.name!r}? {choice}: give --array a preset or an array file.")
        array_file = describe_array(known[0])
    hardware = next((presets()[key].device for key in presets_for(device.name)), array_file.device)
    needed = max(array_file.array().channels) + 1
    if (channels or device.channels) < needed:
        raise RtdoaError(
            f"{device.name!r} gives {channels or device.channels} input channels, but the array {array_file.name!r} "
            f"needs {needed}. {hardware.advice or FEW_CHANNELS}"
        )
    count = channels or (max(hardware.channels or 0, needed) if device.adapts else device.channels)
    rates_hz = (rate_hz,) if rate_hz else tuple(dict.fromkeys([hardware.rate_hz or device.rate_hz, device.rate_hz]))
    return Input(device, count, rates_hz, array_file)


def _likeliest(array_file: ArrayFile | None) -> Device:
    devices = sorted(list_devices(), key=lambda device: (device.adapts, -device.channels))
    names = (array_file.device if array_file else Hardware()).names
    if names:
        found = [d for d in devices if product_name(d.name) in names]
        found = found or [d for d in devices if any(name.lower() in d.name.lower() for name in names)]
    else:
        found = [d for d in devices if arrays_for(d.name)]
        found = found or [d for d in devices if d.channels >= MIN_MICROPHONES and not d.adapts]
    if not found:
        raise RtdoaError(
            f"No {array_file.name if array_file and names else 'microphone array'} was found. Plug it in, close any "
            f"program that is keeping it busy, or name an input from `rtdoa devices` with --device.{holders()} "
            "`rtdoa demo` needs no array."
        )
    return found[0]
