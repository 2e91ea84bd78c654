"""A response that was measured from some directions, and is interpolated between them. Shapes as in `response`."""

from dataclasses import dataclass, replace

import numpy as np

from rtdoa.arrays.response import OpenAir, Response, interpolated
from rtdoa.dsp.angles import SOUND_SPEED_M_S
from rtdoa.storage import check_shapes

NEAREST = 4  # measured directions, which are mixed for any other


@dataclass(frozen=True, eq=False)
class Measured(Response):
    """Open air at `acoustic_positions_m`, times what is left over. That varies slowly, where the delays do not."""

    acoustic_positions_m: np.ndarray  # where the microphones seem to be, by their delays: a body makes it larger
    frequencies_hz: np.ndarray
    directions: np.ndarray
    residuals: np.ndarray  # (F, D, M)
    path: str = ""  # of the file that it was read from
    faces_ahead: bool = True  # to +x, as SOFA's listener does; or else to the side that a drawn array would

    level_cues = 0.5

    def __post_init__(self) -> None:
        check_shapes((self.acoustic_positions_m, (None, 3)), (self.frequencies_hz, (None,)))
        shape = self.frequencies_hz.size, len(self.directions), len(self.acoustic_positions_m)
        check_shapes((self.directions, (None, 3)), (self.residuals, shape))
        if min(shape) < 2 or not (np.abs(self.residuals) < 1e6).all():
            raise ValueError("Expected measured responses")

    def __call__(
        self, frequencies_hz: np.ndarray, directions: np.ndarray, distances_m: np.ndarray | None = None
    ) -> np.ndarray:
        residuals = self._mixing(directions) @ interpolated(frequencies_hz, self.frequencies_hz, self.residuals)
        return OpenAir(self.acoustic_positions_m, SOUND_SPEED_M_S)(frequencies_hz, directions) * residuals

    def of_microphones(self, kept: list[int]) -> Measured:
        return replace(self, acoustic_positions_m=self.acoustic_positions_m[kept], residuals=self.residuals[..., kept])

    def _mixing(self, directions: np.ndarray) -> np.ndarray:
        """(asked, measured): the weights (1 / d - 1 / d_next)^2, which fall to zero as a neighbour drops out."""
        cosines = directions @ self.directions.T / np.linalg.norm(directions, axis=1, keepdims=True)
        nearness = 1 / np.sqrt(np.maximum(2 - 2 * cosines, 1e-12))
        dropped = np.sort(nearness, axis=1)[:, -min(NEAREST + 1, len(self.directions)), None]
        weights = np.maximum(nearness - dropped, 0) ** 2 + 1e-12
        return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


class AtSpeed(Response):
    """What was measured in air at room temperature, for waves of the same lengths at another speed."""

    level_cues = Measured.level_cues

    def __init__(self, measured: Measured, sound_speed_m_s: float) -> None:
        self._measured, self._slowing = measured, SOUND_SPEED_M_S / sound_speed_m_s

    def __call__(
        self, frequencies_hz: np.ndarray, directions: np.ndarray, distances_m: np.ndarray | None = None
    ) -> np.ndarray:
        return self._measured(self._slowing * frequencies_hz, directions)
