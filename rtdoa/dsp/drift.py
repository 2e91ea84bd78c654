"""Notices when a steady tone's sound field stops being the one that its onset led to."""

import numpy as np

SETTLE_S, PATIENCE_S = 0.6, 0.6
SIMILARITY = 0.6


class Drift:
    def __init__(self, step_s: float) -> None:
        self._step_s, self._age_s, self._changed_s = step_s, 0.0, 0.0
        self._settled = np.zeros(0)

    def moved(self, field: np.ndarray) -> bool:
        """Takes one step's `field`, any vector that describes it. A passing disturbance does not count."""
        unit = field.ravel() / (np.linalg.norm(field) + 1e-20)
        self._age_s += self._step_s
        if self._age_s <= SETTLE_S:  # the room's reverberation is still building up
            self._settled = unit
        similar = abs(np.vdot(self._settled, unit)) >= SIMILARITY
        self._changed_s = 0.0 if similar else self._changed_s + self._step_s
        return self._changed_s > PATIENCE_S
