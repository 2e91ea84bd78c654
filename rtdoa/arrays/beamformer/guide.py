"""From reports to what the separator must know: which directions may sound in which frames."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rtdoa.arrays.beamformer.aperture import APART_DEG, Aperture
from rtdoa.errors import RtdoaError
from rtdoa.report import Report, Source, turned

REACH_S = 1.5  # a talker among others is noticed late, and lost at times


class Place(NamedTuple):
    """A source that moves, or that the array turns past, has several, one after another."""

    source: Source
    sounding: np.ndarray  # for each frame
    is_voice: bool


def fixed_direction(azimuth_deg: float, elevation_deg: float = 0.0) -> Source:
    """A target that no tracked source stands behind. It is taken for a voice."""
    if not (abs(azimuth_deg) <= 360 and abs(elevation_deg) <= 90):
        raise RtdoaError(f"Azimuths run to 360, and elevations from -90 to 90, not {azimuth_deg:g}:{elevation_deg:g}.")
    return Source(-1, azimuth_deg % 360, elevation_deg, 1.0, speech=1.0)


def in_own_frame(report: Report, fixed: Source | None = None) -> list[Source]:
    """All that sounds, wanted or not, as the array itself hears it. `fixed` comes first."""
    heard = replace(report, sources=[fixed, *report.sources]) if fixed else report
    heard = turned(heard, -report.heading) if report.heading else heard
    return heard.sources + heard.unwanted


def places(reports: Sequence[Report], frames_s: np.ndarray, aperture: Aperture, fixed: Source | None) -> list[Place]:
    """`fixed` is a direction that may always sound. It takes the place of any source that is there."""
    sightings: dict[int, list[tuple[float, Source]]] = defaultdict(list)
    for report in reports:
        sources = in_own_frame(report, fixed)
        for source in sources:
            if not fixed or source is sources[0] or aperture.apart_deg(source, sources[0]) > APART_DEG:
                sightings[source.id].append((report.time, source))
    return [place for own in sightings.values() for place in _of_one_source(own, frames_s, aperture)]


def _of_one_source(sightings: list[tuple[float, Source]], frames_s: np.ndarray, aperture: Aperture) -> list[Place]:
    times_s, sources = np.array([time_s for time_s, _ in sightings]), [source for _, source in sightings]
    points = np.array([aperture.array.coverage.point_at(each.azimuth, each.elevation or 0.0) for each in sources])
    distances_deg = np.rad2deg(np.linalg.norm(points[:, None] - points, axis=2))
    nearest = np.abs(frames_s[:, None] - times_s).argmin(axis=1)
    reached, left, found = np.abs(frames_s - times_s[nearest]) <= REACH_S, np.ones(len(sources), bool), []
    is_voice = bool(np.mean([source.speech or 0 for source in sources]) >= 0.5)
    while left.any():  # the most crowded direction first, so that a still talker's stray bearings do not split them
        centre = np.argmax(np.maximum(APART_DEG - distances_deg, 0) @ left * left)
        members = left & (distances_deg[centre] <= APART_DEG)
        found.append(Place(sources[centre], members[nearest] & reached, is_voice))
        left &= ~members
    return [place for place in found if place.sounding.any()]
