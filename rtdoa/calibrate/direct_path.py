"""What an array hears of a sound before the room answers."""

from dataclasses import dataclass

import numpy as np
import scipy.ndimage
import soxr

from rtdoa.arrays.geometry import MicArray
from rtdoa.calibrate.signal import compressed, find_sweeps
from rtdoa.dsp import fft
from rtdoa.dsp.angles import unit_vectors, wrap_deg
from rtdoa.dsp.frames import NYQUIST_SHARE
from rtdoa.dsp.peaks import vertex_offsets

RATE_HZ, WINDOW, HOP = 16_000, 96, 16
BINS = np.arange(1, 47)
BIN_HZ = BINS * RATE_HZ / WINDOW
GUARD_FRAMES, PAST_FRAMES = 4, 30  # an onset is held against what came 4 to 34 ms before it
EDGE = 32  # samples at each end, where the cut itself would pass for an onset
ONSET_DB = (9.0, 30.0)  # a rise counts from the first, and no more past the second
SEARCH_STEP_DEG = 1.0


@dataclass(frozen=True)
class DirectPath:
    vectors: np.ndarray  # (bins, microphones); each row's phase and scale are arbitrary
    frequencies_hz: np.ndarray  # where each bin's sound really lay: a tone leaks into the bins around it
    weights: np.ndarray  # 0 where nothing was heard, to about 1

    @property
    def usable(self) -> bool:
        return bool(self.weights.max() > 0.3)


def measure(audio: np.ndarray, rate_hz: int) -> DirectPath:
    """From (microphones, samples) of the test signal, or of any sound with onsets."""
    clicks = compressed(audio, rate_hz)
    return measure_onsets(audio if find_sweeps(clicks, rate_hz) is None else clicks, rate_hz)


def measure_onsets(audio: np.ndarray, rate_hz: int) -> DirectPath:
    """Short windows just after each sharp rise in level hold the direct sound and little else."""
    audio = soxr.resample((audio - audio.mean(axis=1, keepdims=True)).T, rate_hz, RATE_HZ).T
    if audio.shape[1] < 2 * EDGE + WINDOW + HOP * PAST_FRAMES:
        audio = np.zeros((len(audio), RATE_HZ))
    audio = audio[:, EDGE:-EDGE] / (np.abs(audio).max() + 1e-30)
    frames = np.lib.stride_tricks.sliding_window_view(audio.astype(np.float32), WINDOW, axis=1)[:, ::HOP]
    spectra = fft.rfft(frames * np.hanning(WINDOW + 1)[:-1].astype(np.float32))[..., BINS].T  # (bins, frames, mics)
    power = np.square(np.abs(spectra)).mean(axis=2)
    past = scipy.ndimage.maximum_filter1d(power, PAST_FRAMES, axis=1, origin=(PAST_FRAMES - 1) // 2, mode="nearest")
    past = np.roll(past, GUARD_FRAMES, axis=1)
    past[:, : 3 * GUARD_FRAMES] = np.inf  # too little has been heard to judge by
    # Far below the strongest sound, a rise is only leakage or rounding.
    floor = 1e-3 * power.max(axis=0) + 1e-4 * power.max(axis=1, keepdims=True) + 1e-6 * power.max() + 1e-30
    rise_db = 10 * np.log10(power / (past + floor) + 1e-9)
    weights = (
        np.clip((rise_db - ONSET_DB[0]) / (ONSET_DB[1] - ONSET_DB[0]), 0, 1) ** 2
        * (NYQUIST_SHARE * rate_hz > BIN_HZ)[:, None]
    )
    used = np.flatnonzero(weights[:, :-1].any(axis=0))
    scaled = spectra[:, used] * np.sqrt(weights[:, used] / (power[:, used] + 1e-30))[..., None]
    values, vectors = np.linalg.eigh((scaled.mT @ scaled.conj()).astype(complex))
    advance = np.angle(np.sum(spectra[:, used + 1] * scaled.conj(), axis=2), deg=True)
    off_centre_hz = wrap_deg(advance - 360 * BIN_HZ[:, None] * HOP / RATE_HZ) / 360 * RATE_HZ / HOP
    total = weights[:, used].sum(axis=1) + 1e-30
    coherence = values[:, -1] / (values.sum(axis=1) + 1e-30)
    frequencies_hz = BIN_HZ + np.sum(weights[:, used] * off_centre_hz, axis=1) / total
    return DirectPath(vectors[..., -1], np.maximum(frequencies_hz, 50), np.tanh(total) * coherence**4)


def matches(
    array: MicArray, path: DirectPath, directions: np.ndarray, distances_m: np.ndarray | None = None
) -> np.ndarray:
    """For each direction, the sum over bins of weight |a^H v|^2, from the phases alone."""
    heard = path.weights > 0
    steering = array.steering(path.frequencies_hz[heard], directions, distances_m)
    agreement = (steering / np.abs(steering)) @ np.exp(-1j * np.angle(path.vectors[heard]))[..., None]
    return path.weights[heard] @ np.abs(agreement[..., 0]) ** 2


def bearing_deg(
    array: MicArray,
    path: DirectPath,
    near_deg: float | None = None,
    elevation_deg: float = 0.0,
    distance_m: float | None = None,
) -> float:
    """The azimuth that `array` hears `path` from: anywhere, or within 40 degrees of `near_deg`."""
    start_deg, span_deg = (array.coverage.axis_deg or 0, 360) if near_deg is None else (near_deg - 40, 80)
    azimuths_deg = array.coverage.fold_deg(start_deg + np.arange(0, span_deg + 0.5, SEARCH_STEP_DEG))
    distances_m = None if distance_m is None else np.full(len(azimuths_deg), distance_m)
    match = matches(array, path, unit_vectors(azimuths_deg, elevation_deg), distances_m)
    best = int(match.argmax())
    return float(
        array.coverage.fold_deg(start_deg + SEARCH_STEP_DEG * (best + vertex_offsets(match, circular=False)[best]))
    )


def bearing_after_deg(
    array: MicArray, path: DirectPath, earlier: DirectPath, earlier_deg: float, elevation_deg: float
) -> float:
    """The direction of `path`, given that of an `earlier` one. The microphones' own faults cancel between them."""
    known = array.steering(earlier.frequencies_hz, unit_vectors([earlier_deg], elevation_deg))[:, 0]
    cleaned = path.vectors * earlier.vectors.conj() * known
    weights = np.minimum(path.weights, earlier.weights)
    return bearing_deg(array, DirectPath(cleaned, path.frequencies_hz, weights), None, elevation_deg)
