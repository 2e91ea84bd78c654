"""The `multi` mode: CNN-SCL on covariance frames."""

from pathlib import Path

import numpy as np

from rtdoa.arrays.directions import CELL_DEG, CELLS, DirectionGrid
from rtdoa.dsp.frames import step_samples
from rtdoa.dsp.odds import sigmoid
from rtdoa.estimators.base import CANDIDATE_CONFIDENCE, Band, group_by_step
from rtdoa.estimators.covariance import CovarianceFramer, array_shape
from rtdoa.estimators.held_tones import HeldTones
from rtdoa.estimators.line_onsets import LineOnsets
from rtdoa.estimators.models import open_model, shipped
from rtdoa.report import Estimate

_AROUND = np.array([[-1], [0], [1]])
_NEIGHBOURHOODS = (np.arange(CELLS) + _AROUND) % CELLS
_MIRROR = np.minimum(np.arange(CELLS), CELLS - np.arange(CELLS))


def read_cells(outputs: np.ndarray, circular: bool) -> tuple[np.ndarray, np.ndarray]:
    """The network's (T, CELLS, 2) to each cell's score, 0 to 1, and its off-grid azimuth from the first cell."""
    probability, offsets = sigmoid(outputs[..., 0]), outputs[..., 1]
    if not circular:  # the network is trained on a line's front only
        probability, offsets = (
            probability[:, _MIRROR],
            offsets[:, _MIRROR] * np.sign(CELLS / 2 + 0.5 - np.arange(CELLS)),
        )
    weights = probability[:, _NEIGHBOURHOODS] + 1e-9
    if not circular:  # at an end-fire, the mirror image would pull the mean on to the axis
        weights[:, [0, 2], [0, CELLS // 2]] = 0
    shifts = (weights * (offsets[:, _NEIGHBOURHOODS] + _AROUND)).sum(axis=1) / weights.sum(axis=1)
    scores = (probability + probability[:, _NEIGHBOURHOODS].sum(axis=1)) / 3.22  # the sum for a sure source
    return scores, CELL_DEG * (np.arange(CELLS) + shifts)


class MultiEstimator:
    def __init__(self, grid: DirectionGrid, rate_hz: int, band_hz: Band, model: Path | None = None) -> None:
        self.step, self._grid = step_samples(rate_hz), grid
        self._session, facts = open_model(model or shipped("live.onnx"), "live")
        self._scores, self._confidences = np.array(facts["scores"]), np.array(facts["confidences"])
        self._framer = CovarianceFramer(grid, rate_hz, band_hz)
        self._array = {"shape": array_shape(grid)[None], "lobes": self._framer.lobes()[None]}
        is_line = not (grid.circular or grid.array.has_height)
        self._onsets = LineOnsets(grid.array, rate_hz, band_hz, self.step) if is_line else None
        self.restart()

    def restart(self) -> None:
        self._framer.restart()
        if self._onsets:
            self._onsets.restart()
        self._tones = HeldTones(self._grid)
        self._state = np.zeros(self._session.get_inputs()[-1].shape, np.float32)

    def push(self, audio: np.ndarray) -> list[Estimate]:
        frames, grid = self._framer.push(audio), self._grid
        inputs = {"maps": frames.maps[:, None], "levels": frames.levels[:, None], "state": self._state}
        outputs, self._state = self._session.run(None, inputs | self._array)
        scores, azimuths_deg = read_cells(outputs[:, 0], grid.circular)
        confidence = np.interp(scores, self._scores, self._confidences)
        steps, cells = grid.peaks(confidence, CANDIDATE_CONFIDENCE)
        detections = group_by_step(
            len(scores),
            steps,
            grid.array.fold_deg(grid.azimuths_deg[0] + azimuths_deg[steps, cells]),
            confidence[steps, cells],
            frames.ring_profiles(steps, cells),
        )
        if self._onsets:
            self._onsets.annotate(audio, detections)
        self._tones.hold(frames, confidence, detections)
        return list(map(Estimate, grid.report_spectrum(confidence), detections))
