"""From the network's probability in each cell to sources. T steps, K slots, N peaks; lengths are in spacings."""

from typing import NamedTuple

import numpy as np

from rtdoa.dsp.compiled import kernel, subroutine

f4 = np.float32
PROBABILITY, OUTWARDS, SPEECH, SHARE = range(4)  # the network's outputs. All but the second are logits
STRETCH = 0.1  # of a point, for each unit outwards: echoes from above and below draw a line's or a plane's inwards
CONFIDENCE_TERMS = 4  # a weight for each kind of evidence, and a bias
LEAST_PEAK, MOST_CONFIDENCE = 0.015, 0.99
# A peak tops the cells within the first distance, and gathers those within the second. Two within the third are one
# source, if together they hold no more than one does.
REACHES, LEAST_REACHES_RAD, ONE_SOURCE = np.array([1.35, 1.9, 2.8]), np.array([0.12, 0.15, 0.3]), 1.35
_STEP, _MASS, _X, _Y, _Z, _SQUARE, _SPEECH, _SHARE = range(8)


class Peaks(NamedTuple):
    steps: np.ndarray  # (N,), in order
    places: np.ndarray  # (N, 3)
    evidence: np.ndarray  # (N, 3), of which the confidence is a logistic function: by its mass, and by its spread
    speech: np.ndarray
    shares: np.ndarray  # of the power
    probabilities: np.ndarray  # (T, K)


def find_peaks(outputs: np.ndarray, places: np.ndarray, spacing: float, has_rim: bool) -> Peaks:
    """From (T, K, 4) and (T, K, 3)."""
    return Peaks(*_peaks(outputs, places, spacing, has_rim))


@kernel
def find_detections(
    outputs: np.ndarray, places: np.ndarray, spacing: float, has_rim: bool, terms: np.ndarray, power: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of step, point, confidence = sigmoid(terms . (evidence, 1)), power and speech; and the probabilities."""
    steps, found, evidence, speech, shares, probabilities = _peaks(outputs, places, spacing, has_rim)
    rows = np.empty((len(steps), 7))
    for peak, row in enumerate(rows):
        logit, row[0], row[5], row[6] = terms[3], steps[peak], power[steps[peak]] * shares[peak], speech[peak]
        for axis in range(3):
            logit, row[1 + axis] = logit + terms[axis] * evidence[peak, axis], spacing * found[peak, axis]
        row[4] = min(1 / (1 + np.exp(min(-logit, 30.0))), MOST_CONFIDENCE)
    return rows, probabilities


@kernel
def _peaks(outputs: np.ndarray, places: np.ndarray, spacing: float, has_rim: bool) -> tuple[np.ndarray, ...]:
    reaches2, stretch = np.empty(len(REACHES)), f4(STRETCH * has_rim)
    for reach in range(len(REACHES)):
        reaches2[reach] = max(REACHES[reach], LEAST_REACHES_RAD[reach] / spacing) ** 2
    steps, slots = places.shape[:2]
    sums, masses, count = np.zeros((steps * slots, 8)), np.empty((steps, slots), f4), 0
    for step in range(steps):
        for k in range(slots):
            masses[step, k] = _sigmoid(outputs[step, k, PROBABILITY])
        found = _gather(outputs[step], masses[step], places[step], reaches2, stretch, sums[count:])
        found = _merge(sums[count : count + found], reaches2[2])
        for row in range(count, count + found):
            sums[row, _STEP] = step
        count += found
    at, means, evidence = np.empty(count, np.int64), np.empty((count, 8)), np.empty((count, 3))
    for row in range(count):
        at[row], mass = sums[row, _STEP], sums[row, _MASS]
        for column in range(8):
            means[row, column] = sums[row, column] / mass
        variance = means[row, _SQUARE] - means[row, _X] ** 2 - means[row, _Y] ** 2 - means[row, _Z] ** 2
        evidence[row, 0], evidence[row, 1] = np.log(min(mass, 1.0)), -np.log(1.1 - min(mass, 1.0))
        evidence[row, 2] = min(mass, 1.0) * spacing * np.sqrt(max(variance - 0.4, 0.0))  # a label's own is 0.4
    return at, means[:, _X : _Z + 1], evidence, means[:, _SPEECH], means[:, _SHARE], masses


@subroutine
def _gather(
    outputs: np.ndarray,
    masses: np.ndarray,
    places: np.ndarray,
    reaches2: np.ndarray,
    stretch: np.float32,
    sums: np.ndarray,
) -> int:
    """Adds each cell, weighted by its mass, to the row of the nearest peak. Gives the count of peaks."""
    tops, found = np.empty(len(masses), np.int64), 0
    for k in range(len(masses)):
        if masses[k] > LEAST_PEAK and _is_topmost(masses, places, k, reaches2[0]):
            tops[found] = k
            found += 1
    for k in range(len(masses)):
        nearest, least = -1, reaches2[1]
        for peak in range(found):
            gap2 = _gap2(places, k, tops[peak])
            if gap2 < least:
                nearest, least = peak, gap2
        if nearest >= 0:
            row, mass, scale = sums[nearest], masses[k], 1 + stretch * outputs[k, OUTWARDS]
            row[_MASS] += mass
            for axis in range(3):
                row[_X + axis] += mass * scale * places[k, axis]
                row[_SQUARE] += mass * (scale * places[k, axis]) ** 2
            row[_SPEECH] += mass * _sigmoid(outputs[k, SPEECH])
            row[_SHARE] += mass * _sigmoid(outputs[k, SHARE])
    return found


@subroutine
def _merge(sums: np.ndarray, reach2: float) -> int:
    """Joins the rows that are one source, nearest first. Gives how many are left; the rest are zero."""
    count = len(sums)
    while True:
        first, second, least = -1, -1, reach2
        for one in range(count):
            for other in range(one):
                gap2 = 0.0
                for axis in range(_X, _Z + 1):
                    gap2 += (sums[one, axis] / sums[one, _MASS] - sums[other, axis] / sums[other, _MASS]) ** 2
                if gap2 < least and sums[one, _MASS] + sums[other, _MASS] < ONE_SOURCE:
                    first, second, least = other, one, gap2
        if first < 0:
            return count
        count -= 1
        for column in range(sums.shape[1]):
            sums[first, column] += sums[second, column]
            sums[second, column] = sums[count, column]
            sums[count, column] = 0


@subroutine
def _is_topmost(masses: np.ndarray, places: np.ndarray, k: int, apart2: float) -> bool:
    for other in range(len(masses)):
        higher = masses[other] > masses[k] or (masses[other] == masses[k] and other < k)
        if higher and _gap2(places, k, other) < apart2:
            return False
    return True


@subroutine
def _gap2(places: np.ndarray, one: int, other: int) -> float:
    x, y = places[one, 0] - places[other, 0], places[one, 1] - places[other, 1]
    return float(x * x + y * y + (places[one, 2] - places[other, 2]) ** 2)


@subroutine
def _sigmoid(logit: np.float32) -> np.float32:
    return f4(1) / (f4(1) + np.exp(min(-logit, f4(30))))
