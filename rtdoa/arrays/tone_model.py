"""An array's map from a tone's PPMCCs to its bearing: an SVR and, for a line, the end-fire correction."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from rtdoa import storage
from rtdoa.arrays.geometry import MicArray
from rtdoa.arrays.response import Response
from rtdoa.arrays.stored import StoredArray
from rtdoa.dsp.angles import unit_vectors, wrap_deg
from rtdoa.dsp.frames import NYQUIST_SHARE
from rtdoa.dsp.sinusoid import ppmccs
from rtdoa.dsp.svr import Svr
from rtdoa.errors import RtdoaError

FORMAT_VERSION = 1
END_FIRE_COSINE = np.cos(np.deg2rad(12))
HIGHEST_HZ = 7800.0
TRAINING_TONES = 720


def tone_band_hz(
    array: MicArray, asked_hz: tuple[float, float] | None = None, rate_hz: int = 48_000
) -> tuple[float, float]:
    if array.ambisonics:
        raise RtdoaError("The tone mode works from delays, and ambisonics has none. The default mode hears tones too.")
    lowest_hz = max(200.0, array.lowest_hz)
    low_hz, high_hz = asked_hz or (0, HIGHEST_HZ)
    low_hz, high_hz = max(low_hz, lowest_hz), min(high_hz, HIGHEST_HZ, NYQUIST_SHARE * rate_hz)
    if low_hz >= high_hz:
        raise RtdoaError(f"This array resolves tones from {lowest_hz:.0f} Hz up. Widen the band to include some.")
    return low_hz, high_hz


def delay_features(
    array: MicArray, coefficients: np.ndarray, frequencies_hz: np.ndarray, roughly: np.ndarray
) -> np.ndarray:
    """PPMCCs (tones, pairs) as each pair's delay, so that one SVR serves every frequency, and the frequency itself.

    A PPMCC gives a delay only within a period. The unit vectors `roughly` settle the count of whole periods.
    """
    first, second = array.pairs
    baselines_m = array.room_positions[first] - array.room_positions[second]
    wavenumbers = 2 * np.pi * frequencies_hz[:, None] / array.sound_speed_m_s
    expected = _waves(array.drawn_response, frequencies_hz, roughly @ array.rotation)
    phases_deg = np.angle(coefficients * ppmccs(expected, array.pairs).conj(), deg=True)
    if array.correction is not None:
        own_deg = np.rad2deg(array.correction.own_phase_rad(frequencies_hz))
        phases_deg -= own_deg[:, first] - own_deg[:, second]
    paths_m = roughly @ baselines_m.T + np.deg2rad(wrap_deg(phases_deg)) / wavenumbers
    pitch = np.log2(frequencies_hz / 2000) * (
        0.25 if array.correction else 0
    )  # only a measured response varies with it
    return np.c_[paths_m / np.linalg.norm(baselines_m), pitch]


def _waves(response: Response, frequencies_hz: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """(tones, microphones), for one direction at each frequency."""
    return np.array(
        [response(f[None], d[None])[0, 0] for f, d in zip(frequencies_hz, directions, strict=True)], complex
    )


@dataclass(frozen=True, eq=False)
class ToneModel:
    """Gives azimuth before the array's turn. The SVR's target is cosine and sine, or a line's cosine alone.

    Unlike the angle, these are nearly linear in the delays, right up to an end-fire.
    """

    svr: Svr
    end_fires: np.ndarray  # a line's slope and intercept at each end, applied to the SVR's cosine
    axis_deg: float | None  # None for a full circle

    def __post_init__(self) -> None:
        storage.check_shapes((self.svr.intercepts, (2 if self.axis_deg is None else 1,)))
        if self.axis_deg is not None:
            storage.check_shapes((self.end_fires, (2, 2)))

    def azimuths_deg(self, features: np.ndarray) -> np.ndarray:
        predicted = self.svr.predict(features)
        if self.axis_deg is None:
            return np.rad2deg(np.arctan2(predicted[:, 1], predicted[:, 0]))
        cosines = predicted[:, 0]
        slope, intercept = self.end_fires[(cosines < 0).astype(int)].T
        corrected = np.where(np.abs(cosines) > END_FIRE_COSINE, slope * cosines + intercept, cosines)
        return self.axis_deg + np.rad2deg(np.arccos(np.clip(corrected, -1, 1)))

    @classmethod
    def train(cls, array: MicArray) -> ToneModel:
        """Learns from the array's response, measured or ideal, in 2 degree steps at random frequencies."""
        array, rng = replace(array, turn_deg=0.0), np.random.default_rng(0)
        coverage, axis_deg = array.coverage, array.coverage.axis_deg
        steps_deg = np.resize(np.arange(0.0, 360 if axis_deg is None else 181, 2), TRAINING_TONES)
        raised = rng.integers(2, size=TRAINING_TONES) * (coverage.dimensions > 1)
        directions = unit_vectors(steps_deg + (axis_deg or 0), raised * rng.uniform(-75, 75, TRAINING_TONES))
        directions = coverage.directions(coverage.points(directions @ array.rotation)) @ array.rotation.T
        low_hz, high_hz = tone_band_hz(array)
        frequencies_hz = np.exp(rng.uniform(np.log(min(2 * low_hz, high_hz)), np.log(high_hz), TRAINING_TONES))
        phasors = _waves(array.response, frequencies_hz, directions @ array.rotation)
        features = delay_features(array, ppmccs(phasors, array.pairs), frequencies_hz, directions)
        epsilon = 2e-5 if array.correction is None and coverage.dimensions == 1 else 1e-3
        if axis_deg is None:
            return cls(Svr.fit(features, directions[:, :2], 0.3, 10, epsilon), np.zeros((0, 2)), None)
        # A real line lies a little askew, and only the cosine from its true axis is smooth at the ends.
        first, second = array.pairs
        along = features[:, :-1] @ (array.room_positions[first] - array.room_positions[second]) @ unit_vectors(axis_deg)
        x, y, _ = np.linalg.lstsq(np.c_[unit_vectors(steps_deg)[:, :2], np.ones(len(along))], along)[0]
        skew_deg = float(np.rad2deg(np.arctan2(y, x))) if array.correction and coverage.dimensions == 1 else 0.0
        cosines = np.cos(np.deg2rad(steps_deg - skew_deg))
        svr = Svr.fit(features, cosines[:, None], 0.3, 10, epsilon)
        predicted = svr.predict(features)[:, 0]
        ends = [sign * cosines > END_FIRE_COSINE for sign in (1, -1)]
        return cls(svr, np.array([np.polyfit(predicted[end], cosines[end], 1) for end in ends]), axis_deg + skew_deg)

    @classmethod
    def cached(cls, array: MicArray) -> ToneModel:
        """Trains once for each geometry, and keeps the result in the user's cache."""
        key = hashlib.sha256(storage.encode(StoredArray.of(replace(array, name="", turn_deg=0.0))))
        path = storage.USER.user_cache_path / f"tone-{key.hexdigest()[:16]}.json"
        with suppress(RtdoaError):
            return storage.load(path, cls, "tone model", FORMAT_VERSION)
        model = cls.train(array)
        with suppress(OSError):  # a read-only home only costs the training again
            storage.save(path, model, "tone model", FORMAT_VERSION)
        return model
