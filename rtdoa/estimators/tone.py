"""The `tone` mode: sinusoid fit, PPMCC, SVR and end-fire correction, on 25 ms frames."""

from collections import deque
from dataclasses import dataclass, field

import numpy as np

from rtdoa.arrays.directions import CELLS, DirectionGrid
from rtdoa.arrays.tone_model import ToneModel, delay_features, tone_band_hz
from rtdoa.dsp.angles import unit_vectors, wrap_deg
from rtdoa.dsp.drift import Drift
from rtdoa.dsp.peaks import local_maxima
from rtdoa.dsp.sinusoid import fit_sinusoids, onset_phasors, ppmccs
from rtdoa.estimators.base import Band
from rtdoa.estimators.held_tones import UNHEARD_CONFIDENCE
from rtdoa.report import Detection, Estimate

FRAME_S = 0.025
PAST_FRAMES = 10  # an onset is looked for this far back
PURE, AUDIBLE = 0.97, 0.3  # a frame this pure is a tone at once; one this pure, when its frequency has held
HOLD_FRAMES, MEMORY_FRAMES = 10, 24  # after a tone ends: shown, and remembered so that its echo is not a new tone
SEARCHES_PER_CELL = 2
LEAST_MATCH = 0.55
AGREEMENT_DEG = 1.0


@dataclass(frozen=True)
class Reading:
    azimuth_deg: float | None  # None where it is ambiguous, or no plane wave fits
    match: float
    likelihood: np.ndarray  # (CELLS,), 1 at its peak


class ToneReader:
    """Phasors to bearings."""

    def __init__(self, grid: DirectionGrid, model: ToneModel) -> None:
        self._grid, self._model = grid, model
        offsets_deg = np.linspace(0, 360, CELLS * SEARCHES_PER_CELL, endpoint=False)
        self._searched = len(offsets_deg) if grid.circular else len(offsets_deg) // 2 + 1
        rings = np.linspace(0, len(grid.rings_deg) - 1, 2 * len(grid.rings_deg) - 1)
        elevations_deg = np.interp(rings, range(len(grid.rings_deg)), grid.rings_deg)[:, None]
        self._directions = unit_vectors(grid.azimuths_deg[0] + offsets_deg[: self._searched], elevations_deg).reshape(
            -1, 3
        )

    def read(self, phasors: np.ndarray, frequencies_hz: np.ndarray) -> list[Reading]:
        """A coarse match with plane waves counts the whole periods and spots ambiguity; the SVR gives the bearing."""
        array = self._grid.array
        steering = array.steering(frequencies_hz, self._directions)
        if array.response is not None:
            steering /= np.abs(steering)
        unit = (phasors / (np.abs(phasors) + 1e-300)).astype(np.complex64)
        matches = np.abs(steering @ unit.conj()[..., None])[..., 0] ** 2 / len(array) ** 2
        roughly = self._directions[matches.argmax(axis=1)]
        features = delay_features(array, ppmccs(phasors, array.pairs), frequencies_hz, roughly)
        azimuths_deg = array.fold_deg(self._model.azimuths_deg(features) + array.turn_deg)

        match = matches.reshape(len(matches), -1, self._searched).max(axis=1)
        best = match.max(axis=1, keepdims=True)
        away = np.abs(
            wrap_deg((np.arange(self._searched) - match.argmax(axis=1)[:, None]) * 360 / (CELLS * SEARCHES_PER_CELL))
        )
        rival = np.max(match * (local_maxima(match, circular=self._grid.circular) & (away > 15)), axis=1, keepdims=True)
        clear = (best > LEAST_MATCH) & (1 - rival > 1.5 * (1 - best) + 0.04)
        likelihood = np.zeros((len(match), CELLS))
        cells = match[:, ::SEARCHES_PER_CELL]
        likelihood[:, : cells.shape[1]] = np.exp((cells - best) / (0.03 * (best - match.mean(axis=1)[:, None]) + 1e-6))
        return [
            Reading(azimuth_deg if is_clear else None, quality, row)
            for azimuth_deg, is_clear, quality, row in zip(
                azimuths_deg.tolist(), clear[:, 0], best[:, 0].tolist(), likelihood, strict=True
            )
        ]


@dataclass
class _Tone:
    frequency_hz: float
    peak_power: float
    onset: Reading | None
    shown: Reading
    silent_frames: int = 0
    drift: Drift = field(default_factory=lambda: Drift(FRAME_S))


class ToneEstimator:
    def __init__(self, grid: DirectionGrid, rate_hz: int, band_hz: Band, model: ToneModel | None = None) -> None:
        self.step, self._grid, self._rate_hz = round(FRAME_S * rate_hz), grid, rate_hz
        self._band_hz = tone_band_hz(grid.array, band_hz, rate_hz)
        self._reader = ToneReader(grid, model or ToneModel.cached(grid.array))
        self.restart()

    def restart(self) -> None:
        self._past: deque[tuple[np.ndarray, float, float]] = deque(maxlen=PAST_FRAMES)  # samples, frequency, power
        self._tone: _Tone | None = None
        self._since_onset = PAST_FRAMES

    def push(self, audio: np.ndarray) -> list[Estimate]:
        frames = audio.reshape(len(audio), -1, self.step).swapaxes(0, 1)
        fit = fit_sinusoids(frames, self._rate_hz, self._band_hz)
        powers = np.square(np.abs(fit.phasors)).sum(axis=1) * (fit.purity > AUDIBLE)
        audible = np.flatnonzero(powers)
        readings = self._reader.read(fit.phasors[audible], fit.frequency_hz[audible]) if len(audible) else []
        reading_at = dict(zip(audible.tolist(), readings, strict=True))
        estimates = []
        for index, (frame, frequency_hz, power) in enumerate(zip(frames, fit.frequency_hz, powers, strict=True)):
            self._past.append((frame, frequency_hz, power))
            self._since_onset += 1
            if self._tone is not None:
                self._tone.silent_frames += 1
            if power and self._is_tone(fit.purity[index]):
                self._follow(reading_at[index], fit.phasors[index])
            estimates.append(self._estimate())
        return estimates

    def _is_tone(self, purity: float) -> bool:
        """A voice's strongest harmonic can be pure for a moment, but it wavers."""
        frequency_hz = self._past[-1][1]
        recent = list(self._past)[-(2 if purity > PURE else 4) :]
        steady = all(power and abs(f - frequency_hz) < 3 + 0.002 * frequency_hz for _, f, power in recent)
        return self._continues(frequency_hz) or (steady and len(recent) > 1) or purity > 0.995

    def _continues(self, frequency_hz: float) -> bool:
        tone = self._tone
        return bool(tone and tone.silent_frames <= MEMORY_FRAMES and abs(tone.frequency_hz - frequency_hz) < 25)

    def _follow(self, reading: Reading, phasors: np.ndarray) -> None:
        _, frequency_hz, power = self._past[-1]
        tone = self._tone if self._continues(frequency_hz) else None
        if tone is None or (self._since_onset >= PAST_FRAMES and power > 10 * min(p for _, _, p in self._past)):
            onset = self._onset(frequency_hz)
            if tone is None or onset is not None:
                self._tone = tone = _Tone(frequency_hz, power, onset, reading)
        tone.frequency_hz, tone.peak_power = frequency_hz, max(power, 0.99 * tone.peak_power)
        if power < 0.03 * tone.peak_power:  # only the room is still ringing
            return
        if tone.drift.moved(phasors):
            tone.onset = None
        # A whole frame is more exact than an onset's few milliseconds, where the room has not bent it.
        onset_deg, frame_deg = (tone.onset or reading).azimuth_deg, reading.azimuth_deg
        agree = onset_deg is not None and frame_deg is not None and abs(wrap_deg(onset_deg - frame_deg)) < AGREEMENT_DEG
        tone.shown, tone.silent_frames = reading if agree else tone.onset or reading, 0

    def _onset(self, frequency_hz: float) -> Reading | None:
        phasors = onset_phasors(
            np.concatenate([frame for frame, _, _ in self._past], axis=1), frequency_hz, self._rate_hz
        )
        if phasors is None:
            return None
        self._since_onset = 0
        return self._reader.read(phasors[None], np.array([frequency_hz]))[0]

    def _estimate(self) -> Estimate:
        tone = self._tone
        if tone is None or tone.silent_frames > HOLD_FRAMES:
            return Estimate(self._grid.report_spectrum(np.zeros(CELLS)), [])
        heard = tone.onset is not None and tone.shown.azimuth_deg is not None
        confidence = (0.95 if heard else UNHEARD_CONFIDENCE) * tone.shown.match**2
        spectrum = self._grid.report_spectrum(confidence * tone.shown.likelihood)
        if tone.shown.azimuth_deg is None:
            return Estimate(spectrum, [])
        return Estimate(spectrum, [Detection(tone.shown.azimuth_deg, confidence, [0.0], audible=True)])
