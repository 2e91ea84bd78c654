"""The shipped network was trained on these very numbers. To change them, raise its format version and train it anew."""

from pathlib import Path

import numpy as np
import pytest

from rtdoa import load_array
from rtdoa.arrays.grid import DirectionGrid
from rtdoa.features.extractor import Extractor

GOLDEN = Path(__file__).parent / "golden.npz"


def features(name, rate_hz):
    """Of the last step of two bursts in noise. It uses no simulator, which is free to change."""
    array, rng, samples = load_array(name), np.random.default_rng(0), 8 * 48 * rate_hz // 1000
    waves = array.steering(np.fft.rfftfreq(samples, 1 / rate_hz), np.array([[0.6, 0.48, 0.64], [-0.8, 0.6, 0]]))
    bursts = rng.standard_normal((2, samples)) * (np.arange(samples) > [[0.5 * samples], [0.8 * samples]]) * [[1], [3]]
    audio = np.fft.irfft(np.einsum("sf,fsm->mf", np.fft.rfft(bursts), waves)) + rng.normal(
        0, 0.1, (len(array), samples)
    )
    extractor = Extractor(DirectionGrid(array), rate_hz)
    _, votes, sounds, power = extractor.push(audio.astype(np.float32))
    strongest = np.argsort(-votes.slots[-1, :, 5])[:4]  # which slot holds which cell is a matter of rounding
    by_slot = {"closeness": votes.closeness[-1, strongest], "slots": votes.slots[-1, strongest, 1:]}
    return by_slot | {"sounds": sounds[-1], "power": power, "setting": extractor.setting}


@pytest.mark.parametrize(("name", "rate_hz"), [("respeaker-usb", 16_000), ("ambix", 48_000)])
def test_the_features_are_those_that_the_network_was_trained_on(name, rate_hz):
    for key, values in features(name, rate_hz).items():
        np.testing.assert_allclose(values, np.load(GOLDEN)[f"{name}/{key}"], atol=0.01, err_msg=key)
