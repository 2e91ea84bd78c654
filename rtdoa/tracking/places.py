"""Where sources were that have long been silent, so that a talker who keeps their place keeps their id."""

import math
from typing import NamedTuple

from rtdoa.report import Point

MOST_PLACES = 64
LEAST_HEARD_S = 1.5  # a briefer sound, with its hold, was a knock or a ghost
SAME_PLACE = 0.25


class Place(NamedTuple):
    id: int
    point: Point
    heard_s: float


class Places:
    def __init__(self) -> None:
        self._places: list[Place] = []  # the longest silent first

    def keep(self, place: Place) -> None:
        if place.heard_s >= LEAST_HEARD_S:
            self._places.append(place)
        if len(self._places) > MOST_PLACES:  # of the older half, so that newcomers are not always the ones to go
            self._places.remove(min(self._places[: MOST_PLACES // 2], key=lambda each: each.heard_s))

    def take(self, point: Point) -> Place | None:
        """The likeliest of those near `point`: by their distance, and by how much has been heard from each."""
        near = [place for place in self._places if math.dist(place.point, point) < SAME_PLACE]
        if not near:
            return None
        place = min(near, key=lambda each: (math.dist(each.point, point) / 0.1) ** 2 - math.log(each.heard_s))
        self._places.remove(place)
        return place
