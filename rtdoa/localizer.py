"""Samples in, reports out. No thread and no clock: live use, files, replay and tests all run this one object."""

import math
import weakref
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from rtdoa import storage
from rtdoa.arrays.geometry import MicArray
from rtdoa.arrays.grid import DirectionGrid
from rtdoa.arrays.tone_model import ToneModel
from rtdoa.dsp.angles import wrap_deg
from rtdoa.errors import RtdoaError
from rtdoa.estimators.base import Estimator
from rtdoa.estimators.classical import MusicEstimator, SrpEstimator
from rtdoa.estimators.dozing import Dozing
from rtdoa.estimators.multi import MultiEstimator
from rtdoa.estimators.tone import ToneEstimator
from rtdoa.health.monitor import Monitor
from rtdoa.health.samples import mute_unusable
from rtdoa.health.state import Health
from rtdoa.report import DOUBTFUL_CONFIDENCE, Detection, Estimate, Report, Source, turned
from rtdoa.settings import Setup, StoredSetup
from rtdoa.tracking.tracker import Tracker

BATCH_STEPS = 96  # enough to spread each call's overhead, and few enough to stay in the processor's cache
STEERED_WITHIN_DEG = 0.5
NEAR_MIRROR = 0.4  # the sine of an elevation that a plane can hardly tell from none
Heading = Callable[[float], float]  # from a time in the stream to the array's turn, counter-clockwise, in degrees


class Localizer:
    """However the audio is cut into blocks, the reports are the same, to rounding."""

    health: Health  # what the checks have found so far
    _tracker: Tracker
    _unseen: np.ndarray  # by the monitor
    _pending: np.ndarray  # (microphones, samples) that do not yet fill a step

    def __init__(self, setup: Setup, rate_hz: int, position: int = 0, heading: Heading | None = None) -> None:
        self.setup, self.heading = setup, heading
        self.rate_hz = int(rate_hz)
        self.position = position  # the index of the next sample to come
        self.origin_s: float | None = None  # the wall-clock time of sample 0, if the audio is live
        self._lost = 0
        self._build(setup)
        self._tracker = Tracker(setup.array.coverage)

    @property
    def step(self) -> int:
        """Samples from one report to the next."""
        return self._estimator.step

    @property
    def awaited(self) -> int:
        """How many more samples the next report needs."""
        return self._estimator.step - self._pending.shape[1]

    def configure(self, setup: Setup) -> None:
        """Changes the set-up from the next sample on. A new choice of what to report disturbs nothing."""
        old, new = (StoredSetup.of(replace(each, sensitivity=0, only=None, ignore=())) for each in (self.setup, setup))
        if storage.encode(old) == storage.encode(new):
            self.setup = setup
        elif storage.encode((old.array, old.calibration)) == storage.encode((new.array, new.calibration)):
            self._change_estimator(setup)
        else:
            moved = not np.array_equal(setup.array.room_positions, self.setup.array.room_positions)
            moved |= setup.array.pose != self.setup.array.pose
            self._build(setup)
            if moved:  # or else every talker keeps their id
                self._tracker = Tracker(setup.array.coverage, self._tracker.next_id)

    def skip(self, samples: int) -> None:
        """Accounts for lost audio: time jumps, and the next report carries the gap."""
        self.catch_up()
        self.position += samples
        self._lost += samples + self._pending.shape[1]  # those that did not fill a step are never heard either
        self._pending = self._pending[:, :0]
        self._estimator.restart()
        self._monitor.restart()

    def catch_up(self) -> None:
        """Lets the checks see the newest step, which would otherwise delay the next report. No report changes."""
        if self._unseen.size:
            for _, health in self._monitor.push(self._unseen):
                self._adopt(health)
            self._unseen = self._unseen[:, :0]

    def process(self, audio: np.ndarray) -> list[Report]:
        """Takes the next (samples, channels), of any length and numeric type, with all the input's channels."""
        audio = np.asarray(audio)
        if audio.ndim != 2:
            raise RtdoaError(f"Audio must have the shape (samples, channels), not {audio.shape}.")
        self.setup.check_channels(audio.shape[1])
        self._monitor.spare_channels = audio.shape[1] > len(self._channels)
        step, reports = self._estimator.step, []
        bits = 8 * min(audio.itemsize, 4)  # no converter fills more, and at 2^-63 a sample's square would be lost
        scale = 2.0 ** (1 - bits) if audio.dtype.kind in "iu" else 1
        for start in range(0, len(audio), BATCH_STEPS * step):
            picked = audio[start : start + BATCH_STEPS * step].T[self._channels]
            joined = block = np.multiply(picked, scale, dtype=np.float32, order="C")
            if self._pending.size:
                joined = np.concatenate([self._pending, block], axis=1)
            whole, first = joined.shape[1] // step * step, self.position - self._pending.shape[1]
            self._pending = joined[:, whole:]
            self.position += block.shape[1]
            if whole:
                reports += self._checked(joined[:, :whole], first)
        return reports

    def _build(self, setup: Setup) -> None:
        setup.check_input(max(setup.array.channels) + 1, self.rate_hz)
        self._steer(setup, ())
        self.setup, self.health, self._channels = setup, Health(), np.array(setup.array.channels)
        self._monitor = Monitor(setup.steered_array, self.rate_hz, self._estimator.step)
        self._pending = self._unseen = np.zeros((len(setup.array), 0), np.float32)

    def _change_estimator(self, setup: Setup) -> None:
        """The array is the same, so what the checks have found still holds."""
        self.catch_up()
        setup.check_input(max(setup.array.channels) + 1, self.rate_hz)
        self._steer(setup, () if self.health.too_few_left else self.health.left_out)
        self.setup, self._pending = setup, self._pending[:, :0]
        self._monitor.use_step(self.step)

    def _steer(self, setup: Setup, left_out: tuple[int, ...]) -> None:
        grid = DirectionGrid(setup.steered_array.without(left_out))
        owner = weakref.proxy(self)  # in a cycle, its tables would outlive it until a full collection
        self._estimator = _estimator(setup, grid, self.rate_hz, lambda: owner.setup.threshold)
        self._coverage = grid.coverage
        silence = np.zeros((len(grid.array), self._estimator.step), np.float32)
        self._estimator.push(mute_unusable(silence, grid.array, self._estimator.step, 0, self.rate_hz))  # loads kernels
        self._estimator.restart()
        self._turned_deg = 0.0
        self._used = [setup.array.channels.index(channel) for channel in grid.array.channels]

    def _checked(self, audio: np.ndarray, first: int) -> list[Report]:
        self.catch_up()
        usable, reports, start = (
            mute_unusable(audio, self.setup.array, self._estimator.step, first, self.rate_hz),
            [],
            0,
        )
        seen = audio.shape[1] - self._estimator.step if self._monitor.started else audio.shape[1]
        self._unseen = audio[:, seen:]
        for stop, health in self._monitor.push(audio[:, :seen]):
            reports += self._report(usable[:, start:stop], first + start)
            self._adopt(health)
            start = stop
        return reports + self._report(usable[:, start:], first + start)

    def _adopt(self, health: Health) -> None:
        if not health.too_few_left and (health.left_out != self.health.left_out or self.health.too_few_left):
            try:
                self._steer(self.setup, health.left_out)
            except RtdoaError:  # the rest are too close together for this mode and band
                health = replace(health, too_few_left=True)
        self.health = health

    def _report(self, audio: np.ndarray, first: int) -> list[Report]:
        step, reports = self._estimator.step, []
        audio = audio[self._used] if len(self._used) < len(audio) else audio
        audio = 0 * audio if self.health.too_few_left else audio
        if self.heading is None:
            estimates = self._estimator.push(audio) if audio.size else []
            return [self._tracked(estimate, first + step * count) for count, estimate in enumerate(estimates, 1)]
        for start in range(0, audio.shape[1], step):
            # A step's frames reach back before it, so on average they were heard a third of the way in.
            heading_deg = self.heading((first + start + step / 3) / self.rate_hz) % 360
            if abs(wrap_deg(heading_deg - self._turned_deg)) > STEERED_WITHIN_DEG:
                self._turned_deg = heading_deg
                self._estimator.turn(heading_deg * self._coverage.is_round)  # any other array's cells turn with it
            report = self._tracked(self._estimator.push(audio[:, start : start + step])[0], first + start + step)
            rest_deg = heading_deg - self._turned_deg * self._coverage.is_round
            reports.append(self._wanted(turned(report, rest_deg), round(heading_deg, 2)))
        return reports

    def _tracked(self, estimate: Estimate, end: int) -> Report:
        health, spectrum, time_s = self.health, estimate.spectrum, end / self.rate_hz
        detections = [] if health.too_few_left else estimate.detections
        if self._coverage.dimensions < self._tracker.coverage.dimensions:
            detections = list(map(self._of_whole_array, detections))
        sources = self._tracker.update(time_s, detections, self.setup.threshold)
        if health.doubtful:
            sources, spectrum = list(map(_doubted, sources)), DOUBTFUL_CONFIDENCE * spectrum
        gap_s, self._lost = round(self._lost / self.rate_hz, 6), 0
        wall_time = None if self.origin_s is None else self.origin_s + time_s
        report = Report(round(time_s, 6), sources, gap_s, spectrum, health.left_out, wall_time, estimate.map)
        return self._wanted(report, None) if self.heading is None and (self.setup.only or self.setup.ignore) else report

    def _wanted(self, report: Report, heading_deg: float | None) -> Report:
        wanted = [source for source in report.sources if self.setup.wants(source, heading_deg or 0.0)]
        unwanted = [source for source in report.sources if source not in wanted]
        return replace(report, sources=wanted, heading=heading_deg, unwanted=unwanted)

    def _of_whole_array(self, detection: Detection) -> Detection:
        """The tracks outlive any loss of microphones, though the rest may not tell a direction from its mirror."""
        x, y, z = self._tracker.coverage.points(self._coverage.directions(np.array(detection.point))).tolist()
        mirrored = math.dist(detection.point, (x, y, z)) > NEAR_MIRROR and not self.health.doubtful
        return replace(detection, point=(x, y, z), doubtful=detection.doubtful or mirrored)


def _doubted(source: Source) -> Source:
    return msgspec.structs.replace(source, confidence=round(DOUBTFUL_CONFIDENCE * source.confidence, 2))


def _estimator(setup: Setup, grid: DirectionGrid, rate_hz: int, threshold: Callable[[], float]) -> Estimator:
    match setup.mode:
        case "multi":
            model = Path(setup.model) if setup.model else None
            return Dozing(MultiEstimator(grid, rate_hz, setup.band_hz, model), rate_hz, threshold)
        case "tone":
            return ToneEstimator(grid, rate_hz, setup.band_hz, _tone_model(setup, grid.array))
        case "srp":
            return SrpEstimator(grid, rate_hz, setup.band_hz)
        case "music":
            return MusicEstimator(grid, rate_hz, setup.band_hz)


def _tone_model(setup: Setup, working: MicArray) -> ToneModel | None:
    """None once microphones are left out, as training one would stall the stream."""
    if len(working) < len(setup.array):
        return None
    made = setup.calibration
    fits = made and made.array.pose._replace(turn_deg=0) == working.pose._replace(turn_deg=0)
    return made.tone if made and fits else ToneModel.cached(working)
