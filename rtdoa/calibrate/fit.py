"""A smooth response from direct paths at known directions.

Each microphone's phase error is a sum of harmonics over azimuth, each a piecewise-linear function of frequency.
So is the logarithm of its gain, which a body's shadow varies. Each further ring adds a power of the height.
Priors favour what physics does: a delay and a displacement, which grow with frequency, and a phase of its own.
How much more detail to allow, as a case needs, is settled by the error at angles left out.
"""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

import numpy as np
import scipy.sparse

from rtdoa.arrays.calibration import Calibration
from rtdoa.arrays.correction import Correction, harmonics
from rtdoa.arrays.gaps import leave_a_gap
from rtdoa.arrays.geometry import MicArray
from rtdoa.arrays.tone_model import ToneModel
from rtdoa.calibrate.direct_path import DirectPath, bearing_deg, matches
from rtdoa.dsp.angles import SOUND_SPEED_M_S, unit_vectors, wrap_deg
from rtdoa.errors import RtdoaError
from rtdoa.health.microphones import are_dead

MIN_TAKES, FOLDS = 5, 6
LONGEST_CROSSING_S = 0.006  # as long as the window that holds the direct sound
KNOTS_HZ = np.linspace(0, 8000, 13)
ORDER, MOST_HEIGHTS = 6, 3
DISPLACEMENT_M, OWN_PHASE_RAD, NOISE_RAD = 0.005, 0.2, 0.3  # the priors' scales
DETAILS_RAD = (0.0, 0.02, 0.08)
OWN_GAIN, SHADING, GAIN_NOISE = 1.0, 0.2, 0.3  # in nepers; a body's shadow deepens with frequency
MISALIGNED_DEG = 20.0
CURVING_APERTURE_M = 0.3  # over a smaller array, the loudspeaker's wave bends by less than its faults do
DISTANCES_M = 1 / np.linspace(0.02, 1.4, 70)
Progress = Callable[[str, int, int], None]


class Take(NamedTuple):
    azimuth_deg: float
    path: DirectPath
    elevation_deg: float = 0.0
    passing: bool = False  # heard between two marks of a slow turn, so its azimuth must be found too
    distance_m: float | None = None  # None for a plane wave


class Fit(NamedTuple):
    correction: Correction
    azimuths_deg: np.ndarray  # of the takes at marks
    before_deg: np.ndarray  # the error at each, as the array is drawn
    after_deg: np.ndarray  # and from a fit that left its azimuth out


def fit_calibration(array: MicArray, takes: list[Take], device: str | None, progress: Progress) -> Calibration:
    correction, *errors = fit_response(array, takes, progress)
    progress("Training the SVR", FOLDS, FOLDS + 1)
    tone = ToneModel.train(replace(array, correction=correction))
    created = datetime.now().astimezone().isoformat(timespec="seconds")
    return Calibration(array, device, created, correction, tone, *errors)


def fault_of_microphones(array: MicArray, takes: list[Take]) -> str | None:
    """A dead one's noise would be fitted, and would bend every bearing once it is mended."""
    power = np.sum([take.path.weights @ np.square(np.abs(take.path.vectors)) for take in takes], axis=0)
    dead = np.compress(are_dead(power, np.ones(len(array), bool)), array.channels)
    return f"Channel {dead[0]} does not hear the loudspeaker. Run `rtdoa doctor`." if len(dead) else None


def fit_response(array: MicArray, takes: list[Take], progress: Progress) -> Fit:
    check_calibratable(array)
    takes = _with_distance(array, takes)
    marks = sorted((take for take in takes if not take.passing), key=lambda take: take.azimuth_deg)
    passing = [take for take in takes if take.passing]
    azimuths_deg = np.array([take.azimuth_deg for take in marks])
    truth_deg = array.coverage.fold_deg(azimuths_deg)
    angles = np.unique(truth_deg.round(3), return_inverse=True)[1]
    if angles.max(initial=-1) + 1 < MIN_TAKES:
        raise RtdoaError(f"Calibration needs takes at {MIN_TAKES} or more azimuths, and has {len(set(angles))}.")
    if fault := fault_of_microphones(array, marks):
        raise RtdoaError(fault)
    _check_alignment(array, truth_deg, np.array([_heard_deg(array, take, anywhere=True) for take in marks]))

    folds, left_out = angles % FOLDS, np.zeros((len(DETAILS_RAD), len(marks)))
    for fold in np.unique(folds):
        progress("Fitting", int(fold), FOLDS + 1)
        others = [take for take, own in zip(marks, folds, strict=True) if own != fold]
        for detail, correction in enumerate(_corrections(array, others, passing)):
            steered = replace(array, correction=correction)
            left_out[detail, folds == fold] = [_heard_deg(steered, marks[at]) for at in np.flatnonzero(folds == fold)]
    errors_deg = wrap_deg(left_out - truth_deg)
    # More detail must earn its place: it can also learn the room, and takes that were misplaced.
    detail = int(np.argmin(np.abs(errors_deg).mean(axis=1) * 1.1 ** np.arange(len(DETAILS_RAD))))
    before_deg = wrap_deg([_heard_deg(array, take) for take in marks] - truth_deg)
    correction = _corrections(array, marks, passing)[detail]
    if leave_a_gap(truth_deg, array.coverage.fold_deg(np.arange(360.0))):
        correction = replace(correction, taken_deg=np.unique(truth_deg.round(1)))
    return Fit(correction, azimuths_deg, before_deg, errors_deg[detail])


def _with_distance(array: MicArray, takes: list[Take]) -> list[Take]:
    """The loudspeaker's, as it fits best. Its wave's curvature would otherwise be learned as a fault of the array."""
    if array.aperture_m < CURVING_APERTURE_M or not takes:
        return takes
    directions = (np.tile(unit_vectors(t.azimuth_deg, t.elevation_deg), (len(DISTANCES_M), 1)) for t in takes)
    fits = [matches(array, take.path, each, DISTANCES_M) for take, each in zip(takes, directions, strict=True)]
    distance_m = float(DISTANCES_M[np.sum(fits, axis=0).argmax()])
    return [take._replace(distance_m=distance_m) for take in takes]


def _heard_deg(array: MicArray, take: Take, *, anywhere: bool = False) -> float:
    near_deg = None if anywhere else array.coverage.fold_deg(take.azimuth_deg)
    return bearing_deg(array, take.path, near_deg, take.elevation_deg, take.distance_m)


def _corrections(array: MicArray, marks: list[Take], passing: list[Take]) -> list[Correction]:
    """One for each of DETAILS_RAD. No hand turns evenly, so the closest fit of the marks places passing takes."""
    corrections = _Problem(array, marks).corrections()
    if not passing:
        return corrections
    steered = replace(array, correction=corrections[-1])
    placed = [take._replace(azimuth_deg=_heard_deg(steered, take)) for take in passing]
    return _Problem(array, marks + placed).corrections()


def check_calibratable(array: MicArray) -> None:
    if array.ambisonics or array.crossing_s > LONGEST_CROSSING_S:
        raise RtdoaError("Calibration measures the delays of microphones up to 2 m apart. This array cannot take it.")


def _check_alignment(array: MicArray, truth_deg: np.ndarray, heard_deg: np.ndarray) -> None:
    """A mirrored or turned set-up is a mistake to put right, not a fault of the array to learn."""
    axis_deg = array.coverage.axis_deg
    same, mirrored = (np.exp(1j * np.deg2rad(truth_deg - sign * heard_deg)).mean() for sign in (1, -1))
    if abs(mirrored) > abs(same) + 0.1:
        raise RtdoaError(
            "The takes run the opposite way to what the array hears. Azimuth is counter-clockwise, seen from above; "
            "if the takes are right, the array is upside down or its channels are in mirrored order."
        )
    if abs(same) < 0.7:
        raise RtdoaError(
            "The takes do not match their azimuths.", "Check their names, the array file and its channels."
        )
    if abs(turn_deg := np.angle(same, deg=True)) > MISALIGNED_DEG:
        advice = f"Set turn = {array.turn_deg + turn_deg:.0f} in the array file (or --turn)"
        if axis_deg is not None:
            advice = f"A line's azimuths run from {axis_deg:.0f} to {axis_deg + 180:.0f}, with broadside in the middle"
        raise RtdoaError(f"The takes' azimuths lie {turn_deg:+.0f} degrees from where the array hears them. {advice}.")


class _Problem:
    """Weighted, robust ridge regression of phase. Rows are a take's bins, and every microphone shares the design."""

    def __init__(self, array: MicArray, takes: list[Take]) -> None:
        azimuths_deg, paths, elevations_deg, _, (distance_m, *_) = zip(*takes, strict=True)
        directions = unit_vectors(array.coverage.fold_deg(np.array(azimuths_deg)), elevations_deg)
        distances_m = None if distance_m is None else np.array([distance_m])
        self._frame, self._heights = array.rotation, min(len(np.unique(np.round(elevations_deg, -1))), MOST_HEIGHTS)
        frequencies_hz = np.array([path.frequencies_hz for path in paths])
        weights = np.array([path.weights for path in paths])
        heard = weights > 0
        ideal = np.array(
            [array.steering(f, d[None], distances_m)[:, 0] for f, d in zip(frequencies_hz, directions, strict=True)]
        )
        ratios = (np.array([path.vectors for path in paths]) / ideal)[heard]
        self._frequencies_hz, self._weights, self._departures = (
            frequencies_hz[heard],
            weights[heard],
            np.exp(1j * np.angle(ratios)),
        )
        logarithms = np.log(np.abs(ratios) + 1e-4)
        self._logarithms = np.clip(logarithms - np.median(logarithms, axis=1, keepdims=True), -4, 4)
        terms = harmonics(directions, ORDER, self._heights)[heard.nonzero()[0]]
        design = (_hats(self._frequencies_hz)[..., None] * terms[:, None]).reshape(len(terms), -1)
        self._design = scipy.sparse.csr_array(design)  # a frequency lies between two knots

    def corrections(self) -> list[Correction]:
        """One for each of DETAILS_RAD."""
        coefficients = np.zeros((self._design.shape[1], self._departures.shape[1]))
        # Low frequencies first: they cannot have wrapped, and they say which way the high ones did.
        for top_hz in (1500, 3000, 5000, 8000):
            coefficients = self._step(self._weights * (self._frequencies_hz <= top_hz), coefficients, 0.0)
        corrections, log_gain = [], self._log_gain()
        for detail_rad in DETAILS_RAD:
            for _ in range(2):
                coefficients = self._step(self._weights, coefficients, detail_rad)
            corrections.append(
                Correction(KNOTS_HZ, log_gain, _tables(coefficients).round(5), self._frame, self._heights)
            )
        return corrections

    def _log_gain(self) -> np.ndarray:
        degrees = _degrees(self._heights)
        spreads = np.where(
            degrees, SHADING * np.sqrt(KNOTS_HZ[:, None] / 4000 + 0.01) / np.maximum(degrees, 1), OWN_GAIN
        )
        return _tables(
            self._solve(np.diag(spreads.ravel() ** 2), self._weights / GAIN_NOISE**2, self._logarithms)
        ).round(4)

    def _step(self, weights: np.ndarray, coefficients: np.ndarray, detail_rad: float) -> np.ndarray:
        predicted = self._design @ coefficients
        left = self._departures * np.exp(-1j * predicted)
        residuals = np.angle(left * left.mean(axis=1, keepdims=True).conj())  # the phase that all share means nothing
        residuals -= residuals.mean(axis=1, keepdims=True)
        misfit = np.square(residuals).mean(axis=1)
        typical = np.quantile(misfit, 0.5, weights=weights + 1e-12, method="inverted_cdf") + 1e-6
        robust = weights / (1 + misfit / (2 * typical)) / NOISE_RAD**2
        return self._solve(_prior(detail_rad, self._heights), robust, predicted + residuals)

    def _solve(self, prior: np.ndarray, weights: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """(P X^T W X + I)^-1 P X^T W y, which needs no inverse of the prior's covariance P."""
        weighted = self._design.T * weights
        normal = prior @ (weighted @ self._design).toarray() + np.eye(len(prior))
        return np.linalg.solve(normal, prior @ (weighted @ targets))


def _tables(coefficients: np.ndarray) -> np.ndarray:
    return coefficients.reshape(len(KNOTS_HZ), -1, coefficients.shape[1]).mT


def _degrees(heights: int) -> np.ndarray:
    """Of each term of `harmonics`, as a polynomial in the direction."""
    return np.add.outer(np.arange(heights), np.ceil(np.arange(2 * ORDER + 1) / 2)).ravel()


def _hats(frequencies_hz: np.ndarray) -> np.ndarray:
    return np.maximum(0, 1 - np.abs(frequencies_hz[..., None] - KNOTS_HZ) / KNOTS_HZ[1])


def _prior(detail_rad: float, heights: int) -> np.ndarray:
    """The covariance of one microphone's coefficients, knot by knot and term by term."""
    orders = _degrees(heights)
    wavenumbers = 2 * np.pi * KNOTS_HZ / SOUND_SPEED_M_S
    smooth = np.exp(-np.abs(KNOTS_HZ[:, None] - KNOTS_HZ) / 2500)
    growth = np.sqrt(np.outer(KNOTS_HZ, KNOTS_HZ)) / 4000
    return (
        np.kron(np.outer(wavenumbers, wavenumbers), np.diag(DISPLACEMENT_M**2 * (orders <= 1)))
        + np.kron(smooth, np.diag(OWN_PHASE_RAD**2 * (orders == 0)))
        + np.kron(smooth * growth, np.diag(detail_rad**2 / np.maximum(orders, 1)))
    )
