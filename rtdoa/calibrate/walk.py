"""Audio in, takes out. It moves on when the array has been turned and is still, and has no thread or clock."""

from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from rtdoa.calibrate import signal
from rtdoa.calibrate.checks import TOO_QUIET, fault_of_place, fault_of_sound, felt_deg, heard_after_deg
from rtdoa.calibrate.direct_path import DirectPath, bearing_deg, measure_onsets
from rtdoa.calibrate.fit import MIN_TAKES, Take, fit_response
from rtdoa.calibrate.plan import TABLE_STEP_DEG
from rtdoa.calibrate.runs import Run
from rtdoa.calibrate.takes import read_take
from rtdoa.dsp.angles import wrap_deg
from rtdoa.errors import RtdoaError

STILL_DEG, LEAST_STOP, LONG_STOP = 0.6, 2, 7  # a stop lasts so many pairs of sweeps
UNFELT_DEG = 1.0  # a smaller turn cannot be told from none, so it is taken to be made by the end of a long stop
FASTEST_DEG = 5.0  # from one sweep to the next, or it is blurred
UNHEARD_S, UNSETTLED = 6.0, 5  # the second in pairs that neither stand nor go anywhere
USUAL_PACE_S, USUAL_SLOW_PACE_S = 5.0, 8.0  # for a position, until the user's own is known
REFIT_GROWTH = 1.15


@dataclass(frozen=True)
class Prompt:
    azimuth_deg: float
    taken_deg: tuple[float, ...]
    total: int
    passed_deg: tuple[float, ...]  # the steps of the table that a slow turn has filled in
    left_s: int
    errors_deg: tuple[tuple[int, float, float], ...]  # after so many takes, at unseen angles: before and after
    fault: str  # what the user should put right

    @property
    def can_finish(self) -> bool:
        return len(self.taken_deg) >= MIN_TAKES

    @property
    def progress(self) -> str:
        left = f"{self.left_s / 60:.0f} min" if self.left_s >= 90 else f"{self.left_s} s"
        text = f"{len(self.taken_deg)} of {self.total}, about {left} to go."
        for _, before_deg, after_deg in self.errors_deg[-1:]:
            text += f" Error at unseen angles: {after_deg:.2f}°, from {before_deg:.2f}°."
        return text


@dataclass
class _Stop:
    path: DirectPath  # at its start
    length: int = 1
    kept_deg: float | None = None


class Walk:
    def __init__(self, run: Run, rate_hz: int) -> None:
        self.run, self._rate_hz, plan = run, rate_hz, run.plan
        self._array = plan.array  # with the best correction so far
        self._takes = {a: Take(a, read_take(run.path(a), plan.array), plan.elevation_deg) for a in run.taken_deg}
        self.queue = deque(azimuth for azimuth in plan.order_deg if azimuth not in self._takes)
        if plan.continuous and plan.goes_round and self.queue:
            self.queue.append(plan.azimuths_deg[0])
        table_deg = np.arange(0, 360, TABLE_STEP_DEG).tolist() if plan.continuous else []
        self._passed_deg = [azimuth for azimuth in table_deg if run.path(azimuth, passing=True).exists()]
        self._finder = signal.PairFinder(rate_hz, plan.array.channels)
        self._errors_deg, self._kept_at_s = list[tuple[int, float, float]](), deque[float](maxlen=8)
        self._time_s = self._heard_s = 0.0
        self._fault, self._unsettled = "", deque[DirectPath](maxlen=UNSETTLED)
        self._stop: _Stop | None = None
        self._kept_stop: _Stop | None = None
        self._refit()

    @property
    def prompt(self) -> Prompt:
        plan, taken_deg = self.run.plan, tuple(sorted(self._takes))
        usual_s = USUAL_SLOW_PACE_S if plan.continuous else USUAL_PACE_S
        left_s = 5 * int(np.ceil(len(self.queue) * np.median([usual_s, *np.diff(self._kept_at_s)]) / 5))
        fault = (
            f"The test signal is not heard. {TOO_QUIET}" if self._time_s - self._heard_s > UNHEARD_S else self._fault
        )
        rest = tuple(self._passed_deg), left_s, tuple(self._errors_deg), fault
        return Prompt(self.queue[0], taken_deg, len(plan.azimuths_deg), *rest)

    def redo(self, azimuths_deg: Iterable[float]) -> None:
        """Asks for these angles next. Each old take stays until a new one has passed the checks."""
        for azimuth_deg in reversed(list(azimuths_deg)):
            planned = [angle for angle in self.run.plan.azimuths_deg if abs(wrap_deg(angle - azimuth_deg)) < 0.1]
            if not planned:
                raise RtdoaError(f"{azimuth_deg:g}° is not one of this run's positions.")
            self.queue = deque([planned[0], *(angle for angle in self.queue if angle != planned[0])])
            self.restart()

    def restart(self) -> None:
        """The next audio does not follow the last."""
        self._finder.restart()
        self._stop, self._heard_s = None, self._time_s

    def hear(self, block: np.ndarray) -> None:
        """(samples, channels), with all the device's channels."""
        self._time_s += len(block) / self._rate_hz
        for pair in self._finder.push(block):
            if self.queue:
                self._heard_s, self._fault = self._time_s, self._judge(pair) or ""

    def _judge(self, pair: np.ndarray) -> str | None:
        audio, half = pair.T[list(self._array.channels)], round(signal.SPACING_S * self._rate_hz)
        clicks = signal.compressed(audio, self._rate_hz)
        first, second = (measure_onsets(part, self._rate_hz) for part in (clicks[:, :half], clicks[:, half:]))
        if fault := fault_of_sound(audio, [first, second], self._rate_hz):
            self._stop = None
            return fault
        if self._stop and self._turned_deg(second, self._stop.path) < STILL_DEG:
            self._stop.length += 1
            self._unsettled.clear()
            return self._at_stop(self._stop, pair, second) if self._stop.length >= LEAST_STOP else None
        turned_deg = self._turned_deg(second, first)
        self._stop = _Stop(first) if turned_deg < STILL_DEG else None
        self._unsettled.append(first)
        if len(self._unsettled) == UNSETTLED and self._turned_deg(second, self._unsettled[0]) < FASTEST_DEG / 2:
            return f"Hold the array still. If you do, the room is too noisy. {TOO_QUIET}"
        if self.run.plan.continuous and self._takes:
            return "Turn more slowly." if turned_deg > FASTEST_DEG else self._pass(pair[half:], second)
        return None

    def _at_stop(self, stop: _Stop, pair: np.ndarray, path: DirectPath) -> str | None:
        take, last = Take(self.queue[0], path, self.run.plan.elevation_deg), self._kept_stop
        if stop.kept_deg is not None:
            if stop.length < LONG_STOP:
                return None
            if abs(felt_deg(self._array, take.azimuth_deg, stop.kept_deg)) >= UNFELT_DEG:
                return "The array has not been turned yet."
        if (fault := fault_of_place(self._array, take, self._nearest(take.azimuth_deg))) is None:
            self.queue.popleft()
            self._kept_at_s.append(self._time_s)
            self._keep(take, pair, stop)
        elif last and last.kept_deg is not None and stop.length > last.length:
            # What was kept was only a hesitation, and this is the stop at that mark.
            again = take._replace(azimuth_deg=last.kept_deg)
            if fault_of_place(self._array, again, self._nearest(last.kept_deg)) is None:
                self._keep(again, pair, stop)
                return None
        return fault

    def _keep(self, take: Take, pair: np.ndarray, stop: _Stop) -> None:
        self.run.keep(take.azimuth_deg, pair, self._rate_hz)
        self._takes[take.azimuth_deg] = take
        self._stop = self._kept_stop = _Stop(
            stop.path, LEAST_STOP if stop.kept_deg is not None else stop.length, take.azimuth_deg
        )
        self._refit()

    def _pass(self, sweep: np.ndarray, path: DirectPath) -> str | None:
        roughly_deg = bearing_deg(self._array, path, None, self.run.plan.elevation_deg)
        nearest = min(self._takes.values(), key=lambda take: abs(wrap_deg(take.azimuth_deg - roughly_deg)))
        heard_deg = heard_after_deg(self._array, path, nearest)
        if (step_deg := TABLE_STEP_DEG * round(heard_deg / TABLE_STEP_DEG) % 360) not in self._passed_deg:
            self.run.keep(step_deg, sweep, self._rate_hz, passing=True)
            self._passed_deg.append(step_deg)
        beyond_deg = wrap_deg(heard_deg - self.queue[0])
        return "That is past the mark. Turn back to it." if self.run.plan.step_deg / 2 < beyond_deg < 90 else None

    def _turned_deg(self, path: DirectPath, earlier: DirectPath) -> float:
        earlier_deg = bearing_deg(self._array, earlier, None, self.run.plan.elevation_deg)
        heard_deg = heard_after_deg(self._array, path, Take(earlier_deg, earlier, self.run.plan.elevation_deg))
        return abs(felt_deg(self._array, heard_deg, earlier_deg))

    def _nearest(self, azimuth_deg: float) -> Take | None:
        others = [take for other_deg, take in self._takes.items() if other_deg != azimuth_deg]
        return min(others, key=lambda take: abs(wrap_deg(take.azimuth_deg - azimuth_deg)), default=None)

    def _refit(self) -> None:
        """The more takes, the longer it lasts and the less it changes, so the rarer it is."""
        if len(self._takes) >= max(MIN_TAKES, REFIT_GROWTH * (self._errors_deg[-1][0] if self._errors_deg else 0)):
            with suppress(RtdoaError):  # the final fit will tell of it, if more takes do not mend it
                fit = fit_response(self.run.plan.array, list(self._takes.values()), lambda *_: None)
                before_deg, after_deg = (float(np.abs(errors).mean()) for errors in (fit.before_deg, fit.after_deg))
                self._errors_deg.append((len(self._takes), before_deg, after_deg))
                self._array = replace(self.run.plan.array, correction=fit.correction)
