from dataclasses import replace

import numpy as np
import pytest

from rtdoa import MicArray, RtdoaError, load_array
from rtdoa.arrays.catalogue import own_for, presets, presets_for, save_own
from rtdoa.arrays.files import Hardware, write_array_file
from tests.helpers import RING

SQUARE = "positions = [[-0.03, 0], [0, -0.03], [0.03, 0], [0, 0.03, 0]]\n"


@pytest.mark.parametrize(
    "text", [SQUARE, "\ufeff# mine\r\n\r\n" + SQUARE.replace("\n", "\r\n"), SQUARE.replace("positions", "Positions")]
)
def test_reads_files_as_people_save_them(tmp_path, text):
    (tmp_path / "desk.toml").write_bytes(text.encode())
    array = load_array(tmp_path / "desk.toml")
    assert (array.name, array.channels, array.positions[3].tolist()) == ("desk", (0, 1, 2, 3), [0, 0.03, 0])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "positions"),
        ("positions = [[0, 0]", "malformed"),
        (SQUARE + "chanels = [0, 1, 2, 3]", "chanels"),
        (SQUARE + "channels = [0, 1, 2]", "3 channels"),
        (SQUARE + "channels = [0, 1, 2, 2]", "one of its own"),
        (SQUARE + "version = 2", "newer"),
        (SQUARE.replace("0.03", "32"), "millimetres"),
        (SQUARE.replace("[0.03, 0]", "[-0.03, 0]"), "same position"),
        (SQUARE.replace("[0.03, 0]", "[nan, 0]"), "finite"),
        (SQUARE.replace("[0.03, 0]", "[0.03]"), r"\[x, y\]"),
        ("positions = [[0, 0]]", "1 microphone;"),
        ("positions = [[0, 0, 0], [0, 0, 0.1], [0, 0, 0.2], [0, 0, 0.3]]", "vertical"),
    ],
)
def test_a_bad_file_names_its_cause(tmp_path, text, cause):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(RtdoaError, match=cause):
        load_array(tmp_path / "a.toml")


def test_a_written_file_reads_back(tmp_path):
    write_array_file(tmp_path / "a.toml", replace(RING, name='the "ring" \\ é', mounting="ceiling", turn_deg=12.5))
    array = load_array(tmp_path / "a.toml")
    assert (array.name, array.mounting, array.turn_deg) == ('the "ring" \\ é', "ceiling", 12.5)
    assert np.array_equal(array.positions, RING.positions)


def test_a_saved_array_stays_with_its_device():
    first, second = (
        save_own(replace(RING, turn_deg=turn), name, Hardware()) for turn, name in [(1, "A (hw:1,0)"), (2, "B")]
    )
    save_own(replace(RING, turn_deg=3), None, Hardware())
    first.with_name("broken.toml").write_text("[")
    assert (own_for("A (hw:4,0)"), own_for("B"), own_for("C")) == (first, second, None)
    assert [load_array(name).turn_deg for name in ("ring", "ring-2")] == [3, 2]
    assert "turn = 1" in first.with_suffix(".previous").read_text()


def test_presets_state_their_source_and_fit_their_device():
    for preset in presets().values():
        assert preset.source and preset.unverified
        assert not preset.device.names or max(preset.channels) < preset.device.channels
        assert preset.array().coverage.axis_deg in (None, 0)


@pytest.mark.parametrize(
    ("device", "expected"),
    [
        ("ReSpeaker 4 Mic Array (UAC1.0): USB Audio (hw:2,0)", ["respeaker-usb"]),
        ("Microphone Array (Kinect USB Au", ["kinect-v1"]),
        ("nanoSHARC micArray16 UAC2.0", ["uma-16"]),
        ("SipeedUSB MicArray", ["sipeed-6+1"]),
        ("MATRIXIO-SOUND: - (hw:2,0)", ["matrix-creator", "matrix-voice"]),
        ("HDA Intel PCH", []),
    ],
)
def test_devices_are_recognised_by_name(device, expected):
    assert presets_for(device) == expected


def test_a_lines_half_plane_does_not_depend_on_the_order_or_on_a_slight_skew():
    for points in ([[0.1 * n, 0] for n in range(4)], [[-0.1 * n, 0.001 * n] for n in range(4)]):
        assert MicArray.from_positions(points).coverage.fold_deg(270.0) == pytest.approx(90, abs=2)
