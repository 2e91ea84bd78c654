import pytest

from rtdoa import RtdoaError
from rtdoa.arrays.catalogue import presets
from rtdoa.audio import devices
from rtdoa.audio.devices import Device, choose_input

LAPTOP = Device(0, "HDA Intel: Analog (hw:0,0)", "ALSA", 2, 44100)


def choose(monkeypatch, listed, wanted=None, array=None):
    monkeypatch.setattr(devices, "list_devices", lambda kind="input": [LAPTOP, *listed])
    return choose_input(wanted, array and presets()[array])


def test_a_known_array_needs_no_flags(monkeypatch):
    chosen = choose(
        monkeypatch, [Device(1, "pulse", "ALSA", 32, 44100), Device(2, "micArray RAW SPK (hw:1,0)", "ALSA", 8, 44100)]
    )
    assert (chosen.device.index, chosen.channels, chosen.rates_hz[0], chosen.array_file) == (
        2,
        8,
        48000,
        presets()["uma-8"],
    )


def test_of_windows_duplicates_the_one_with_all_channels_is_taken(monkeypatch):
    listed = [
        Device(1, "Azure Kinect Mic", "MME", 2, 44100),
        Device(2, "Azure Kinect Microphone", "Windows WASAPI", 7, 48000),
    ]
    assert choose(monkeypatch, listed, "azure").device.index == 2


@pytest.mark.parametrize(
    ("listed", "wanted", "cause"),
    [
        ([], None, "No microphone array"),
        ([], "usb", "busy"),
        ([Device(1, "ReSpeaker 4 Mic Array (UAC1.0) (hw:1,0)", "ALSA", 1, 16000)], None, "6-channel firmware"),
        (
            [Device(1, "seeed-8mic-voicecard (hw:1,0)", "ALSA", 8, 16000)],
            None,
            "respeaker-circular-6 or respeaker-linear-4",
        ),
        ([Device(1, "Scarlett (hw:1,0)", "ALSA", 8, 48000)], None, "not a known array"),
        ([Device(1, "Scarlett (hw:1,0)", "ALSA", 8, 48000)], "hw:", "more of the name"),
    ],
)
def test_says_what_is_missing(monkeypatch, listed, wanted, cause):
    with pytest.raises(RtdoaError, match=cause):
        choose(monkeypatch, listed, wanted)
