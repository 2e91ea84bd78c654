"""A smooth response from direct paths at known azimuths.

Each microphone's phase error is a sum of harmonics over azimuth, each a piecewise-linear function of frequency.
So is the logarithm of its gain, which a body's shadow varies.
Priors favour what physics does: a delay and a displacement, which grow with frequency, and a phase of its own.
How much more detail to allow, as a case needs, is settled by the error at angles left out.
"""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

import numpy as np
import scipy.linalg

from rtdoa.arrays.calibration import Calibration
from rtdoa.arrays.correction import Correction, harmonics
from rtdoa.arrays.geometry import MicArray
from rtdoa.arrays.tone_model import ToneModel
from rtdoa.calibrate.direct_path import DirectPath, bearing_deg
from rtdoa.dsp.angles import SOUND_SPEED_M_S, unit_vectors, wrap_deg
from rtdoa.errors import RtdoaError

MIN_TAKES, FOLDS = 5, 6
LONGEST_CROSSING_S = 0.006  # as long as the window that holds the direct sound
KNOTS_HZ = np.linspace(0, 8000, 13)
ORDER = 6
DISPLACEMENT_M, OWN_PHASE_RAD, NOISE_RAD = 0.005, 0.2, 0.3  # the priors' scales
DETAILS_RAD = (0.0, 0.02, 0.08)
OWN_GAIN, SHADING, GAIN_NOISE = 1.0, 0.2, 0.3  # in nepers; a body's shadow deepens with frequency
MISALIGNED_DEG = 20.0
Progress = Callable[[str, int, int], None]


def fit_calibration(
    array: MicArray, takes: list[tuple[float, DirectPath]], device: str | None, progress: Progress
) -> Calibration:
    check_calibratable(array)
    azimuths_deg, paths = np.array([azimuth for azimuth, _ in takes]), [path for _, path in takes]
    angles = np.unique(array.coverage.fold_deg(azimuths_deg).round(3), return_inverse=True)[1]
    if angles.max(initial=-1) + 1 < MIN_TAKES:
        raise RtdoaError(f"Calibration needs takes at {MIN_TAKES} or more azimuths, and has {len(set(angles))}.")
    truth_deg = array.coverage.fold_deg(azimuths_deg)
    heard_deg = np.array([bearing_deg(array, path) for path in paths])
    _check_alignment(array, truth_deg, heard_deg)

    problem, folds = _Problem(array, truth_deg, paths), angles % FOLDS
    left_out = np.zeros((len(DETAILS_RAD), len(paths)))
    for fold in np.unique(folds):
        progress("Fitting", int(fold), FOLDS + 1)
        for detail, correction in enumerate(problem.corrections(folds != fold)):
            steered = replace(array, correction=correction)
            for take in np.flatnonzero(folds == fold):
                left_out[detail, take] = bearing_deg(steered, paths[take], truth_deg[take])
    errors_deg = wrap_deg(left_out - truth_deg)
    before_deg = [bearing_deg(array, path, azimuth) for path, azimuth in zip(paths, truth_deg, strict=True)]
    # More detail must earn its place: it can also learn the room, and takes that were misplaced.
    detail = int(np.argmin(np.abs(errors_deg).mean(axis=1) * 1.1 ** np.arange(len(DETAILS_RAD))))
    correction = problem.corrections(np.ones(len(paths), bool))[detail]
    progress("Training the SVR", FOLDS, FOLDS + 1)
    tone = ToneModel.train(replace(array, correction=correction))
    created = datetime.now().astimezone().isoformat(timespec="seconds")
    return Calibration(
        array, device, created, correction, tone, azimuths_deg, wrap_deg(before_deg - truth_deg), errors_deg[detail]
    )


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

    def __init__(self, array: MicArray, azimuths_deg: np.ndarray, paths: list[DirectPath]) -> None:
        self._frame = array.rotation
        directions = unit_vectors(azimuths_deg)
        self._frequencies_hz = np.array([path.frequencies_hz for path in paths])
        self._weights = np.array([path.weights for path in paths])
        vectors = np.array([path.vectors for path in paths])
        ideal = np.array(
            [array.steering(f, d[None])[:, 0] for f, d in zip(self._frequencies_hz, directions, strict=True)]
        )
        self._departures = np.exp(1j * np.angle(vectors * ideal.conj()))
        logarithms = np.log(np.abs(vectors) / np.abs(ideal) + 1e-4)
        self._logarithms = np.clip(logarithms - np.median(logarithms, axis=2, keepdims=True), -4, 4)
        self._design = (_hats(self._frequencies_hz)[..., None] * harmonics(directions, ORDER)[:, None, None]).reshape(
            *self._weights.shape, -1
        )

    def corrections(self, chosen: np.ndarray) -> list[Correction]:
        """One for each of DETAILS_RAD, from the `chosen` takes."""
        heard = chosen[:, None] & (self._weights > 0)
        design, weights, departures = self._design[heard], self._weights[heard], self._departures[heard]
        coefficients = np.zeros((design.shape[1], departures.shape[1]))
        # Low frequencies first: they cannot have wrapped, and they say which way the high ones did.
        for top_hz in (1500, 3000, 5000, 8000):
            coefficients = _step(
                design, weights * (self._frequencies_hz[heard] <= top_hz), departures, coefficients, 0.0
            )
        corrections, log_gain = [], self._log_gain(heard)
        for detail_rad in DETAILS_RAD:
            for _ in range(2):
                coefficients = _step(design, weights, departures, coefficients, detail_rad)
            phase_rad = coefficients.reshape(len(KNOTS_HZ), -1, coefficients.shape[1]).mT
            corrections.append(Correction(KNOTS_HZ, log_gain, phase_rad.round(5), self._frame))
        return corrections

    def _log_gain(self, heard: np.ndarray) -> np.ndarray:
        design, orders = self._design[heard], np.ceil(np.arange(2 * ORDER + 1) / 2)
        spreads = np.where(orders, SHADING * np.sqrt(KNOTS_HZ[:, None] / 4000 + 0.01) / np.maximum(orders, 1), OWN_GAIN)
        weighted = design.T * self._weights[heard] / GAIN_NOISE**2
        terms = np.linalg.solve(
            weighted @ design + np.diag(spreads.ravel() ** -2.0), weighted @ self._logarithms[heard]
        )
        return terms.reshape(len(KNOTS_HZ), -1, terms.shape[1]).mT.round(4)


def _hats(frequencies_hz: np.ndarray) -> np.ndarray:
    return np.maximum(0, 1 - np.abs(frequencies_hz[..., None] - KNOTS_HZ) / KNOTS_HZ[1])


def _prior(detail_rad: float) -> np.ndarray:
    """The covariance of one microphone's coefficients, knot by knot and term by term."""
    orders = np.ceil(np.arange(2 * ORDER + 1) / 2)
    wavenumbers = 2 * np.pi * KNOTS_HZ / SOUND_SPEED_M_S
    smooth = np.exp(-np.abs(KNOTS_HZ[:, None] - KNOTS_HZ) / 2500)
    growth = np.sqrt(np.outer(KNOTS_HZ, KNOTS_HZ)) / 4000
    return (
        np.kron(np.outer(wavenumbers, wavenumbers), np.diag(DISPLACEMENT_M**2 * (orders <= 1)))
        + np.kron(smooth, np.diag(OWN_PHASE_RAD**2 * (orders == 0)))
        + np.kron(smooth * growth, np.diag(detail_rad**2 / np.maximum(orders, 1)))
    )


def _step(
    design: np.ndarray, weights: np.ndarray, departures: np.ndarray, coefficients: np.ndarray, detail_rad: float
) -> np.ndarray:
    predicted = design @ coefficients
    left = departures * np.exp(-1j * predicted)
    residuals = np.angle(left * left.mean(axis=1, keepdims=True).conj())  # the phase that all share means nothing
    residuals -= residuals.mean(axis=1, keepdims=True)
    misfit = np.square(residuals).mean(axis=1)
    typical = np.quantile(misfit, 0.5, weights=weights + 1e-12, method="inverted_cdf") + 1e-6
    weighted = design.T * (weights / (1 + misfit / (2 * typical)) / NOISE_RAD**2)
    prior = _prior(detail_rad)
    return scipy.linalg.solve(
        prior @ (weighted @ design) + np.eye(len(prior)), prior @ (weighted @ (predicted + residuals))
    )
