"""Each array's recent bearings, as rays in the site's frame, and how alike any two of them sound."""

import numpy as np

from rtdoa.dsp.compiled import kernel, subroutine
from rtdoa.sites.report import Hearing

SLOTS = 8  # for each array
HELD_S = 3.0  # an array may miss a source for a moment, so its ray outlasts its last report
# A ray's columns. X to Z are a unit vector, SWING is how fast it turns, in radians a second. The last
# column is followed by its earlier values.
X, Y, Z, AGE_S, CONFIDENCE, SPEECH, SWING, _ID, _LEVEL_DB, _TREND, _PAST_X, _PAST_Y, _PAST_Z, _CHANGE = range(14)
LEVEL_S, TREND_S, PAST_S, LIKENESS_S = 2.0, 0.1, 0.5, 5.0  # time constants
LAGS, LAG_STEPS, LAG_DOUBT = 5, 2, 0.12  # live, one array's reports may trail another's; what that costs in likeness
PRESENCE_DB = 2.5  # being reported at all counts as this much level
LIKENESS_WEIGHT, EVEN_LIKENESS, LEAST_CHANGE, VOICE_WEIGHT = 22.0, 0.43, 3.0, 4.0


class Rays:
    def __init__(self, turns_deg: list[float], *, in_step: bool) -> None:
        self._turns_deg, self._time_s = turns_deg, 0.0
        self.table = np.zeros((SLOTS * len(turns_deg), _CHANGE + LAGS * LAG_STEPS))
        self.table[:, AGE_S], self.table[:, _ID] = 1e9, -1
        self.products = np.zeros((len(self.table), len(self.table), 1 if in_step else LAGS))

    def hear(self, time_s: float, arrays: list[Hearing]) -> None:
        rows = [
            (station, s.id, s.azimuth + turn_deg, s.elevation or 0.0, s.confidence, s.level or 0.0, _speech(s.speech))
            for station, (hearing, turn_deg) in enumerate(zip(arrays, self._turns_deg, strict=True))
            for s in hearing.sources
        ]
        _hear(self.table, self.products, np.array(rows, float).reshape(-1, 7), max(time_s - self._time_s, 1e-3))
        self._time_s = time_s


def _speech(speech: float | None) -> float:
    return -1.0 if speech is None else speech


@kernel
def affinity(table: np.ndarray, products: np.ndarray, one: int, other: int) -> float:
    """The log odds that two rays are one source, by how they rise and fall together, and by their voices.

    w (<a b> - e m) / (m + m0) - v (speech_a - speech_b)^2, where m = (<a a> + <b b>) / 2, at the best lag.
    Steady sounds give 0.
    """
    mean, together = (products[one, one, 0] + products[other, other, 0]) / 2, products[one, other, 0]
    for lag in range(1, products.shape[2]):
        together = max(together, max(products[one, other, lag], products[other, one, lag]) - LAG_DOUBT * mean)
    likeness = (together - EVEN_LIKENESS * mean) / (mean + LEAST_CHANGE)
    voiced = min(table[one, SPEECH], table[other, SPEECH]) >= 0
    return float(LIKENESS_WEIGHT * likeness - VOICE_WEIGHT * voiced * (table[one, SPEECH] - table[other, SPEECH]) ** 2)


@kernel
def _hear(table: np.ndarray, products: np.ndarray, heard: np.ndarray, elapsed_s: float) -> None:
    """A ray's change is its loudness less its trend. `products` sums those of every two rays, and forgets."""
    for ray in range(len(table)):
        table[ray, AGE_S] += elapsed_s
        for column in range(table.shape[1] - 1, _CHANGE, -1):
            table[ray, column] = table[ray, column - 1]
        table[ray, _CHANGE] = -table[ray, _TREND]
    for source in heard:
        ray, azimuth, elevation = _slot(table, int(source[0]), source[1]), np.deg2rad(source[2]), np.deg2rad(source[3])
        row = table[ray]
        row[X], row[Y] = np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth)
        row[Z], row[CONFIDENCE], row[SPEECH] = np.sin(elevation), source[4], source[6]
        if row[_ID] != source[1] or row[AGE_S] > HELD_S:
            row[_ID], row[_LEVEL_DB], row[_TREND] = source[1], source[5], 0
            row[_PAST_X], row[_PAST_Y], row[_PAST_Z] = row[X], row[Y], row[Z]
            row[_CHANGE:], products[ray], products[:, ray] = 0, 0, 0
        row[SWING] = np.hypot(row[X] - row[_PAST_X], row[Y] - row[_PAST_Y]) / PAST_S
        for axis in range(3):
            row[_PAST_X + axis] += (row[X + axis] - row[_PAST_X + axis]) * min(1, row[AGE_S] / PAST_S)
        row[_LEVEL_DB] += (source[5] - row[_LEVEL_DB]) * min(1, elapsed_s / LEVEL_S)
        row[AGE_S], row[_CHANGE] = 0, min(max(1 + (source[5] - row[_LEVEL_DB]) / PRESENCE_DB, 0), 3) - row[_TREND]
    kept = np.exp(-elapsed_s / LIKENESS_S)
    for ray in range(len(table)):
        if table[ray, AGE_S] <= HELD_S:
            table[ray, _TREND] += table[ray, _CHANGE] * min(1, elapsed_s / TREND_S)
            for other in range(len(table)):
                for lag in range(products.shape[2] if table[other, AGE_S] <= HELD_S else 0):
                    product = table[ray, _CHANGE] * table[other, _CHANGE + lag * LAG_STEPS]
                    products[ray, other, lag] = kept * products[ray, other, lag] + product


@subroutine
def _slot(table: np.ndarray, station: int, source_id: float) -> int:
    """The source's own, or else the array's stalest."""
    stalest = station * SLOTS
    for ray in range(station * SLOTS, (station + 1) * SLOTS):
        if table[ray, _ID] == source_id:
            return ray
        if table[ray, AGE_S] > table[stalest, AGE_S]:
            stalest = ray
    return stalest
