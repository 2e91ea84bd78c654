"""The poses and the walker's path, fitted together to the bearings and to any times of arrival."""

from typing import NamedTuple

import numpy as np
import scipy.ndimage
import scipy.sparse

from rtdoa.dsp.frames import STEP_S
from rtdoa.sites.survey.walk import Poses, Walk

BEARING_RAD, RANGES_M = 0.06, (0.3, 0.03)  # the errors to expect; of a range first loosely, as the start is rough
SWERVE_M_S2, RISE_M, RISE_SPREAD_M, DRIFT_M = 2.0, 0.5, 0.25, 1.0  # the priors: a mouth is above the arrays
ROUNDS, DAMPING, NUDGE = 40, 20.0, 1e-6
STRAYED_M = 0.35
LAG_STEPS = 3  # of a walker's bearing behind the sound
UNRELATED_S = 0.3  # errors so far apart are taken to be their own


class Adjusted(NamedTuple):
    poses: Poses
    place_doubt_m: float  # the largest standard deviations
    turn_doubt_deg: float
    misfit_deg: float  # the bearings' median


class Ranges(NamedTuple):
    further_m: np.ndarray  # (steps, A - 1): than from the first array, but for a constant and a drift
    weights: np.ndarray


def adjust(walk: Walk, poses: Poses, talker: np.ndarray, ranges: Ranges | None) -> Adjusted:
    problem = _Problem(walk, poses, ranges)
    terms, count, posed = problem.start(talker), len(poses.turns), len(poses.terms)
    for range_m in np.geomspace(*RANGES_M, ROUNDS):  # Gauss-Newton on Cauchy's loss, by reweighting
        residuals, slopes = problem.residuals(terms, range_m), problem.slopes(terms, range_m)
        weighted = slopes.T * (1 / (1 + residuals**2))
        information = (weighted @ slopes).toarray()
        terms = terms - np.linalg.solve(information + DAMPING * np.eye(len(terms)), weighted @ residuals)
    information *= np.median(np.diff(walk.steps)) * STEP_S / UNRELATED_S
    doubts = np.sqrt(np.diag(np.linalg.inv(information + 1e-6 * np.eye(len(terms))))[:posed])
    heard = walk.weights.ravel() > 0
    misses_rad = BEARING_RAD * residuals[: heard.size][heard] / np.sqrt(walk.weights.ravel()[heard])
    return Adjusted(
        Poses.of(terms[:posed], abs(poses.places[1])),
        float(np.hypot(*doubts[count:].reshape(2, -1)).max()),
        float(np.rad2deg(doubts[:count].max())),
        float(np.rad2deg(np.median(np.abs(misses_rad)))),
    )


class _Problem:
    """Its terms are the poses', each array's depth below the mouth, each range's constant and drift, and the path."""

    def __init__(self, walk: Walk, poses: Poses, ranges: Ranges | None) -> None:
        self._walk, self._poses, (moments, count) = walk, poses, walk.bearings.shape
        heard_at = np.maximum(walk.steps - LAG_STEPS, 0)
        measured = np.array(ranges)[:, heard_at] if ranges else np.zeros((2, moments, count - 1))
        self._further_m, self._clearness = measured[0], measured[1]
        self._times = np.interp(walk.steps, walk.steps[[0, -1]], [-1, 1])[:, None]
        self._ends = np.cumsum([len(poses.terms), count, count - 1, count - 1])
        own, near = scipy.sparse.eye(moments), scipy.sparse.diags([1.0] * 3, [0, 1, 2], (moments - 2, moments))
        blocks = [scipy.sparse.kron(own, np.ones((rows, 2))) for rows in (count, count - 1)]
        self._of_path = scipy.sparse.vstack([*blocks, scipy.sparse.kron(near, np.ones((2, 2)))], "coo")
        self._of_path.eliminate_zeros()

    def start(self, talker: np.ndarray) -> np.ndarray:
        """It also drops an array's ranges if they stray from the bearings, having followed an echo or a pitch."""
        reach_m, count = 2 * np.abs(self._poses.places).max(), len(self._poses.turns)
        near = np.clip(talker.real, -reach_m, reach_m), np.clip(talker.imag, -reach_m, reach_m)
        path = np.transpose([scipy.ndimage.median_filter(axis, 7) for axis in near]).copy()
        left_m = self._further_m - self._expected_m(path.view(complex) - self._poses.places, np.full(count, RISE_M))
        constants_m = self._median(left_m)
        self._clearness *= self._median(np.abs(left_m - constants_m)) < STRAYED_M
        return np.r_[self._poses.terms, [RISE_M] * count, constants_m, np.zeros(count - 1), path.ravel()]

    def residuals(self, terms: np.ndarray, range_m: float) -> np.ndarray:
        posed, rises_m, constants_m, drifts_m, path = np.split(terms, self._ends)
        walk, poses, talker = self._walk, Poses.of(posed, abs(self._poses.places[1])), path.view(complex)
        ways, gaps_s = talker[:, None] - poses.places, STEP_S * np.diff(walk.steps)
        misses_m = self._expected_m(ways, rises_m) + constants_m + drifts_m * self._times - self._further_m
        swerves = 2 * np.diff(np.diff(talker) / gaps_s) / (gaps_s[1:] + gaps_s[:-1])
        return np.r_[
            (np.sqrt(walk.weights) * np.angle(ways / (walk.bearings * poses.turns))).ravel() / BEARING_RAD,
            (np.sqrt(self._clearness) * misses_m).ravel() / range_m,
            swerves.view(float) / SWERVE_M_S2,
            (rises_m - RISE_M) / RISE_SPREAD_M,
            drifts_m / DRIFT_M,
        ]

    def slopes(self, terms: np.ndarray, range_m: float) -> scipy.sparse.csr_array:
        """By differences. No residual depends on places three moments apart, so those are nudged together."""
        shared, (rows, columns), now = self._ends[-1], self._of_path.coords, self.residuals(terms, range_m)
        groups = np.r_[:shared, shared + np.arange(len(terms) - shared) % 6]
        nudged = [self.residuals(terms + NUDGE * (groups == group), range_m) for group in range(shared + 6)]
        slopes = (np.transpose(nudged) - now[:, None]) / NUDGE
        values = slopes[rows, groups[shared + columns]]
        of_path = scipy.sparse.coo_array((values, (rows, columns)), (len(now), len(terms) - shared))
        return scipy.sparse.csr_array(scipy.sparse.hstack([slopes[:, :shared], of_path]))

    def _median(self, values_m: np.ndarray) -> np.ndarray:
        return np.quantile(values_m, 0.5, axis=0, weights=self._clearness + 1e-9, method="inverted_cdf")

    @staticmethod
    def _expected_m(ways: np.ndarray, rises_m: np.ndarray) -> np.ndarray:
        distances_m = np.hypot(np.abs(ways), rises_m)
        return distances_m[:, 1:] - distances_m[:, :1]
