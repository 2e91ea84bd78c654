"""Finds the steady tones among other sounds, for the `multi` mode. The network reports only their first moments."""

import math
from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from rtdoa.arrays.grid import DirectionGrid
from rtdoa.dsp.compiled import kernel
from rtdoa.dsp.frames import STEP_S, step_samples
from rtdoa.dsp.peaks import vertex_offsets
from rtdoa.dsp.tone_onset import find_onset
from rtdoa.estimators.base import decibels
from rtdoa.estimators.held_tone import HeldTone
from rtdoa.estimators.tone_matcher import Reading, ToneMatcher
from rtdoa.features.bands import Bands
from rtdoa.features.covariance import FLOOR, SAY, CovarianceFrames
from rtdoa.report import Detection

STEADY_STEPS, PAST_STEPS = 13, 16  # a tone outlasts any vowel, and its onset is looked for this far back
PURE_STEPS, LEAST_PURITY, BESIDE_HZ, APART_HZ = 9, 0.9, 40, 20
MASKED_STEPS = 16  # for which other sounds may cover it
PROMINENCE, SIDE_BINS = 12, 4  # in power, over the bins this far to either side
LEAST_SHARE, FILLING_SHARE = 0.003, 0.6  # of the strongest bin; of all the power
OVER_FLOOR, LINE_BINS = 40, 6  # in power, which noise does not reach; the width of one line
LOWEST_HZ = 200  # below lies the hum of mains and fans
MAX_TONES, READ_EVERY_STEPS = 12, 8
SAME_SOURCE = 0.3  # between points
SURE = 0.5


@dataclass
class _Line:
    tone: HeldTone | None  # None for one that wavers, until it is tried again
    detection: Detection | None = None
    steps: int = 0
    masked_steps: int = 0


class SteadyTones:
    def __init__(self, grid: DirectionGrid, bands: Bands, rate_hz: int) -> None:
        self._bands, self._rate_hz, self._step = bands, rate_hz, step_samples(rate_hz)
        self._lowest = max(SIDE_BINS, math.ceil(LOWEST_HZ / bands.stft.bin_hz) - int(bands.edges[0]))
        self._matcher, self._own_edges = ToneMatcher(grid), bands.edges - bands.edges[0]
        self.restart()

    def restart(self) -> None:
        self._lines: dict[int, _Line] = {}
        self._widths: deque[int] = deque(maxlen=PAST_STEPS)  # in bins, while something stands out of the noise
        self._standing = np.zeros(self._bands.edges[-1] - self._bands.edges[0], np.int32)
        self._audio: deque[np.ndarray] = deque()  # blocks, of a step or more
        self._kept = 0  # their samples
        self._heard: deque[list[Detection]] = deque(maxlen=PAST_STEPS)

    def turn(self, heading_deg: float) -> None:
        """What was heard at another heading no longer tells where a tone is."""
        self._matcher.turn(heading_deg)
        self.restart()

    def keep(self, audio: np.ndarray) -> None:
        """For finding an onset in, later."""
        while self._audio and self._kept - self._audio[0].shape[1] >= PAST_STEPS * self._step:
            self._kept -= self._audio.popleft().shape[1]
        self._audio.append(audio)
        self._kept += audio.shape[1]

    def hold(self, audio: np.ndarray, frames: CovarianceFrames, detections: list[list[Detection]]) -> None:
        """Adds the tones to each step's `detections`, in place.

        The network knows a tone by its click. What it makes of one that faded in, or may since have moved, is doubtful.
        """
        self.keep(audio)
        steady, tallies = _lines(frames.bin_power, frames.measures, self._own_edges, self._standing, self._lowest)
        for step, (count, width) in enumerate(tallies.tolist()):
            self._heard.append(detections[step])
            self._widths.append(width)
            if not width:
                self._widths.clear()
            if 0 < width <= LINE_BINS and max(self._widths) <= LINE_BINS:
                detections[step] = [replace(d, doubtful=not self._has_been_talking(d)) for d in detections[step]]
            if not (count or self._lines):
                continue
            power = frames.bin_power[step]
            for at in np.flatnonzero(steady[step]).tolist():
                if len(self._lines) < MAX_TONES and self._lines.keys().isdisjoint((at - 1, at, at + 1)):
                    self._begin(power, at, audio.shape[1] - (step + 1) * self._step)
            self._lines = {at: line for at, line in self._lines.items() if self._goes_on(line, at, frames, step)}
            detections[step] = self._joined(detections[step])

    def _has_been_talking(self, found: Detection) -> bool:
        """In noise a voice too may stand out by only one line. A tone passes for a voice only as it begins."""
        earlier = self._heard[0] if len(self._heard) == PAST_STEPS else []
        return any(
            min(d.confidence, d.speech or 0, found.speech or 0) > SURE and math.dist(d.point, found.point) < SAME_SOURCE
            for d in earlier
        )

    def _begin(self, power: np.ndarray, at: int, samples_ago: int) -> None:
        offset = vertex_offsets(np.log(power[at - 1 : at + 2]), circular=False)[1]
        frequency_hz = float((self._bands.edges[0] + at + offset) * self._bands.stft.bin_hz)
        audio = np.concatenate(self._audio, axis=1)
        past = audio[:, : audio.shape[1] - samples_ago][:, -PAST_STEPS * self._step :]
        tone = None
        if _holds_its_pitch(past[:, -PURE_STEPS * self._step :], frequency_hz, self._rate_hz):
            tone = HeldTone(
                STEP_S, frequency_hz, find_onset(past, frequency_hz, self._rate_hz), missed_s=STEADY_STEPS * STEP_S
            )
        self._lines[at] = _Line(tone)

    def _goes_on(self, line: _Line, at: int, frames: CovarianceFrames, step: int) -> bool:
        line.steps += 1
        if line.tone is None:
            return line.steps < PURE_STEPS
        power, band = frames.bin_power[step], self._bands.edges.searchsorted(self._bands.edges[0] + at, "right") - 1
        prominent = power[at] > PROMINENCE / 2 * (power[at - SIDE_BINS] + power[at + SIDE_BINS])
        line.masked_steps = 0 if prominent else line.masked_steps + 1
        own_power = float(power[at - 2 : at + 3].sum())
        mean_square = own_power / float(self._bands.gains[band])
        wave = frames.waves[step, 0, :, band] + 1j * frames.waves[step, 1, :, band]
        trusted = line.tone.trusted
        talking = any(min(d.confidence, d.speech or 0) > SURE for d in self._heard[-1])  # a faint harmonic bends it too
        line.tone.follow(mean_square, wave, alone=own_power > LEAST_PURITY * power.sum() and not talking)
        if line.tone.silent_s or frames.measures[step, SAY, band] < 0.5 or line.masked_steps > MASKED_STEPS:
            return False
        due = line.steps % READ_EVERY_STEPS == 1 or trusted != line.tone.trusted
        if due and (line.tone.rise or own_power > FILLING_SHARE * power.sum()):
            reading, confidence = line.tone.bearing(self._read)
            level_db = decibels(mean_square)
            line.detection = Detection(reading.point, confidence, level_db, 0.0, True) if reading.clear else None
        elif due:
            line.detection = None
        return True

    def _read(self, phasors: np.ndarray, frequency_hz: float) -> Reading:
        """Where several directions fit, the network may have heard which from the click of the switch."""
        reading = self._matcher.read(phasors[None], np.array([frequency_hz]))[0]
        sure = [d.point for step in self._heard for d in step if d.confidence > SURE]
        named = [lobe for lobe in reading.lobes if any(math.dist(lobe[0], point) < SAME_SOURCE / 2 for point in sure)]
        return replace(reading, lobes=named, clear=True) if not reading.clear and len(named) == 1 else reading

    def _joined(self, found: list[Detection]) -> list[Detection]:
        """A tone adds a source where none is surer. One with no onset is a guess, for when nothing else is heard."""
        tones = sorted((line.detection for line in self._lines.values() if line.detection), key=lambda d: -d.confidence)
        for tone in tones:
            others = [d for d in found if math.dist(d.point, tone.point) > SAME_SOURCE]
            if tone.confidence > SURE:
                known = any(d.confidence >= tone.confidence and not d.doubtful for d in found if d not in others)
            else:
                known = any(d.audible or d.confidence > SURE for d in found)
            found = found if known else [*others, tone]
        return found


def _holds_its_pitch(audio: np.ndarray, frequency_hz: float, rate_hz: int) -> bool:
    """Whether one line of a fine spectrum has nearly all the power near it. A voice wavers more than its width.

    Or that and one other, well apart, as in a telephone's ring.
    """
    power = np.square(np.abs(np.fft.rfft(audio[:4] * np.hanning(audio.shape[1])))).sum(axis=0)
    offsets_hz = np.fft.rfftfreq(audio.shape[1], 1 / rate_hz) - frequency_hz
    near = np.abs(offsets_hz) < BESIDE_HZ
    lines, lines_hz = np.convolve(power[near], np.ones(3), "same"), offsets_hz[near]
    other = lines[np.abs(lines_hz - lines_hz[lines.argmax()]) > APART_HZ].max(initial=0)
    return bool(lines.max() > LEAST_PURITY * (power[near].sum() - other))


@kernel
def _lines(
    power: np.ndarray, measures: np.ndarray, edges: np.ndarray, standing: np.ndarray, lowest: int
) -> tuple[np.ndarray, np.ndarray]:
    """The bins of (steps, bins) that top a narrow peak which has stood for STEADY_STEPS. And for each step, their
    count, and the span of the bins with p > max(OVER_FLOOR floor, LEAST_SHARE max p)."""
    steady, tallies = np.zeros(power.shape, np.bool_), np.zeros((len(power), 2), np.int64)
    for step in range(len(power)):
        now, top = power[step], power[step].argmax()
        first, faint = -1, LEAST_SHARE * now[top]
        for b in range(lowest, len(now) - SIDE_BINS):
            prominent = now[b] > np.float32(PROMINENCE / 2) * (now[b - SIDE_BINS] + now[b + SIDE_BINS])
            standing[b] = min(standing[b] + 1, STEADY_STEPS) if prominent else 0
            if standing[b] == STEADY_STEPS and now[b - 1] <= now[b] > now[b + 1] and now[b] > faint:
                steady[step, b] = True
                tallies[step, 0] += 1
        for f in range(len(edges) - 1):
            least = max(OVER_FLOOR * measures[step, FLOOR, f], faint)
            for b in range(edges[f], edges[f + 1]):
                if now[b] > least:
                    first = b if first < 0 else first
                    tallies[step, 1] = b - first + 1
        if first < 0 and top >= lowest and now[top - 2 : top + 3].sum() > LEAST_PURITY * now.sum():
            tallies[step, 1] = 1  # a tone that has always sounded is its own floor
    return steady, tallies
