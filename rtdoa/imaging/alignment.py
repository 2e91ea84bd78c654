"""A camera's pose and field of view, from sounds that were both heard and pointed out in its picture."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from rtdoa.arrays.geometry import MicArray
from rtdoa.errors import RtdoaError
from rtdoa.imaging.camera_pose import FOV_DEG, CameraPose
from rtdoa.imaging.projections import Pinhole, looking_along

LEAST_SIGHTINGS, LEAST_WIDTH = 3, 0.3  # of the picture
USUAL_FOV_DEG = 70.0
NOISE_RAD, WRONG_RAD = np.deg2rad(1.0), np.deg2rad(4.0)
LEVELLING = 0.01  # the weight of standing level, which decides only what the array cannot tell


class Sighting(NamedTuple):
    direction: np.ndarray  # as it was heard, in the room's frame
    place: np.ndarray  # in the picture


class Alignment(NamedTuple):
    pose: CameraPose
    error_deg: float  # the root mean square, over the sightings that were used
    wrong: int  # how many were not


def align(array: MicArray, sightings: Sequence[Sighting], aspect: float) -> Alignment:
    """Minimises sum_i rho(|point(pinhole(place_i)) - point(direction_i)|) over the rotation and the field of view.

    Some cameras give a mirrored picture, so that is tried too. One sighting may be wrong, if enough others agree.
    """
    if len(sightings) < LEAST_SIGHTINGS:
        raise RtdoaError(f"It takes {LEAST_SIGHTINGS} claps, and five are better.")
    directions, places = map(np.array, zip(*sightings, strict=True))
    fits = [_fit(array, directions, places, aspect, mirror) for mirror in (1, -1)]
    pinhole, misses_rad = min(fits, key=lambda fit: _cost_rad(*fit))
    right = misses_rad < WRONG_RAD
    if np.sum(~right) > (len(sightings) - LEAST_SIGHTINGS + 1) // 3:
        raise RtdoaError("The clicks and the sounds do not agree.", "Add more claps, or start again.")
    if np.ptp(places[right, 0]) < LEAST_WIDTH:
        raise RtdoaError("The claps are too close together.", "Clap near the left edge, and near the right.")
    pose = CameraPose((pinhole.axes @ array.rotation).round(6), round(pinhole.fov_deg, 2), aspect)
    return Alignment(pose, float(np.rad2deg(np.sqrt(np.mean(misses_rad[right] ** 2)))), int(np.sum(~right)))


def _cost_rad(pinhole: Pinhole, misses_rad: np.ndarray) -> float:
    """Claps along one line fit a mirrored camera too, if it is rolled. So lying on its side counts as a wrong clap."""
    return float(np.minimum(misses_rad, WRONG_RAD).sum() + WRONG_RAD * abs(pinhole.axes[0, 2]))


def _fit(
    array: MicArray, directions: np.ndarray, places: np.ndarray, aspect: float, mirror: int
) -> tuple[Pinhole, np.ndarray]:
    ahead = directions.mean(axis=0) + np.array([0, 1e-6, 0])  # never straight up
    start = looking_along(ahead / np.linalg.norm(ahead)) * [[mirror], [1], [1]]

    def pinhole(terms: np.ndarray) -> Pinhole:
        return Pinhole(Rotation.from_rotvec(terms[:3]).apply(start), float(terms[3]), aspect)

    def misses(terms: np.ndarray) -> np.ndarray:
        return array.coverage.points((pinhole(terms).directions(places) - directions) @ array.rotation)

    def residuals(terms: np.ndarray) -> np.ndarray:
        return np.r_[misses(terms).ravel(), LEVELLING * pinhole(terms).axes[[0, 2], 2]]

    bounds = [-np.inf] * 3 + [FOV_DEG[0]], [np.inf] * 3 + [FOV_DEG[1]]
    terms = np.array([0, 0, 0, USUAL_FOV_DEG])
    for loss in ("soft_l1", "cauchy"):  # the second forgets a wrong sighting, but needs a good start
        terms = least_squares(residuals, terms, bounds=bounds, loss=loss, f_scale=NOISE_RAD, x_scale=[1, 1, 1, 60]).x
    return pinhole(terms), np.linalg.norm(misses(terms), axis=1)
