"""Turns a peak's evidence into its chance of being right, from scenes that the network was not trained on."""

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

from rtdoa.estimators.peaks import find_peaks
from rtdoa.training.examples import ABSENT, ALLOWED, DUE
from rtdoa.training.live import LiveTask
from rtdoa.training.shards import as_batch, as_tensors

RIGHT = np.deg2rad(10.0)  # between points


def fit_confidence(task: LiveTask, examples: np.ndarray) -> dict[str, object]:
    """The logistic function's terms, and the error (100 x (1 - F1)) at a confidence of one half."""
    evidence, states = (np.concatenate(column) for column in zip(*(_peaks(task, e) for e in examples), strict=True))
    # Two classes are needed, and an untrained network may have no right peak.
    evidence = np.r_[evidence[states != ALLOWED], [[-4, 0, 0], [0, 2, 0]]]
    right = np.r_[states[states != ALLOWED] == DUE, False, True]
    model = LogisticRegression(alpha=0.01).fit(evidence, right)
    reported, due = model.predict(evidence), (examples["states"] == DUE).sum()
    hits, ghosts = (reported & right).sum(), (reported & ~right).sum()
    error = round(float(100 * (1 - 2 * hits / (hits + ghosts + due))), 2)
    return {"weights": model.coef_[0].round(4).tolist(), "bias": round(float(model.intercept_[0]), 4), "error": error}


def _peaks(task: LiveTask, example: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each peak's evidence, and the state of the source that it found. Only a source's strongest peak finds it."""
    with torch.no_grad():
        outputs = (
            task.network(*task.inputs(as_batch(as_tensors(np.array([example]), task.device), np.arange(1))))[1][:, 0]
            .cpu()
            .numpy()
        )
    places, spacing = example["places"].copy(), example["spacing"].item()
    peaks = find_peaks(outputs, places, spacing, example["dimensions"].item() < 3)
    near = spacing * np.linalg.norm(example["truths"][peaks.steps] - peaks.places[:, None], axis=2) <= RIGHT
    unfound, states = example["states"].copy(), np.zeros(len(near), int)
    for peak in np.argsort(-peaks.evidence[:, 0], kind="stable"):
        candidates = unfound[peaks.steps[peak]] * near[peak]
        if (state := candidates.max()) != ABSENT:
            states[peak], unfound[peaks.steps[peak], candidates.argmax()] = state, ABSENT
    return peaks.evidence, states
