"""What the arrays heard of the walker."""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

import numpy as np

from rtdoa.dsp.frames import STEP_S
from rtdoa.errors import RtdoaError
from rtdoa.sites.recordings import Heard
from rtdoa.sites.site import Site

INSTRUCTIONS = (
    "One person, in an otherwise quiet room, talks without pause for half a minute while walking slowly from each "
    "array straight to the next, right up to it, and then back the other way."
)
LEAST_HEARD_S, LONGEST_S, MOST_MOMENTS = 10.0, 120.0, 320


class Walk(NamedTuple):
    steps: np.ndarray  # (N,): which report each moment is
    bearings: np.ndarray  # (N, A), as each array reports them
    weights: np.ndarray  # 0 where it did not hear the talker
    levels_db: np.ndarray

    def at(self, moments: np.ndarray) -> Walk:
        return Walk(*(column[moments] for column in self))


class Poses(NamedTuple):
    places: np.ndarray  # (..., A)
    turns: np.ndarray

    @classmethod
    def of(cls, terms: np.ndarray, distance_m: float) -> Poses:
        """From every turn, then every x from the third array on, then every y."""
        count = (len(terms) + 4) // 3
        x, y = terms[count:].reshape(2, -1)
        return cls(np.r_[0, distance_m, x + 1j * y], np.exp(1j * terms[:count]))

    @property
    def terms(self) -> np.ndarray:
        return np.r_[np.angle(self.turns), self.places[2:].real, self.places[2:].imag]


def walk_in(site: Site, heard: Iterable[Heard]) -> Walk:
    """Each array's surest voice, at the moments when enough of them have one."""
    rows, needed = [], min(3, len(site.stations))
    for _, arrays in islice(heard, round(LONGEST_S / STEP_S)):
        voices = [[s for s in each.sources if s.speech is None or s.speech >= 0.5] for each in arrays]
        surest = [max(some, key=lambda source: source.confidence, default=None) for some in voices]
        rows.append([(s.azimuth, s.confidence, s.level or 0) if s else (0, 0, 0) for s in surest])
    table = np.reshape(rows, (-1, len(site.stations), 3))
    shared = np.count_nonzero(table[..., 1], axis=1) >= needed
    for counted in (table, table[shared]):
        seconds = STEP_S * np.count_nonzero(counted[..., 1], axis=0)
        if seconds.min() < LEAST_HEARD_S:
            name, how = site.stations[seconds.argmin()].name, "" if counted is table else " together with the others"
            raise RtdoaError(
                f"{name} heard a voice{how} for {seconds.min():.0f} s, and {LEAST_HEARD_S:.0f} s are needed.",
                INSTRUCTIONS,
            )
    steps = np.flatnonzero(shared)[:: -(-shared.sum() // MOST_MOMENTS)]
    azimuths_deg, confidences, levels_db = np.moveaxis(table[steps], 2, 0)
    weights = (confidences > 0) / (1 + (np.minimum(1 - confidences, 0.2) / 0.1) ** 2)
    return Walk(steps, np.exp(1j * np.deg2rad(azimuths_deg)), weights, levels_db)
