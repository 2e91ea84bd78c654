"""What the localizer needs of a mode."""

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


def decibels(power: np.ndarray | float) -> np.ndarray:
    return 10 * np.log10(power + 1e-20)


def estimates(grid: DirectionGrid, detections: list[list[Detection]], maps: list[DirectionMap]) -> list[Estimate]:
    """Each step's detections and map, with the spectrum that follows from those detections."""
    rows = np.array([(step, *d.point, d.confidence) for step, some in enumerate(detections) for d in some], np.float32)
    steps, points, confidences = np.split(rows.reshape(-1, 5), [1, 4], axis=1)
    spectra = grid.spectra(len(maps), steps[:, 0].astype(int), points, confidences[:, 0])
    return list(map(Estimate, spectra, detections, maps))
