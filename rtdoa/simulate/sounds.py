"""Dry test sounds. Each takes a length, a rate and a random generator, and has no set level."""

from collections.abc import Callable, Mapping

import numpy as np
import scipy

from rtdoa.dsp import fft

Sound = Callable[[int, int, np.random.Generator], np.ndarray]


def pick[Choice](rng: np.random.Generator, odds: Mapping[Choice, float]) -> Choice:
    return list(odds)[rng.choice(len(odds), p=np.divide(list(odds.values()), sum(odds.values())))]


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def shaped(signal: np.ndarray, rate_hz: int, gain: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Filters the last axis by a gain over frequency in hertz. The filter is circular and has no delay."""
    length = fft.fast_length_from(signal.shape[-1])
    spectrum = scipy.fft.rfft(signal, length)
    spectrum *= gain(np.fft.rfftfreq(length, 1 / rate_hz).astype(np.float32)).astype(spectrum.dtype)
    return scipy.fft.irfft(spectrum, length)[..., : signal.shape[-1]]


def _events(samples: int, rate_hz: int, first_s: float, event: Callable[[], tuple[np.ndarray, float]]) -> np.ndarray:
    """Lays `event`s, each a waveform and the seconds until the next, end to end."""
    signal, at = np.zeros(samples), round(first_s * rate_hz)
    while at < samples:
        waveform, wait_s = event()
        signal[at : at + len(waveform)] += waveform[: samples - at]
        at += max(1, round(wait_s * rate_hz))
    return signal


def _gate(length_s: float, attack_s: float, release_s: float, rate_hz: int) -> np.ndarray:
    time_s = np.arange(round(length_s * rate_hz)) / rate_hz
    return np.sin(np.pi / 2 * np.clip(np.minimum(time_s / attack_s, (length_s - time_s) / release_s), 0, 1)) ** 2


def _sine(frequency_hz: np.ndarray, rate_hz: int, rng: np.random.Generator) -> np.ndarray:
    return np.sin(2 * np.pi * (np.cumsum(frequency_hz) / rate_hz + rng.random())) * (frequency_hz < 0.48 * rate_hz)


def speech(samples: int, rate_hz: int, rng: np.random.Generator) -> np.ndarray:
    """Syllables of a wordless talker: a pitched buzz through formants, after a consonant's hiss."""
    pitch_hz, tilt = log_uniform(rng, 85, 260), rng.uniform(0.5, 1.3)

    def syllable() -> tuple[np.ndarray, float]:
        length_s = rng.uniform(0.08, 0.3)
        gate = _gate(length_s, rng.uniform(0.008, 0.06), rng.uniform(0.03, 0.12), rate_hz)
        cycles = np.cumsum(pitch_hz * np.linspace(rng.uniform(0.8, 1.25), rng.uniform(0.8, 1.25), len(gate))) / rate_hz
        formants_hz = rng.uniform([280, 850, 2200, 3300], [850, 2300, 3100, 4500])
        buzz = np.diff(cycles % 1, prepend=0) + 0.02 * rng.standard_normal(len(gate))
        vowel = gate * _resonant(buzz, rate_hz, formants_hz, 70, tilt)
        hiss_gate, hiss_hz = _gate(rng.uniform(0.01, 0.11), log_uniform(rng, 0.001, 0.04), 0.02, rate_hz), 1500
        hiss_hz += int(rng.integers(4500))
        hiss = hiss_gate * shaped(
            rng.standard_normal(len(hiss_gate)), rate_hz, lambda f: 1 / np.hypot(1, f / 1500 - hiss_hz / 1500)
        )
        waveform = np.r_[hiss * log_uniform(rng, 0.03, 0.8), vowel / vowel.std()] * log_uniform(rng, 0.35, 1)
        return waveform, len(waveform) / rate_hz + (rng.uniform(0.1, 0.4) if rng.random() < 0.15 else -0.015)

    return _events(samples, rate_hz, 0.0, syllable)


def tone(samples: int, rate_hz: int, rng: np.random.Generator, frequency_hz: float | None = None) -> np.ndarray:
    frequency_hz = frequency_hz or log_uniform(rng, 300, min(6000, 0.4 * rate_hz))
    return _sine(np.full(samples, frequency_hz), rate_hz, rng)


def beeps(samples: int, rate_hz: int, rng: np.random.Generator, frequency_hz: float | None = None) -> np.ndarray:
    """Tone bursts at one frequency."""
    frequency_hz = frequency_hz or log_uniform(rng, 400, min(6000, 0.4 * rate_hz))
    length_s, ramp_s = log_uniform(rng, 0.04, 0.5), log_uniform(rng, 2e-4, 0.01)
    gate, period_s = _gate(length_s, ramp_s, ramp_s, rate_hz), length_s + rng.uniform(0.2, 0.6)
    return _events(samples, rate_hz, 0.1, lambda: (gate * tone(len(gate), rate_hz, rng, frequency_hz), period_s))


def chirps(
    samples: int, rate_hz: int, rng: np.random.Generator, band_hz: tuple[float, float] | None = None
) -> np.ndarray:
    """Sweeps within one band: slow or fast, apart or back to back."""
    low_hz = rng.uniform(200, 0.38 * min(rate_hz, 44_100))
    ends_hz = np.array(band_hz or (low_hz, low_hz + rng.uniform(600, 5000)))
    length_s, pause_s = log_uniform(rng, 0.008, 0.8), rng.choice([0, rng.uniform(0, 0.9)])
    gate, mixed = _gate(length_s, length_s * rng.uniform(0.02, 0.4), length_s * 0.1, rate_hz), rng.random() < 0.5

    def sweep() -> tuple[np.ndarray, float]:
        start_hz, end_hz = rng.permutation(ends_hz) if mixed else ends_hz
        return gate * _sine(np.linspace(start_hz, end_hz, len(gate)), rate_hz, rng), length_s + pause_s

    return _events(samples, rate_hz, 0.05, sweep)


def claps(samples: int, rate_hz: int, rng: np.random.Generator) -> np.ndarray:
    decay_s, centre_hz = log_uniform(rng, 0.001, 0.03), log_uniform(rng, 700, 5000)
    envelope = np.exp(-np.arange(round(8 * decay_s * rate_hz)) / (decay_s * rate_hz))

    def clap() -> tuple[np.ndarray, float]:
        burst = shaped(rng.standard_normal(len(envelope)), rate_hz, lambda f: 1 / np.hypot(1, f / centre_hz - 1))
        return burst * envelope * log_uniform(rng, 0.5, 1), log_uniform(rng, 0.25, 2.2)

    return _events(samples, rate_hz, rng.uniform(0.1, 0.6), clap)


def music(samples: int, rate_hz: int, rng: np.random.Generator) -> np.ndarray:
    """Overlapping notes of one plucked or bowed instrument."""
    base_hz, attack_s, decay_s = log_uniform(rng, 110, 700), log_uniform(rng, 0.002, 0.08), log_uniform(rng, 0.1, 2)
    partials, beat_s = np.arange(1, rng.integers(3, 16))[:, None], rng.uniform(0.12, 0.45)
    strengths = rng.uniform(0.2, 1, partials.shape) / partials ** rng.uniform(0.5, 1.5)

    def note() -> tuple[np.ndarray, float]:
        gate = _gate(beat_s * rng.uniform(0.8, 2.5), attack_s, 0.04, rate_hz)
        time_s = np.arange(len(gate), dtype=np.float32) / rate_hz
        partials_hz = (partials * base_hz * 2 ** (rng.integers(15) / 12)).astype(np.float32)
        waves = np.sin(2 * np.pi * partials_hz * time_s) * (partials_hz < 0.48 * rate_hz)
        return (strengths * waves).sum(axis=0) * gate * np.exp(-time_s / decay_s), beat_s * rng.integers(1, 3)

    return _events(samples, rate_hz, 0.0, note)


def noise(samples: int, rate_hz: int, rng: np.random.Generator) -> np.ndarray:
    """Steady, and between white and brown."""
    corner_hz, slope = log_uniform(rng, 150, 4000), rng.uniform(0, 1.2)
    return shaped(rng.standard_normal(samples, np.float32), rate_hz, lambda f: np.hypot(1, f / corner_hz) ** -slope)


def bursts(samples: int, rate_hz: int, rng: np.random.Generator) -> np.ndarray:
    """Noise, switched on and off."""

    def burst() -> tuple[np.ndarray, float]:
        length_s = log_uniform(rng, 0.05, 1.2)
        return _gate(length_s, log_uniform(rng, 0.001, 0.1), 0.02, rate_hz), length_s + log_uniform(rng, 0.02, 0.7)

    return noise(samples, rate_hz, rng) * _events(samples, rate_hz, 0.05, burst)


def motor(samples: int, rate_hz: int, rng: np.random.Generator) -> np.ndarray:
    """A fan, a rotor or a saw: a buzz whose pitch wanders, and noise that pulses with it."""
    wander = np.cumsum(rng.normal(0, log_uniform(rng, 0.001, 0.12), rng.integers(3, 20)))
    pitch_hz = log_uniform(rng, 8, 320) * np.exp(np.interp(np.linspace(0, len(wander) - 1, samples), *_knots(wander)))
    cycles = (np.cumsum(pitch_hz) / rate_hz % 1).astype(np.float32)
    buzz = _resonant(np.diff(cycles, prepend=cycles[0]), rate_hz, rng.uniform(100, 5000, 4), 500, rng.uniform(0.2, 1.2))
    rush = noise(samples, rate_hz, rng) * np.exp(-cycles * rng.uniform(0, 5))
    return buzz / buzz.std() * log_uniform(rng, 0.1, 3) + rush / rush.std()


def calls(samples: int, rate_hz: int, rng: np.random.Generator) -> np.ndarray:
    """An animal's barks, crows or cries: pitched above a voice, arched, and more or less hoarse."""
    pitch_hz, length_s, hoarseness = (
        log_uniform(rng, 300, 1100),
        log_uniform(rng, 0.1, 1.4),
        log_uniform(rng, 0.01, 1.5),
    )
    formants_hz, width_hz = rng.uniform([450, 1000, 2000], [1200, 2200, 4500]), log_uniform(rng, 80, 400)

    def call() -> tuple[np.ndarray, float]:
        own_s = length_s * rng.uniform(0.7, 1.3)
        gate = _gate(own_s, own_s * rng.uniform(0.03, 0.3), own_s * rng.uniform(0.1, 0.7), rate_hz)
        arch = np.r_[rng.uniform(0.6, 1), rng.uniform(0.9, 1.15, rng.integers(1, 5)), rng.uniform(0.5, 1)]
        cycles = np.cumsum(pitch_hz * np.interp(np.linspace(0, len(arch) - 1, len(gate)), *_knots(arch))) / rate_hz
        buzz = np.diff(cycles % 1, prepend=0) + 0.2 * hoarseness * rng.standard_normal(len(gate))
        return gate * _resonant(buzz, rate_hz, formants_hz, width_hz, 0.7), own_s + log_uniform(rng, 0.08, 1.5)

    return _events(samples, rate_hz, rng.uniform(0, 0.8), call)


def _knots(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.arange(len(values)), values


def _resonant(signal: np.ndarray, rate_hz: int, formants_hz: np.ndarray, width_hz: float, tilt: float) -> np.ndarray:
    def gain(frequencies_hz: np.ndarray) -> np.ndarray:
        peaks = 1 / np.hypot(1, (frequencies_hz - formants_hz[:, None].astype(np.float32)) / width_hz)
        return (0.05 + peaks.sum(axis=0)) / (1 + frequencies_hz / 500) ** tilt

    return shaped(signal, rate_hz, gain)


SOUNDS: dict[str, Sound] = {
    sound.__name__: sound for sound in (speech, tone, beeps, chirps, claps, music, noise, bursts, motor, calls)
}
