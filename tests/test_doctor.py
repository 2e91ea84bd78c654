"""Each fault is made by damaging a simulated recording."""

import re
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import uniform_filter1d

from rtdoa import MicArray, diagnose, load_array
from rtdoa.arrays import layouts
from rtdoa.doctor import examine
from rtdoa.health.dropouts import DropoutWatch
from rtdoa.health.orders import symmetries
from rtdoa.simulate.scene import Emitter, Faults
from tests.helpers import LINE, RATE_HZ, RING, SOLID, USB, scene, sound, talker, usb_talker

SQUARE = MicArray.from_positions(layouts.ring(4, 0.032))
AUDIO = usb_talker(70, 4)
LOUDNESS = uniform_filter1d(AUDIO[:, 3] ** 2, 800) ** 0.5


def with_channel(samples):
    audio = AUDIO.copy()
    audio[:, 3] = samples
    return audio


def advised_channels(finding):
    return tuple(map(int, re.search(r"channels = \[(.*?)\]", finding.cure)[1].split(",")))


@pytest.mark.parametrize("array", [SQUARE, LINE, RING, SOLID, load_array("uma-16")])
def test_a_healthy_array_passes_despite_real_tolerances(array):
    faults = Faults.random(len(array), 0.0015, 3, 10, np.random.default_rng(0))
    diagnosis = diagnose(scene(array, Emitter(sound("speech", 4), 70, 20), faults=faults), RATE_HZ, array)
    assert (diagnosis.findings, len(diagnosis.passed)) == ((), 2)


@pytest.mark.parametrize(
    ("audio", "kind", "cause", "cure"),
    [
        (AUDIO[:, 1:2], "firmware", "1 channel", "Flash"),
        (AUDIO[:, [1] * 6], "firmware", "same signal", "Flash"),
        (AUDIO[:, [1, 2, 0, 0, 0, 0]], "firmware", "only on channels 0 and 1", "Flash"),
        (0 * AUDIO, "silent", "only zeros", "permission"),
        (with_channel(0.01), "dead", "Channel 3", "wiring"),
        (with_channel(np.random.default_rng(0).normal(0, 3e-3, len(AUDIO))), "dead", "Channel 3", "wiring"),
        (with_channel(0.5 * AUDIO[:, 1]), "duplicated", "channels 1 and 3", "routing"),
        (with_channel(np.clip(AUDIO[:, 3], -0.05, 0.05)), "clipping", "Channel 3", "gain"),
        (np.clip(30 * AUDIO, -1, 1), "clipping", "Channels 1, 2, 3 and 4", "gain"),
        (with_channel(-AUDIO[:, 3]), "inverted", "Channel 3", "wires"),
        (with_channel(np.roll(AUDIO.sum(axis=1), 300)), "processed", "Channel 3", "raw"),
        (with_channel(AUDIO[:, 3] / (LOUDNESS + 1e-4) / 10), "processed", "Channel 3", "raw"),
        (AUDIO * (np.arange(len(AUDIO)) % 20_000 < 19_700)[:, None], "dropped", "3 times", "USB port"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_fault_is_named_with_its_cure(audio, kind, cause, cure):
    (finding,) = diagnose(audio, RATE_HZ, "respeaker-usb").findings
    assert (finding.kind, cause in finding.cause, cure in finding.cure) == (kind, True, True)


def test_no_audio_at_all_is_too_little():
    assert len(diagnose(np.zeros((0, 4)), RATE_HZ, SQUARE).unjudged) == 2


def test_microphones_on_other_channels_are_found():
    shifted = np.roll(np.pad(talker(RING, 70, 4), [(0, 0), (0, 2)]), 4, axis=1)
    assert advised_channels(diagnose(shifted, RATE_HZ, RING).findings[-1]) == (4, 5, 6, 7, 0, 1)


@pytest.mark.parametrize(("array", "azimuth_deg"), [(LINE, 60), (SQUARE, 20), (SQUARE, 45)])
def test_every_order_of_four_is_mended_or_said_to_be_indistinguishable(array, azimuth_deg):
    audio, alike = talker(array, azimuth_deg, 4), set(map(tuple, symmetries(array).tolist()))
    assert len(alike) == (2 if array is LINE else 8)
    for order in permutations(range(4)):
        diagnosis = diagnose(audio[:, order], RATE_HZ, array)
        if order in alike:
            assert diagnosis.findings == ()
            assert "rotation or a mirror is indistinguishable" in diagnosis.unjudged[-1]
        else:
            (finding,) = diagnosis.findings
            assert tuple(np.take(order, advised_channels(finding))) in alike


def test_sixteen_shuffled_channels_are_put_in_order():
    array, order = load_array("uma-16"), np.random.default_rng(0).permutation(16)
    (finding,) = diagnose(talker(array, 70, 4)[:, order], RATE_HZ, array).findings
    assert order[list(advised_channels(finding))].tolist() in symmetries(array).tolist()


@pytest.mark.parametrize("array", [USB, LINE])
@pytest.mark.parametrize("error", [0.1, 0.5, 2, 10, 40])
def test_a_wrong_scale_is_measured(array, error):
    (finding,) = diagnose(talker(array, 70, 4), RATE_HZ, replace(array, positions=error * array.positions)).findings
    assert float(re.search(r"about (\S+) times", finding.cause)[1]) * error == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("signal", [np.zeros(3 * RATE_HZ), sound("tone", 3), sound("speech", 0.4)])
def test_it_says_when_the_sound_is_too_little(signal):
    diagnosis = diagnose(scene(SQUARE, Emitter(signal, 70))[:, [1, 0, 2, 3]], RATE_HZ, SQUARE)
    assert diagnosis.findings == ()
    assert "too little to judge the geometry" in diagnosis.unjudged[-1]


@given(st.integers(0, 999))
def test_a_hole_is_counted_once_however_the_audio_is_cut(seed):
    rng, watch = np.random.default_rng(seed), DropoutWatch(4, RATE_HZ)
    audio, length = rng.choice([-1, 1], (4, 40_000)) * rng.uniform(0.5, 1, (4, 40_000)), rng.integers(20, 7000)
    audio[:, 9000 : 9000 + length] = audio[:, 24_000:] = 0
    for block in np.split(audio, np.sort(rng.integers(5000, 30_000, 12)), axis=1):
        watch.push(block)
    assert (watch.holes_s, watch.longest_s) == ([length / RATE_HZ], 1.0)


def test_lasting_zeros_are_a_fault_of_a_device_and_a_remark_on_a_file():
    audio = np.pad(AUDIO, [(0, 3 * RATE_HZ), (0, 0)])
    assert "zeros for 3.0 s" in diagnose(audio, RATE_HZ, USB).unjudged[0]
    assert "zeros for 3.0 s" in examine(lambda: [audio], RATE_HZ, 6, USB, live=True).findings[0].cause


def test_a_pair_passes_only_once_it_has_been_heard():
    audio = talker(pair := load_array("stereo"), 40)
    assert diagnose(audio, RATE_HZ, pair).passed and not diagnose(audio[:2000, [0, 0]], RATE_HZ, pair).passed
