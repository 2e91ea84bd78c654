"""The `multi` mode: CNN-SCL on covariance frames."""

from pathlib import Path

import numpy as np

from rtdoa.arrays.grid import DirectionGrid
from rtdoa.dsp.frames import step_samples
from rtdoa.estimators.base import CANDIDATE_CONFIDENCE, decibels, estimates
from rtdoa.estimators.models import open_model, shipped
from rtdoa.estimators.peaks import find_detections
from rtdoa.estimators.steady_tones import SteadyTones
from rtdoa.features.bands import Band
from rtdoa.features.extractor import Extractor
from rtdoa.report import Detection, Estimate

OUTPUTS = ["cells", "next_state"]


class MultiEstimator:
    def __init__(self, grid: DirectionGrid, rate_hz: int, band_hz: Band, model: Path | None = None) -> None:
        self.step, self._grid = step_samples(rate_hz), grid
        self._session, facts = open_model(model or shipped("live.onnx"), "live")
        self._terms = np.array([*facts["weights"], facts["bias"]])
        self._extractor, self._places = Extractor(grid, rate_hz, band_hz), grid.points / np.float32(grid.spacing)
        self._tones = SteadyTones(grid, self._extractor.bands, rate_hz)
        self.restart()

    def restart(self) -> None:
        self._extractor.restart()
        self._tones.restart()
        layers, _, width = self._session.get_inputs()[-1].shape
        self._state = np.zeros((layers, self._extractor.voter.slots, width), np.float32)

    def turn(self, heading_deg: float) -> None:
        self._grid.turn(heading_deg)
        self._extractor.voter.steer()
        self._tones.turn(heading_deg)

    def push(self, audio: np.ndarray) -> list[Estimate]:
        grid, (frames, votes, sounds, power) = self._grid, self._extractor.push(audio)
        places = self._places.take(votes.cells, axis=0)
        inputs = {"closeness": votes.closeness[:, None], "sounds": sounds[:, None], "slots": votes.slots[:, None]}
        inputs |= {"places": places[:, None], "setting": self._extractor.setting[None], "state": self._state}
        outputs, self._state = self._session.run(OUTPUTS, inputs)
        has_rim, detections = grid.coverage.dimensions < 3, list[list[Detection]]([] for _ in range(len(power)))
        rows, probabilities = find_detections(outputs[:, 0], places, grid.spacing, has_rim, self._terms, power)
        for step, x, y, z, confidence, own_power, speech in rows.tolist():
            if confidence > CANDIDATE_CONFIDENCE:
                detections[int(step)].append(Detection((x, y, z), confidence, decibels(own_power), speech))
        self._tones.hold(audio, frames, detections)
        return estimates(grid, detections, grid.maps(votes.cells, probabilities))
