"""ODAS's spatial filters, as sectors to ignore. Each is a cone that sound must come from; they multiply."""

from collections.abc import Sequence
from itertools import groupby

import msgspec
import numpy as np

from rtdoa.arrays.geometry import MicArray
from rtdoa.dsp.angles import unit_vectors
from rtdoa.sectors import Sector

SLICE_DEG = 5
SAME_PLACE_M = 1e-5


class SpatialFilter(msgspec.Struct, frozen=True):
    direction: tuple[float, float, float]  # in the frame of the positions
    angle: tuple[float, float]  # from that, in degrees: all passes up to the first, and nothing beyond the second

    def __post_init__(self) -> None:
        if not (0 < np.linalg.norm(self.direction) < np.inf and min(self.angle) >= 0):
            raise ValueError("a spatial filter needs a direction other than zero, and two angles from 0 up")


def blocked_sectors(filters: Sequence[SpatialFilter], array: MicArray) -> tuple[Sector, ...]:
    """Where nothing passes, on the array as it is mounted, in slices of azimuth and elevation."""
    if not filters:
        return ()
    edges_deg = np.arange(-90, 91, SLICE_DEG)
    azimuths_deg, elevations_deg = np.arange(0, 360, SLICE_DEG) + SLICE_DEG / 2, edges_deg[:-1] + SLICE_DEG / 2
    directions = unit_vectors(azimuths_deg[:, None], elevations_deg) @ array.rotation
    alike = _alike(directions, array)
    cosines = [alike @ each.direction / np.linalg.norm(each.direction) for each in filters]
    limits = [np.cos(np.deg2rad(min(max(each.angle), 180))) - 1e-9 for each in filters]
    passed = np.all([cosine >= limit for cosine, limit in zip(cosines, limits, strict=True)], axis=0).any(axis=0)
    sectors, from_deg = [], 0
    for column, same in groupby(passed.tolist()):
        to_deg = from_deg + SLICE_DEG * len(list(same))
        for lowest_deg, highest_deg in edges_deg[np.flatnonzero(np.diff([True, *column, True]))].reshape(-1, 2):
            sectors.append(Sector.of((from_deg, to_deg, lowest_deg, highest_deg)))
        from_deg = to_deg
    return tuple(sectors)


def redrawn(filters: Sequence[SpatialFilter], before_m: np.ndarray, after_m: np.ndarray) -> tuple[SpatialFilter, ...]:
    """For the same array with new positions. Where orienting has mirrored those, the cones are mirrored with them."""
    if before_m.shape != after_m.shape or np.allclose(before_m, after_m, atol=SAME_PLACE_M):
        return tuple(filters)
    normal = np.linalg.svd(after_m - before_m)[2][0]
    mirror = np.eye(3) - 2 * np.outer(normal, normal)
    if not np.allclose(before_m @ mirror, after_m, atol=SAME_PLACE_M):
        return tuple(filters)
    return tuple(SpatialFilter(tuple((mirror @ each.direction).tolist()), each.angle) for each in filters)


def _alike(directions: np.ndarray, array: MicArray) -> np.ndarray:
    """Along a new first axis, the directions that the array cannot tell from each: a mirror image, or a line's cone."""
    sensed = array.coverage.points(directions)
    unsensed = np.linalg.svd(array.coverage.points(np.eye(3)))[2][array.coverage.dimensions :]
    if not len(unsensed):
        return directions[None]
    around = unit_vectors(np.arange(0, 360, SLICE_DEG))[:, :2] if len(unsensed) == 2 else np.array([[1], [-1]])
    return sensed + np.linalg.norm(directions - sensed, axis=-1, keepdims=True) * (around @ unsensed)[:, None, None]
