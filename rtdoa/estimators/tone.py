"""The `tone` mode: sinusoid fit, PPMCC, SVR and end-fire correction, on 25 ms frames."""

from collections import deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rtdoa.arrays.grid import DirectionGrid
from rtdoa.arrays.tone_model import ToneModel, delay_features, tone_band_hz
from rtdoa.dsp.angles import rotation_about_z
from rtdoa.dsp.sinusoid import fit_sinusoids, ppmccs
from rtdoa.dsp.tone_onset import Onset, find_onset
from rtdoa.estimators.base import decibels
from rtdoa.estimators.held_tone import HeldTone
from rtdoa.estimators.tone_matcher import Reading, ToneMatcher
from rtdoa.features.bands import Band
from rtdoa.report import SPECTRUM_AZIMUTHS_DEG, Detection, Estimate

FRAME_S = 0.025
PAST_FRAMES = 20  # an onset is looked for this far back
RISE_FRAMES = 8  # and, while a tone is known, this far
AUDIBLE = 0.3  # the least purity that is looked at
# A tone has held for so many frames, this pure, and wavering no more than this. Where voices are strong, for longer.
TONE_RULES = [(1, 0.998, 1), (2, 0.97, 0.002), (3, 0.93, 0.005), (4, AUDIBLE, 0.002)]
VOICE_HZ, VOICE_RULES = 750, [(2, 0.9995, 0.001), (4, 0.995, 0.0005), (7, AUDIBLE, 0.001)]
HOLD_S, MEMORY_S = 0.26, 0.61  # after a tone ends: shown, and remembered so that its echo is not a new tone
SAME_PITCH_HZ = 25


class _Frame(NamedTuple):
    samples: np.ndarray
    frequency_hz: float
    power: float
    purity: float


class ToneEstimator:
    def __init__(self, grid: DirectionGrid, rate_hz: int, band_hz: Band, model: ToneModel | None) -> None:
        """Without a `model`, as for an array that has lost a microphone, the match alone gives the bearing."""
        self.step, self._grid, self._rate_hz = round(FRAME_S * rate_hz), grid, rate_hz
        self._band_hz, self._matcher, self._model = tone_band_hz(grid.array, band_hz, rate_hz), ToneMatcher(grid), model
        self._heading_deg = 0.0
        self.restart()

    def restart(self) -> None:
        self._past: deque[_Frame] = deque(maxlen=PAST_FRAMES)
        self._tone: HeldTone | None = None
        self._reading: Reading | None = None
        self._since_onset, self._since_turn, self._shown = PAST_FRAMES, PAST_FRAMES, _nothing()

    def turn(self, heading_deg: float) -> None:
        """What was heard at another heading no longer tells where a tone is."""
        self._heading_deg = heading_deg
        self._matcher.turn(heading_deg)
        self._tone, self._since_turn = None, 0

    def push(self, audio: np.ndarray) -> list[Estimate]:
        frames = audio.reshape(len(audio), -1, self.step).swapaxes(0, 1)
        fit = fit_sinusoids(frames, self._rate_hz, self._band_hz)
        powers = np.square(np.abs(fit.phasors)).mean(axis=1) / 2 * (fit.purity > AUDIBLE)
        estimates = []
        for frame, frequency_hz, power, purity, phasors in zip(
            frames, fit.frequency_hz.tolist(), powers.tolist(), fit.purity, fit.phasors, strict=True
        ):
            self._past.append(_Frame(frame, frequency_hz, power, purity))
            self._since_onset += 1
            self._since_turn += 1
            if power and self._is_tone():
                self._follow(phasors)
            elif self._tone:
                self._tone.follow(0.0, None)
            estimates.append(self._shown if self._tone and self._tone.silent_s <= HOLD_S else _nothing())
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
        return bool(tone and tone.silent_s <= MEMORY_S and abs(tone.frequency_hz - frequency_hz) < SAME_PITCH_HZ)

    def _follow(self, phasors: np.ndarray) -> None:
        _, frequency_hz, power, _ = self._past[-1]
        tone = self._tone if self._continues(frequency_hz) else None
        if tone is None or (
            self._since_onset >= RISE_FRAMES and power > 10 * min(f.power for f in list(self._past)[-RISE_FRAMES:])
        ):
            onset = self._onset(frequency_hz, PAST_FRAMES if tone is None else RISE_FRAMES)
            if tone is None or onset is not None:
                self._tone = tone = HeldTone(FRAME_S, frequency_hz, onset, tone)
        tone.frequency_hz = frequency_hz
        tone.follow(power, phasors)
        if not tone.silent_s:
            reading, confidence = tone.bearing(self._read)
            if reading is not self._reading:
                self._reading, self._spectrum = reading, self._grid.spectra([reading.lobes])[0]
            detection = Detection(reading.point, confidence, decibels(power), audible=True)
            self._shown = Estimate(confidence * self._spectrum, [detection] if reading.clear else [])

    def _onset(self, frequency_hz: float, frames: int) -> Onset | None:
        audio = np.concatenate([frame.samples for frame in list(self._past)[-min(frames, self._since_turn) :]], axis=1)
        if onset := find_onset(audio, frequency_hz, self._rate_hz):
            self._since_onset = 0
        return onset

    def _read(self, phasors: np.ndarray, frequency_hz: float) -> Reading:
        """The match with plane waves counts the whole periods and spots ambiguity; the SVR gives the azimuth."""
        array, coverage, frequencies_hz = self._grid.array, self._grid.coverage, np.array([frequency_hz])
        reading = self._matcher.read(phasors[None], frequencies_hz)[0]
        if self._model is None or not reading.clear:
            return reading
        roughly = (
            coverage.directions(np.array([reading.point])) @ array.rotation.T @ rotation_about_z(self._heading_deg)
        )
        features = delay_features(array, ppmccs(phasors[None], array.pairs), frequencies_hz, roughly)
        azimuth_deg = float(self._model.azimuths_deg(features)[0]) + array.turn_deg + self._heading_deg
        point = coverage.point_at(azimuth_deg, coverage.angles_deg(reading.point)[1] or 0.0)
        return replace(reading, lobes=[(point, 1.0), *reading.lobes[1:]])


def _nothing() -> Estimate:
    return Estimate(np.zeros(len(SPECTRUM_AZIMUTHS_DEG), np.float32), [])
