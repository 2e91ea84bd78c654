"""Simulated sound at a site, and the demo's."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from rtdoa.dsp.angles import angles_deg
from rtdoa.simulate import sounds
from rtdoa.simulate.room import Room
from rtdoa.simulate.scene import Emitter, render
from rtdoa.sites.site import Entry, Site, SiteFile, Station

RATE_HZ, DEMO_S = 16_000, 20
MARGIN_M, ECHOING_M, POINTS_A_SECOND = 1.0, 2.0, 8  # to the walls; where echoes are as loud as the direct sound
MOUTH_M = 0.5  # above the arrays, unless a height is given


class PlacedSound(NamedTuple):
    signal: np.ndarray
    path_m: np.ndarray  # (places, 3), walked with an equal time for each leg

    def at_m(self, shares: np.ndarray) -> np.ndarray:
        """Where it is, so far through the scene."""
        return np.transpose([np.interp(shares, np.linspace(0, 1, len(axis)), axis) for axis in self.path_m.T])


@dataclass(frozen=True)
class SiteScene:
    site: Site
    sounds: list[PlacedSound]
    rt60_s: float = 0.3
    snr_db: float = 25.0
    rate_hz: int = RATE_HZ
    seed: int = 0

    def render(self) -> list[np.ndarray]:
        """(samples, channels) for each array, all in one room that is just large enough."""
        all_m = np.concatenate([[station.at_m for station in self.site.stations], *(s.path_m for s in self.sounds)])
        corner_m, size_m = all_m.min(axis=0) - MARGIN_M, np.ptp(all_m, axis=0) + 2 * MARGIN_M
        heard = []
        for seed, station in enumerate(self.site.stations, self.seed * len(self.site.stations)):
            room = Room(self.rt60_s, tuple(size_m), tuple(station.at_m - corner_m)) if self.rt60_s else None
            emitters = [self._emitter(sound, station) for sound in self.sounds]
            heard.append(np.zeros((len(emitters[0].signal), max(station.array.channels) + 1), np.float32))
            own = render(station.placed, emitters, rate_hz=self.rate_hz, room=room, snr_db=self.snr_db, seed=seed)
            heard[-1][:, station.array.channels] = own
        return heard

    def _emitter(self, sound: PlacedSound, station: Station) -> Emitter:
        count = round(POINTS_A_SECOND * len(sound.signal) / self.rate_hz) if len(sound.path_m) > 1 else 1
        ways_m = sound.at_m(np.linspace(0, 1, count)) - station.at_m
        distances_m = np.maximum(np.linalg.norm(ways_m, axis=1), 0.1 + station.array.aperture_m)
        (azimuths_deg, elevations_deg), gains = angles_deg(ways_m), np.hypot(1 / distances_m, 1 / ECHOING_M)
        samples, points = np.arange(len(sound.signal)), np.linspace(0, len(sound.signal), count)
        sent = samples - np.interp(samples, points, distances_m) / station.array.sound_speed_m_s * self.rate_hz
        signal = np.interp(samples, points, gains) * scipy.ndimage.map_coordinates(sound.signal, [sent])
        level_db = 20 * np.log10(gains.mean())
        return Emitter(signal, np.unwrap(azimuths_deg, period=360), elevations_deg, distances_m, level_db)


def demo_site() -> Site:
    poses = {"Window": ((1.0, 1.1, 1.0), 20), "Door": ((5.4, 1.3, 1.0), 135), "Shelf": ((3.0, 4.9, 1.0), 260)}
    return Site.of(SiteFile(tuple(Entry("respeaker-usb", at, turn, name) for name, (at, turn) in poses.items())))


def demo_scene() -> SiteScene:
    """One talker stays, and another walks a round."""
    rng, time_s = np.random.default_rng(3), np.arange(DEMO_S * RATE_HZ) / RATE_HZ
    staying, walking = (sounds.speech(len(time_s), RATE_HZ, rng) for _ in range(2))
    round_m = np.c_[[4.6, 4.2, 2.9, 1.7, 3.4, 3.7, 4.6], [2.2, 3.6, 3.9, 3.4, 3.2, 1.6, 2.2], [1.6] * 7]
    stays = PlacedSound(staying * (time_s < 14), np.array([[2.2, 1.9, 1.3]]))
    return SiteScene(demo_site(), [stays, PlacedSound(walking * (time_s > 2), round_m)])
