"""What the localizer needs of a mode."""

from typing import Protocol

import numpy as np

from rtdoa.report import Detection, Estimate

CANDIDATE_CONFIDENCE = 0.03  # weaker peaks are not worth the tracker's time at any sensitivity
Band = tuple[float, float] | None


class Estimator(Protocol):
    step: int  # samples from one estimate to the next

    def restart(self) -> None:
        """Forget the past: the next audio does not follow the last."""

    def push(self, audio: np.ndarray) -> list[Estimate]:
        """One estimate for each whole step of `audio`, which is (microphones, samples)."""


def group_by_step(
    count: int, steps: np.ndarray, azimuths_deg: np.ndarray, confidences: np.ndarray, ring_profiles: np.ndarray
) -> list[list[Detection]]:
    detections: list[list[Detection]] = [[] for _ in range(count)]
    columns = (values.tolist() for values in (steps, azimuths_deg, confidences, ring_profiles))
    for step, azimuth_deg, confidence, ring_profile in zip(*columns, strict=True):
        detections[step].append(Detection(azimuth_deg, confidence, ring_profile))
    return detections
