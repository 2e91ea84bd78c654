"""From a walk to a site, or to the reason why the walk will not do."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from rtdoa.dsp.angles import wrap_deg
from rtdoa.errors import RtdoaError
from rtdoa.sessions.recording import Recording
from rtdoa.sites.recordings import Heard, Tell, find_clocks, heard_in
from rtdoa.sites.site import CLOSEST_M, Site, Station
from rtdoa.sites.survey.adjustment import Adjusted, Ranges, adjust
from rtdoa.sites.survey.ranges import further_s
from rtdoa.sites.survey.search import rough_poses
from rtdoa.sites.survey.walk import INSTRUCTIONS, Poses, Walk, walk_in

MOST_MISFIT_DEG, MOST_TURN_DOUBT_DEG, MOST_PLACE_DOUBT = 7.0, 2.5, 0.055  # the last, of the arrays' spread
LEAST_LEVEL_CHANGE_DB, MOST_SWAY_DEG = 4.0, 6.0
CLEARLY_NEARER_DEG = 10.0


class Survey(NamedTuple):
    site: Site
    place_doubt_m: float  # the largest standard deviations
    turn_doubt_deg: float


def check_survey(draft: Site, distance_m: float) -> None:
    if not CLOSEST_M <= distance_m <= 100:
        raise RtdoaError(f"The distance is in metres, from {CLOSEST_M} to 100, not {distance_m:g}.")
    if len({station.entry.room for station in draft.stations}) > 1:
        raise RtdoaError("A survey covers one room.", "List only that room's arrays.")
    for station in draft.stations if len(draft.stations) == 2 else ():
        if station.array.coverage.axis_deg is not None and not station.entry.at:
            raise _mirrored(station)


def survey_recordings(draft: Site, recordings: Sequence[Recording], distance_m: float, tell: Tell) -> Survey:
    """`distance_m` is between the first two arrays, seen from above."""
    check_survey(draft, distance_m)
    clocks = find_clocks(draft, recordings, tell)
    walk = walk_in(draft, heard_in(recordings, clocks, tell))
    later_s, weights = further_s(recordings, clocks, walk.steps[-1] + 1)
    return _survey(draft, walk, distance_m, Ranges(draft.stations[0].array.sound_speed_m_s * later_s, weights))


def survey_bearings(draft: Site, heard: Iterable[Heard], distance_m: float) -> Survey:
    """With no audio, which is less exact."""
    check_survey(draft, distance_m)
    return _survey(draft, walk_in(draft, heard), distance_m, None)


def _survey(draft: Site, walk: Walk, distance_m: float, ranges: Ranges | None) -> Survey:
    """The draft keeps its heights and, if it has them, the first array's place and the direction of the second."""
    first, second = (complex(*station.at_m[:2]) for station in draft.stations[:2])
    way = (second - first) / abs(second - first) if second != first and draft.stations[1].entry.at else 1
    found = _of_two(draft, way, walk, distance_m) if len(draft.stations) == 2 else _of_more(walk, distance_m, ranges)
    entries = [
        msgspec.structs.replace(
            station.entry,
            at=(round(place.real, 3) + 0.0, round(place.imag, 3) + 0.0, float(station.at_m[2])),
            turn=round(float(np.angle(turn * way, deg=True)) % 360, 1),
        )
        for station, place, turn in zip(
            draft.stations, (first + way * found.poses.places).tolist(), found.poses.turns, strict=True
        )
    ]
    site = draft.with_entries(entries)
    site.check_places()
    return Survey(site, found.place_doubt_m, found.turn_doubt_deg)


def _of_two(draft: Site, way: complex, walk: Walk, distance_m: float) -> Adjusted:
    """Any two bearings cross, whatever the turns. But on the line between two arrays, each points at the other."""
    mean = np.sum(walk.weights * walk.bearings, axis=0)
    offs_deg = np.angle(walk.bearings / mean, deg=True)
    sway_deg = np.median(np.abs(offs_deg - np.median(offs_deg, axis=0)), axis=0).max()
    change_db = np.ptp(np.quantile(walk.levels_db[:, 0] - walk.levels_db[:, 1], [0.1, 0.9]))
    if sway_deg > MOST_SWAY_DEG or change_db < LEAST_LEVEL_CHANGE_DB:
        raise RtdoaError("The voice did not move along the line between the two arrays.", INSTRUCTIONS)
    towards = np.exp(1j * (np.angle(mean) + np.deg2rad(np.median(offs_deg, axis=0))))
    turns = list(map(_turn, draft.stations, (way, -way), towards, strict=True))
    return Adjusted(Poses(np.array([0j, distance_m]), np.array(turns) / way), 0.0, max(sway_deg, 1.0), sway_deg)


def _turn(station: Station, way: complex, heard: complex) -> complex:
    """Of an array that hears the other one, which lies that `way`. A line hears the same if that is behind it."""
    if (axis_deg := station.array.coverage.axis_deg) is None:
        return way / heard
    turns = way / np.array([heard, np.exp(2j * np.deg2rad(axis_deg)) / heard])
    offs_deg = np.abs(wrap_deg(np.angle(turns, deg=True) - station.entry.turn))
    if np.ptp(offs_deg) < CLEARLY_NEARER_DEG < abs(np.angle(turns[0] / turns[1], deg=True)):
        raise _mirrored(station)
    return complex(turns[offs_deg.argmin()])


def _of_more(walk: Walk, distance_m: float, ranges: Ranges | None) -> Adjusted:
    found = adjust(walk, *rough_poses(walk, distance_m), ranges)
    spread_m = np.abs(found.poses.places).max()
    if not (found.turn_doubt_deg < MOST_TURN_DOUBT_DEG and found.place_doubt_m < MOST_PLACE_DOUBT * spread_m):
        raise RtdoaError("The walk covered too little of the room to fix the arrays.", INSTRUCTIONS)
    if found.misfit_deg > MOST_MISFIT_DEG:
        raise RtdoaError(
            "The arrays' bearings do not fit one walker at that distance.",
            f"Check the distance, and that no array is upside down. {INSTRUCTIONS}",
        )
    return found


def _mirrored(station: Station) -> RtdoaError:
    return RtdoaError(
        f"{station.name} cannot tell whether the other array is before or behind it.",
        "Give --site a draft with its rough `at` and `turn`, and let it face the other array, or add a third.",
    )
