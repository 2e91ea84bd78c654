"""The `multi` mode: CNN-SCL on covariance frames."""

from pathlib import Path

import numpy as np

from rtdoa.arrays.grid import DirectionGrid
from rtdoa.dsp.frames import step_samples
from rtdoa.dsp.odds import sigmoid
from rtdoa.estimators.base import CANDIDATE_CONFIDENCE, decibels, estimates
from rtdoa.estimators.models import open_model, shipped
from rtdoa.estimators.peaks import find_peaks
from rtdoa.estimators.steady_tones import SteadyTones
from rtdoa.features.bands import Band
from rtdoa.features.extractor import Extractor
from rtdoa.report import Detection, Estimate


class MultiEstimator:
    def __init__(self, grid: DirectionGrid, rate_hz: int, band_hz: Band, model: Path | None = None) -> None:
        self.step, self._grid = step_samples(rate_hz), grid
        self._session, facts = open_model(model or shipped("live.onnx"), "live")
        self._weights, self._bias = np.array(facts["weights"]), facts["bias"]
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
        by_step = {"closeness": votes.closeness, "sounds": sounds, "slots": votes.slots}
        by_step["places"] = places = self._places[votes.cells]
        inputs = {name: values[:, None] for name, values in by_step.items()}
        inputs |= {"setting": self._extractor.setting[None], "state": self._state}
        outputs, self._state = self._session.run(None, inputs)
        peaks = find_peaks(outputs[:, 0], places, grid.spacing, grid.coverage.dimensions < 3)
        confidences = np.minimum(sigmoid(peaks.evidence @ self._weights + self._bias), 0.99)
        columns = peaks.steps, grid.spacing * peaks.places, confidences, decibels(power[peaks.steps] * peaks.shares)
        detections: list[list[Detection]] = [[] for _ in power]
        for step, point, confidence, level_db, speech in zip(
            *map(np.ndarray.tolist, (*columns, peaks.speech)), strict=True
        ):
            if confidence > CANDIDATE_CONFIDENCE:
                detections[step].append(Detection(tuple(point), confidence, level_db, speech))
        self._tones.hold(audio, frames, detections)
        return estimates(grid, detections, grid.maps(votes.cells, peaks.probabilities))
