import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import curve_fit

from rtdoa.dsp.sinusoid import fit_sinusoids, ppmccs

TIME_S = np.arange(1200) / 48_000


@given(frequency_hz=st.floats(300, 7000), seed=st.integers(0, 99))
def test_agrees_with_curve_fit(frequency_hz, seed):
    def model(_, frequency_hz, *parameters):
        amplitudes, phases, offsets = np.reshape(parameters, (3, 4, 1))
        return (amplitudes * np.cos(2 * np.pi * frequency_hz * TIME_S + phases) + offsets).ravel()

    rng = np.random.default_rng(seed)
    truth = np.r_[frequency_hz, rng.uniform(0.5, 1, 4), rng.uniform(-3, 3, 4), rng.uniform(-1, 1, 4)]
    samples = model(None, *truth) + rng.normal(0, 0.2, 4800)
    theirs, ours = (
        curve_fit(model, None, samples, truth)[0],
        fit_sinusoids(samples.reshape(1, 4, -1), 48_000, (200, 7800)),
    )
    assert ours.frequency_hz[0] == pytest.approx(theirs[0], abs=0.01)
    assert ours.phasors[0] == pytest.approx(theirs[1:5] * np.exp(1j * theirs[5:9]), abs=1e-3)
    assert ours.offsets[0] == pytest.approx(theirs[9:], abs=1e-4)


@given(st.floats(-3, 3), st.floats(-3, 3))
def test_ppmccs_are_pearsons_coefficients_of_the_curves(first, second):
    def curve(phase):
        return np.cos(2 * np.pi * 2000 * TIME_S + phase)

    (found,) = ppmccs(np.array([2, 0.3]) * np.exp(1j * np.array([first, second])), ([0], [1]))
    assert found.real == pytest.approx(np.corrcoef(curve(first), curve(second))[0, 1], abs=1e-9)
    assert found.imag == pytest.approx(np.corrcoef(curve(first), curve(second + np.pi / 2))[0, 1], abs=1e-9)
