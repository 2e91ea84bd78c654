"""Gives positions ids that last, and steadies them."""

import math

import numpy as np

from rtdoa.sites.pairing import CHANCE, PLACE, VOICE, XX, XY, YY, ZZ
from rtdoa.sites.report import Position
from rtdoa.tracking.association import assign

FOUND_M, TOLD_HEIGHT_M = 0.5, 0.25  # what confidence is the chance of; the most that a reported height may be in doubt
TO_START, TO_KEEP, ONE_SOURCE_M = 0.7, 0.4, 0.5
SPREAD_M, GATE_M, UNKNOWN_PACE_M_S, COASTING_S = 0.2, 0.8, 0.3, 1.5
STILL_GAIN, MOVING_GAIN, MOVED_M, NOISE_SHARE, DRIFT_GAIN, PACE_S = 0.03, 0.9, 0.12, 0.1, 0.2, 0.8
KNOWN_WEIGHT, SETTLED_S, FORGOTTEN_S, MOST_TRACKS = 0.1, 1.5, 10.0, 64
APART = 2.0
LONGEST_STEP_S, LAG_S = 0.05, 0.2  # the second is what bearings and their steadying trail a walker by


class _Track:
    def __init__(self, number: int, time_s: float, place: list[float]) -> None:
        self.id, self.seen_s, self.heard_s, self.height = number, time_s, 0.0, place[2]
        self.place, self._drift, self._velocity = complex(*place[:2]), 0j, 0j  # on the floor plan, as x + iy

    def expected(self, time_s: float) -> tuple[complex, float]:
        """Where it should be, and how far off that may be. One that fell silent may have walked on, or stopped."""
        silent_s = min(time_s - self.seen_s, COASTING_S)
        way = self._velocity * silent_s / 2
        return self.place + way, SPREAD_M + abs(way) + UNKNOWN_PACE_M_S * silent_s / 2

    def see(self, time_s: float, found: list[float]) -> Position:
        """The gain rises while the places drift to one side, so a still source is steady and a walker does not lag."""
        elapsed_s, away = time_s - self.seen_s, complex(found[PLACE], found[PLACE + 1]) - self.place
        self.seen_s, self.heard_s = time_s, self.heard_s + min(elapsed_s, LONGEST_STEP_S)
        self._drift += DRIFT_GAIN * (away - self._drift)
        variance = found[XX] + found[YY]
        moving = abs(self._drift) ** 2 / (abs(self._drift) ** 2 + MOVED_M**2 + NOISE_SHARE * variance)
        gain = max(STILL_GAIN + MOVING_GAIN * moving, LONGEST_STEP_S / (self.heard_s + LONGEST_STEP_S))
        self.place, self.height = self.place + gain * away, self.height + gain * (found[PLACE + 2] - self.height)
        self._velocity += (gain * away - self._velocity * elapsed_s) / (PACE_S + elapsed_s)
        now = self.place + LAG_S * moving * self._velocity
        return Position(
            self.id,
            round(now.real, 3),
            round(now.imag, 3),
            round(self.height, 2) if found[ZZ] < TOLD_HEIGHT_M**2 else None,
            round(min(found[CHANCE] * _chance_within(found), 0.99), 2),
            round(math.sqrt(variance), 2),
            round(found[VOICE], 2) if found[VOICE] >= 0 else None,
        )


def _are_apart(found: list[float], surer: list[float]) -> bool:
    return math.dist(found[:2], surer[:2]) ** 2 > ONE_SOURCE_M**2 + APART * (found[XX] + found[YY])


def _chance_within(found: list[float]) -> float:
    """That of a normal error within FOUND_M, taken along the two axes of its covariance."""
    mean, half_gap = (found[XX] + found[YY]) / 2, math.hypot((found[XX] - found[YY]) / 2, found[XY])
    return math.prod(math.erf(FOUND_M / math.sqrt(2 * max(mean + sign * half_gap, 1e-9))) for sign in (1, -1))


class Tracks:
    def __init__(self) -> None:
        self._tracks: list[_Track] = []
        self._next_id = 1

    def known(self, time_s: float) -> np.ndarray:
        """As `find_sources` takes them."""
        rows = []
        for track in self._tracks:
            place, spread_m = track.expected(time_s)
            rows.append((place.real, place.imag, spread_m**2, KNOWN_WEIGHT * min(1, track.heard_s / SETTLED_S)))
        return np.array(rows, float).reshape(-1, 4)

    def update(self, time_s: float, candidates: list[list[float]]) -> list[Position]:
        kept: list[list[float]] = []
        for found in sorted(candidates, key=lambda found: -found[CHANCE]):
            if found[CHANCE] > TO_KEEP and all(_are_apart(found, surer) for surer in kept):
                kept.append(found)
        positions = []
        for found, index in zip(kept, assign([self._costs(time_s, found) for found in kept], 10.0), strict=True):
            if index is None and found[CHANCE] > TO_START:
                index, self._next_id = len(self._tracks), self._next_id + 1
                self._tracks.append(_Track(self._next_id - 1, time_s, found))
            if index is not None:
                positions.append(self._tracks[index].see(time_s, found))
        self._tracks = [t for t in self._tracks if t.heard_s >= SETTLED_S or time_s - t.seen_s < FORGOTTEN_S]
        if len(self._tracks) > MOST_TRACKS:
            self._tracks.remove(min(self._tracks, key=lambda track: track.seen_s))
        return sorted(positions, key=lambda position: position.id)

    def _costs(self, time_s: float, found: list[float]) -> dict[int, float]:
        """For each track that it could be. One that has just been heard, and for long, is likelier."""
        costs, doubt_m = {}, math.sqrt(found[XX] + found[YY])
        for index, track in enumerate(self._tracks):
            place, spread_m = track.expected(time_s)
            if (off := abs(complex(found[0], found[1]) - place) / (GATE_M + spread_m + doubt_m)) < 1:
                costs[index] = 4 * off**2 + min(1, (time_s - track.seen_s) / 3) + 1 / (1 + track.heard_s)
        return costs
