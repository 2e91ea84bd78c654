"""Keeps a steady tone at the bearing of its onset.

Once a tone fills a room its phases describe the room, so the network reports only its first moments.
"""

from dataclasses import dataclass, field

import numpy as np

from rtdoa.arrays.directions import CELL_DEG, CELLS, DirectionGrid
from rtdoa.dsp.angles import wrap_deg
from rtdoa.dsp.drift import Drift
from rtdoa.dsp.frames import GRID_HZ, STEP_S
from rtdoa.dsp.peaks import vertex_offsets
from rtdoa.estimators.covariance import CovarianceFrames
from rtdoa.report import DOUBTFUL_CONFIDENCE, Detection

STEADY_STEPS, PAST_STEPS = 7, 10
TRUSTED_STEPS, PROVEN_STEPS, MASKED_STEPS = 6, 10, 16  # after STEADY_STEPS: shown, and allowed to be covered this long
PROMINENCE = 12  # in power, over the bins to either side
ONSET_RISE, ENDING_FALL = 15, 15  # in power
LOWEST_HZ = 200  # below lies the hum of mains and fans
MAX_TONES = 12
_SIDE = 4


@dataclass
class _Tone:
    power: float
    onset: Detection | None
    response: np.ndarray
    share: float = 0.3  # of all the power, of late; it rises slowly, so that a long vowel is not a tone
    drift: Drift = field(default_factory=lambda: Drift(STEP_S))
    steps: int = 0
    masked_steps: int = 0

    def goes_on(self, power: np.ndarray, at: int) -> bool:
        """Other sounds may cover it for a while, but only once it has outlasted any vowel."""
        self.steps += 1
        prominent = power[at] > PROMINENCE / 2 * (power[at - _SIDE] + power[at + _SIDE])
        self.masked_steps = 0 if prominent else self.masked_steps + 1
        patience = MASKED_STEPS if self.steps > PROVEN_STEPS else 1
        return bool(power[at] * ENDING_FALL > self.power) and self.masked_steps <= patience


class HeldTones:
    def __init__(self, grid: DirectionGrid) -> None:
        self._grid = grid
        self._tones: dict[int, _Tone] = {}
        self._power = np.full((PAST_STEPS, len(GRID_HZ)), 1e30, np.float32)  # nothing before the start is an onset
        self._confidence = np.zeros((PAST_STEPS, CELLS))

    def hold(self, frames: CovarianceFrames, confidence: np.ndarray, detections: list[list[Detection]]) -> None:
        """Adds the tones to each step's `confidence` and `detections`, in place."""
        power, past = np.concatenate([self._power, frames.power]), np.concatenate([self._confidence, confidence])
        self._power, self._confidence = power[-PAST_STEPS:], past[-PAST_STEPS:]
        steady = _steady_peaks(power)
        for step, any_steady in enumerate(np.count_nonzero(steady, axis=1).tolist()):
            if not (any_steady or self._tones):
                continue
            now, response = frames.power[step], frames.response[:, :, step].swapaxes(0, 1)
            self._tones = {at: tone for at, tone in self._tones.items() if tone.goes_on(now, at)}
            for at in np.flatnonzero(steady[step]).tolist():
                if len(self._tones) < MAX_TONES and self._tones.keys().isdisjoint((at - 1, at, at + 1)):
                    heard = power[step : step + PAST_STEPS, at].min() * ONSET_RISE < now[at]
                    onset = (
                        self._owner(detections[step], past[step : step + PAST_STEPS + 1], response[at // 2])
                        if heard
                        else None
                    )
                    self._tones[at] = _Tone(float(now[at]), onset, response[at // 2].copy())
            for at, tone in self._tones.items():
                tone.response += 0.2 * (response[at // 2] - tone.response)
                tone.power = 0.98 * tone.power + 0.02 * min(float(now[at]), 4 * tone.power)
                if tone.onset and tone.drift.moved(response[at // 2]):
                    tone.onset = None
                tone.share = min(float(now[at - 2 : at + 3].sum() / now.sum()), tone.share + STEP_S)
                if tone.steps >= TRUSTED_STEPS and (held := tone.onset or self._guess(tone)):
                    self._add(held, confidence[step], detections[step])

    def _owner(self, detections: list[Detection], past: np.ndarray, response: np.ndarray) -> Detection | None:
        """The detection that appeared with the tone, or else one that the tone's phases agree with."""
        peak = past.max(axis=0)  # the network's trust in an onset is already fading

        def claim(detection: Detection) -> float:
            cell = self._cell(detection.azimuth_deg)
            return peak[cell] * (1 + 0.4 * response[:, cell].max()) - past[0, cell]

        best = max(detections, key=claim, default=None)
        if best is None or claim(best) < 0.25:
            return None
        faint = [0.01 * value for value in best.ring_profile]  # the track keeps the elevation of the onset
        return Detection(best.azimuth_deg, float(peak[self._cell(best.azimuth_deg)]), faint, audible=True)

    def _guess(self, tone: _Tone) -> Detection | None:
        """A tone with no onset is shown, with low confidence, only when it is what fills the room."""
        best = tone.response.max(axis=0)
        cell = int(best[: self._grid.reported_cells].argmax())
        if tone.share < 0.6 or best[cell] < 0.15:
            return None
        azimuth_deg = self._grid.azimuths_deg[cell] + CELL_DEG * vertex_offsets(best, circular=True)[cell]
        azimuth_deg = float(self._grid.array.fold_deg(azimuth_deg))
        return Detection(azimuth_deg, DOUBTFUL_CONFIDENCE, tone.response[:, cell].tolist(), audible=True)

    def _add(self, held: Detection, confidence: np.ndarray, detections: list[Detection]) -> None:
        detections[:] = [d for d in detections if abs(wrap_deg(d.azimuth_deg - held.azimuth_deg)) > 2 * CELL_DEG]
        detections.append(held)
        away = wrap_deg(self._grid.azimuths_deg - held.azimuth_deg) / CELL_DEG
        np.maximum(confidence, held.confidence * np.exp(-0.3 * away**2), out=confidence)

    def _cell(self, azimuth_deg: float) -> int:
        return round((azimuth_deg - self._grid.azimuths_deg[0]) / CELL_DEG) % CELLS


def _steady_peaks(power: np.ndarray) -> np.ndarray:
    """After the first PAST_STEPS, the bins that top a narrow peak which has stood for STEADY_STEPS."""
    centre = power[:, _SIDE:-_SIDE]
    prominent = centre > (PROMINENCE / 2) * (power[:, : -2 * _SIDE] + power[:, 2 * _SIDE :])
    counts = prominent.cumsum(axis=0, dtype=np.int16)
    standing = counts[PAST_STEPS:] - counts[PAST_STEPS - STEADY_STEPS : -STEADY_STEPS] == STEADY_STEPS
    now = power[PAST_STEPS:]
    steady = np.zeros(now.shape, bool)
    if not standing.any():
        return steady
    top = (centre[PAST_STEPS:] >= now[:, _SIDE - 1 : -_SIDE - 1]) & (
        centre[PAST_STEPS:] > now[:, _SIDE + 1 : 1 - _SIDE]
    )
    steady[:, _SIDE:-_SIDE] = standing & top
    return steady & (GRID_HZ >= LOWEST_HZ) & (now > 0.003 * now.max(axis=1, keepdims=True))
