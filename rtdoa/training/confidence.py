"""Turns the live network's scores into chances of being right, from scenes that it was not trained on."""

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

from rtdoa.arrays.directions import CELLS
from rtdoa.dsp.angles import wrap_deg
from rtdoa.dsp.peaks import local_maxima
from rtdoa.estimators.multi import read_cells
from rtdoa.training.examples import ABSENT, DUE
from rtdoa.training.live import LiveTask

RIGHT_DEG = 10.0
SCORES = np.linspace(0, 1.2, 61)


def fit_confidence(task: LiveTask, examples: np.ndarray) -> dict[str, object]:
    """The table from score to confidence, and the error (100 x (1 - F1)) at a confidence of one half."""
    scores, right, hit = (np.concatenate(column) for column in zip(*(_peaks(task, e) for e in examples), strict=True))

    def logit(score: np.ndarray) -> np.ndarray:
        return np.log((score + 1e-3) / (1.25 - score))[:, None]

    # Two classes are needed, and an untrained network may have no right peak.
    model = LogisticRegression().fit(logit(np.r_[scores, 0, 1]), np.r_[right, False, True])
    confidences = np.minimum(model.predict_proba(logit(SCORES))[:, 1], 0.99 + 0.004 * SCORES)
    reported = np.interp(scores, SCORES, confidences) >= 0.5
    hits, ghosts, due = (reported & hit).sum(), (reported & ~right).sum(), (examples["states"] == DUE).sum()
    error = 100 * (1 - 2 * hits / (hits + ghosts + due))
    return {"scores": SCORES.round(3).tolist(), "confidences": confidences.round(5).tolist(), "error": round(error, 2)}


def _peaks(task: LiveTask, example: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each peak's score, whether a source is there, and whether that source is due."""
    with torch.no_grad():
        outputs = task.network(*task.inputs(np.array([example])))[0][:, 0].cpu().numpy()
    scores, azimuths_deg = read_cells(outputs, example["cells"] == CELLS)
    steps, cells = np.nonzero((local_maxima(scores, circular=True) & (scores > 0.03))[:, : example["cells"]])
    near = np.abs(wrap_deg(example["azimuths_deg"][steps] - azimuths_deg[steps, cells, None])) <= RIGHT_DEG
    states = example["states"][steps] * near
    return scores[steps, cells], (states != ABSENT).any(axis=1), (states == DUE).any(axis=1)
