"""PortAudio's devices, and which input and array the user means."""

import atexit
import ctypes
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from rtdoa.arrays.catalogue import arrays_for, describe_array, presets, presets_for, product_name
from rtdoa.arrays.files import ArrayFile
from rtdoa.audio.busy import holders
from rtdoa.errors import RtdoaError

FEW_CHANNELS = "Its firmware, or the format set in the system's sound settings, may hide the raw microphones."
STEREO = 2
PULSE, WASAPI, WDM_KS = "PulseAudio", "Windows WASAPI", "Windows WDM-KS"  # host APIs
MOST_PULSE_CHANNELS = 6  # PortAudio asks for the default channel map, and PulseAudio has none for more
PORTAUDIO_LOCK = threading.RLock()  # PortAudio's own calls are not safe across threads
before_rescan: set[Callable[[], None]] = set()  # closes the streams that a rescan would pull from under their owners


def portaudio() -> Any:
    """The sounddevice module, loaded late so that files and the demo work without PortAudio."""
    if sys.platform == "win32":  # WASAPI needs COM on each calling thread, and PortAudio starts it only on its first
        ctypes.windll.ole32.CoInitialize(None)
    try:
        import sounddevice
    except OSError:
        raise RtdoaError("PortAudio is not installed. On Debian or Ubuntu: apt-get install libportaudio2") from None
    except Exception as error:  # its PortAudioError, which a failed import leaves no way to name
        raise _cannot_start(error) from None
    return sounddevice


def _cannot_start(error: Exception) -> RtdoaError:
    return RtdoaError(
        f"PortAudio cannot start ({error.args[0]}).", "Check that the sound server, such as PulseAudio, is running."
    )


def _ensure_started() -> None:
    """A rescan that fails leaves PortAudio stopped."""
    sounddevice = portaudio()
    try:
        if not sounddevice._initialized:
            sounddevice._initialize()
    except sounddevice.PortAudioError as error:
        raise _cannot_start(error) from None


def rescan() -> None:
    """PortAudio lists devices only when it starts, so start it again. No input may be open."""
    with PORTAUDIO_LOCK:
        for close in list(before_rescan):
            close()
        if portaudio()._initialized:
            portaudio()._terminate()
        _ensure_started()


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
    is_default: bool = False  # of its host API

    @property
    def adapts(self) -> bool:
        """ALSA's plug-ins and PulseAudio's default claim 32 channels or more whatever lies behind them."""
        return self.host_api in ("ALSA", PULSE) and not self.is_card and self.channels >= 32

    @property
    def is_card(self) -> bool:
        """ALSA also lists a card under other names."""
        return "(hw:" in self.name


def list_devices(kind: str = "input") -> list[Device]:
    with PORTAUDIO_LOCK:
        _ensure_started()
        host_apis, found = portaudio().query_hostapis(), []
        for listed in portaudio().query_devices():
            api, index, count = host_apis[listed["hostapi"]], listed["index"], listed[f"max_{kind}_channels"]
            if count and (kind, api["name"]) != ("output", WDM_KS):  # which has no blocking writes
                rate_hz, is_default = round(listed["default_samplerate"]), index == api[f"default_{kind}_device"]
                found.append(Device(index, listed["name"], api["name"], count, rate_hz, is_default))
        return found


def _best_first(devices: Iterable[Device]) -> list[Device]:
    """A device is listed once for each host API. Of Windows's, MME cuts names short, and it may remix channels."""

    def rank(device: Device) -> tuple[bool, bool, int, bool, bool]:
        refused = device.host_api == PULSE and device.channels > MOST_PULSE_CHANNELS
        return refused, device.adapts, -device.channels, device.host_api != WASAPI, not device.is_card

    return sorted(devices, key=rank)


def find_device(wanted: str | int, kind: str = "input") -> Device:
    """By its number in `rtdoa devices`, or by any part of its name."""
    devices, text = list_devices(kind), str(wanted).lower()
    found = [d for d in devices if str(d.index) == text or d.name.lower() == text] or [
        d for d in devices if text in d.name.lower() and not text.isdigit()
    ]
    if not found:
        raise RtdoaError(
            f"No audio {kind} matches {str(wanted)!r}.",
            f"Plug it in, or close the program that is keeping it busy. "
            f"`rtdoa devices` lists what is there.{holders()}",
        )
    best = _best_first(found)[0]
    if rivals := [d.name for d in found if d.host_api == best.host_api and d is not best]:
        raise RtdoaError(
            f"{str(wanted)!r} matches {best.name!r} and {rivals[0]!r}.", "Give more of the name, or its number."
        )
    return best


def _of_its_kind(device: Device) -> list[Device]:
    kind = product_name(device.name), device.host_api
    return [d for d in list_devices() if (product_name(d.name), d.host_api) == kind]


def twins_of(device: Device) -> list[str]:
    """The names of the other boards of its kind."""
    return [d.name for d in _of_its_kind(device) if d.index != device.index]


def find_again(device: Device, twins: Sequence[str]) -> Device | None:
    """After a rescan, when numbers may have changed. It is never one that could be any of its `twins`."""
    listed = _of_its_kind(device)
    others = [d for d in listed if d.name not in twins]
    if same := [d for d in others if d.name == device.name]:
        return same[0]
    return others[0] if len(others) == 1 and len(listed) > len(twins) else None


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
            raise RtdoaError(
                f"Which array is {device.name!r}? {choice}.", "Give --array a preset or an array file.", "unknown array"
            )
        array_file = describe_array(known[0])
    hardware = next((presets()[key].device for key in presets_for(device.name)), array_file.device)
    needed = max(array_file.array().channels) + 1
    if (channels or device.channels) < needed:
        raise RtdoaError(
            f"{device.name!r} gives {channels or device.channels} input channels, but the array {array_file.name!r} "
            f"needs {needed}. {hardware.advice or FEW_CHANNELS}"
        )
    count = channels or (max(hardware.channels or 0, needed) if device.adapts else device.channels)
    if device.host_api == PULSE and count > MOST_PULSE_CHANNELS:
        raise RtdoaError(
            f"PortAudio cannot take {count} channels of {device.name!r} through PulseAudio.",
            "Give --device its ALSA entry from `rtdoa devices`; `pasuspender -- rtdoa` frees that.",
        )
    rates_hz = (rate_hz,) if rate_hz else tuple(dict.fromkeys([hardware.rate_hz or device.rate_hz, device.rate_hz]))
    return Input(device, count, rates_hz, array_file)


def _likeliest(array_file: ArrayFile | None) -> Device:
    devices, names = _best_first(list_devices()), array_file.device.names if array_file else ()
    known = [d for d in devices if arrays_for(d.name)]
    if names:
        found = [d for d in devices if product_name(d.name) in names]
        found = found or [d for d in devices if any(name.lower() in d.name.lower() for name in names)]
    elif array_file is None:
        found = known or [d for d in devices if d.channels > STEREO and not d.adapts]
    elif (needed := max(array_file.array().channels) + 1) <= STEREO:
        found = [d for d in devices if d.is_default]
    else:
        found = [d for d in devices if d.channels >= needed and (d in known or not d.adapts)]
        if rivals := [d for d in found[1:] if (d.host_api, d.is_card) == (found[0].host_api, found[0].is_card)]:
            raise RtdoaError(
                f"The array {array_file.name!r} could be on {found[0].name!r} or {rivals[0].name!r}.",
                "Name its input with --device.",
            )
        found = found or known  # for the advice on its firmware
    if not found:
        raise RtdoaError(
            f"No {array_file.name if array_file and names else 'microphone array'} was found.",
            f"Plug it in, close any "
            f"program that is keeping it busy, or name an input from `rtdoa devices` with --device.{holders()} "
            "`rtdoa demo` needs no array.",
        )
    return found[0]
