"""Turns the probability that a peak gathers into its chance of being right, from scenes that were not trained on."""

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

from rtdoa.estimators.peaks import find_peaks
from rtdoa.training.examples import ABSENT, DUE
from rtdoa.training.live import LiveTask

RIGHT = np.deg2rad(10.0)  # between points
MASSES = np.linspace(0, 1.2, 61)


def fit_confidence(task: LiveTask, examples: np.ndarray) -> dict[str, object]:
    """The table from mass to confidence, and the error (100 x (1 - F1)) at a confidence of one half."""
    masses, right, hit = (np.concatenate(column) for column in zip(*(_peaks(task, e) for e in examples), strict=True))

    def logit(mass: np.ndarray) -> np.ndarray:
        return np.log((mass + 1e-3) / (1.1 - np.minimum(mass, 1)))[:, None]

    # Two classes are needed, and an untrained network may have no right peak.
    model = LogisticRegression().fit(logit(np.r_[masses, 0, 1]), np.r_[right, False, True])
    confidences = np.minimum(model.predict_proba(logit(MASSES))[:, 1], 0.99)
    reported = np.interp(masses, MASSES, confidences) >= 0.5
    hits, ghosts, due = (reported & hit).sum(), (reported & ~right).sum(), (examples["states"] == DUE).sum()
    error = 100 * (1 - 2 * hits / (hits + ghosts + due))
    return {"masses": MASSES.round(3).tolist(), "confidences": confidences.round(5).tolist(), "error": round(error, 2)}


def _peaks(task: LiveTask, example: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each peak's mass, whether a source is there, and whether that source is due."""
    with torch.no_grad():
        outputs = task.network(*task.inputs(np.array([example])))[0][:, 0].cpu().numpy()
    places, spacing = example["places"].astype(np.float32), float(example["spacing"])
    peaks = find_peaks(outputs, places, spacing, example["dimensions"] < 3)[0]
    near = spacing * np.linalg.norm(example["truths"][peaks.steps] - peaks.places[:, None], axis=2) <= RIGHT
    states = example["states"][peaks.steps] * near
    return peaks.masses, (states != ABSENT).any(axis=1), (states == DUE).any(axis=1)
