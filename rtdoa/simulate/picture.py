"""What a camera would see of a simulated scene: a room ruled in half metres, and a ball for each source."""

import numpy as np

from rtdoa.imaging.projections import Pinhole, pixel_directions
from rtdoa.simulate.room import Room

SURFACES = np.array([(150, 142, 132), (138, 131, 122), (92, 104, 122)])  # blue, green, red: by the axis that they face
RULED_M, LINE_M = 0.5, 0.012
BALL_DEG = 2.5
BALL = (70, 200, 90, 255)  # as nothing in the room or the overlay is


class ScenePicture:
    def __init__(self, camera: Pinhole, rows: int) -> None:
        self._camera, room = camera, Room()
        self._rays = pixel_directions(camera, round(rows**2 * camera.aspect)).astype(np.float32)
        walls_m = np.where(self._rays > 0, room.size_m, 0) - np.array(room.array_at_m)
        ranges_m = np.abs(walls_m) / (np.abs(self._rays) + 1e-9)
        facing, range_m = ranges_m.argmin(axis=2), ranges_m.min(axis=2, keepdims=True)
        from_line_m = np.abs((range_m * self._rays + RULED_M / 2) % RULED_M - RULED_M / 2)
        ruled = ((from_line_m < LINE_M) & (np.arange(3) != facing[..., None])).any(axis=2, keepdims=True)
        self._empty = np.full((*facing.shape, 4), 255, np.uint8)
        self._empty[..., :3] = SURFACES[facing] * np.where(ruled, 0.8, 1) * (1.1 - 0.07 * range_m)

    def with_sources(self, directions: np.ndarray) -> np.ndarray:
        """Pixels as a `Frame` has them."""
        pixels, (rows, columns) = self._empty.copy(), self._empty.shape[:2]
        reach_px = round(columns * 4 * BALL_DEG / self._camera.fov_deg)
        for direction, place in zip(directions, self._camera.places(directions), strict=True):
            if np.abs(place - 0.5).max() < 0.6:
                x, y = np.rint(place * (columns, rows)).astype(int)
                near = np.s_[max(0, y - reach_px) : max(0, y + reach_px), max(0, x - reach_px) : max(0, x + reach_px)]
                pixels[near][self._rays[near] @ direction > np.cos(np.deg2rad(BALL_DEG))] = BALL
        return pixels
