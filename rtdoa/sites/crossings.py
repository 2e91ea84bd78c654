"""Where rays cross. A crossing has a place, and for each array a ray or -1.

A ray is compared with a place by the part of the direction that its array senses (see `arrays.coverage`). So a flat
array's poor elevation counts for little, and a line's cone and a plane's mirror image need no case of their own.
"""

from typing import NamedTuple

import numpy as np

from rtdoa.dsp.compiled import kernel, subroutine
from rtdoa.sites.rays import AGE_S, CONFIDENCE, HELD_S, SLOTS, SWING
from rtdoa.sites.site import Site

# A point's error, generously, as echoes give it long tails: for a sure source nearby, and more for each unit of
# doubt, and for each radian a second of swing.
SURE_ERROR, DOUBT_ERROR, SWING_ERROR = 0.015, 1.2, 0.1
DOUBLED_AT_M, OUTWARDS = 4.0, 0.45  # where echoes double its variance; what they add outwards, at the rim
RIM_POWER = 8  # so a plane's elevation counts only from about 30° up. A line has no rim to be pulled from
TAIL = 10.0  # the degrees of freedom of their t distribution
GATE, WIDE_GATE = 20.0, 90.0  # of a squared misfit
LEAST_REACH_M, NEAREST_M, HEIGHT_SPREAD_M = 6.0, 0.2, 0.15
MOST_CROSSINGS = 512


class Layout(NamedTuple):
    """A row for each array."""

    places_m: np.ndarray
    sensed: np.ndarray  # (3, 3): from a direction in the site's frame to its point
    reaches_m: np.ndarray  # how far it is taken to hear well
    rooms: np.ndarray

    @classmethod
    def of(cls, site: Site) -> Layout:
        places_m, arrays = np.array([s.at_m for s in site.stations]), [s.placed for s in site.stations]
        sensed = np.array([array.coverage.points(array.rotation) @ array.rotation.T for array in arrays])
        rooms = np.unique([station.entry.room for station in site.stations], return_inverse=True)[1]
        gaps_m = np.where(rooms[:, None] == rooms, np.linalg.norm(places_m[:, None] - places_m, axis=2), np.inf)
        return cls(places_m, sensed, np.maximum(LEAST_REACH_M, 1.3 * np.sort(gaps_m)[:, 1]), rooms)


@kernel
def precisions(rays: np.ndarray, sensed: np.ndarray) -> np.ndarray:
    """(rays, 3, 3): W = (S - k p p^T) / s^2, for the point p = S d. The error s grows with a ray's doubt and age."""
    result, point = np.zeros((len(rays), 3, 3)), np.empty(3)
    for ray in range(len(rays)):
        if rays[ray, AGE_S] <= HELD_S:
            own = sensed[ray // SLOTS]
            for a in range(3):
                point[a] = own[a, 0] * rays[ray, 0] + own[a, 1] * rays[ray, 1] + own[a, 2] * rays[ray, 2]
            variance = SURE_ERROR**2 + DOUBT_ERROR**2 * min(1 - rays[ray, CONFIDENCE], 0.2) ** 2
            variance += (rays[ray, SWING] * (SWING_ERROR + rays[ray, AGE_S])) ** 2
            radius2 = point[0] ** 2 + point[1] ** 2 + point[2] ** 2 + 1e-9
            outwards2 = OUTWARDS**2 * radius2**RIM_POWER * (own[0, 0] + own[1, 1] + own[2, 2] > 1.5)
            lessened = outwards2 / (variance + outwards2) / radius2
            for a in range(3):
                for b in range(3):
                    result[ray, a, b] = (own[a, b] - lessened * point[a] * point[b]) / variance
    return result


@kernel
def misfit(place: np.ndarray, origin: np.ndarray, ray: np.ndarray, precision: np.ndarray) -> float:
    """e^T W e, where e is the direction to the place less the ray's. It is less for a place far off."""
    distance, total = gap_m(place, origin) + 1e-9, 0.0
    for a in range(3):
        for b in range(3):
            along_a, along_b = (place[a] - origin[a]) / distance - ray[a], (place[b] - origin[b]) / distance - ray[b]
            total += along_a * precision[a, b] * along_b
    return total * _nearness(distance)


@subroutine
def _nearness(distance_m: float) -> float:
    return 1 / (1 + (distance_m / DOUBLED_AT_M) ** 2)


@kernel
def gap_m(one: np.ndarray, other: np.ndarray) -> float:
    return float(np.sqrt((one[0] - other[0]) ** 2 + (one[1] - other[1]) ** 2 + (one[2] - other[2]) ** 2))


@kernel
def find_crossings(rays: np.ndarray, weights: np.ndarray, layout: Layout) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Places, covariances and members. Each two rays start one, unless they are in one already, and others join it."""
    places, covariances = np.empty((MOST_CROSSINGS, 3)), np.empty((MOST_CROSSINGS, 3, 3))
    members, count = np.empty((MOST_CROSSINGS, len(layout.rooms)), np.int64), 0
    for one in range(len(rays)):
        for other in range(len(rays) if rays[one, AGE_S] == 0 else 0):
            first, second = one // SLOTS, other // SLOTS
            if first == second or layout.rooms[first] != layout.rooms[second] or count == MOST_CROSSINGS:
                continue
            if rays[other, AGE_S] > HELD_S or (rays[other, AGE_S] == 0 and other < one):
                continue
            place, own = places[count], members[count]
            own[:] = -1
            own[first], own[second] = one, other
            if _is_within(own, members[:count]):
                continue
            if not _seed(place, layout.places_m[first], rays[one], layout.places_m[second], rays[other]):
                continue
            if _grow(place, covariances[count], own, one, other, rays, weights, layout):
                count = _drop_within(places, covariances, members, count)
    return places[:count], covariances[:count], members[:count]


@subroutine
def _grow(
    place: np.ndarray,
    covariance: np.ndarray,
    members: np.ndarray,
    one: int,
    other: int,
    rays: np.ndarray,
    weights: np.ndarray,
    layout: Layout,
) -> bool:
    """Lets other arrays' rays join, first loosely. Gives whether the two that started it still fit."""
    shares = np.ones(len(members))
    fit(place, covariance, members, shares, rays, weights, layout)
    for gate in (WIDE_GATE, GATE):
        _gather(place, members, layout.rooms[one // SLOTS], gate, rays, weights, layout)
        if members[one // SLOTS] != one or members[other // SLOTS] != other:
            return False
        fit(place, covariance, members, shares, rays, weights, layout)
    return True


@subroutine
def _seed(place: np.ndarray, origin: np.ndarray, ray: np.ndarray, far_origin: np.ndarray, far_ray: np.ndarray) -> bool:
    """Midway between the rays where they come closest, if that is ahead of both. Facing rays meet half way."""
    pull, cosine, ahead, far_ahead = 0.003, 0.0, 0.0, 0.0
    for a in range(3):
        cosine += ray[a] * far_ray[a]
        ahead += ray[a] * (far_origin[a] - origin[a])
        far_ahead += far_ray[a] * (origin[a] - far_origin[a])
    ahead, far_ahead = ahead + pull * gap_m(origin, far_origin) / 2, far_ahead + pull * gap_m(origin, far_origin) / 2
    scale = (1 + pull) ** 2 - cosine**2
    along, far_along = (
        ((1 + pull) * ahead + cosine * far_ahead) / scale,
        ((1 + pull) * far_ahead + cosine * ahead) / scale,
    )
    for a in range(3):
        place[a] = (origin[a] + along * ray[a] + far_origin[a] + far_along * far_ray[a]) / 2
    return bool(min(along, far_along) > NEAREST_M)


@kernel
def fit(
    place: np.ndarray,
    covariance: np.ndarray,
    members: np.ndarray,
    shares: np.ndarray,
    rays: np.ndarray,
    weights: np.ndarray,
    layout: Layout,
) -> None:
    """Gauss-Newton on sum share (TAIL + 2) log(1 + misfit / TAIL), held to the place that it starts from.

    In height it is held firmly, as rising would lessen every miss in azimuth.
    """
    start, information, pull, work = place.copy(), np.empty((3, 3)), np.empty(3), np.empty((2, 3, 3))
    spread_m = layout.reaches_m[members.argmax()] / 2
    spreads_m = spread_m, spread_m, HEIGHT_SPREAD_M
    for _ in range(4):
        information[:] = 0
        for a in range(3):
            information[a, a] = 1 / spreads_m[a] ** 2
            pull[a] = information[a, a] * (start[a] - place[a])
        for station, ray in enumerate(members):
            if ray >= 0:
                origin = layout.places_m[station]
                share = shares[station] / (1 + misfit(place, origin, rays[ray], weights[ray]) / TAIL)
                share *= _nearness(gap_m(place, origin))
                _add_ray(information, pull, work, place, origin, rays[ray], weights[ray], share)
        _invert(information, covariance)
        for a in range(3):
            place[a] += covariance[a, 0] * pull[0] + covariance[a, 1] * pull[1] + covariance[a, 2] * pull[2]


@subroutine
def _add_ray(
    information: np.ndarray,
    pull: np.ndarray,
    work: np.ndarray,
    place: np.ndarray,
    origin: np.ndarray,
    ray: np.ndarray,
    precision: np.ndarray,
    share: float,
) -> None:
    """Adds J W J and -J W e, where J = (I - u u^T) / distance is how the direction u changes with the place."""
    distance, slope, weighted = max(gap_m(place, origin), NEAREST_M), work[0], work[1]
    for a in range(3):
        for b in range(3):
            slope[a, b] = ((a == b) - (place[a] - origin[a]) * (place[b] - origin[b]) / distance**2) / distance
    for a in range(3):
        for b in range(3):
            weighted[a, b] = (
                slope[a, 0] * precision[0, b] + slope[a, 1] * precision[1, b] + slope[a, 2] * precision[2, b]
            )
    for a in range(3):
        for b in range(3):
            pull[a] -= share * weighted[a, b] * ((place[b] - origin[b]) / distance - ray[b])
            for c in range(3):
                information[a, c] += share * weighted[a, b] * slope[b, c]


@subroutine
def _invert(matrix: np.ndarray, inverse: np.ndarray) -> None:
    """By cofactors."""
    for a in range(3):
        for b in range(3):
            c, d, e, f = (a + 1) % 3, (a + 2) % 3, (b + 1) % 3, (b + 2) % 3
            inverse[b, a] = matrix[c, e] * matrix[d, f] - matrix[c, f] * matrix[d, e]
    determinant = matrix[0, 0] * inverse[0, 0] + matrix[0, 1] * inverse[1, 0] + matrix[0, 2] * inverse[2, 0]
    for a in range(3):
        for b in range(3):
            inverse[a, b] /= determinant


@subroutine
def _gather(
    place: np.ndarray,
    members: np.ndarray,
    room: int,
    gate: float,
    rays: np.ndarray,
    weights: np.ndarray,
    layout: Layout,
) -> None:
    """Each array's best ray through the place. A fresh one is preferred, and a member stays while it fits."""
    for station in range(len(members)):
        origin, member, least = layout.places_m[station], members[station], gate
        members[station] = -1
        distance_m = gap_m(place, origin)
        if layout.rooms[station] != room or distance_m < NEAREST_M or distance_m > 3 * layout.reaches_m[station]:
            continue
        for ray in range(station * SLOTS, (station + 1) * SLOTS):
            if rays[ray, AGE_S] <= HELD_S:
                own = misfit(place, origin, rays[ray], weights[ray])
                cost = (ray != member) * min(own + 4 * rays[ray, AGE_S], 0.99 * gate)
                if own < gate and cost < least:
                    members[station], least = ray, cost


@subroutine
def _is_within(members: np.ndarray, others: np.ndarray) -> bool:
    for other in others:
        for station in range(len(members)):
            if members[station] >= 0 and members[station] != other[station]:
                break
        else:
            return True
    return False


@subroutine
def _drop_within(places: np.ndarray, covariances: np.ndarray, members: np.ndarray, newest: int) -> int:
    """Keeps the newest crossing, and drops those whose rays are all in it. Gives the count."""
    count = 0
    for crossing in range(newest + 1):
        if crossing == newest or not _is_within(members[crossing], members[newest : newest + 1]):
            for station in range(members.shape[1]):
                members[count, station] = members[crossing, station]
            for a in range(3):
                places[count, a] = places[crossing, a]
                for b in range(3):
                    covariances[count, a, b] = covariances[crossing, a, b]
            count += 1
    return count
