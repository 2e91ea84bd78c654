"""The `multi` mode: CNN-SCL on covariance frames."""

from pathlib import Path

import numpy as np

from rtdoa.arrays.grid import DirectionGrid
from rtdoa.dsp.frames import step_samples
from rtdoa.estimators.base import CANDIDATE_CONFIDENCE, decibels, estimates
from rtdoa.estimators.models import open_live, shipped
from rtdoa.estimators.peaks import find_detections
from rtdoa.estimators.steady_tones import SteadyTones
from rtdoa.features.bands import Band
from rtdoa.features.extractor import Extractor
from rtdoa.network import live
from rtdoa.report import Detection, Estimate


class MultiEstimator:
    def __init__(self, grid: DirectionGrid, rate_hz: int, band_hz: Band, model: Path | None = None) -> None:
        self.step, self._grid = step_samples(rate_hz), grid
        self._weights, self._terms = open_live(model or shipped("live.npz"))
        self._extractor = Extractor(grid, rate_hz, band_hz)
        self._acquaintance = live.acquaint(self._weights, self._extractor.setting)
        self._tones = SteadyTones(grid, self._extractor.bands, rate_hz)
        self.restart()

    def restart(self) -> None:
        self._extractor.restart()
        self._tones.restart()
        self._state = np.zeros((*live.MEMORIES, self._extractor.voter.slots, live.WIDTH), np.float32)

    def turn(self, heading_deg: float) -> None:
        if self._grid.coverage.is_round:  # any other's table stays as it is
            self._grid.turn(heading_deg)
            self._extractor.voter.steer()
        self._tones.turn(heading_deg)

    def skip(self, audio: np.ndarray) -> None:
        self._extractor.bands.stft.skip(audio)
        self._tones.keep(audio)

    def push(self, audio: np.ndarray) -> list[Estimate]:
        grid, (frames, votes, sounds, power) = self._grid, self._extractor.push(audio)
        outputs, detections = np.empty((*votes.cells.shape, live.OUTPUTS), np.float32), list[list[Detection]]()
        for step in range(len(outputs)):
            inputs = self._acquaintance, sounds[step], votes.closeness[step], votes.slots[step], votes.places[step]
            outputs[step] = live.step(self._weights, *inputs, self._state)[1]
            detections.append([])
        has_rim = grid.coverage.dimensions < 3
        rows, probabilities = find_detections(outputs, votes.places, grid.spacing, has_rim, self._terms, power)
        for step, x, y, z, confidence, own_power, speech in rows.tolist():
            if confidence > CANDIDATE_CONFIDENCE:
                detections[int(step)].append(Detection((x, y, z), confidence, decibels(own_power), speech))
        self._tones.hold(audio, frames, detections)
        return estimates(grid, detections, grid.maps(votes.cells, probabilities))
