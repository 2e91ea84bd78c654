"""Rough poses from bearings alone, with nothing known beforehand."""

import numpy as np
from scipy.optimize import least_squares

from rtdoa.errors import RtdoaError
from rtdoa.sites.survey.walk import Poses, Walk

NOISE_RAD, ECHOING_M = 0.05, 2.0
GRID_DEG, STARTS, GRID_MOMENTS = 12, 10, 60


def rough_poses(walk: Walk, distance_m: float) -> tuple[Poses, np.ndarray]:
    """The best of several starts, and the talker's places. A walk among three arrays fits their mirror image as well,
    with each place that is near an array moved to the far side; the levels tell which is right."""
    fits = []
    for start in _starts(walk):
        fit = least_squares(
            lambda terms: _misses(walk, Poses.of(terms, 1))[0].ravel(),
            start,
            loss="cauchy",
            f_scale=NOISE_RAD,
            max_nfev=25,
        )
        poses = Poses.of(fit.x, 1)
        poses, talker = poses._replace(places=distance_m * poses.places), distance_m * _misses(walk, poses)[1]
        fits.append((fit.cost * _level_misfit_db(walk, np.abs(talker[:, None] - poses.places)) ** 2, poses, talker))
    return min(fits, key=lambda fit: fit[0])[1:]


def _misses(walk: Walk, poses: Poses) -> tuple[np.ndarray, np.ndarray]:
    """The weighted angles by which the rays miss each moment's best place, and those places."""
    places, rays = poses.places[..., None, :], walk.bearings * poses.turns[..., None, :]
    talker = _crossing(places, rays, walk.weights)
    for _ in range(2):  # a far array's line counts for less, so that it is angles that are made small
        talker = _crossing(places, rays, walk.weights / (np.abs(talker[..., None] - places) ** 2 + 0.01))
    return np.sqrt(walk.weights) * np.angle((talker[..., None] - places) * rays.conj()), talker


def _crossing(places: np.ndarray, rays: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The z that minimises sum w Im((z - place) / ray)^2."""
    total, skew = 1.0001 * weights.sum(axis=-1) + 1e-9, np.sum(weights * rays**2, axis=-1)
    pull = np.sum(weights * (places - rays**2 * places.conj()), axis=-1)
    return (total * pull + skew * pull.conj()) / (total**2 - np.abs(skew) ** 2)


def _starts(walk: Walk) -> list[np.ndarray]:
    """Every two turns of the first two arrays place the walk, and the walk places each other array."""
    both = np.flatnonzero(walk.weights[:, :2].all(axis=1))
    if len(both) < GRID_MOMENTS:
        raise RtdoaError("The first two arrays seldom heard the voice together.", "List two neighbours first.")
    few = walk.at(both[np.linspace(0, len(both) - 1, GRID_MOMENTS).astype(int)])
    turns = np.exp(1j * np.deg2rad(np.mgrid[0:360:GRID_DEG, 0:360:GRID_DEG].reshape(2, -1).T))
    rays = few.bearings[:, :2] * turns[:, None]
    talker = _crossing(np.array([0, 1]), rays, np.ones(2))
    sureness = np.abs((rays[..., 0] / rays[..., 1]).imag) / (1 + np.abs(talker - 0.5) ** 2)
    others = [_resect(talker, few.bearings[:, a], sureness * few.weights[:, a]) for a in range(2, len(few.weights.T))]
    places, more_turns = np.transpose(others, (1, 2, 0))
    poses = Poses(np.c_[np.tile([0, 1], (len(turns), 1)), places], np.c_[turns, more_turns])
    costs = np.log1p((_misses(few, poses)[0] / (2 * NOISE_RAD)) ** 2).sum(axis=(1, 2))
    kept: list[int] = []
    for index in costs.argsort():
        if len(kept) < STARTS and all(np.abs(turns[index] - turns[other]).max() > 0.4 for other in kept):
            kept.append(index)
    return [Poses(poses.places[index], poses.turns[index]).terms for index in kept]


def _resect(talker: np.ndarray, bearings: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An array's place and turn. Im((r z - q) / bearing) = 0 is linear in r = 1 / turn and q = r place."""
    ahead, back = talker * bearings.conj(), -bearings.conj() + 0 * talker
    rows = np.stack([ahead.imag, ahead.real, back.imag, back.real], axis=-1) * weights[..., None]
    r, q = np.ascontiguousarray(np.linalg.eigh(rows.mT @ rows).eigenvectors[..., 0]).view(complex).T
    r = r + 1e-12
    side = np.where(np.sum(weights * (r[:, None] * ahead + q[:, None] * back).real, axis=1) < 0, -1, 1)
    return q / r, side * np.abs(r) / r


def _level_misfit_db(walk: Walk, distances_m: np.ndarray) -> float:
    """What is left of the levels, less each array's gain, each moment's loudness and the fall with distance."""
    heard = walk.weights > 0
    left_db = heard * (walk.levels_db - 10 * np.log10(1 / (distances_m**2 + 0.25) + ECHOING_M**-2))
    for axis in (0, 1, 0, 1):
        left_db -= heard * left_db.sum(axis, keepdims=True) / heard.sum(axis, keepdims=True)
    return float(left_db[heard].std()) + 0.1
