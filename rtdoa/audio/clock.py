"""Finds lost audio by holding the frames received against the clock, as PortAudio often sets no flag."""

TOLERANCE_S = 0.07
SETTLE_S = 0.3
DRIFT = 0.015  # how much slower than the clock a device may run


class LossWatch:
    """Late is not lost: a backlog may still arrive. A loss is a deficit that stops shrinking."""

    def __init__(self, rate_hz: int) -> None:
        self._rate_hz, self._received_s = rate_hz, 0.0
        self._usual_s: float | None = None  # the deficit when nothing is wrong
        self._least_s: float | None = None  # the least deficit since something seemed wrong
        self._steady_s, self._flagged = 0.0, False

    def observe(self, now_s: float, frames: int, overflowed: bool) -> int | None:
        """Takes each block's arrival. Returns the samples lost since the last verdict, or None while in doubt."""
        block_s = frames / self._rate_hz
        self._received_s += block_s
        deficit_s = now_s - self._received_s
        if self._usual_s is None:
            self._usual_s = deficit_s
            return 0
        self._flagged |= overflowed
        if deficit_s - self._usual_s < TOLERANCE_S and not self._flagged:
            self._usual_s, self._least_s = min(deficit_s, self._usual_s + DRIFT * block_s), None
            return 0
        if self._least_s is None or deficit_s < self._least_s - block_s / 4:
            self._least_s, self._steady_s = deficit_s, 0.0
        self._least_s = min(self._least_s, deficit_s)
        self._steady_s += block_s
        if self._steady_s < SETTLE_S:
            return None
        lost = max(1, round((self._least_s - self._usual_s) * self._rate_hz))
        self._usual_s, self._least_s, self._flagged = self._least_s, None, False
        return lost
