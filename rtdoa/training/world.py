"""The range of arrays, rooms, sources and noise that the live network is trained on."""

import itertools
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from rtdoa.arrays.geometry import MicArray, spread_out
from rtdoa.dsp.angles import rotation_about_z, unit_vectors
from rtdoa.simulate import sounds
from rtdoa.simulate.room import Room, diffuse_field
from rtdoa.simulate.scene import Emitter, Faults, image
from rtdoa.simulate.sounds import log_uniform, shaped

RATE_HZ = 16_000
KINDS = {"speech": 0.6, "noise": 0.07, "bursts": 0.06, "claps": 0.06, "chirps": 0.07, "music": 0.05, "tone": 0.06}
KINDS["beeps"] = 0.03


def random_array(rng: np.random.Generator) -> MicArray:
    count = rng.choice([4, 5, 6, 7, 8, 12, 16, 32], p=[0.47, 0.08, 0.14, 0.14, 0.11, 0.02, 0.033, 0.007])
    size_m = log_uniform(rng, 0.055, 0.16) if rng.random() < 0.75 else log_uniform(rng, 0.04, 0.8)
    kind = rng.choice(["line", "ring", "flat", "solid", "upright", "regular"], p=[0.26, 0.33, 0.06, 0.17, 0.03, 0.15])
    if kind == "line":
        gaps = rng.uniform(1, rng.choice([1, 1, 3]), count)
        points, size_m = np.outer(np.cumsum(gaps), [1, 0, 0]), size_m * rng.uniform(1, 2.4)
    elif kind == "ring":
        on_rim = count - (count > 4 and rng.random() < (0.8 if count % 2 else 0.1))
        points = np.r_[unit_vectors(np.arange(on_rim) * 360 / on_rim), np.zeros((count - on_rim, 3))]
    elif kind == "regular":
        points = _regular_layout(count, rng)
    else:
        axes = np.array({"flat": (1, 1, 0), "upright": (1, 0, 1), "solid": (1, 1, rng.uniform(0.25, 1))}[kind])
        candidates = rng.uniform(-1, 1, (count * rng.integers(1, 8), 3)) * axes * [1, rng.uniform(0.6, 1), 1]
        points = candidates[spread_out(candidates, count)]
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    scale = max(size_m / distances.max(), 0.005 / distances[distances > 0].min())
    return MicArray.from_positions(points * min(scale, 1.9 / distances.max()) @ rotation_about_z(rng.uniform(0, 360)))


def _regular_layout(count: int, rng: np.random.Generator) -> np.ndarray:
    """Grids and regular solids, or parts of them: their symmetry gives far stronger false lobes than chance does."""
    if count > 8 or rng.random() < 0.25:
        rows = 4 if count > 8 else 2
        return np.array([[x, y, 0] for x in range(-(-count // rows)) for y in range(rows)], float)
    cube = np.array(list(itertools.product([-1.0, 1], repeat=3)))
    solids = [cube[cube.prod(axis=1) > 0], np.r_[np.eye(3), -np.eye(3)], cube]
    solid = solids[rng.integers((count > 5) + (count > 7), 3)]
    corners = np.r_[rng.permutation(solid), np.zeros((1, 3))][:count]
    tilt = (
        Rotation.random(rng=rng) if rng.random() < 0.6 else Rotation.from_euler("x", rng.choice([0, 45]), degrees=True)
    )
    return tilt.apply(corners)


def random_faults(array: MicArray, rng: np.random.Generator) -> Faults:
    severity = rng.choice([0.15, 0.4, 1.0], p=[0.4, 0.4, 0.2]) * rng.uniform(0.3, 1)
    faults = Faults.random(len(array), severity * min(0.004, 0.05 * array.aperture_m), 4 * severity, 20 * severity, rng)
    stretch = rng.normal(0, 0.015) + (rng.uniform(0, 0.2) if rng.random() < 0.2 and array.axis_deg is None else 0)
    return replace(faults, offsets_m=faults.offsets_m + stretch * array.room_positions)  # air, and detours round a case


def random_room(rng: np.random.Generator) -> Room | None:
    if rng.random() < 0.04:
        return None
    span_m = log_uniform(rng, 3.2, 13)
    size = np.array([span_m, span_m * rng.uniform(0.6, 1.3), rng.uniform(2.3, 2.6 + 0.25 * span_m)])
    at = np.r_[size[:2] * rng.uniform(0.2, 0.8, 2), rng.choice([rng.uniform(0.7, 1.6), 0.1], p=[0.93, 0.07])]
    if rng.random() < 0.25:
        at[rng.integers(2)] = log_uniform(rng, 0.08, 0.7)
    things = unit_vectors(rng.uniform(0, 360, 6), rng.uniform(-40, 40, 6)) * rng.uniform(0.1, 0.9, (6, 1))
    return Room(
        rt60_s=min(1.5, log_uniform(rng, 0.15, 1.0) * (span_m / 5) ** 0.5),
        size_m=tuple(size),
        array_at_m=tuple(at),
        hardness=tuple(rng.uniform(0.6, 1.3, 6)),
        scattering=rng.uniform(0, 0.5),
        treble=rng.uniform(0.45, 1.1),
        table_m=log_uniform(rng, 0.005, 0.15) if rng.random() < 0.35 else None,
        clutter=tuple(map(tuple, np.c_[things, rng.normal(0, rng.uniform(0, 0.17), 6)])),
    )


def random_colour(rng: np.random.Generator, signal: np.ndarray, spread_db: float, band_share: float) -> np.ndarray:
    """A bumpy equaliser and, in `band_share` of the cases, a steep band-pass."""
    knots_hz, gains = np.geomspace(100, 8000, 9), 10 ** (rng.normal(0, spread_db, 9) / 20)
    low_hz, high_hz = 60.0, 9000.0
    if rng.random() < band_share:
        low_hz = rng.uniform(100, 6000) * rng.choice([0.15, 1])
        high_hz = low_hz + log_uniform(rng, 700, 6000)

    def gain(frequencies_hz: np.ndarray) -> np.ndarray:
        edges = np.minimum(frequencies_hz / low_hz, high_hz / (frequencies_hz + 1))
        return np.interp(frequencies_hz, knots_hz, gains) * np.minimum(edges, 1) ** 10

    return shaped(signal.astype(np.float32), RATE_HZ, gain)


def random_signal(kind: str, samples: int, talkers: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    if kind == "speech":
        talker = talkers[rng.integers(len(talkers))]
        start = rng.integers(len(talker) - samples)
        dullness = rng.uniform(-0.2, 1.2)  # people, above all from behind or afar, have less treble than synthesisers
        signal = shaped(
            talker[start : start + samples].astype(np.float32), RATE_HZ, lambda f: np.hypot(1, f / 600) ** -dullness
        )
        signal = random_colour(rng, signal, 4, 0.06)
    else:
        signal = sounds.SOUNDS[kind](samples, RATE_HZ, rng)
        if kind in ("noise", "bursts"):
            signal = random_colour(rng, signal, 4, 0.35)
    duration_s, time_s = samples / RATE_HZ, np.arange(samples) / RATE_HZ
    gate = np.ones(samples)
    ramp_s = log_uniform(rng, 1e-4, 0.02)
    if rng.random() < (0.75 if kind == "tone" else 0.45):
        gate *= np.clip((time_s - rng.uniform(0.1, 0.65) * duration_s) / ramp_s, 0, 1)
    if rng.random() < 0.35:
        stop_s, pause_s = rng.uniform(0.25, 0.8) * duration_s, rng.uniform(0.8, 4)
        gate *= np.clip(np.maximum(stop_s - time_s, time_s - stop_s - pause_s) / ramp_s, 0, 1)
    return signal * gate


def random_rustle(samples: int, rng: np.random.Generator) -> np.ndarray:
    """Keys, taps, paper and clothes: clusters of clicks."""
    envelope, time_s = np.zeros(samples, np.float32), np.arange(RATE_HZ // 4) / RATE_HZ
    for start_s in rng.uniform(0, samples / RATE_HZ, rng.integers(1, 6)):
        for at_s in start_s + np.cumsum(rng.exponential(0.08, rng.integers(1, 10))):
            part = envelope[round(at_s * RATE_HZ) :][: len(time_s)]
            part += log_uniform(rng, 0.2, 1) * np.exp(-time_s[: len(part)] / log_uniform(rng, 0.001, 0.05))
    return random_colour(rng, sounds.noise(samples, RATE_HZ, rng), 6, 0.1) * envelope


def random_emitter(
    signal: np.ndarray, kind: str, array: MicArray, azimuth_deg: float, rng: np.random.Generator
) -> Emitter:
    distance_m = max(
        log_uniform(rng, 0.7, 3.5) if rng.random() < 0.88 else rng.uniform(0.25, 0.7), 2 * array.aperture_m
    )
    elevation_deg = rng.normal(4, 8) if rng.random() < 0.65 else rng.uniform(-35 if array.has_height else 0, 60)
    emitter = Emitter(signal, azimuth_deg, elevation_deg, distance_m, rng.normal(0, 3), log_uniform(rng, 0.5, 1.3))
    if kind != "tone" and rng.random() < 0.24:
        pace_deg_s = rng.choice([-1, 1]) * rng.uniform(4, 45) + np.cumsum(rng.normal(0, rng.uniform(0, 6), 12))
        path_deg = azimuth_deg + np.cumsum(pace_deg_s) * len(signal) / RATE_HZ / 12
        return replace(emitter, azimuth_deg=path_deg, distance_m=distance_m * np.array([1, rng.uniform(0.8, 1.25)]))
    return emitter


def random_background(
    microphones_m: np.ndarray, line: bool, room: Room | None, samples: int, rng: np.random.Generator
) -> np.ndarray:
    """Noise of unit power that must not be reported: diffuse, a little uneven, and with a device's own hiss and hum."""
    audio = diffuse_field(microphones_m, samples, RATE_HZ, rng)
    if rng.random() < 0.3:  # no real room's noise is the same from all sides
        far = Emitter(
            random_colour(rng, rng.standard_normal(samples), 6, 0.3),
            rng.uniform(0, 360),
            rng.uniform(-20, 60),
            5.0,
            echo=1.6,
        )
        uneven = image(far, microphones_m, room, RATE_HZ, rng)
        audio += uneven * (rng.uniform(0.05, 0.45 if room else 0.15) / uneven.std())
    corner_hz, slope = log_uniform(rng, 80, 1500), rng.uniform(0.2, 1.4)
    knots_hz, bumps = np.geomspace(100, 8000, 12), 10 ** (rng.normal(0, 3, 12) / 20)
    audio = shaped(audio, RATE_HZ, lambda f: np.interp(f, knots_hz, bumps) * np.hypot(1, f / corner_hz) ** -slope)
    if rng.random() < 0.25:  # traffic, a crowd, a door down the corridor
        swell_db = rng.normal(0, rng.uniform(1, 7), rng.integers(4, 40))
        audio *= 10 ** (np.interp(np.linspace(0, len(swell_db) - 1, samples), range(len(swell_db)), swell_db) / 20)
    audio /= audio.std()
    hiss = log_uniform(rng, 0.01, 0.3) if rng.random() < 0.85 else 3.0
    audio += hiss * rng.standard_normal(audio.shape, np.float32)
    if rng.random() < 0.15:  # a shared supply; on a line, much of it would be a source at broadside
        audio += hiss * rng.uniform(0, 0.25 if line else 1.0) * rng.standard_normal(samples, np.float32)
    for _ in range(rng.integers(1, 4) if rng.random() < 0.25 else 0):
        phases = rng.uniform(0, rng.choice([0.2, 6.3]), (len(audio), 1)).astype(np.float32)
        cycles = np.arange(samples, dtype=np.float32) * log_uniform(rng, 100, 7500) / RATE_HZ
        audio += log_uniform(rng, 0.01, 0.5) * np.sin(2 * np.pi * cycles + phases)
    return audio / audio.std()
