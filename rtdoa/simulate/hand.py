"""A hand that turns an array: late to start, uneven in its pace, and never quite on the mark."""

import numpy as np

from rtdoa.dsp.angles import wrap_deg

SLOP_DEG, REACTION_S = 0.5, (0.5, 1.0)
QUICK_DEG_S, SLOW_DEG_S = 30.0, 4.0
UNEVENNESS, PACE_KEPT = 0.45, 0.6  # the spread of the pace's logarithm, and how much of it lasts a second


class Hand:
    def __init__(self, rng: np.random.Generator, *, slow: bool = False) -> None:
        self._rng, self._speed_deg_s = rng, SLOW_DEG_S if slow else QUICK_DEG_S
        self.angle_deg = self._aim_deg = self._waiting_s = self._pace = 0.0
        self._mark_deg: float | None = None

    def turn_to(self, mark_deg: float) -> None:
        """Asked for the same mark again, it looks anew."""
        self._aim_deg = mark_deg + self._rng.normal(0, SLOP_DEG)
        if self._mark_deg is None:
            self.angle_deg = self._aim_deg
        self._mark_deg, self._waiting_s = mark_deg, self._rng.uniform(*REACTION_S)

    def advance(self, elapsed_s: float) -> float:
        """The angle after that long."""
        kept = PACE_KEPT**elapsed_s
        self._pace = kept * self._pace + (1 - kept**2) ** 0.5 * self._rng.normal(0, UNEVENNESS)
        moving_s, self._waiting_s = max(0, elapsed_s - self._waiting_s), max(0, self._waiting_s - elapsed_s)
        most_deg = self._speed_deg_s * np.exp(self._pace) * moving_s
        self.angle_deg += float(np.clip(wrap_deg(self._aim_deg - self.angle_deg), -most_deg, most_deg))
        return self.angle_deg
