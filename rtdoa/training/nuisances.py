"""What the live network hears in training and must not report. Audio is (microphones, samples)."""

import numpy as np

from rtdoa.arrays.geometry import MicArray
from rtdoa.dsp.frames import NYQUIST_SHARE
from rtdoa.simulate import sounds
from rtdoa.simulate.room import Place, Room, diffuse_field
from rtdoa.simulate.scene import Emitter, image
from rtdoa.simulate.sounds import log_uniform, shaped
from rtdoa.training.world import random_colour


def background(array: MicArray, place: Place, samples: int, rate_hz: int, rng: np.random.Generator) -> np.ndarray:
    """Noise of unit power: diffuse, a little uneven, and with a device's own hiss and hum."""
    audio = diffuse_field(array, samples, rate_hz, rng)
    if rng.random() < 0.35:  # no real room's noise is the same from all sides
        signal = random_colour(rng.standard_normal(samples, np.float32), rate_hz, 6, 0.3, rng)
        far = Emitter(signal, rng.uniform(0, 360), rng.uniform(-10, 60), 5.0 + 2 * array.aperture_m, echo=1.6)
        uneven = image(far, array, place, rate_hz, rng)
        audio += uneven * np.float32(rng.uniform(0.05, 0.45 if isinstance(place, Room) else 0.15) / uneven.std())
    corner_hz, slope = log_uniform(rng, 80, 1500), rng.uniform(0.2, 1.4)
    knots_hz, bumps = np.geomspace(60, 20_000, 16), 10 ** (rng.normal(0, rng.uniform(0, 4), 16) / 20)
    audio = shaped(audio, rate_hz, lambda f: np.interp(f, knots_hz, bumps) * np.hypot(1, f / corner_hz) ** -slope)
    if rng.random() < 0.25:  # traffic, a crowd, a door down the corridor
        audio *= _swells(samples, rng.uniform(1, 7), int(rng.integers(4, 40)), rng)
    audio /= audio.std()
    hiss = log_uniform(rng, 0.01, 0.3) if rng.random() < 0.85 else 3.0
    audio += hiss * _white(audio.shape, rng)
    if rng.random() < 0.15:  # a shared supply; much of it would be a source square on to the array
        audio += hiss * rng.uniform(0, 0.6 if array.coverage.dimensions > 1 else 0.25) * _white((samples,), rng)
    for _ in range(rng.integers(1, 4) if rng.random() < 0.25 else 0):
        phases = rng.uniform(0, rng.choice([0.2, 6.3]), (len(audio), 1)).astype(np.float32)
        cycles = (np.arange(samples) * log_uniform(rng, 50, NYQUIST_SHARE * rate_hz) / rate_hz % 1).astype(np.float32)
        audio += log_uniform(rng, 0.01, 0.5) * np.sin(2 * np.pi * cycles + phases)
    return audio / audio.std()


def wind(shape: tuple[int, ...], rate_hz: int, rng: np.random.Generator) -> np.ndarray:
    """Gusts of unit power, which each microphone feels by itself."""
    corner_hz, slope = log_uniform(rng, 50, 300), rng.uniform(1.3, 3)
    audio = shaped(_white(shape, rng), rate_hz, lambda f: (1 + (f / corner_hz) ** 4) ** (-slope / 4))
    audio *= _swells(shape[1], rng.uniform(2, 8), int(rng.integers(5, 25)), rng)
    audio *= 10 ** (rng.normal(0, rng.uniform(0, 3), (shape[0], 1)).astype(np.float32) / 20)
    return audio / audio.std()


def rustle(samples: int, rate_hz: int, rng: np.random.Generator) -> np.ndarray:
    """Keys, taps, paper and clothes: clusters of clicks, as a dry sound."""
    envelope, time_s = np.zeros(samples, np.float32), np.arange(rate_hz // 4) / rate_hz
    for start_s in rng.uniform(0, samples / rate_hz, rng.integers(1, 6)):
        for at_s in start_s + np.cumsum(rng.exponential(0.08, rng.integers(1, 10))):
            part = envelope[round(at_s * rate_hz) :][: len(time_s)]
            part += log_uniform(rng, 0.2, 1) * np.exp(-time_s[: len(part)] / log_uniform(rng, 0.001, 0.05))
    return random_colour(sounds.noise(samples, rate_hz, rng), rate_hz, 6, 0.1, rng) * envelope


def mistreat(audio: np.ndarray, rate_hz: int, rng: np.random.Generator) -> np.ndarray:
    """Now and then, what a device, a driver or a codec does to it."""
    if rng.random() < (0.07 if rate_hz == 16_000 else 0.3):  # recorded or sent at a lower rate
        edge_hz = rng.uniform(3300, 0.44 * rate_hz)
        audio = shaped(audio, rate_hz, lambda f: np.clip((edge_hz - f) / 300, 0, 1))
        audio += log_uniform(rng, 1e-5, 1e-2) * audio.std() * _white(audio.shape, rng)
    if rng.random() < 0.04:
        limit = np.abs(audio).max() * np.float32(rng.uniform(0.15, 0.7))
        audio = np.clip(audio, -limit, limit)
    if len(audio) > 4 and rng.random() < 0.02:
        audio[rng.integers(len(audio))] = 0
    for _ in range(rng.integers(1, 4) if rng.random() < 0.12 else 0):
        start, length = rng.integers(audio.shape[1]), round(log_uniform(rng, 1e-4, 0.03) * rate_hz)
        part = audio[:, start : start + length]
        glitches = [0 * part, np.roll(part, 1, axis=0), part[:, ::-1].copy()]
        glitches.append(part + audio.std() * log_uniform(rng, 1, 30) * (rng.random((len(part), 1)) < rng.uniform(0, 2)))
        part[:] = glitches[rng.integers(len(glitches))]
    return audio


def _white(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Uniform noise is as white as normal noise, and far quicker to draw."""
    return (rng.random(shape, np.float32) - 0.5) * 12**0.5


def _swells(samples: int, spread_db: float, count: int, rng: np.random.Generator) -> np.ndarray:
    gains = 10 ** (rng.normal(0, spread_db, count) / 20)
    return np.interp(np.linspace(0, count - 1, samples), range(count), gains).astype(np.float32)
