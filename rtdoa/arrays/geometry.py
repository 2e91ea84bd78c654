"""An array: its microphones, its body, and how it stands in the room."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rtdoa import storage
from rtdoa.arrays.correction import Corrected, Correction
from rtdoa.arrays.coverage import Coverage
from rtdoa.arrays.measured import AtSpeed, Measured
from rtdoa.arrays.response import Ambisonic, Ambisonics, OpenAir, Response, RigidSphere
from rtdoa.dsp.angles import SOUND_SPEED_M_S, rotation_about_z
from rtdoa.errors import RtdoaError

MIN_MICROPHONES, MAX_MICROPHONES, MOST_CHANNELS = 2, 32, 256
MIN_SPACING_M, MAX_APERTURE_M = 0.001, 10.0
SOUND_SPEEDS_M_S = (100.0, 2000.0)  # heavy gases to sea water
OFF_SPHERE, LARGEST_SPHERE_M = 0.1, 0.5  # of the radius; the radius
SPHERE_STRETCH = 1.4
MAX_PAIRS = 64
Body = Literal["sphere"]
Mounting = Literal["flat", "ceiling", "upright"]
MOUNTINGS: dict[Mounting, np.ndarray] = {
    "flat": np.eye(3),
    "ceiling": np.diag([1.0, -1.0, -1.0]),
    "upright": np.array([[-1.0, 0, 0], [0, 0, 1], [0, 1, 0]]),  # +y is up, and the front (+z) faces 90 degrees
}


class Pose(NamedTuple):
    mounting: Mounting = "flat"
    turn_deg: float = 0.0
    tilt_deg: float = 0.0
    roll_deg: float = 0.0

    def __str__(self) -> str:
        angles_deg = zip(("turned", "tilted", "rolled"), self[1:], strict=True)
        return ", ".join([self.mounting, *(f"{how} by {angle:g}°" for how, angle in angles_deg if angle)])


def spread_out(points: np.ndarray, most: int) -> list[int]:
    """Up to `most` indices: the first point, then each time the one furthest from those already taken."""
    taken, distances = [0], np.full(len(points), np.inf)
    while len(taken) < min(most, len(points)):
        distances = np.minimum(distances, np.linalg.norm(points - points[taken[-1]], axis=1))
        distances[taken[-1]] = -1
        taken.append(int(distances.argmax()))
    return taken


@dataclass(frozen=True, eq=False)
class MicArray:
    """Microphones at `positions` (metres, in the array's own frame), heard on the 0-based `channels`.

    Bearings are in the room's frame. The array is mounted as `mounting` says. Then `roll_deg` raises its side at
    azimuth 0, `tilt_deg` raises its side at azimuth 90, and `turn_deg` turns it counter-clockwise.
    """

    positions: np.ndarray
    channels: tuple[int, ...]
    name: str = "array"
    mounting: Mounting = "flat"
    turn_deg: float = 0.0
    tilt_deg: float = 0.0
    roll_deg: float = 0.0
    sound_speed_m_s: float = SOUND_SPEED_M_S
    body: Body | None = None
    ambisonics: Ambisonics | None = None  # its four positions are the origin
    measured: Measured | None = None
    correction: Correction | None = None  # from a calibration

    @classmethod
    def from_positions(cls, positions: ArrayLike, channels: ArrayLike | None = None, name: str = "array") -> MicArray:
        """From rows of x, y and optionally z, in metres."""
        points = as_points(positions)
        return cls(points, tuple(range(len(points)) if channels is None else np.asarray(channels).tolist()), name)

    def __post_init__(self) -> None:
        storage.check_shapes((self.positions, (None, 3)))
        count = len(self.positions)
        if not MIN_MICROPHONES <= count <= MAX_MICROPHONES:
            raise RtdoaError(
                f"The array has {count} microphone{'s' * (count != 1)}; "
                f"{MIN_MICROPHONES} to {MAX_MICROPHONES} are supported."
            )
        if not (np.abs(np.r_[self.positions.ravel(), self.turn_deg, self.tilt_deg, self.roll_deg]) < 1e9).all():
            raise RtdoaError("A position, the turn, the tilt or the roll is not a finite number of a sensible size.")
        if len(self.channels) != count:
            raise RtdoaError(f"There are {count} positions but {len(self.channels)} channels; give one channel each.")
        if not 0 <= min(self.channels) <= max(self.channels) < MOST_CHANNELS or len(set(self.channels)) < count:
            raise RtdoaError(f"Channels count from 0 to {MOST_CHANNELS - 1}, and each microphone needs one of its own.")
        if not SOUND_SPEEDS_M_S[0] <= self.sound_speed_m_s <= SOUND_SPEEDS_M_S[1]:
            raise RtdoaError(
                f"The speed of sound is in metres a second, from {SOUND_SPEEDS_M_S[0]:.0f} to "
                f"{SOUND_SPEEDS_M_S[1]:.0f}, not {self.sound_speed_m_s:g}. In air at 20 °C it is 343."
            )
        if self.ambisonics:
            if count != 4 or self.positions.any() or self.body or self.measured:
                raise RtdoaError("First-order ambisonics is four channels, with no positions and no body.")
        else:
            self._check_places()
        if self.measured is not None:
            storage.check_shapes((self.measured.residuals, (None, None, count)))
        if self.correction is not None:
            storage.check_shapes((self.correction.log_gain, (None, count, None)))
        _ = self.coverage  # refuses a vertical line

    def _check_places(self) -> None:
        if self.aperture_m > MAX_APERTURE_M + 1e-6:
            raise RtdoaError(
                f"The array would be {self.aperture_m:.3g} m across, and {MAX_APERTURE_M:.0f} m is the limit.",
                "Positions are in metres: divide millimetres by 1000, centimetres by 100.",
            )
        first, second = np.nonzero(np.triu(self.distances_m < MIN_SPACING_M, 1))
        if len(first):
            raise RtdoaError(f"Microphones {first[0]} and {second[0]} are at the same position; correct one of them.")
        radii_m = np.linalg.norm(self.positions, axis=1)
        if self.body and (np.ptp(radii_m) > 2 * OFF_SPHERE * radii_m.mean() or radii_m.mean() > LARGEST_SPHERE_M):
            raise RtdoaError(
                f"On a sphere, all microphones are equally far from the origin, and at most {LARGEST_SPHERE_M} m. "
                f"These are {radii_m.min():.3g} to {radii_m.max():.3g} m from it."
            )

    def __len__(self) -> int:
        return len(self.positions)

    def without(self, channels: Collection[int]) -> MicArray:
        kept = [microphone for microphone, channel in enumerate(self.channels) if channel not in channels]
        if len(kept) == len(self):
            return self
        if len(kept) < MIN_MICROPHONES:
            raise RtdoaError("Too few microphones are left.")
        return replace(
            self,
            positions=self.positions[kept],
            channels=tuple(self.channels[microphone] for microphone in kept),
            measured=self.measured and self.measured.of_microphones(kept),
            correction=self.correction and self.correction.of_microphones(kept),
        )

    @cached_property
    def drawn_response(self) -> Response:
        """Before any calibration."""
        if self.ambisonics:
            return Ambisonic(self.ambisonics)
        if self.measured:
            return AtSpeed(self.measured, self.sound_speed_m_s)
        return (RigidSphere if self.body else OpenAir)(self.positions, self.sound_speed_m_s)

    @cached_property
    def response(self) -> Response:
        return Corrected(self.drawn_response, self.correction) if self.correction else self.drawn_response

    def steering(
        self, frequencies_hz: np.ndarray, directions: np.ndarray, distances_m: np.ndarray | None = None
    ) -> np.ndarray:
        """The response (frequencies, directions, microphones) to unit vectors in the room's frame."""
        return self.response(frequencies_hz, directions @ self.rotation, distances_m)

    @cached_property
    def coverage(self) -> Coverage:
        return Coverage(None if self.ambisonics else self.positions, self.rotation, self.turn_deg, self.faces_ahead)

    @property
    def faces_ahead(self) -> bool:
        return self.measured is not None and self.measured.faces_ahead

    @cached_property
    def rotation(self) -> np.ndarray:
        """Own frame to room frame."""
        tilt = rotation_about_z(self.tilt_deg)[np.ix_([2, 0, 1], [2, 0, 1])]
        roll = rotation_about_z(self.roll_deg)[np.ix_([0, 2, 1], [0, 2, 1])]
        return rotation_about_z(self.turn_deg) @ tilt @ roll @ MOUNTINGS[self.mounting]

    @cached_property
    def room_positions(self) -> np.ndarray:
        """Mounted, and centred on the origin."""
        return (self.positions - self.positions.mean(axis=0)) @ self.rotation.T

    @cached_property
    def acoustic_positions_m(self) -> np.ndarray:
        """Where microphones in open air would hear long waves as these do. The way round a sphere is longer."""
        positions_m = self.measured.acoustic_positions_m if self.measured else self.positions
        return (positions_m - positions_m.mean(axis=0)) * (SPHERE_STRETCH if self.body and not self.measured else 1)

    @cached_property
    def distances_m(self) -> np.ndarray:
        return np.linalg.norm(self.positions[:, None] - self.positions, axis=-1)

    @cached_property
    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """All pairs or, for many microphones, an even sample of their lengths: more cost time and add little."""
        first, second = np.triu_indices(len(self), 1)
        if len(first) <= MAX_PAIRS:
            return first, second
        by_length = np.argsort(self.distances_m[first, second].round(6), kind="stable")
        chosen = by_length[np.linspace(0, len(first) - 1, MAX_PAIRS).round().astype(int)]
        return first[chosen], second[chosen]

    @property
    def pose(self) -> Pose:
        return Pose(self.mounting, self.turn_deg, self.tilt_deg, self.roll_deg)

    def posed(self, pose: Pose) -> MicArray:
        return replace(self, **pose._asdict())

    @property
    def fewest_working(self) -> int:
        """With fewer microphones than this, what is left is no longer this array."""
        return len(self) if self.ambisonics else min(len(self), 3)

    @property
    def aperture_m(self) -> float:
        return float(self.distances_m.max())

    @property
    def crossing_s(self) -> float:
        """The longest that sound takes from one microphone to another."""
        return self.aperture_m / self.sound_speed_m_s

    @property
    def lowest_hz(self) -> float:
        """Below this, the phases differ by less than real microphones do."""
        return 0.0 if self.ambisonics else 1 / (20 * self.crossing_s)

    @property
    def band_summary(self) -> str:
        if self.ambisonics:
            return "every frequency alike, as far as the microphone's own encoding holds."
        aliasing_hz = self.sound_speed_m_s / (2 * np.median(np.sort(self.distances_m, axis=1)[:, 1]))
        return (
            f"{self.lowest_hz:.0f} to {aliasing_hz:.0f} Hz. Lower sounds reach all microphones alike. "
            "A higher tone may fit several bearings, though broad sounds still work."
        )


def as_points(positions: ArrayLike) -> np.ndarray:
    try:
        rows = [[*row, 0.0] if len(row) == 2 else row for row in positions]  # type: ignore[union-attr,arg-type,misc]
        return np.array(rows, dtype=float).reshape(len(rows), 3)
    except TypeError, ValueError:
        raise RtdoaError("Each position must be [x, y] or [x, y, z] in metres, one for each microphone.") from None
