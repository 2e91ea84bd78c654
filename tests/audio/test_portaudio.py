"""What PortAudio does on systems that are not here, played by a stand-in for sounddevice."""

import ctypes
import os
import sys
import threading
from types import SimpleNamespace

import pytest

from rtdoa import RtdoaError
from rtdoa.arrays import layouts
from rtdoa.arrays.catalogue import arrays_for, presets, save_own
from rtdoa.arrays.files import ArrayFile, Hardware
from rtdoa.audio import capture, devices
from rtdoa.audio.capture import Capture
from rtdoa.audio.devices import choose_input, find_device
from tests.helpers import USB, assert_refused, run, wait_until

BOARD = "ReSpeaker 4 Mic Array (UAC1.0): USB Audio (hw:{},0)".format
RING = ArrayFile(layouts.ring(6, 0.05).tolist(), name="ring")


class PortAudioError(Exception):
    pass


class StandIn:
    """`plugged` holds (name, host API, channels). As in PortAudio, the list changes only when it starts."""

    PortAudioError = PortAudioError

    def __init__(self):
        self.plugged, self.streams, self.refusal = [], [], None
        self._initialized, self.failed_starts = 0, 0

    def _initialize(self):
        if self.failed_starts:
            self.failed_starts -= 1
            raise PortAudioError("Error initializing PortAudio")
        self._initialized, self.listed = self._initialized + 1, list(self.plugged)

    def _terminate(self):
        self.query_hostapis()
        self._initialized -= 1

    def query_hostapis(self):
        if not self._initialized:
            raise PortAudioError("PortAudio not initialized")
        last = {api: index for index, (_, api, _) in enumerate(self.listed)}
        return {api: {"name": api, "default_input_device": at, "default_output_device": at} for api, at in last.items()}

    def query_devices(self):
        return [
            {"index": index, "name": name, "hostapi": api, "default_samplerate": 16_000}
            | dict.fromkeys(["max_input_channels", "max_output_channels"], count)
            for index, (name, api, count) in enumerate(self.listed)
        ]

    def check_input_settings(self, *_, **__):
        pass

    def InputStream(self, device, **_):
        def start():
            if self.refusal:
                raise PortAudioError(self.refusal)
            stream.thread, stream.active = threading.current_thread(), True
            self.streams.append(stream)

        def ignore(**_):
            pass

        stream = SimpleNamespace(name=self.listed[device][0], latency=0.1, start=start, abort=ignore, close=ignore)
        return stream


@pytest.fixture
def system(monkeypatch):
    monkeypatch.setitem(sys.modules, "sounddevice", stand_in := StandIn())
    for name, value in {"WATCH_S": 0.01, "RETRY_S": 0.01, "STALL_WATCHES": 10**6}.items():
        monkeypatch.setattr(capture, name, value)
    return stand_in


def test_with_no_sound_server_there_is_one_message(tmp_path):
    (tmp_path / "sounddevice.py").write_text(
        "raise type('PortAudioError', (Exception,), {})('Error initializing', -9999)"
    )
    path = os.pathsep.join([str(tmp_path), *sys.path])
    assert_refused(run("devices", env=os.environ | {"PYTHONPATH": path}), "cannot start (Error initializing)")


def test_pulseaudios_default_is_no_array_and_its_wide_streams_are_avoided(system):
    system.plugged = [("Default Source", "PulseAudio", 32)]
    with pytest.raises(RtdoaError, match="No microphone array"):
        choose_input(None, RING)
    assert choose_input("default", RING).channels == 6
    system.listed += [("micArray RAW SPK", "PulseAudio", 8)]
    with pytest.raises(RtdoaError, match="through PulseAudio"):
        choose_input(None, None)
    system.listed += [("micArray RAW SPK (hw:1,0)", "ALSA", 8)]
    assert choose_input(None, None).device.host_api == "ALSA"


def test_windows_gets_wasapi_and_keeps_an_array_saved_under_mmes_name(system):
    name = "Microphone (ReSpeaker 4 Mic Array (UAC1.0))"
    apis = ["Windows DirectSound", "Windows WASAPI", "Windows WDM-KS"]
    system.plugged = [(name[:31], "MME", 6), *((name, api, 6) for api in apis)]
    assert choose_input(None, None).device.host_api == find_device("respeaker").host_api == "Windows WASAPI"
    assert [device.host_api for device in devices.list_devices("output")] == ["MME", *apis[:2]]
    assert arrays_for(name) == ["respeaker-usb"]
    own = save_own(USB, name[:31], Hardware())
    assert arrays_for(name) == [own.stem]


def test_on_windows_the_thread_that_starts_the_stream_has_com(system, monkeypatch):
    system.plugged, threads = [(BOARD(1), "ALSA", 6)], set()
    feed = Capture(choose_input(None, None))
    ole32 = SimpleNamespace(CoInitialize=lambda _: threads.add(threading.current_thread()))
    monkeypatch.setattr(ctypes, "windll", SimpleNamespace(ole32=ole32), raising=False)
    monkeypatch.setattr(devices, "sys", SimpleNamespace(platform="win32", modules=sys.modules))
    with feed:
        wait_until(lambda: system.streams)
        assert system.streams[0].thread in threads


def test_a_stream_that_will_not_start_gives_its_cause(system):
    system.plugged, system.refusal = [(BOARD(1), "ALSA", 6)], "Unanticipated host error"
    with pytest.raises(RtdoaError, match=system.refusal), Capture(choose_input(None, None)) as feed:
        wait_until(lambda: feed.ring.closed, 5)


def test_reconnection_outlasts_a_failed_restart_and_never_takes_the_other_board(system):
    system.plugged = [(BOARD(1), "ALSA", 6), (BOARD(2), "ALSA", 6)]
    with Capture(choose_input("hw:1", None)) as feed:
        wait_until(lambda: system.streams)
        del system.plugged[0]
        system.failed_starts, system.streams[0].active = 2, False
        wait_until(lambda: system.listed == system.plugged, 5)
        assert "unplugged" in feed.problem
        system.plugged.append((BOARD(3), "ALSA", 6))
        wait_until(lambda: len(system.streams) > 1, 5)
    assert [stream.name for stream in system.streams] == [BOARD(1), BOARD(3)]


def test_boards_with_one_name_are_not_told_apart_by_guessing(system):
    system.plugged = [("UMA16v2", "Core Audio", 16)] * 2
    twins = devices.twins_of(device := find_device(1))
    del system.listed[1]
    assert devices.find_again(device, twins) is None


def test_an_array_that_names_no_device_takes_the_only_one_that_fits(system):
    system.plugged = [("Webcam (hw:0,0)", "ALSA", 4), ("sysdefault", "ALSA", 8), ("Mine (hw:1,0)", "ALSA", 8)]
    assert choose_input(None, RING).device.name == "Mine (hw:1,0)"
    system.listed += [("Mixer (hw:2,0)", "ALSA", 18)]
    with pytest.raises(RtdoaError, match=r"Mixer.*Mine.*--device"):
        choose_input(None, RING)


def test_a_pair_takes_the_default_input(system):
    system.plugged = [(BOARD(1), "ALSA", 6), ("HDA Intel (hw:0,0)", "ALSA", 2), ("default", "ALSA", 64)]
    chosen = choose_input(None, presets()["stereo"])
    assert (chosen.device.name, chosen.channels) == ("default", 2)


@pytest.mark.parametrize(
    ("name", "arrays"),
    [
        ("USB Camera-B4.04.27.1: Audio (hw:1,0)", ["ps-eye"]),
        ("Kinect for Windows USB Audio", ["kinect-v1"]),
        ("ReSpeaker MicArray UAC2.0: USB Audio (hw:1,0)", ["respeaker-usb-v1"]),
        ("MATRIXIO SOUND: - (hw:2,0)", ["matrix-creator", "matrix-voice"]),
    ],
)
def test_names_that_users_report(name, arrays):
    assert arrays_for(name) == arrays


def test_a_name_that_other_boards_share_finds_an_array_but_tells_none(system):
    system.plugged = [("MCHStreamer Multi-channels", "Windows WASAPI", 16)]
    assert choose_input(None, presets()["uma-16"]).channels == 16
    with pytest.raises(RtdoaError, match="Which array"):
        choose_input(None, None)
