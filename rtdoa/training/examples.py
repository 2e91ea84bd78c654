"""Simulated scenes as labelled covariance frames, stored in shards."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from rtdoa.arrays.directions import CELLS, DirectionGrid
from rtdoa.dsp.angles import unit_vectors
from rtdoa.dsp.frames import STEP_S, step_samples
from rtdoa.estimators.covariance import (
    CELL_HZ,
    LEVEL_CHANNELS,
    LOBE_BANDS,
    LOUDEST_KEPT,
    LOUDNESS,
    MAP_CHANNELS,
    SHAPE_CHANNELS,
    CovarianceFramer,
    array_shape,
)
from rtdoa.simulate.room import Room
from rtdoa.simulate.scene import Emitter, image, sounding_rms
from rtdoa.simulate.sounds import log_uniform, shaped
from rtdoa.training import world
from rtdoa.training.voices import voices

STEPS, MAX_SOURCES = 80, 5
STEP = step_samples(world.RATE_HZ)
RUN_UP_STEPS = 12  # simulated and thrown away, so that a scene can open on a sound that is already ringing
SAMPLES = (RUN_UP_STEPS + STEPS) * STEP
SCENES_PER_ARRAY, ARRAYS_PER_SHARD = 5, 100
HOLD_S, LEEWAY_S = 0.68, 0.86  # a source is due until the first, and allowed until the second, after it last sounded
MAP_SCALE = 80  # maps are stored as bytes
ABSENT, ALLOWED, DUE = 0, 1, 2
EXAMPLE = np.dtype(
    [
        ("maps", "i1", (STEPS, CELLS, MAP_CHANNELS)),
        ("levels", "f2", (STEPS, LEVEL_CHANNELS)),
        ("shape", "f4", (CELLS, SHAPE_CHANNELS)),
        ("lobes", "f2", (LOBE_BANDS, CELLS, CELLS)),
        ("cells", "i1"),  # how many cells are reported
        ("azimuths_deg", "f4", (STEPS, MAX_SOURCES)),  # from the first cell
        ("states", "i1", (STEPS, MAX_SOURCES)),
    ]
)


def write_shard(path: Path, seed: list[int], views: bool, arrays: int = ARRAYS_PER_SHARD) -> None:
    """Scenes or, with `views`, pairs of a clean and a degraded view of one talker for the contrastive stage."""
    rng = np.random.default_rng(seed)
    talkers = voices(max(2, arrays // 3), 4 * SAMPLES, world.RATE_HZ, rng)
    examples = []
    for _ in range(arrays):
        studio = Studio(talkers, rng)
        examples += studio.views() if views else [studio.scene() for _ in range(SCENES_PER_ARRAY)]
    with path.with_suffix(".part").open("wb") as file:
        np.save(file, np.stack(examples))
    path.with_suffix(".part").replace(path)


class Studio:
    """Records random scenes with one random array."""

    def __init__(self, talkers: list[np.ndarray], rng: np.random.Generator) -> None:
        self.talkers, self.rng = talkers, rng
        self.array = world.random_array(rng)
        self.grid = DirectionGrid(self.array)
        low_hz = rng.uniform(0, 2500) * rng.integers(2)
        band_hz = [None, (0, 3880), (low_hz, low_hz + rng.uniform(1200, 5000))][rng.choice(3, p=[0.91, 0.05, 0.04])]
        self.framer = CovarianceFramer(self.grid, world.RATE_HZ, band_hz)
        self.lobes = self.framer.lobes()

    def scene(self) -> np.ndarray:
        rng = self.rng
        count = rng.choice(MAX_SOURCES + 1, p=[0.07, 0.36, 0.29, 0.19, 0.08, 0.01])
        kinds = rng.choice(list(world.KINDS), count, p=list(world.KINDS.values())).tolist()
        if count > 1 and rng.random() < 0.45:
            kinds = ["speech"] * count
        azimuths_deg = rng.uniform(0, 360, count)
        if count > 1 and rng.random() < 0.3:
            azimuths_deg[1] = azimuths_deg[0] + rng.uniform(15, 45)
        emitters = [
            world.random_emitter(world.random_signal(kind, SAMPLES, self.talkers, rng), kind, self.array, azimuth, rng)
            for kind, azimuth in zip(kinds, azimuths_deg, strict=True)
        ]
        if count > 1 and rng.random() < 0.12:
            emitters[1] = replace(emitters[1], level_db=rng.uniform(-20, -5))
        noisy = rng.random() < (0.4 if count == 1 else 0.15)
        snr_db = rng.triangular(8, 18, 50)
        if "claps" in kinds:  # a clap stands out, or it would be a rustle
            snr_db = rng.uniform(12, 45)
            emitters = [
                replace(e, level_db=e.level_db + 5 * (k == "claps")) for e, k in zip(emitters, kinds, strict=True)
            ]
        elif noisy:
            snr_db = rng.uniform(0 if "noise" in kinds else -10, 8)
        return self._example(self._record(emitters, world.random_room(rng), snr_db), emitters, kinds)

    def views(self) -> list[np.ndarray]:
        talker = self.talkers[self.rng.integers(len(self.talkers))][:SAMPLES]
        emitter = Emitter(talker, self.rng.uniform(0, 360), self.rng.uniform(0, 30), log_uniform(self.rng, 1, 3))
        clean = image(emitter, self.array.room_positions, None, world.RATE_HZ, self.rng)
        degraded = self._record([emitter], world.random_room(self.rng), self.rng.uniform(-5, 20))
        return [self._example(audio, [emitter], ["speech"]) for audio in (clean, degraded)]

    def _record(self, emitters: list[Emitter], room: Room | None, snr_db: float) -> np.ndarray:
        rng, faults = self.rng, world.random_faults(self.array, self.rng)
        microphones_m = self.array.room_positions + faults.offsets_m
        audio = world.random_background(microphones_m, not self.grid.circular, room, SAMPLES, rng) * 10 ** (
            -snr_db / 20
        )
        background = np.median(_loudness(audio))
        # A case bends each direction's sound in its own way.
        detour_m = rng.uniform(0, min(0.003, 0.04 * self.array.aperture_m)) * (rng.random() < 0.4)
        for emitter in emitters:
            heard = image(
                emitter, microphones_m + rng.normal(0, detour_m, microphones_m.shape), room, world.RATE_HZ, rng
            )
            audio += heard * (10 ** (emitter.level_db / 20) / sounding_rms(heard))
        if rng.random() < 0.35:
            audio += self._rustle(microphones_m, room, background, _loudness(audio))
        audio = faults.colour(audio, world.RATE_HZ)
        if rng.random() < 0.08:  # recorded or sent at a lower rate
            edge_hz = rng.uniform(3300, 7000)
            audio = shaped(audio, world.RATE_HZ, lambda f: np.clip((edge_hz - f) / 300, 0, 1))
            audio += log_uniform(rng, 1e-5, 1e-2) * audio.std() * rng.standard_normal(audio.shape, np.float32)
        if rng.random() < 0.04:
            limit = np.abs(audio).max() * rng.uniform(0.15, 0.7)
            audio = np.clip(audio, -limit, limit)
        if len(audio) > 4 and rng.random() < 0.03:
            audio[rng.integers(len(audio))] = 0
        return audio

    def _rustle(
        self, microphones_m: np.ndarray, room: Room | None, background: float, loudness: np.ndarray
    ) -> np.ndarray:
        """Small noises that nobody wants a bearing for: little above the background, or well below a recent sound."""
        rng, steps = self.rng, np.arange(len(loudness))
        signal = world.random_rustle(SAMPLES, rng)
        limit = (
            np.maximum.accumulate(loudness / LOUDEST_KEPT**steps) * LOUDEST_KEPT**steps * log_uniform(rng, 0.01, 0.4)
        )
        limit = np.maximum(limit, background * log_uniform(rng, 1, 80))
        if rng.random() < 0.3:  # the key that started the recording, or the device's pop
            signal = np.roll(signal, RUN_UP_STEPS * STEP + rng.integers(2 * STEP) - np.abs(signal).argmax())
            limit[:] = background * log_uniform(rng, 3, 300)
            signal[(RUN_UP_STEPS + 3) * STEP :] = 0
        emitter = Emitter(
            signal, rng.uniform(0, 360), rng.uniform(0, 40), log_uniform(rng, 0.4, 2) + self.array.aperture_m
        )
        heard = image(emitter, microphones_m, room, world.RATE_HZ, rng)
        return heard * np.sqrt(limit / (_loudness(heard).max() + 1e-20)).astype(np.float32).repeat(STEP)

    def _example(self, audio: np.ndarray, emitters: list[Emitter], kinds: list[str]) -> np.ndarray:
        muted = self.rng.integers(1, 20 * STEP) if self.rng.random() < 0.06 else 0  # devices open on digital silence
        audio = audio[:, RUN_UP_STEPS * STEP :]
        audio[:, :muted] = 0
        self.framer.restart()
        frames = [self.framer.push(part) for part in np.split(audio.astype(np.float32), 4, axis=1)]
        example = np.zeros((), EXAMPLE)
        example["maps"] = np.clip(np.rint(np.concatenate([f.maps for f in frames]) * MAP_SCALE), -127, 127)
        example["levels"] = np.concatenate([f.levels for f in frames])
        example["shape"], example["lobes"] = array_shape(self.grid), self.lobes
        example["cells"] = self.grid.reported_cells
        for index, (emitter, kind) in enumerate(zip(emitters, kinds, strict=True)):
            example["azimuths_deg"][:, index] = self._azimuths_deg(emitter)
            example["states"][:, index] = _states(emitter.signal, int(muted) // STEP, kind)
        return example

    def _azimuths_deg(self, emitter: Emitter) -> np.ndarray:
        ends = (RUN_UP_STEPS + 1 + np.arange(STEPS)) * STEP
        azimuths_deg = emitter.along(emitter.azimuth_deg, ends)
        if self.array.axis_deg is None:
            return azimuths_deg % 360
        if not self.array.has_height:  # a line hears only the angle to its axis
            return np.rad2deg(np.arccos(emitter.directions(ends) @ unit_vectors(self.array.axis_deg)))
        return (self.array.fold_deg(azimuths_deg) - self.array.axis_deg) % 360


def _loudness(audio: np.ndarray) -> np.ndarray:
    """Each step's power at the first microphone, weighted as the network's input is."""
    weighted = shaped(audio[0], world.RATE_HZ, lambda f: np.sqrt(np.interp(f, CELL_HZ, LOUDNESS, left=0)))
    return np.square(weighted).reshape(-1, STEP).mean(axis=1)


def _states(signal: np.ndarray, muted_steps: int, kind: str) -> np.ndarray:
    power = np.square(signal).reshape(-1, STEP).mean(axis=1)
    steps = np.arange(-RUN_UP_STEPS, STEPS)
    sounding, faint = (power > power.max() * share for share in (10**-2.3, 1e-4))
    if kind == "claps":  # in a stream's first moments it could be the device's pop
        sounding &= steps > 3
    if kind == "tone":  # only its onset tells where it is; `held_tones` keeps that bearing
        onsets = sounding & ~np.roll(sounding, 1) & (steps > muted_steps)
        sounding &= np.convolve(onsets, np.ones(6))[: len(steps)] > 0
        faint &= np.maximum.accumulate(onsets) | (muted_steps > 0)

    def since_s(flags: np.ndarray) -> np.ndarray:
        return (steps - np.maximum.accumulate(np.where(flags, steps, -1000))) * STEP_S

    due = since_s(sounding & (steps >= muted_steps)) <= HOLD_S
    allowed = (since_s(sounding) <= LEEWAY_S) | (since_s(faint) <= 0.2)
    return np.where(due, DUE, np.where(allowed, ALLOWED, ABSENT))[RUN_UP_STEPS:]
