"""What the localizer needs of a mode."""

import math
from typing import Protocol

import numpy as np

from rtdoa.arrays.grid import DirectionGrid
from rtdoa.report import Detection, DirectionMap, Estimate

CANDIDATE_CONFIDENCE = 0.03  # weaker peaks are not worth the tracker's time at any sensitivity


class Estimator(Protocol):
    step: int  # samples from one estimate to the next

    def restart(self) -> None:
        """Forget the past: the next audio does not follow the last."""

    def turn(self, heading_deg: float) -> None:
        """The array has turned. From now on, detections are still where they would be at a heading of 0."""

    def push(self, audio: np.ndarray) -> list[Estimate]:
        """One estimate for each whole step of `audio`, which is (microphones, samples) with a full scale of 1."""


def decibels(power: float) -> float:
    return 10 * math.log10(power + 1e-20)


def estimates(grid: DirectionGrid, detections: list[list[Detection]], maps: list[DirectionMap]) -> list[Estimate]:
    """Each step's detections and map, with the spectrum that follows from those detections."""
    spectra = grid.spectra([[(d.point, d.confidence) for d in found] for found in detections])
    return [Estimate(spectra[step], detections[step], maps[step]) for step in range(len(maps))]
