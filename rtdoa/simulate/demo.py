"""The demo's room: talkers, claps and beeps around a slightly faulty array, or a calibration's loudspeaker."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from rtdoa.arrays import layouts
from rtdoa.arrays.geometry import MicArray
from rtdoa.simulate import sounds
from rtdoa.simulate.scene import Emitter, Faults, render, staged

DEVICE_NAME = "Demo room (simulated)"
RATE_HZ, LOOP_S = 16_000, 24
ARRAY = MicArray.from_positions(layouts.ring(6, 0.0463), name="Demo ring of 6")
# The sound, from and until (s), its azimuths along the way, and its elevation.
SCRIPT: list[tuple[sounds.Sound, float, float, list[float], float]] = [
    (sounds.speech, 0.3, 12.0, [40], 15),
    (sounds.speech, 2.5, 17.0, [130, 290], 10),
    (sounds.music, 8.0, 15.0, [335], 0),
    (sounds.claps, 14.5, 18.5, [100], 20),
    (partial(sounds.beeps, frequency_hz=1500), 19.0, 23.5, [205], 0),
]


class DemoScene:
    """`audio` is the scene, in a loop, until `turn_to` puts a loudspeaker in its place."""

    def __init__(self, array: MicArray = ARRAY) -> None:
        self.array, self.channels, self._rng = array, max(array.channels) + 1, np.random.default_rng(3)
        self._faults = Faults.random(len(array), min(0.002, 0.02 * array.aperture_m), 2, 10, self._rng)
        self._loudspeaker: np.ndarray | None = None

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
        loop = self._scene if (loudspeaker := self._loudspeaker) is None else loudspeaker
        return loop[np.arange(position, position + frames) % len(loop)]

    def truth_deg(self, time_s: float) -> list[float]:
        """The azimuths that the array should report."""
        time_s %= LOOP_S
        on = [
            _along(time_s, start_s, stop_s, path)
            for _, start_s, stop_s, path, _ in SCRIPT
            if start_s <= time_s <= stop_s
        ]
        return self.array.coverage.fold_deg(np.array(on)).tolist() if self._loudspeaker is None else []

    def turn_to(self, azimuth_deg: float, signal: np.ndarray) -> None:
        """Turns the array until a loudspeaker at room azimuth 0, playing `signal` in a loop, is at `azimuth_deg`."""
        self._loudspeaker = self._heard([Emitter(signal, 0.0, distance_m=1.2)], -azimuth_deg)

    def speak_from(self, azimuth_deg: float) -> None:
        self.turn_to(azimuth_deg, sounds.speech(4 * RATE_HZ, RATE_HZ, np.random.default_rng(0)))

    def resume(self) -> None:
        self._loudspeaker = None

    def _heard(self, emitters: list[Emitter], turn_deg: float) -> np.ndarray:
        turned = replace(self.array, turn_deg=self.array.turn_deg + turn_deg)
        emitters, room = staged(turned, emitters, 0.35)
        heard = render(turned, emitters, room=room, snr_db=25, faults=self._faults)
        audio = np.zeros((len(heard), self.channels), np.float32)
        audio[:, self.array.channels] = heard
        return audio


def _along(time_s: ArrayLike, start_s: float, stop_s: float, path_deg: list[float]) -> np.ndarray:
    return np.interp(np.asarray(time_s), np.linspace(start_s, stop_s, len(path_deg)), path_deg)
