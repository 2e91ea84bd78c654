"""The range of places and sources that the live network is trained on."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from rtdoa.arrays.geometry import MicArray
from rtdoa.dsp.angles import angles_deg, unit_vectors
from rtdoa.simulate import sounds
from rtdoa.simulate.room import Outdoors, Place, Room
from rtdoa.simulate.scene import Emitter
from rtdoa.simulate.sounds import log_uniform, pick, shaped
from rtdoa.training.corpus import Corpus

MAX_SOURCES = 5
COUNTS = {0: 6, 1: 33, 2: 33, 3: 17, 4: 7, 5: 4}
OTHER_KINDS = {"recorded": 36, "noise": 12, "motor": 12, "calls": 8, "bursts": 5, "claps": 7, "chirps": 8, "music": 3}
OTHER_KINDS |= {"tone": 6, "beeps": 3}
STEADY_KINDS = ("noise", "motor")
Theme = Literal["anything", "treble", "machines", "stereo"]  # what a shard has more of, as it is hard and would be rare
RATES_HZ: dict[Theme, int] = {"anything": 16_000, "treble": 48_000, "machines": 16_000, "stereo": 16_000}


@dataclass(frozen=True)
class Sound:
    emitter: Emitter
    kind: str


def random_place(array: MicArray, rng: np.random.Generator) -> Place:
    if rng.random() < (0.13 if array.aperture_m < 0.35 else 0.4 if array.aperture_m < 1.2 else 0.75):
        height_m = rng.uniform(0.3, 2) + array.aperture_m / 2 * array.coverage.has_height
        return Outdoors(height_m, rng.uniform(0.2, 0.9), rng.uniform(0.5, 1)) if rng.random() < 0.8 else None
    span_m = log_uniform(rng, 3.2, 13) + 3 * array.aperture_m
    size = np.array([span_m, span_m * rng.uniform(0.6, 1.3), rng.uniform(2.3, 2.8 + 0.3 * span_m)])
    size[2] += array.aperture_m * array.coverage.has_height
    height_m = rng.choice([rng.uniform(0.7, 1.6), size[2] * rng.uniform(0.35, 0.55), 0.1], p=[0.64, 0.32, 0.04])
    margin = 0.2 if rng.random() < 0.7 else 0.42
    at = np.r_[size[:2] * rng.uniform(margin, 1 - margin, 2), height_m]
    at[2] = size[2] - 0.1 if array.tilt_deg == 180 else at[2] + array.aperture_m / 2 * array.coverage.has_height
    if rng.random() < 0.25:
        wall = rng.integers(2)
        at[wall] = log_uniform(rng, 0.08, 0.7) + array.aperture_m / 2
        at[1 - wall] = min(at[1 - wall], log_uniform(rng, 0.3, 6) + array.aperture_m / 2)
    things = unit_vectors(rng.uniform(0, 360, 6), rng.uniform(-40, 40, 6))
    things *= rng.uniform(0.1, 0.9, (6, 1)) + array.aperture_m
    bare = rng.random() < 0.3  # as an image-source simulation is, and nearly so a bare concrete room
    return Room(
        rt60_s=min(1.6, log_uniform(rng, 0.17, 1.0) * (span_m / 5) ** 0.5),
        size_m=tuple(size),
        array_at_m=tuple(at),
        hardness=tuple(rng.uniform(0.6 + 0.35 * bare, 1.3 - 0.15 * bare, 6)),
        scattering=rng.uniform(0, 0.05 if bare else 0.5),
        treble=1.0 if bare else rng.uniform(0.45, 1.1),
        table_m=log_uniform(rng, 0.005, 0.15) if not (bare or array.tilt_deg) and rng.random() < 0.35 else None,
        clutter=() if bare else tuple(map(tuple, np.c_[things, rng.normal(0, rng.uniform(0, 0.17), 6)])),
    )


def random_colour(
    signal: np.ndarray, rate_hz: int, spread_db: float, band_share: float, rng: np.random.Generator
) -> np.ndarray:
    """A bumpy equaliser and, in `band_share` of the cases, a steep band-pass."""
    knots_hz, gains = np.geomspace(60, 20_000, 12), 10 ** (rng.normal(0, spread_db, 12) / 20)
    low_hz, high_hz = 45.0, 24_000.0
    if rng.random() < band_share:
        low_hz = rng.uniform(100, 0.37 * rate_hz) * rng.choice([0.15, 1], p=[0.4, 0.6])
        high_hz = low_hz + log_uniform(rng, 700, 6000)
        if rng.random() < 0.2:
            low_hz, high_hz = 50, rng.uniform(250, 700)

    def gain(frequencies_hz: np.ndarray) -> np.ndarray:
        edges = np.minimum(frequencies_hz / low_hz, high_hz / (frequencies_hz + 1))
        return np.interp(frequencies_hz, knots_hz, gains) * np.clip(edges, 0.1, 1) ** 10

    return shaped(signal.astype(np.float32), rate_hz, gain)


class Cast:
    """Draws the sources of scenes for one array."""

    def __init__(self, array: MicArray, corpus: Corpus, samples: int, theme: Theme, rng: np.random.Generator) -> None:
        self.array, self.corpus, self.samples, self.theme, self.rng = array, corpus, samples, theme, rng
        self.rate_hz = RATES_HZ[theme]

    def draw(self, place: Place) -> list[Sound]:
        rng = self.rng
        if self.theme == "machines" and self.array.aperture_m < 0.3:
            return self._among_machines(place)
        if self.theme == "stereo" and self.array.aperture_m < 0.5 and rng.random() < 0.4:
            return self._stereo(place)
        count = min(pick(rng, COUNTS), 2 if len(self.array) == 2 or self.array.aperture_m > 1.2 else MAX_SOURCES)
        speech_share = rng.choice([1.0, 0.5, 0.15], p=[0.4, 0.4, 0.2] if isinstance(place, Room) else [0.1, 0.3, 0.6])
        if self.theme == "treble" and count and rng.random() < 0.45:
            return [self._in_the_treble(place) for _ in range(min(count, int(rng.integers(1, 3))))]
        kinds = ["speech" if rng.random() < speech_share else pick(rng, OTHER_KINDS) for _ in range(count)]
        if count > 1 and speech_share == 0.5:
            kinds[:2] = "speech", pick(rng, OTHER_KINDS)
        emitters = [self._emitter(self._signal(kind), kind, place) for kind in kinds]
        if count > 1:
            emitters[1] = self._beside(emitters[0], emitters[1], place)
            if rng.random() < 0.04 and kinds[0] in ("speech", "recorded"):  # one signal from two loudspeakers
                first, second, kinds[1] = emitters[0], emitters[1], kinds[0]
                signal = np.roll(first.signal, round(rng.choice([0, rng.uniform(0, 0.003)]) * self.rate_hz))
                emitters[1] = replace(second, signal=signal, level_db=first.level_db, distance_m=first.distance_m)
            elif rng.random() < (0.35 if kinds[1] != "speech" else 0.12):
                emitters[1] = replace(emitters[1], level_db=rng.uniform(-18, 12))
        return list(map(Sound, emitters, kinds, strict=True))

    def _among_machines(self, place: Place) -> list[Sound]:
        """Mostly a talker, and one or two other sounds that are about as loud, and often on the robot itself."""
        rng, near = self.rng, self.rng.random() < 0.6
        cast = [Sound(self._emitter(self._signal("speech"), "speech", place), "speech")] * (rng.random() < 0.85)
        for _ in range(rng.integers(1, 3)):
            kind = pick(rng, {"recorded": 5, "motor": 3, "noise": 2, "calls": 0.01 if near else 3})
            emitter = replace(self._emitter(self._signal(kind), kind, place), level_db=rng.normal(-1, 4))
            if near:
                emitter = replace(emitter, azimuth_deg=rng.uniform(0, 360), elevation_deg=rng.uniform(-60, 10))
                emitter = replace(emitter, distance_m=log_uniform(rng, 0.12, 0.4) + self.array.aperture_m / 2)
            cast.append(Sound(emitter, kind))
        return cast

    def _stereo(self, place: Place) -> list[Sound]:
        """One signal from two loudspeakers, about equally far. Long waves seem to come from between them."""
        rng, kind = self.rng, pick(self.rng, {"speech": 6, "recorded": 2, "music": 1, "noise": 1})
        first = self._emitter(self._signal(kind), kind, place)
        azimuth_deg, elevation_deg = float(np.ravel(first.azimuth_deg)[0]), rng.normal(5, 8)
        azimuths_deg = azimuth_deg + np.array([0, rng.uniform(30, 110)])
        reach_m = place.reach_m(unit_vectors(azimuths_deg, elevation_deg)).min() if place else np.inf
        first = replace(first, elevation_deg=elevation_deg, distance_m=min(first.distance_m, reach_m))
        late = np.roll(first.signal, round(rng.choice([0, rng.exponential(0.0005)]) * self.rate_hz))
        second = replace(first, signal=late, level_db=first.level_db + rng.normal(0, 1))
        return [Sound(replace(e, azimuth_deg=a), kind) for e, a in zip((first, second), azimuths_deg, strict=True)]

    def _in_the_treble(self, place: Place) -> Sound:
        """A leak, an insect or a small bird."""
        rng, kind = self.rng, pick(self.rng, {"noise": 3, "bursts": 1, "chirps": 4, "recorded": 1})
        low_hz = rng.uniform(6000, 16_000)
        high_hz, signal = min(low_hz + log_uniform(rng, 1000, 8000), 21_000), self._signal(kind, banded=False)
        if kind == "chirps":
            signal = sounds.chirps(self.samples, self.rate_hz, rng, (low_hz, high_hz))
        signal = shaped(
            signal, self.rate_hz, lambda f: np.clip(np.minimum(f / low_hz, high_hz / (f + 1)), 0.5, 1) ** 24
        )
        return Sound(self._emitter(signal, kind, place), kind)

    def _signal(self, kind: str, *, banded: bool = True) -> np.ndarray:
        rng, samples, rate_hz = self.rng, self.samples, self.rate_hz
        if kind == "speech":
            dullness = rng.uniform(-0.3, 0.8)  # people, above all from behind or afar, have less treble than a studio's
            signal = shaped(self.corpus.speech(samples), rate_hz, lambda f: np.hypot(1, f / 600) ** -dullness)
            signal = random_colour(signal, rate_hz, 3.5, 0.01, rng)
        elif kind == "recorded":
            signal = random_colour(self.corpus.recorded(samples), rate_hz, 4, 0.1 * banded, rng)
        else:
            signal = sounds.SOUNDS[kind](samples, rate_hz, rng)
            if kind in (*STEADY_KINDS, "bursts"):
                signal = random_colour(signal, rate_hz, 4, 0.3 * banded, rng)
        duration_s, time_s = samples / rate_hz, np.arange(samples, dtype=np.float32) / rate_hz
        gate, ramp_s = np.ones(samples, np.float32), log_uniform(rng, 1e-4, 0.02)
        ramp_s = rng.uniform(0.05, 1.0) if rng.random() < 0.15 else ramp_s
        if rng.random() < (0.8 if kind == "tone" else 0.42):
            gate *= np.clip((time_s - rng.uniform(0.1, 0.65) * duration_s) / ramp_s, 0, 1)
        if rng.random() < 0.3:
            stop_s, pause_s = rng.uniform(0.25, 0.8) * duration_s, rng.uniform(0.8, 4)
            gate *= np.clip(np.maximum(stop_s - time_s, time_s - stop_s - pause_s) / ramp_s, 0, 1)
        return signal.astype(np.float32) * gate

    def _emitter(self, signal: np.ndarray, kind: str, place: Place) -> Emitter:
        rng, aperture_m = self.rng, self.array.aperture_m
        distance_m = log_uniform(rng, 0.7, 3.5) if rng.random() < 0.9 else rng.uniform(0.25, 0.7)
        if kind in (*STEADY_KINDS, "recorded") and rng.random() < 0.18:  # a robot's own motor
            distance_m = log_uniform(rng, 0.12, 0.4)
        distance_m = max(distance_m, aperture_m * rng.uniform(0.8, 3))
        if not isinstance(place, Room) and rng.random() < 0.85:
            distance_m = log_uniform(rng, 3, 40) + aperture_m * rng.uniform(2, 20)
        for _ in range(20):
            azimuth_deg, elevation_deg = self.direction_deg()
            if self._fits(place, azimuth_deg, elevation_deg, distance_m):
                break
        emitter = Emitter(signal, azimuth_deg, elevation_deg, distance_m, rng.normal(0, 3), log_uniform(rng, 0.55, 1.3))
        if kind == "tone" or rng.random() > 0.17:
            return emitter
        pace_deg_s = rng.choice([-1, 1]) * rng.uniform(4, 45) + np.cumsum(rng.normal(0, rng.uniform(0, 6), 12))
        path_deg = np.cumsum(pace_deg_s) * self.samples / self.rate_hz / 12
        if rng.random() < 0.2:  # over the top
            return replace(emitter, elevation_deg=np.clip(rng.uniform(50, 130) + path_deg - path_deg.mean(), 0, 180))
        return replace(emitter, azimuth_deg=azimuth_deg + path_deg)

    def direction_deg(self) -> tuple[float, float]:
        """Often near the level, as people are, and otherwise anywhere that the array reports."""
        rng, coverage = self.rng, self.array.coverage
        level_share = 0.85 if coverage.dimensions == 1 else 0.62 if self.array.aperture_m > 1.2 else 0.42
        if rng.random() < level_share:
            direction = unit_vectors(rng.uniform(0, 360), rng.normal(4, 7) if rng.random() < 0.8 else 0)
        elif rng.random() < 0.45 or coverage.dimensions == 1:
            direction = unit_vectors(rng.uniform(0, 360), rng.uniform(-25 if coverage.has_height else 0, 40))
        else:
            direction = unit_vectors(rng.uniform(0, 360), np.rad2deg(np.arcsin(rng.uniform(-1, 1))))
            direction = unit_vectors(rng.uniform(0, 360), rng.uniform(55, 90)) if rng.random() < 0.2 else direction
        if coverage.dimensions == 2 and rng.random() < 0.85:
            direction = coverage.directions(coverage.points(direction @ self.array.rotation)) @ self.array.rotation.T
        azimuth_deg, elevation_deg = angles_deg(direction)
        return float(azimuth_deg), float(elevation_deg)

    def _beside(self, first: Emitter, second: Emitter, place: Place) -> Emitter:
        """Often in one of the places that are hard to tell from the first: next to it, above it, or opposite."""
        rng, azimuth_deg, elevation_deg = self.rng, np.ravel(first.azimuth_deg)[0], np.ravel(first.elevation_deg)[0]
        way = pick(rng, {"anywhere": 55, "next": 24, "above": 16 * self.array.coverage.has_height, "opposite": 6})
        if way == "next":
            azimuth_deg, elevation_deg = azimuth_deg + log_uniform(rng, 11, 45), elevation_deg + rng.normal(0, 4)
        elif way == "above":
            elevation_deg += rng.choice([-1, 1]) * rng.uniform(18, 60)
        elif way == "opposite":
            azimuth_deg += 180 + rng.normal(0, 8)
        if way == "anywhere" or not self._fits(place, azimuth_deg, elevation_deg, float(np.mean(second.distance_m))):
            return second
        return replace(second, azimuth_deg=float(azimuth_deg), elevation_deg=float(elevation_deg))

    def _fits(self, place: Place, azimuth_deg: float, elevation_deg: float, distance_m: float) -> bool:
        least_m = min(distance_m, max(0.6, 0.4 * distance_m, self.array.aperture_m))
        return place is None or bool(place.reach_m(unit_vectors(azimuth_deg, elevation_deg)) >= least_m)
