"""Saves an estimator's work in a calm room: it hears only a few steps, until any band rises out of its usual range."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from rtdoa.dsp.compiled import kernel
from rtdoa.dsp.frames import NYQUIST_SHARE
from rtdoa.estimators.base import Estimator
from rtdoa.features.bands import HIGHEST_HZ, LOWEST_HZ
from rtdoa.report import Estimate

HEARD_VOICE, HEARD_SOUND = 0.2, 0.5  # shares of the threshold that end the calm. The tracker reports no fainter peak
CALM_STEPS, WOKEN_STEPS = 40, 5  # until it dozes: after anything was heard, and after a band last rose
LOOK_EVERY = 16  # steps, for a sound that creeps in
SURPRISING = 10.0  # steady noise gives 1.5; one band at 4 deviations, or all of them at 1, give this
LONGEST_MEAN_STEPS = 60
BANDS, KNEE_HZ = 32, 300.0  # evenly spaced below the knee, and by ratio above it


class Skipping(Estimator, Protocol):
    def skip(self, audio: np.ndarray) -> None:
        """Takes a step that needs no estimate, so that the next still follows on."""


class Dozing:
    """A skipped step repeats the last estimate. How the steps are batched changes nothing."""

    _last: Estimate

    def __init__(self, estimator: Skipping, rate_hz: int, threshold: Callable[[], float]) -> None:
        self._threshold = threshold  # the user may change it at any time
        self.step, self._estimator, self._filters = estimator.step, estimator, _band_passes(rate_hz)
        self._moments, self._calm_steps = np.zeros((2, BANDS)), 0

    def restart(self) -> None:
        self._estimator.restart()
        self._calm_steps = 0

    def turn(self, heading_deg: float) -> None:
        self._estimator.turn(heading_deg)

    def push(self, audio: np.ndarray) -> list[Estimate]:
        estimates: list[Estimate] = []
        while (at := len(estimates) * self.step) < audio.shape[1]:
            if self._calm_steps < CALM_STEPS:
                estimates += self._awake(audio[:, at : at + (CALM_STEPS - self._calm_steps) * self.step])
            else:
                estimates.append(self._dozing(audio[:, at : at + self.step]))
        return estimates

    def _awake(self, audio: np.ndarray) -> list[Estimate]:
        estimates = self._estimator.push(audio)
        self._last = estimates[-1]
        for index, estimate in enumerate(estimates):
            if self._holds_anything(estimate):
                self._calm_steps = 0
            else:
                self._learn(audio[:, index * self.step : (index + 1) * self.step])
        return estimates

    def _dozing(self, audio: np.ndarray) -> Estimate:
        self._learn(audio)
        if self._calm_steps > CALM_STEPS and self._calm_steps % LOOK_EVERY:
            self._estimator.skip(audio)
            return self._last
        self._last = self._estimator.push(audio)[0]
        if self._holds_anything(self._last):
            self._calm_steps = 0
        return self._last

    def _learn(self, audio: np.ndarray) -> None:
        self._calm_steps += 1
        weight = 1 / min(self._calm_steps, LONGEST_MEAN_STEPS)
        if _surprise(np.ascontiguousarray(audio), self._filters, self._moments, weight) > SURPRISING:
            self._calm_steps = min(self._calm_steps, CALM_STEPS - WOKEN_STEPS)

    def _holds_anything(self, estimate: Estimate) -> bool:
        threshold = self._threshold()
        return any(
            found.audible or found.confidence > threshold * (HEARD_VOICE if (found.speech or 0) > 0.5 else HEARD_SOUND)
            for found in estimate.detections
        )


def _band_passes(rate_hz: int) -> np.ndarray:
    """(2, BANDS): a and b of the resonators y = x + a y[-1] - b y[-2]. They cost far less than a transform."""
    edges_hz = (
        np.geomspace(LOWEST_HZ + KNEE_HZ, min(HIGHEST_HZ, NYQUIST_SHARE * rate_hz) + KNEE_HZ, BANDS + 1) - KNEE_HZ
    )
    radii = np.exp(-np.pi * np.diff(edges_hz) / rate_hz)
    return np.array([2 * radii * np.cos(np.pi * (edges_hz[:-1] + edges_hz[1:]) / rate_hz), radii**2])


@kernel
def _surprise(audio: np.ndarray, filters: np.ndarray, moments: np.ndarray, weight: float) -> float:
    """The mean of max(0, z)^4, where z is the deviation of a band's power^(1/4), which is nearly normal.

    It hears the first and the last microphone. With a `weight` of 1, all that went before is forgotten.
    """
    powers, total = np.zeros(BANDS), 0.0
    for side in range(2):
        samples, last, before = audio[side * (len(audio) - 1)], np.zeros(BANDS), np.zeros(BANDS)
        for at in range(2, len(samples)):
            change = samples[at] - samples[at - 2]  # so that no band hears the far ends of the spectrum
            for f in range(BANDS):
                last[f], before[f] = change + filters[0, f] * last[f] - filters[1, f] * before[f], last[f]
                powers[f] += last[f] ** 2
    for f in range(BANDS):
        excess = np.sqrt(np.sqrt(powers[f])) - moments[0, f]
        total += (max(excess, 0.0) ** 2 / (moments[1, f] + 1e-4 * moments[0, f] ** 2 + 1e-30)) ** 2
        moments[0, f] += weight * excess
        moments[1, f] = (1 - weight) * (moments[1, f] + weight * excess**2)
    return total / BANDS
