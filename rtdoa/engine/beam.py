"""One talker or direction, as the audio arrives."""

import numpy as np

from rtdoa.arrays.beamformer.causal import Beamformer
from rtdoa.arrays.beamformer.guide import in_own_frame
from rtdoa.report import Report, Source
from rtdoa.settings import Setup


class Beam:
    def __init__(self, rate_hz: int) -> None:
        self.target: Source | None = None  # followed by its id; a negative id stays at a fixed bearing
        self._rate_hz = rate_hz
        self._built: tuple[object, Beamformer] | None = None

    def process(self, audio: np.ndarray, setup: Setup, report: Report) -> np.ndarray:
        """With no target, or too few microphones, it gives the first that works."""
        target, working = self.target, _working(setup, report)
        if target is None or len(working) < setup.array.fewest_working:
            return self.unaimed(audio, setup, report)
        followed = next((source for source in report.sources if source.id == target.id), target)
        if self.target is target:  # where it was last heard, for its pauses
            self.target = followed
        if self._built is None or self._built[0] != (setup.array, setup.calibration, working):
            beamformer = Beamformer(setup.steered_array.without(report.left_out), self._rate_hz)
            self._built = (setup.array, setup.calibration, working), beamformer
        aim, *sources = in_own_frame(report, followed)
        return self._built[1].process(audio, aim, sources)

    def unaimed(self, audio: np.ndarray, setup: Setup, report: Report) -> np.ndarray:
        return audio[:, (_working(setup, report) or setup.array.channels)[0]]


def _working(setup: Setup, report: Report) -> list[int]:
    return [channel for channel in setup.array.channels if channel not in report.left_out]
