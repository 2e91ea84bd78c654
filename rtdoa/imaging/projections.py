"""Directions laid flat. A *place* is (x, y) from 0 to 1, from the top left. What a projection cannot show is NaN."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from rtdoa.arrays.coverage import Coverage
from rtdoa.dsp.angles import angles_deg, unit_vectors

UP = np.array([0.0, 0.0, 1.0])


class Projection(Protocol):
    @property
    def aspect(self) -> float:
        """Width over height."""

    def places(self, directions: np.ndarray) -> np.ndarray:
        """(..., 2), of unit vectors (..., 3) in the room's frame."""

    def directions(self, places: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Hemisphere:
    """The distance from the centre is the angle from the last of `axes`, whose rows point right, down and ahead."""

    axes: np.ndarray
    title: str
    aspect: ClassVar[float] = 1.0

    def places(self, directions: np.ndarray) -> np.ndarray:
        seen = directions @ self.axes.T
        aside, ahead = np.linalg.norm(seen[..., :2], axis=-1, keepdims=True), seen[..., 2:]
        places = 0.5 + seen[..., :2] * np.arctan2(aside, ahead) / (np.pi * aside + 1e-12)
        return np.where(ahead > -0.01, places, np.nan)

    def directions(self, places: np.ndarray) -> np.ndarray:
        offsets = np.pi * (places - 0.5)
        angle = np.linalg.norm(offsets, axis=-1, keepdims=True)
        within = np.minimum(angle, np.pi / 2)  # just past the rim counts as the rim, so that its pixels are whole
        seen = np.concatenate([offsets * np.sin(within) / (angle + 1e-12), np.cos(within)], axis=-1)
        return np.where(angle <= 1.1 * np.pi / 2, seen @ self.axes, np.nan)


class WholeSphere:
    """Azimuth to the right, as in the spectrum, and elevation upwards."""

    title, aspect = "The whole sphere", 2.0

    def places(self, directions: np.ndarray) -> np.ndarray:
        azimuth_deg, elevation_deg = angles_deg(directions)
        return np.stack([azimuth_deg / 360, 0.5 - elevation_deg / 180], axis=-1)

    def directions(self, places: np.ndarray) -> np.ndarray:
        directions = unit_vectors(360 * places[..., 0], 90 - 180 * places[..., 1])
        return np.where((np.abs(places - 0.5) <= 0.5).all(axis=-1, keepdims=True), directions, np.nan)


@dataclass(frozen=True, eq=False)
class Pinhole:
    """A camera: x = 1/2 + right / (2 ahead tan(fov / 2)), and y alike. `axes` are as for `Hemisphere`."""

    axes: np.ndarray
    fov_deg: float  # from side to side
    aspect: float

    def places(self, directions: np.ndarray) -> np.ndarray:
        seen = directions @ self.axes.T
        return 0.5 + seen[..., :2] / (np.where(seen[..., 2:] > 0.01, seen[..., 2:], np.nan) * self._size)

    def directions(self, places: np.ndarray) -> np.ndarray:
        seen = np.concatenate([(places - 0.5) * self._size, np.ones_like(places[..., :1])], axis=-1)
        return seen @ self.axes / np.linalg.norm(seen, axis=-1, keepdims=True)

    @property
    def _size(self) -> np.ndarray:
        return 2 * np.tan(np.deg2rad(self.fov_deg) / 2) * np.array([1, 1 / self.aspect])


MapProjection = Hemisphere | WholeSphere


def looking_along(ahead: np.ndarray) -> np.ndarray:
    """The axes of one who looks that way with their head upright."""
    right = np.cross(ahead, UP) / np.linalg.norm(np.cross(ahead, UP))
    return np.array([right, np.cross(ahead, right), ahead])


def map_projection(coverage: Coverage) -> MapProjection | None:
    """The view that shows all that the array resolves. A line resolves no height, and has none."""
    if coverage.dimensions != 2:
        return WholeSphere() if coverage.dimensions == 3 else None
    if coverage.has_height:
        return Hemisphere(looking_along(coverage.front), "As the array sees it")
    return Hemisphere(np.diag([1.0, -1.0, np.sign(coverage.front[2])]), "From above")


def pixel_directions(projection: Projection, pixels: int) -> np.ndarray:
    """(rows, columns, 3), through the centres of about that many square pixels."""
    rows = round((pixels / projection.aspect) ** 0.5)
    x, y = ((np.arange(count) + 0.5) / count for count in (round(rows * projection.aspect), rows))
    return projection.directions(np.stack(np.meshgrid(x, y), axis=-1))


def graticule(projection: MapProjection) -> tuple[list[np.ndarray], list[tuple[np.ndarray, str]]]:
    """Lines of places every 30 degrees of each angle, and a place and a text for the label of each."""
    azimuths_deg, elevations_deg = np.arange(0, 360, 30), np.arange(-60, 90, 30)
    lines = [unit_vectors(azimuth, np.linspace(-90, 90, 91)) for azimuth in azimuths_deg]
    lines += [unit_vectors(np.linspace(0, 359.99, 181), elevation) for elevation in elevations_deg]
    centre = projection.directions(np.array([0.5, 0.5]))
    # Elevations are written up the middle or, round a pole, between two lines of azimuth.
    along_deg = 105 if abs(centre[2]) > 0.99 else float(angles_deg(centre)[0])
    labels = [(unit_vectors(azimuth), f"{azimuth}°") for azimuth in azimuths_deg]
    labels += [(unit_vectors(along_deg, e), f"{'↓↑'[int(e > 0)]}{abs(e)}°") for e in elevations_deg if e]
    placed = [(projection.places(direction), text) for direction, text in labels]
    return list(map(projection.places, lines)), [(place, text) for place, text in placed if np.isfinite(place).all()]
