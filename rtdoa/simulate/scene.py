"""Sources in a room, as heard by an array."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from rtdoa.arrays.geometry import MicArray
from rtdoa.dsp import fft
from rtdoa.dsp.angles import unit_vectors
from rtdoa.simulate.room import Place, Room, diffuse_field, early_response, lead_s
from rtdoa.simulate.sounds import shaped

CLEAR_APERTURES = 4.0  # from an array's centre, where a wave is nearly plane
WAYPOINT_S, REFLECTIONS_WHILE_MOVING = 0.128, 14


@dataclass(frozen=True, eq=False)
class Emitter:
    """A sound and where it comes from. Several angles or distances are a path, walked at an even pace."""

    signal: np.ndarray
    azimuth_deg: float | np.ndarray
    elevation_deg: float | np.ndarray = 0.0
    distance_m: float | np.ndarray = 1.5
    level_db: float = 0.0
    echo: float = 1.0  # below 1 for a source that aims at the array, above for one that faces away

    def along(self, path: float | np.ndarray, samples: np.ndarray) -> np.ndarray:
        points = np.atleast_1d(path)
        return np.interp(samples, np.linspace(0, len(self.signal), len(points)), points)

    def directions(self, samples: np.ndarray) -> np.ndarray:
        return unit_vectors(self.along(self.azimuth_deg, samples), self.along(self.elevation_deg, samples))


@dataclass(frozen=True, eq=False)
class Faults:
    """How a real array differs from its drawing. Each field has a row for each microphone."""

    offsets_m: np.ndarray
    gains_db: np.ndarray  # at frequencies evenly spaced from 0 to 8 kHz
    phases_deg: np.ndarray  # the same

    @classmethod
    def random(cls, count: int, offset_m: float, gain_db: float, phase_deg: float, rng: np.random.Generator) -> Faults:
        """Each microphone is `offset_m` out of place; gain and phase wander over frequency within the given limits."""
        offsets = rng.standard_normal((count, 3))
        offsets *= offset_m / np.linalg.norm(offsets, axis=1, keepdims=True)
        return cls(offsets, rng.uniform(-gain_db, gain_db, (count, 3)), rng.uniform(-phase_deg, phase_deg, (count, 3)))

    def misplaced(self, array: MicArray) -> MicArray:
        """Only microphones in open air can be out of place."""
        return array if array.ambisonics or array.body else replace(array, positions=array.positions + self.offsets_m)

    def colour(self, audio: np.ndarray, rate_hz: int) -> np.ndarray:
        logarithms = self.gains_db * np.log(10) / 20 + 1j * np.deg2rad(self.phases_deg)
        knots_hz = np.linspace(0, 8000, logarithms.shape[1])
        return shaped(audio, rate_hz, lambda f: np.array([np.interp(f, knots_hz, row) for row in np.exp(logarithms)]))


def convolve(signal: np.ndarray, responses: np.ndarray) -> np.ndarray:
    """The full convolution along the last axis."""
    samples = signal.shape[-1] + responses.shape[-1] - 1
    length = fft.fast_length_from(samples)
    return scipy.fft.irfft(scipy.fft.rfft(signal, length) * scipy.fft.rfft(responses, length), length)[..., :samples]


def image(emitter: Emitter, array: MicArray, room: Place, rate_hz: int, rng: np.random.Generator) -> np.ndarray:
    """One emitter as heard at the microphones, (microphones, samples). Its direct sound has the signal's level."""
    signal, hop = emitter.signal.astype(np.float32), round(WAYPOINT_S * rate_hz)
    moving = max(map(np.size, (emitter.azimuth_deg, emitter.elevation_deg, emitter.distance_m))) > 1
    waypoints = np.arange(0, len(signal) + hop, hop) if moving else np.zeros(1, int)
    directions, distances_m = emitter.directions(waypoints), emitter.along(emitter.distance_m, waypoints)
    if room is not None:
        distances_m = np.minimum(distances_m, room.reach_m(directions))
    fewer = {"most": REFLECTIONS_WHILE_MOVING} if moving else {}
    early = [
        early_response(room, array, at, rate_hz, emitter.echo, **fewer) for at in directions * distances_m[:, None]
    ]
    response = np.zeros_like(early[0]) if moving else early[0]
    if isinstance(room, Room):
        field = diffuse_field(array, max(response.shape[1], round(0.8 * room.rt60_s * rate_hz)), rate_hz, rng)
        tail = emitter.echo * room.tail(field, float(distances_m.mean()), lead_s(array), rate_hz)
        response = tail + np.pad(response, [(0, 0), (0, tail.shape[1] - response.shape[1])])
    heard = convolve(signal, response)[:, : len(signal)]
    if moving:
        fade, padded = np.hanning(2 * hop + 1)[:-1].astype(np.float32), np.pad(signal, (hop, 2 * hop))
        walked = np.zeros((len(array), len(padded) + early[0].shape[1]), np.float32)
        for start, response in zip(waypoints, early, strict=True):
            piece = convolve(padded[start : start + 2 * hop] * fade, response)
            walked[:, start : start + piece.shape[1]] += piece
        heard += walked[:, hop : hop + len(signal)]
    return heard


def sounding_rms(audio: np.ndarray) -> float:
    """The level of (..., samples) while it sounds, whatever its pauses."""
    usable = audio.shape[-1] // 512 * 512
    power = np.square(audio[..., :usable]).reshape(-1, usable // 512, 512).mean(axis=(0, 2))
    return float(np.sqrt(power[power >= 0.01 * power.max()].mean())) or 1.0


def staged(array: MicArray, emitters: list[Emitter], rt60_s: float) -> tuple[list[Emitter], Room | None]:
    """The emitters well clear of the array, in a room that has grown with it. No RT60 means no room."""
    scale, room = max(1.0, CLEAR_APERTURES * array.aperture_m / Emitter.distance_m), Room(rt60_s)
    (x, y, z), (at_x, at_y, at_z) = (np.multiply(scale, sizes_m).tolist() for sizes_m in (room.size_m, room.array_at_m))
    room = replace(room, size_m=(x, y, z), array_at_m=(at_x, at_y, at_z))
    return [replace(emitter, distance_m=scale * emitter.distance_m) for emitter in emitters], room if rt60_s else None


def render(
    array: MicArray,
    emitters: list[Emitter],
    *,
    rate_hz: int = 16_000,
    room: Place = None,
    snr_db: float = 30.0,
    faults: Faults | None = None,
    seed: int = 0,
) -> np.ndarray:
    """Audio (samples, microphones) at about -26 dBFS a source, in diffuse noise `snr_db` below that."""
    rng, samples = np.random.default_rng(seed), len(emitters[0].signal)
    if faults is not None:
        array = faults.misplaced(array)
    ambience = shaped(diffuse_field(array, samples, rate_hz, rng), rate_hz, lambda f: 1 / np.hypot(1, f / 400))
    audio = (ambience / ambience.std() + 0.05 * rng.standard_normal(ambience.shape, np.float32)) * 10 ** (-snr_db / 20)
    for emitter in emitters:
        heard = image(emitter, array, room, rate_hz, rng)
        audio += heard * (10 ** (emitter.level_db / 20) / sounding_rms(heard))
    if faults is not None:
        audio = faults.colour(audio, rate_hz)
    return np.ascontiguousarray(0.05 * audio.T, np.float32)
