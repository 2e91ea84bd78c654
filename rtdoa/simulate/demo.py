"""The demo's room: talkers, claps and beeps around a faulty array, or a calibration's loudspeaker."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, lru_cache, partial

import numpy as np
from numpy.typing import ArrayLike

from rtdoa.arrays import layouts
from rtdoa.arrays.geometry import MicArray
from rtdoa.dsp.angles import rotation_about_z, unit_vectors
from rtdoa.imaging.camera_pose import CameraPose
from rtdoa.imaging.projections import Pinhole, looking_along
from rtdoa.simulate import sounds
from rtdoa.simulate.hand import Hand
from rtdoa.simulate.scene import Emitter, Faults, render, staged

DEVICE_NAME = "Demo room (simulated)"
RATE_HZ, LOOP_S, CAMERA_FOV_DEG = 16_000, 24, 116
ARRAY = MicArray.from_positions(layouts.ring(6, 0.0463), name="Demo ring of 6")
# A plug and a screw, which scatter sound as `Room.clutter` does, and turn with the array.
CASE = np.array([(0.11, -0.05, 0.0, 0.012), (-0.07, 0.1, -0.02, 0.009)])
# The sound, from and until (s), its azimuths along the way, and its elevation.
SCRIPT: list[tuple[sounds.Sound, float, float, list[float], float]] = [
    (sounds.speech, 0.3, 12.0, [40], 15),
    (sounds.speech, 2.5, 17.0, [130, 290], 10),
    (sounds.music, 8.0, 15.0, [335], 0),
    (sounds.claps, 14.5, 18.5, [100], 20),
    (partial(sounds.beeps, frequency_hz=1500), 19.0, 23.5, [205], 0),
]


class DemoScene:
    """`audio` is the scene, in a loop, until a loudspeaker takes its place."""

    def __init__(self, array: MicArray = ARRAY) -> None:
        self.array, self.channels, self._rng = array, max(array.channels) + 1, np.random.default_rng(3)
        self._faults = Faults.random(len(array), min(0.004, 0.04 * array.aperture_m), 3, 20, self._rng)
        self._loudspeaker: Callable[[int, int], np.ndarray] | None = None

    @cached_property
    def _scene(self) -> np.ndarray:
        """It takes most of a second, so it waits for the feed's thread."""
        emitters = []
        for sound, start_s, stop_s, path_deg, elevation_deg in SCRIPT:
            start, stop = round(start_s * RATE_HZ), round(stop_s * RATE_HZ)
            signal = np.pad(sound(stop - start, RATE_HZ, self._rng), (start, LOOP_S * RATE_HZ - stop))
            walk_deg = _along(np.arange(LOOP_S + 1), start_s, stop_s, path_deg)
            emitters.append(Emitter(signal, walk_deg if len(path_deg) > 1 else path_deg[0], elevation_deg))
        return self._heard(emitters, 0)

    def audio(self, position: int, frames: int) -> np.ndarray:
        loudspeaker = self._loudspeaker
        return loudspeaker(position, frames) if loudspeaker else looped(self._scene, position, frames)

    def truth_deg(self, time_s: float) -> list[float]:
        """The azimuths that the array should report."""
        return [azimuth_deg for azimuth_deg, _ in self._sounding_deg(time_s)]

    def truth_directions(self, time_s: float) -> np.ndarray:
        return unit_vectors(*np.reshape(self._sounding_deg(time_s), (-1, 2)).T)

    @cached_property
    def camera(self) -> Pinhole:
        start_deg, span_deg = self.array.coverage.span_deg
        return Pinhole(looking_along(unit_vectors(start_deg + min(span_deg / 2, 90), 8)), CAMERA_FOV_DEG, 16 / 9)

    @property
    def camera_pose(self) -> CameraPose:
        return CameraPose(self.camera.axes @ self.array.rotation, self.camera.fov_deg, self.camera.aspect)

    def _sounding_deg(self, time_s: float) -> list[tuple[float, float]]:
        return [
            (self.array.coverage.fold_deg(float(_along(time_s % LOOP_S, start_s, stop_s, path))), elevation_deg)
            for _, start_s, stop_s, path, elevation_deg in SCRIPT
            if start_s <= time_s % LOOP_S <= stop_s and self._loudspeaker is None
        ]

    def play_and_turn(self, cycle: np.ndarray, elevation_deg: float = 0.0, *, slow: bool = False) -> Hand:
        """A loudspeaker plays `cycle` over and over. The hand turns the array until that is where it is asked for."""
        hand, emitter = Hand(self._rng, slow=slow), Emitter(np.tile(cycle, 2), 0.0, elevation_deg, distance_m=1.2)

        @lru_cache(2)
        def heard(number: int) -> np.ndarray:
            return self._heard([emitter], -hand.advance(len(cycle) / RATE_HZ), number)[len(cycle) :]

        def audio(position: int, frames: int) -> np.ndarray:
            first, start = divmod(position, len(cycle))
            return np.concatenate([heard(first + n) for n in range((start + frames) // len(cycle) + 1)])[start:][
                :frames
            ]

        self._loudspeaker = audio
        return hand

    def speak_from(self, azimuth_deg: float) -> None:
        voice = Emitter(sounds.speech(4 * RATE_HZ, RATE_HZ, np.random.default_rng(0)), 0.0, distance_m=1.2)
        self._loudspeaker = partial(looped, self._heard([voice], -azimuth_deg))

    def resume(self) -> None:
        self._loudspeaker = None

    def _heard(self, emitters: list[Emitter], turn_deg: float, seed: int = 0) -> np.ndarray:
        turned = replace(self.array, turn_deg=self.array.turn_deg + turn_deg)
        emitters, room = staged(turned, emitters, 0.35)
        near = np.c_[CASE[:, :3] @ rotation_about_z(turn_deg).T, CASE[:, 3]].tolist()
        heard = render(
            turned,
            emitters,
            room=room and replace(room, clutter=tuple(map(tuple, near))),
            snr_db=25,
            faults=self._faults,
            seed=seed,
        )
        audio = np.zeros((len(heard), self.channels), np.float32)
        audio[:, self.array.channels] = heard
        return audio


def looped(loop: np.ndarray, position: int, frames: int) -> np.ndarray:
    return loop[np.arange(position, position + frames) % len(loop)]


def _along(time_s: ArrayLike, start_s: float, stop_s: float, path_deg: list[float]) -> np.ndarray:
    return np.interp(np.asarray(time_s), np.linspace(start_s, stop_s, len(path_deg)), path_deg)
