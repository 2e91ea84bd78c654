"""From the network's probability in each cell to sources. T steps, K slots, N peaks; lengths are in spacings."""

from typing import NamedTuple

import numpy as np

from rtdoa.dsp.compiled import kernel
from rtdoa.dsp.odds import sigmoid

f4 = np.float32
PROBABILITY, OUTWARDS, SPEECH, SHARE = range(4)  # the network's outputs. All but the second are logits
STRETCH = 0.1  # of a point, for each unit outwards: echoes from above and below draw a line's or a plane's inwards
LEAST_PEAK = 0.015
APART, REACH = 1.35, 1.9  # a peak tops the cells within the first, and gathers those within the second
LEAST_APART_RAD, LEAST_REACH_RAD = 0.12, 0.15  # for a fine grid


class Peaks(NamedTuple):
    steps: np.ndarray  # (N,), in order
    places: np.ndarray  # (N, 3)
    masses: np.ndarray  # the probability that it gathered
    speech: np.ndarray
    shares: np.ndarray  # of the power


def find_peaks(outputs: np.ndarray, places: np.ndarray, spacing: float, has_rim: bool) -> tuple[Peaks, np.ndarray]:
    """From (T, K, 4) and (T, K, 3). Also each cell's probability."""
    chances = sigmoid(outputs)
    stretches = 1 + f4(STRETCH * has_rim) * outputs[..., OUTWARDS]
    apart, reach = max(APART, LEAST_APART_RAD / spacing), max(REACH, LEAST_REACH_RAD / spacing)
    rows = _gather(chances, places, stretches, f4(apart**2), f4(reach**2))
    return Peaks(rows[:, 0].astype(int), rows[:, 1:4], rows[:, 4], rows[:, 5], rows[:, 6]), chances[..., PROBABILITY]


@kernel
def _gather(
    chances: np.ndarray, places: np.ndarray, stretches: np.ndarray, apart2: np.float32, reach2: np.float32
) -> np.ndarray:
    """A row for each peak: its step, place, mass, speech and share. Each cell goes to the nearest peak."""
    steps, slots = stretches.shape
    rows, tops, count = np.zeros((steps * slots, 7), f4), np.empty(slots, np.int64), 0
    for step in range(steps):
        mass, at, found = chances[step, :, PROBABILITY], places[step], 0
        for k in range(slots):
            if mass[k] > LEAST_PEAK and _is_topmost(mass, at, k, apart2):
                tops[found], rows[count + found, 0] = k, step
                found += 1
        for k in range(slots):
            nearest, least = -1, reach2
            for peak in range(found):
                gap2 = _gap2(at, k, tops[peak])
                if gap2 < least:
                    nearest, least = peak, gap2
            if nearest >= 0:
                row = rows[count + nearest]
                for axis in range(3):
                    row[1 + axis] += mass[k] * stretches[step, k] * at[k, axis]
                row[4] += mass[k]
                row[5] += mass[k] * chances[step, k, SPEECH]
                row[6] += mass[k] * chances[step, k, SHARE]
        for peak in range(count, count + found):
            for column in (1, 2, 3, 5, 6):
                rows[peak, column] /= rows[peak, 4] + f4(1e-9)
        count += found
    return rows[:count]


@kernel
def _is_topmost(mass: np.ndarray, places: np.ndarray, k: int, apart2: np.float32) -> bool:
    for other in range(len(mass)):
        higher = mass[other] > mass[k] or (mass[other] == mass[k] and other < k)
        if higher and _gap2(places, k, other) < apart2:
            return False
    return True


@kernel
def _gap2(places: np.ndarray, one: int, other: int) -> np.float32:
    x, y = places[one, 0] - places[other, 0], places[one, 1] - places[other, 1]
    return x * x + y * y + (places[one, 2] - places[other, 2]) ** 2
