"""Simulated scenes as the network's labelled input, stored in shards."""

from pathlib import Path

import numpy as np

from rtdoa.arrays.geometry import MicArray
from rtdoa.arrays.grid import DirectionGrid
from rtdoa.dsp.frames import STEP_S, step_samples
from rtdoa.errors import RtdoaError
from rtdoa.features.bands import Bands
from rtdoa.features.extractor import LEVEL_KEPT, SETTING_CHANNELS, SOUND_CHANNELS, Extractor
from rtdoa.features.votes import SLOT_CHANNELS
from rtdoa.simulate.room import Place, Room
from rtdoa.simulate.scene import Emitter, image, sounding_rms
from rtdoa.simulate.sounds import log_uniform
from rtdoa.training import nuisances
from rtdoa.training.corpus import Corpus, Files
from rtdoa.training.random_arrays import Device, random_array, random_device
from rtdoa.training.world import MAX_SOURCES, RATES_HZ, STEADY_KINDS, Cast, Sound, Theme, random_place

STEPS, RUN_UP_STEPS = 80, 10  # the second are thrown away, so that a scene can open on a sound that is already ringing
SLOTS = 40  # fewer than in use, which is faster: the network treats every slot alike
SCENES_PER_ARRAY, ARRAYS_PER_SHARD = 4, 100
HOLD_S, LEEWAY_S = 0.68, 0.9  # a source is due until the first, and allowed until the second, after it last sounded
BYTE_SCALE = 32  # channels are stored as bytes
ABSENT, ALLOWED, DUE = 0, 1, 2
AUDIBLE_SHARE = 0.2  # of some band's power, or else a source is masked, and nobody could find it
FAINT_RUSTLE = 20.0  # in power over the background


def example_type(bands: int) -> np.dtype:
    """The first axis of every field is the step."""
    return np.dtype(
        [
            ("closeness", "u1", (STEPS, SLOTS, bands)),
            ("sounds", "i1", (STEPS, bands, SOUND_CHANNELS)),
            ("slots", "i1", (STEPS, SLOTS, SLOT_CHANNELS)),
            ("places", "f4", (STEPS, SLOTS, 3)),  # each slot's point, in spacings
            ("setting", "f4", (1, bands, SETTING_CHANNELS)),  # zero for the bands that the scene lacks
            ("spacing", "f4", (1,)),
            ("dimensions", "i1", (1,)),
            ("truths", "f4", (STEPS, MAX_SOURCES + 1, 3)),  # each source's point, in spacings. The last is a rustle
            ("states", "i1", (STEPS, MAX_SOURCES + 1)),
            ("shares", "f4", (STEPS, MAX_SOURCES + 1)),  # of the power
            ("speech", "?", (1, MAX_SOURCES + 1)),
        ],
        align=True,
    )


def write_shard(path: Path, seed: list[int], arrays: int, theme: Theme, voices: Files, others: Files) -> None:
    rng, rate_hz = np.random.default_rng(seed), RATES_HZ[theme]
    corpus = Corpus(voices, others, 2 + arrays // 2, rate_hz, rng)
    widest = len(Bands(MicArray.from_positions([[0.0, 0.0], [0.1, 0.0]]), rate_hz))
    examples = np.zeros((arrays, SCENES_PER_ARRAY), example_type(widest))
    for group in examples:
        studio = Studio(corpus, theme, rng)
        for example in group:
            studio.record(example)
    with path.with_suffix(".part").open("wb") as file:
        np.save(file, examples.ravel())
    path.with_suffix(".part").replace(path)


class Studio:
    """Records random scenes with one random array."""

    def __init__(self, corpus: Corpus, theme: Theme, rng: np.random.Generator) -> None:
        rate_hz = RATES_HZ[theme]
        self.rate_hz, self.rng, self.step = rate_hz, rng, step_samples(rate_hz)
        self.samples = (RUN_UP_STEPS + STEPS) * self.step
        while True:
            low_hz = rng.uniform(0, 2500) * rng.integers(2)
            bands_hz = [None, (0, 3880), (low_hz, low_hz + rng.uniform(1200, 5000))]
            try:
                self.array, self.cased = random_array(rng)
                self.grid = DirectionGrid(self.array)
                self.extractor = Extractor(self.grid, rate_hz, bands_hz[rng.choice(3, p=[0.94, 0.03, 0.03])], SLOTS)
            except RtdoaError:  # such as a band that so wide an array does not hear
                continue
            if len(self.grid) >= SLOTS and (
                rate_hz == 16_000 or (len(self.array) <= 8 and self.array.aperture_m < 0.5)
            ):
                break
        self.cast = Cast(self.array, corpus, self.samples, theme, rng)

    def record(self, example: np.ndarray) -> None:
        rng, place = self.rng, random_place(self.array, self.rng)
        device, cast = random_device(self.array, self.cased, rng), self.cast.draw(place)
        audio = nuisances.background(device.real, place, self.samples, self.rate_hz, rng)
        audio *= 10 ** (-self._snr_db(cast) / 20)
        quiet = self._powers(audio)
        images = [self._image(sound, device, place) for sound in cast]
        if rng.random() < 0.3:
            rustle, heard, allowed = self._rustle(device, place, quiet)
            audio += heard
            example["truths"][:, -1], example["states"][:, -1] = self._truths(rustle, device), ALLOWED * allowed
        if rng.random() < (0.05 if isinstance(place, Room) else 0.5):
            audio += log_uniform(rng, 0.1, 3) * nuisances.wind(audio.shape, self.rate_hz, rng)
        audio = sum(images, audio)
        muted = rng.integers(1, 20 * self.step) if rng.random() < 0.06 else 0  # devices open on digital silence
        everything = self._powers(audio)
        for index, (sound, heard) in enumerate(zip(cast, images, strict=True)):
            own = self._powers(heard)
            audible = (own > AUDIBLE_SHARE * everything).any(axis=1)
            example["truths"][:, index] = self._truths(sound.emitter, device)
            example["states"][:, index] = self._states(sound, audible, int(muted) // self.step, place)
            example["shares"][:, index] = _running(own.sum(axis=1)) / _running(everything.sum(axis=1))
            example["speech"][:, index] = sound.kind == "speech"
        audio = nuisances.mistreat(device.faults.colour(audio, self.rate_hz), self.rate_hz, rng)
        audio = audio[:, RUN_UP_STEPS * self.step :]
        audio[:, :muted] = 0
        self._store_input(audio.astype(np.float32), example)

    def _snr_db(self, cast: list[Sound]) -> float:
        rng, kinds = self.rng, {sound.kind for sound in cast}
        if "claps" in kinds:  # a clap stands out, or it would be a rustle
            return rng.uniform(10, 45)
        if rng.random() < (0.4 if len(cast) == 1 else 0.15):
            return rng.uniform(0 if kinds.intersection(STEADY_KINDS) else -10, 8)
        return rng.triangular(8, 18, 50) if rng.random() < 0.96 else rng.uniform(50, 80)

    def _image(self, sound: Sound, device: Device, place: Place) -> np.ndarray:
        heard = image(sound.emitter, device.real, place, self.rate_hz, self.rng)
        return heard * np.float32(10 ** (sound.emitter.level_db / 20) / sounding_rms(heard[0]))

    def _rustle(self, device: Device, place: Place, quiet: np.ndarray) -> tuple[Emitter, np.ndarray, np.ndarray]:
        """Small noises. Nobody wants a bearing for one that barely clears the background; a louder one may have it."""
        rng, loudness = self.rng, np.minimum(1, self.extractor.bands.centres_hz[::4] / 1000) ** 2
        signal = nuisances.rustle(self.samples, self.rate_hz, rng)
        if opening := rng.random() < 0.25:  # the key that started the recording, or the device's pop
            signal = np.roll(signal, RUN_UP_STEPS * self.step + rng.integers(2 * self.step) - np.abs(signal).argmax())
            signal[(RUN_UP_STEPS + 3) * self.step :] = 0
        emitter = Emitter(signal, *self.cast.direction_deg(), log_uniform(rng, 0.4, 2) + self.array.aperture_m)
        heard = image(emitter, device.real, place, self.rate_hz, rng)
        rises = self._powers(heard) @ loudness / np.median(quiet @ loudness)
        gain = log_uniform(rng, 1, 3000) / (rises.max() + 1e-20)
        allowed = _since_s(gain * rises > FAINT_RUSTLE) <= LEEWAY_S
        return emitter, heard * np.float32(gain**0.5), allowed[RUN_UP_STEPS:] & (not opening)

    def _powers(self, audio: np.ndarray) -> np.ndarray:
        """(steps, groups of four bands), at the first microphone."""
        bands = self.extractor.bands
        bands.stft.restart()
        power = np.square(np.abs(bands.stft.push(audio[:1])[0, :, : bands.edges[-1]]))
        return np.add.reduceat(power.reshape(-1, 3, power.shape[1]).sum(axis=1), bands.edges[:-1:4], axis=1) + 1e-20

    def _truths(self, emitter: Emitter, device: Device) -> np.ndarray:
        """Where a plane hears a source: further out, if a case makes it sound larger."""
        ends, grid = (RUN_UP_STEPS + 1 + np.arange(STEPS)) * self.step, self.grid
        points = grid.coverage.points(emitter.directions(ends) @ self.array.rotation)
        if grid.coverage.dimensions < 3:
            rim = np.linalg.norm(grid.points, axis=1).max()
            points *= np.minimum(device.stretch, rim / (np.linalg.norm(points, axis=1, keepdims=True) + 1e-9))
        return points / grid.spacing

    def _states(self, sound: Sound, audible: np.ndarray, muted_steps: int, place: Place) -> np.ndarray:
        power = np.square(sound.emitter.signal).reshape(-1, self.step).mean(axis=1)
        steps = np.arange(-RUN_UP_STEPS, STEPS)
        sounding, faint = (power > power.max() * share for share in (10**-2.3, 1e-4))
        due = sounding & (steps >= muted_steps) & (_since_s(audible) < 1.0)
        if sound.kind == "claps":  # in a stream's first moments it could be the device's pop
            due &= steps > 3
        if sound.kind == "tone" and isinstance(place, Room):  # only a sharp onset tells where it is
            due &= _since_s((np.roll(power, 2) < 1e-3 * power) & (power > 0.5 * power.max()) & (steps > 2)) < 0.25
        allowed = (_since_s(sounding) <= LEEWAY_S) | (_since_s(faint) <= 0.2)
        return np.where(_since_s(due) <= HOLD_S, DUE, np.where(allowed, ALLOWED, ABSENT))[RUN_UP_STEPS:]

    def _store_input(self, audio: np.ndarray, example: np.ndarray) -> None:
        self.extractor.restart()
        features, bands, grid = self.extractor.push(audio), len(self.extractor.bands), self.grid
        example["closeness"][..., :bands] = 255 * features.votes.closeness + 0.5
        example["sounds"][:, :bands] = np.rint(BYTE_SCALE * features.sounds)
        example["slots"] = np.rint(BYTE_SCALE * features.votes.slots).clip(-127, 127)
        example["places"] = features.votes.places
        example["setting"][:, :bands] = self.extractor.setting
        example["spacing"], example["dimensions"] = grid.spacing, grid.coverage.dimensions


def _since_s(flags: np.ndarray) -> np.ndarray:
    steps = np.arange(len(flags))
    return (steps - np.maximum.accumulate(np.where(flags, steps, -1000))) * STEP_S


def _running(power: np.ndarray) -> np.ndarray:
    """As the extractor averages the power, from the end of the run-up."""
    return np.convolve(power[RUN_UP_STEPS:], float(LEVEL_KEPT) ** np.arange(STEPS))[:STEPS]
