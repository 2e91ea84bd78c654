import numpy as np
import pytest
from scipy.signal import coherence

from rtdoa.simulate.room import Room, diffuse_field
from rtdoa.simulate.scene import Emitter, image
from tests.helpers import LINE, RATE_HZ

IMPULSE = np.eye(1, RATE_HZ)[0]


@pytest.mark.parametrize("rt60_s", [0.3, 0.9])
def test_sound_decays_at_the_stated_rate(rt60_s):
    response = image(Emitter(IMPULSE, 30), LINE, Room(rt60_s, treble=1), RATE_HZ, np.random.default_rng(0))
    left_db = 10 * np.log10(np.cumsum(response[0, ::-1] ** 2)[::-1] + 1e-30)
    assert 3 * (np.argmax(left_db < left_db[0] - 30) - np.argmax(left_db < left_db[0] - 10)) / RATE_HZ == pytest.approx(
        rt60_s, rel=0.2
    )


def test_sound_from_zero_degrees_reaches_plus_x_first():
    response = image(Emitter(IMPULSE, 0), LINE, None, RATE_HZ, np.random.default_rng(0))
    assert response[0].argmax() - response[3].argmax() == pytest.approx(0.15 / 343 * RATE_HZ, abs=1.01)


def test_the_diffuse_field_has_unit_power_and_the_textbook_coherence():
    field = diffuse_field(LINE, 20 * RATE_HZ, RATE_HZ, np.random.default_rng(0))
    frequencies_hz, measured = coherence(field[0], field[1], RATE_HZ)
    assert field.std() == pytest.approx(1, abs=0.02)
    assert measured == pytest.approx(np.sinc(2 * frequencies_hz * 0.05 / 343) ** 2, abs=0.06)
