"""Where a source is heading."""

import math

from rtdoa.report import Point

NOISE, WANDER, FIRST_SPEED = 0.012, 0.004, 0.09  # variances, in rad^2: of a detection, per s^3, and per s^2
COASTING_S = 3.0  # nobody keeps a pace for longer
ROUND = 0.85  # the radius of a point 32 degrees above a plane


class Motion:
    """A constant-velocity Kalman filter. Its three axes have the same noise, so they share one covariance."""

    def __init__(self, time_s: float, point: Point) -> None:
        self.point, self.velocity, self.corrected_s = point, (0.0, 0.0, 0.0), time_s
        self._variances = NOISE, 0.0, FIRST_SPEED  # of the place, between the two, and of the speed

    @property
    def speed(self) -> float:
        return math.hypot(*self.velocity)

    def predict(self, time_s: float, elapsed_s: float) -> None:
        if time_s - self.corrected_s > COASTING_S:
            self.velocity, self._variances = (0.0, 0.0, 0.0), (10 * NOISE, 0.0, FIRST_SPEED)
            return
        (x, y, z), (u, v, w), (place, both, speed) = self.point, self.velocity, self._variances
        radius, (x, y, z) = math.hypot(x, y, z), (x + u * elapsed_s, y + v * elapsed_s, z + w * elapsed_s)
        if (ahead := math.hypot(x, y, z)) > max(radius, ROUND):  # near the rim, a source goes round and not out
            outwards = (u * x + v * y + w * z) / ahead**2
            self.velocity = u - outwards * x, v - outwards * y, w - outwards * z
        self.point = x, y, z
        self._variances = (
            place + elapsed_s * (2 * both + elapsed_s * speed),
            both + elapsed_s * speed,
            speed + WANDER * elapsed_s,
        )

    def correct(self, time_s: float, point: Point) -> None:
        (x, y, z), (u, v, w), (place, both, speed) = self.point, self.velocity, self._variances
        total, dx, dy, dz = place + NOISE, point[0] - x, point[1] - y, point[2] - z
        moved, pushed = place / total, both / total
        self.point = x + moved * dx, y + moved * dy, z + moved * dz
        self.velocity = u + pushed * dx, v + pushed * dy, w + pushed * dz
        self._variances, self.corrected_s = (moved * NOISE, pushed * NOISE, speed - both * pushed), time_s
