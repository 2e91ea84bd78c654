"""Which crossings are sources, and which are ghosts, where unrelated rays happen to meet.

A ray belongs to one source at most, and a source needs two rays. Belief propagation weighs all the crossings that
want a ray against each other, so where two pairings fit alike, neither is sure.
"""

import numpy as np

from rtdoa.dsp.compiled import kernel, subroutine
from rtdoa.sites.crossings import HEIGHT_SPREAD_M, TAIL, Layout, find_crossings, fit, gap_m, misfit, precisions
from rtdoa.sites.rays import AGE_S, CONFIDENCE, SPEECH, affinity

MATCH_ODDS = 40.0  # for a ray that points straight at a source, against one that has another cause
HEARD_SHARE, STALE_S, STALE_SHARE = 0.6, 0.1, 0.03  # how often an array within reach reports one; what a held ray keeps
NEWCOMERS_M2 = 0.03  # the density of sources where none is known
USUAL = 0.35  # the variance of most places, against what the rays' generous errors give
LEAST_CHANCE, ROUNDS = 0.05, 12
# The columns of what is found: its place, its covariance, and the chances that it is there, and that it is a voice.
PLACE, XX, XY, YY, ZZ, CHANCE, VOICE = 0, 3, 4, 5, 6, 7, 8


@kernel
def find_sources(
    rays: np.ndarray, products: np.ndarray, layout: Layout, working: np.ndarray, known: np.ndarray
) -> np.ndarray:
    """`known` has a row for each place where a source is expected: x, y, its variance, and its weight."""
    weights = precisions(rays, layout.sensed)
    places, covariances, members = find_crossings(rays, weights, layout)
    priors, odds = np.empty(len(places)), np.zeros(members.shape)
    for c in range(len(places)):
        priors[c] = _prior(places[c], covariances[c], known)
        priors[c] *= _weigh(odds[c], places[c], members[c], rays, products, weights, layout, working)
    chances, shares = _propagate(priors, odds, members, len(rays))
    found, count = np.empty((len(places), VOICE + 1)), 0
    for c in range(len(places)):
        if chances[c] > LEAST_CHANCE:
            place, spread, row = places[c], covariances[c], found[count]
            fit(place, spread, members[c], shares[c], rays, weights, layout)
            row[PLACE], row[PLACE + 1], row[PLACE + 2] = place[0], place[1], place[2]
            row[XX], row[XY], row[YY] = USUAL * spread[0, 0], USUAL * spread[0, 1], USUAL * spread[1, 1]
            row[ZZ] = USUAL / max(1 / spread[2, 2] - 1 / HEIGHT_SPREAD_M**2, 1e-6)  # by the rays alone
            fresh, voice, total = 0.0, 0.0, 1e-9
            for station, ray in enumerate(members[c]):
                if ray >= 0:
                    fresh = max(fresh, shares[c, station] * (rays[ray, AGE_S] == 0))
                    voice, total = voice + shares[c, station] * rays[ray, SPEECH], total + shares[c, station]
            row[CHANCE], row[VOICE] = chances[c] * fresh, voice / total
            count += 1
    return found[:count]


@subroutine
def _prior(place: np.ndarray, covariance: np.ndarray, known: np.ndarray) -> float:
    """The density of sources at the place, times the area that the rays leave open."""
    density, own = NEWCOMERS_M2, (covariance[0, 0] + covariance[1, 1]) / 2
    for row in known:
        variance = row[2] + own
        density += row[3] * np.exp(-((place[0] - row[0]) ** 2 + (place[1] - row[1]) ** 2) / (2 * variance)) / variance
    return float(density * 2 * np.pi * np.sqrt(max(covariance[0, 0] * covariance[1, 1] - covariance[0, 1] ** 2, 0)))


@subroutine
def _weigh(
    odds: np.ndarray,
    place: np.ndarray,
    members: np.ndarray,
    rays: np.ndarray,
    products: np.ndarray,
    weights: np.ndarray,
    layout: Layout,
    working: np.ndarray,
) -> float:
    """Fills in what each ray says for a source here. Gives the chance that no array at all would report one."""
    unheard, room = 1.0, layout.rooms[members.argmax()]
    for station in range(len(members)):
        origin, ray = layout.places_m[station], members[station]
        heard = HEARD_SHARE / (1 + (gap_m(place, origin) / layout.reaches_m[station]) ** 4)
        unheard *= 1 - heard * (working[station] and layout.rooms[station] == room)
        if ray >= 0:
            likeness = -np.inf
            for other in members:
                if other >= 0 and other != ray:
                    likeness = max(likeness, affinity(rays, products, ray, other))
            aim = (1 + misfit(place, origin, rays[ray], weights[ray]) / TAIL) ** (-(TAIL + 2) / 2)
            fresh = STALE_SHARE + (1 - STALE_SHARE) * np.exp(-rays[ray, AGE_S] / STALE_S)
            odds[station] = (
                MATCH_ODDS * heard / (1 - heard) * rays[ray, CONFIDENCE] * aim * fresh * np.exp(likeness / 2)
            )
    return unheard


@subroutine
def _propagate(priors: np.ndarray, odds: np.ndarray, members: np.ndarray, rays: int) -> tuple[np.ndarray, np.ndarray]:
    """Each crossing's chance and, if it is a source, the chance that each of its rays is its own.

    With q = a ray's odds / (1 + the other crossings' claims on it), a crossing's odds are its prior times the sum, over
    every two or more of its rays, of the product of their q.
    """
    claims, totals, free = np.zeros(odds.shape), np.zeros(rays), np.zeros(odds.shape[1])
    chances, shares = np.zeros(len(priors)), np.zeros(odds.shape)
    for _ in range(ROUNDS):
        for c in range(len(priors)):
            for station, ray in enumerate(members[c]):
                free[station] = odds[c, station] / (1 + max(totals[ray] - claims[c, station], 0))
            for station, ray in enumerate(members[c]):
                if ray >= 0:
                    one, several = _sums_without(free, station)
                    whole = several + free[station] * (one + several)
                    chances[c] = priors[c] * whole / (1 + priors[c] * whole)
                    shares[c, station] = 1 - several / (whole + 1e-300)
                    claim = priors[c] * odds[c, station] * (one + several) / (1 + priors[c] * several)
                    claim = np.sqrt(claim * claims[c, station]) if claims[c, station] else claim  # damped
                    totals[ray], claims[c, station] = totals[ray] + claim - claims[c, station], claim
    return chances, shares


@subroutine
def _sums_without(values: np.ndarray, left_out: int) -> tuple[float, float]:
    """The sum of the other values, and of the products of every two or more of them."""
    one, several = 0.0, 0.0
    for index in range(len(values)):
        if index != left_out:
            one, several = one + values[index], several + values[index] * (one + several)
    return one, several
