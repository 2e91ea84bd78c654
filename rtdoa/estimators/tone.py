"""The `tone` mode: sinusoid fit, PPMCC, SVR and end-fire correction, on 25 ms frames."""

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rtdoa.arrays.directions import CELLS, DirectionGrid
from rtdoa.arrays.tone_model import ToneModel, delay_features, tone_band_hz
from rtdoa.dsp.angles import unit_vectors, wrap_deg
from rtdoa.dsp.drift import Drift
from rtdoa.dsp.peaks import local_maxima
from rtdoa.dsp.sinusoid import fit_sinusoids, ppmccs
from rtdoa.dsp.tone_onset import onset_phasors
from rtdoa.estimators.base import Band
from rtdoa.report import DOUBTFUL_CONFIDENCE, Detection, Estimate

FRAME_S = 0.025
PAST_FRAMES = 20  # an onset is looked for this far back
RISE_FRAMES = 8  # and, while a tone is known, this far
AUDIBLE = 0.3  # the least purity that is looked at
# A tone has held for so many frames, this pure, and wavering no more than this. Where voices are strong, for longer.
TONE_RULES = [(1, 0.998, 1), (2, 0.97, 0.002), (3, 0.93, 0.005), (4, AUDIBLE, 0.002)]
VOICE_HZ, VOICE_RULES = 750, [(2, 0.9995, 0.001), (4, 0.995, 0.0005), (7, AUDIBLE, 0.001)]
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


class _Frame(NamedTuple):
    samples: np.ndarray
    frequency_hz: float
    power: float
    purity: float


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
        self._past: deque[_Frame] = deque(maxlen=PAST_FRAMES)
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
            self._past.append(_Frame(frame, frequency_hz, power, fit.purity[index]))
            self._since_onset += 1
            if self._tone is not None:
                self._tone.silent_frames += 1
            if power and self._is_tone():
                self._follow(reading_at[index], fit.phasors[index])
            estimates.append(self._estimate())
        return estimates

    def _is_tone(self) -> bool:
        """A voice's strongest harmonic can be pure for a moment, but it wavers."""
        now, past = self._past[-1], list(self._past)

        def has_held(frames: int, purity: float, waver: float) -> bool:
            limit_hz = waver * (1500 + now.frequency_hz)
            recent = [
                f for f in past[-frames:] if f.purity > purity and abs(f.frequency_hz - now.frequency_hz) < limit_hz
            ]
            return len(recent) == frames

        rules = VOICE_RULES if now.frequency_hz < VOICE_HZ else TONE_RULES
        return self._continues(now.frequency_hz) or any(has_held(*rule) for rule in rules)

    def _continues(self, frequency_hz: float) -> bool:
        tone = self._tone
        return bool(tone and tone.silent_frames <= MEMORY_FRAMES and abs(tone.frequency_hz - frequency_hz) < 25)

    def _follow(self, reading: Reading, phasors: np.ndarray) -> None:
        _, frequency_hz, power, _ = self._past[-1]
        tone = self._tone if self._continues(frequency_hz) else None
        if tone is None or (
            self._since_onset >= RISE_FRAMES and power > 10 * min(f.power for f in list(self._past)[-RISE_FRAMES:])
        ):
            onset = self._onset(frequency_hz, PAST_FRAMES if tone is None else RISE_FRAMES)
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

    def _onset(self, frequency_hz: float, frames: int) -> Reading | None:
        audio = np.concatenate([frame.samples for frame in list(self._past)[-frames:]], axis=1)
        if (phasors := onset_phasors(audio, frequency_hz, self._rate_hz)) is None:
            return None
        self._since_onset = 0
        return self._reader.read(phasors[None], np.array([frequency_hz]))[0]

    def _estimate(self) -> Estimate:
        tone = self._tone
        if tone is None or tone.silent_frames > HOLD_FRAMES:
            return Estimate(self._grid.report_spectrum(np.zeros(CELLS)), [])
        heard = tone.onset is not None and tone.shown.azimuth_deg is not None
        confidence = (0.95 if heard else DOUBTFUL_CONFIDENCE) * tone.shown.match**2
        spectrum = self._grid.report_spectrum(confidence * tone.shown.likelihood)
        if tone.shown.azimuth_deg is None:
            return Estimate(spectrum, [])
        return Estimate(spectrum, [Detection(tone.shown.azimuth_deg, confidence, [0.0], audible=True)])
