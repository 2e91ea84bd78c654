"""Which directions an array tells apart: those of a line, a half-space or the sphere. Only this file knows which.

A direction is a unit vector in the array's own frame. Its *point* is the part that the array senses: the cosine along
a line, the two cosines within a plane, or all of it. Errors are about as large in every part of that space, though not
in degrees, so sources are searched for and tracked as points. Angles are in the room's frame.
"""

import math

import numpy as np

from rtdoa.dsp.angles import unit_vectors, wrap_deg
from rtdoa.dsp.lattices import even_disc, even_sphere
from rtdoa.errors import RtdoaError
from rtdoa.report import Point

THINNEST = 0.08  # of the array's size: a smaller extent tells little about direction
THICK_M, THICK_SHARE = 0.035, 0.012  # the larger of the two, as wide arrays hear longer waves
CELL_AREA = 3**0.5 / 2  # in squared spacings, as of a hexagon


class Coverage:
    def __init__(self, positions_m: np.ndarray | None, rotation: np.ndarray, turn_deg: float, ahead: bool) -> None:
        """No positions stand for directional microphones at one place. `rotation` includes the turn.

        With `ahead`, a line or an upright plane faces its own +x, if either of its sides does.
        """
        spread = np.eye(3) if positions_m is None else positions_m - positions_m.mean(axis=0)
        lengths, axes = np.linalg.svd(np.r_[spread, np.zeros((1, 3))], full_matrices=False)[1:]
        self.dimensions, self.thinnest = int(np.count_nonzero(lengths > THINNEST * lengths[0])), THINNEST
        if self.dimensions == 1 and (across := _thick_side(spread, axes[0], rotation[2])) is not None:
            self.dimensions, self.thinnest = 2, THICK_SHARE
            axes = np.array([axes[0], across, np.cross(axes[0], across)])
            spread = np.r_[axes[:2], -axes[:2]]  # a square in its plane, which is no line when seen from above
        self._sensed, self._rotation = _plain_axes(axes[: self.dimensions]), rotation
        self.axis_deg = _plan_axis_deg(spread @ rotation.T, turn_deg)  # where the half circle starts, if it is one
        self._to_room = rotation @ self._sensed.T @ self._sensed
        self.front = np.zeros(3)  # the side that a line or a plane reports, in the room's frame
        if self.dimensions == 1:
            if (level := np.hypot(*(rotation @ axes[0])[:2])) < THINNEST:
                raise RtdoaError(
                    "The microphones stand in a vertical line, which cannot tell azimuth.", "Lay it level."
                )
            self._to_room = self._to_room * [[1], [1], [0]] / level**2  # a line takes every source to be level
            self.front = unit_vectors((self.axis_deg or 0.0) + 90)
        elif self.dimensions == 2:
            own_axis_deg = _plan_axis_deg(spread, 0.0)
            side = np.eye(3)[2] if own_axis_deg is None else unit_vectors(own_axis_deg + 90)
            self.front = rotation @ axes[2] * np.sign(axes[2] @ side)
            if self.axis_deg is not None and self.front @ unit_vectors(self.axis_deg + 90) < 0:
                self.axis_deg += 180
        if ahead and self.axis_deg is not None and self.front @ rotation[:, 0] < -0.5:
            self.front, self.axis_deg = -self.front, (self.axis_deg + 180) % 360
        self._from_room = self.points(rotation)
        self._terms = np.c_[self._to_room, self.front].ravel().tolist()

    @property
    def span_deg(self) -> tuple[float, float]:
        """The first azimuth that is reported, and how far they run."""
        return (0.0, 360.0) if self.axis_deg is None else (self.axis_deg, 180.0)

    @property
    def has_height(self) -> bool:
        """Whether it tells a source above the level from one below."""
        return self.dimensions > 1 and float(abs(self.front[2])) < 1 - THINNEST**2 / 2

    @property
    def slope_deg(self) -> float:
        """Of a line, which takes a source's height for azimuth as much as it slopes."""
        return math.degrees(math.asin(min(abs(self._sensed[0] @ self._rotation[2]), 1))) * (self.dimensions == 1)

    @property
    def is_round(self) -> bool:
        """Whether it covers the same directions however it is turned."""
        return self.dimensions == 3 or (self.dimensions == 2 and not self.has_height)

    def __str__(self) -> str:
        if self.dimensions == 2:
            return "the side that it faces" if self.has_height else "the full circle"
        first_deg = round(self.span_deg[0]) % 360
        half = f"the half circle from {first_deg}° to {(first_deg + 179) % 360 + 1}°"
        return "the whole sphere" if self.dimensions == 3 else half

    def points(self, directions: np.ndarray) -> np.ndarray:
        return directions @ self._sensed.T @ self._sensed

    def directions(self, points: np.ndarray) -> np.ndarray:
        """The direction that is reported for each point."""
        return self._in_room(points) @ self._rotation

    def wave_vectors(self, points: np.ndarray) -> np.ndarray:
        """Directions to steer by. Past a rim they are longer than 1, as if sound were slower, as it is round a case."""
        directions = self.directions(points)
        return directions + (points - self.points(directions)) * (self.dimensions < 3)

    def angles_deg(self, point: Point) -> tuple[float, float | None]:
        """Azimuth and elevation, which a line lacks. It is `_in_room` for one point, many times faster than NumPy."""
        (a, b, c), (xa, xb, xc, xf, ya, yb, yc, yf, za, zb, zc, zf) = point, self._terms
        x, y, z = xa * a + xb * b + xc * c, ya * a + yb * b + yc * c, za * a + zb * b + zc * c
        front = math.sqrt(max(1 - x * x - y * y - z * z, 0))
        x, y, z = x + front * xf, y + front * yf, z + front * zf
        elevation_deg = None if self.dimensions == 1 else math.degrees(math.atan2(z, math.hypot(x, y)))
        return math.degrees(math.atan2(y, x)) % 360, elevation_deg

    def point_at(self, azimuth_deg: float, elevation_deg: float = 0.0) -> Point:
        azimuth, elevation = math.radians(azimuth_deg), math.radians(elevation_deg)
        direction = (
            math.cos(elevation) * math.cos(azimuth),
            math.cos(elevation) * math.sin(azimuth),
            math.sin(elevation),
        )
        x, y, z = (direction @ self._from_room).tolist()
        return x, y, z

    def fold_deg[Angle: (float, np.ndarray)](self, azimuth_deg: Angle) -> Angle:
        """Azimuths as they are reported: in [0, 360), and mirrored into a half circle."""
        if self.axis_deg is None:
            return azimuth_deg % 360
        return (self.axis_deg + abs(wrap_deg(azimuth_deg - self.axis_deg))) % 360

    def lattice(self, spacing: float, rim: float = 1.0) -> np.ndarray:
        """Points (cells, 3) about `spacing` apart. A line's and a plane's run out to `rim`."""
        if self.dimensions == 1:
            return np.linspace(-rim, rim, round(2 * rim / spacing) + 1)[:, None] @ self._sensed
        if self.dimensions == 2:
            return rim * even_disc(round(np.pi * rim**2 / (CELL_AREA * spacing**2))) @ self._sensed
        return even_sphere(round(4 * np.pi / (CELL_AREA * spacing**2)))

    def _in_room(self, points: np.ndarray) -> np.ndarray:
        sensed = points @ self._to_room.T
        whole = sensed + np.sqrt(np.maximum(1 - np.square(sensed).sum(axis=-1, keepdims=True), 0)) * self.front
        return whole / (np.linalg.norm(whole, axis=-1, keepdims=True) + 1e-12)


def _thick_side(spread_m: np.ndarray, along: np.ndarray, up: np.ndarray) -> np.ndarray | None:
    """The level axis across a bar, if it is so thick that a wave from behind would fit no direction in front."""
    across = np.cross(up, along)
    across /= np.linalg.norm(across) + 1e-12
    least = max(THICK_M / float(np.ptp(spread_m @ along)), THICK_SHARE)
    return across if np.linalg.norm(spread_m @ across) > least * np.linalg.norm(spread_m @ along) else None


def _plain_axes(axes: np.ndarray) -> np.ndarray:
    """The same space, along x, y and z as far as it can be. A ring's principal axes are a matter of rounding."""
    left, plain = axes.T @ axes, []
    for _ in axes:
        row = left[np.argmax(left.diagonal() > 0.3)]
        plain.append(row / np.linalg.norm(row))
        left = left - np.outer(plain[-1], plain[-1])
    return np.array(plain)


def _plan_axis_deg(spread_m: np.ndarray, turn_deg: float) -> float | None:
    """The azimuth of microphones that form a line when seen from above."""
    along, across = np.linalg.svd(spread_m[:, :2], full_matrices=False).Vh
    if np.ptp(spread_m[:, :2] @ across) > THINNEST * np.linalg.norm(spread_m[:, None] - spread_m, axis=2).max():
        return None
    unturned_deg = np.rad2deg(np.arctan2(along[1], along[0])) - turn_deg
    # A line drawn a hair below the x axis must still face +y.
    return round(float((unturned_deg + 10) % 180 - 10 + turn_deg), 6)
