"""Angles in degrees: azimuth counter-clockwise from +x, elevation up from the xy plane."""

import numpy as np
from numpy.typing import ArrayLike

SOUND_SPEED_M_S = 343.0


def wrap_deg[Angle: (float, np.ndarray)](difference_deg: Angle) -> Angle:
    """The shorter way round, in [-180, 180)."""
    return (difference_deg + 180) % 360 - 180


def unit_vectors(azimuth_deg: ArrayLike, elevation_deg: ArrayLike = 0.0) -> np.ndarray:
    """(..., 3), towards the source."""
    azimuth, elevation = np.broadcast_arrays(np.deg2rad(azimuth_deg), np.deg2rad(elevation_deg))
    level = np.cos(elevation)
    return np.stack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)], axis=-1)


def rotation_about_z(angle_deg: float) -> np.ndarray:
    return np.column_stack([unit_vectors(angle_deg), unit_vectors(angle_deg + 90), [0, 0, 1]])


def angles_deg(directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The azimuth, in [0, 360), and the elevation of vectors (..., 3)."""
    x, y, z = np.moveaxis(directions, -1, 0)
    return np.rad2deg(np.arctan2(y, x)) % 360, np.rad2deg(np.arctan2(z, np.hypot(x, y)))
