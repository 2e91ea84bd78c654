"""A line's bearings from the first milliseconds of each onset.

The floor's and the ceiling's reflections are raised, so a line hears them nearer broadside, and within the
network's 32 ms frames they drag the bearing with them. Frames of 6 ms see the direct sound alone.
"""

import numpy as np

from rtdoa.arrays.geometry import MicArray
from rtdoa.dsp import fft
from rtdoa.dsp.angles import unit_vectors
from rtdoa.dsp.followers import PeakFollower
from rtdoa.estimators.base import Band
from rtdoa.report import Detection

WINDOW_S, FRAMES_PER_STEP, GUARD_FRAMES = 0.006, 24, 2
ECHO_KEPT = 0.92  # a frame, which is the decay of a room with an RT60 of a third of a second
RISE_DB = (6.0, 26.0)  # a rise counts from the first, and no more past the second
REACH = 0.2  # how far from the network's bearing to look, in its cosine
FROM_AXIS_DEG = np.arange(181.0)
_COSINES = np.cos(np.deg2rad(FROM_AXIS_DEG))


class LineOnsets:
    def __init__(self, array: MicArray, rate_hz: int, band_hz: Band, step: int) -> None:
        self._axis_deg, self._step = array.axis_deg or 0.0, step
        length = fft.fast_length_from(round(WINDOW_S * rate_hz))
        self._window = np.hanning(length + 1)[:-1].astype(np.float32)
        self._ends = np.linspace(0, step, FRAMES_PER_STEP + 1).round().astype(int)[1:]
        frequencies_hz, (low_hz, high_hz) = np.fft.rfftfreq(length, 1 / rate_hz), band_hz or (0, np.inf)
        low_hz = max(low_hz, min(100 / array.aperture_m, 1500), 300)
        self._bins = slice(*np.searchsorted(frequencies_hz, [low_hz, min(high_hz, 7750, 0.47 * rate_hz)]))
        steering = array.steering(frequencies_hz[self._bins], unit_vectors(self._axis_deg + FROM_AXIS_DEG))
        self._steering = (steering / np.abs(steering)).conj().mT / len(array)
        self.restart()

    def restart(self) -> None:
        self._history: np.ndarray | None = None
        self._echo = PeakFollower(ECHO_KEPT)
        self._recent = np.full((GUARD_FRAMES, len(self._steering)), 1e30, np.float32)

    def annotate(self, audio: np.ndarray, detections: list[list[Detection]]) -> None:
        """Gives each detection the bearing of its step's onsets, where it has any."""
        for step, profile in self._profiles(audio).items():
            for detection in detections[step]:
                cosine = np.cos(np.deg2rad(detection.azimuth_deg - self._axis_deg))
                near = np.flatnonzero(np.abs(_COSINES - cosine) <= REACH)
                best = int(near[profile[near].argmax()])
                if near[0] < best < near[-1] or best in (0, 180):  # a slope, with no peak, is another source's
                    detection.direct = self._axis_deg + best, float(profile[best] - profile[near].min())

    def _profiles(self, audio: np.ndarray) -> dict[int, np.ndarray]:
        """For each step with onsets, their match with each of FROM_AXIS_DEG."""
        length = len(self._window)
        joined = np.concatenate([audio[:, :length] if self._history is None else self._history, audio], axis=1)
        self._history = joined[:, -length:]
        starts = (np.arange(0, audio.shape[1], self._step)[:, None] + self._ends).ravel()
        frames = np.lib.stride_tricks.sliding_window_view(joined, length, axis=1)[:, starts]
        spectra = fft.rfft(frames * self._window)[..., self._bins]
        magnitudes = np.abs(spectra)
        power = np.einsum("mnb,mnb->nb", magnitudes, magnitudes) + 1e-30
        echo = np.concatenate([self._recent, self._echo.push(power)[1:]])
        self._recent = echo[-GUARD_FRAMES:]
        rise = power / (echo[:-GUARD_FRAMES] + 1e-5 * power.max(axis=1, keepdims=True, initial=0))
        at, bins = np.nonzero(rise > 10 ** (RISE_DB[0] / 10))
        if not len(at):
            return {}
        weights = np.minimum((10 * np.log10(rise[at, bins]) - RISE_DB[0]) / (RISE_DB[1] - RISE_DB[0]), 1) ** 2
        phasors = (spectra[:, at, bins] / (magnitudes[:, at, bins] + 1e-20)).T
        matches = np.abs(phasors[:, None] @ self._steering[bins])[:, 0] ** 2
        steps, firsts = np.unique(at // FRAMES_PER_STEP, return_index=True)
        return dict(zip(steps.tolist(), np.add.reduceat(weights[:, None] * matches, firsts), strict=True))
