"""An array's microphones, and what their layout can and cannot tell."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from rtdoa import storage
from rtdoa.arrays.response import Response
from rtdoa.dsp.angles import SOUND_SPEED_M_S, Angle, rotation_about_z, wrap_deg
from rtdoa.errors import RtdoaError

MIN_MICROPHONES, MAX_MICROPHONES = 4, 32
FEWEST_WORKING, MOST_CHANNELS = 3, 256
THINNEST = 0.08  # of the aperture: a smaller extent tells nothing about direction
MIN_SPACING_M, MAX_APERTURE_M = 0.001, 2.0
MAX_PAIRS = 64
Mounting = Literal["flat", "ceiling", "upright"]
MOUNTINGS: dict[Mounting, np.ndarray] = {
    "flat": np.eye(3),
    "ceiling": np.diag([1.0, -1.0, -1.0]),
    "upright": np.array([[-1.0, 0, 0], [0, 0, 1], [0, 1, 0]]),  # +y is up, and the front (+z) faces 90 degrees
}


def spread_out(points: np.ndarray, most: int) -> list[int]:
    """Up to `most` indices: the first point, then each time the one furthest from those already taken."""
    taken = [0]
    while len(taken) < min(most, len(points)):
        taken.append(int(np.linalg.norm(points[:, None] - points[taken], axis=2).min(axis=1).argmax()))
    return taken


def _wrong_count(count: int) -> RtdoaError:
    return RtdoaError(f"The array has {count} microphones; {MIN_MICROPHONES} to {MAX_MICROPHONES} are supported.")


@dataclass(frozen=True, eq=False)
class MicArray:
    """Microphones at `positions` (metres, in the array's own frame), heard on the 0-based `channels`.

    Bearings are in the room's frame: the array is mounted as `mounting` says, and its +x then turned by `turn_deg`.
    """

    positions: np.ndarray
    channels: tuple[int, ...]
    name: str = "array"
    mounting: Mounting = "flat"
    turn_deg: float = 0.0
    response: Response | None = None

    @classmethod
    def from_positions(cls, positions: ArrayLike, channels: ArrayLike | None = None, name: str = "array") -> "MicArray":
        """From rows of x, y and optionally z, in metres."""
        try:
            rows = [[*row, 0.0] if len(row) == 2 else row for row in positions]  # type: ignore[union-attr,arg-type,misc]
            points = np.array(rows, dtype=float).reshape(len(rows), 3)
        except (TypeError, ValueError):
            raise RtdoaError("Each position must be [x, y] or [x, y, z] in metres, one for each microphone.") from None
        if not MIN_MICROPHONES <= len(points) <= MAX_MICROPHONES:
            raise _wrong_count(len(points))
        return cls(points, tuple(range(len(points)) if channels is None else np.asarray(channels).tolist()), name)

    def __post_init__(self) -> None:
        storage.check_shapes((self.positions, (None, 3)))
        count = len(self.positions)
        if not FEWEST_WORKING <= count <= MAX_MICROPHONES:
            raise _wrong_count(count)
        if not (np.abs(np.r_[self.positions.ravel(), self.turn_deg]) < 1e9).all():
            raise RtdoaError("A position or the turn is not a finite number of a sensible size.")
        if len(self.channels) != count:
            raise RtdoaError(f"There are {count} positions but {len(self.channels)} channels; give one channel each.")
        if not 0 <= min(self.channels) <= max(self.channels) < MOST_CHANNELS or len(set(self.channels)) < count:
            raise RtdoaError(f"Channels count from 0 to {MOST_CHANNELS - 1}, and each microphone needs one of its own.")
        if self.aperture_m > MAX_APERTURE_M:
            raise RtdoaError(
                f"The array would be {self.aperture_m:.0f} m across, and {MAX_APERTURE_M:.0f} m is the limit. "
                "Positions are in metres: divide millimetres by 1000, centimetres by 100."
            )
        first, second = np.nonzero(np.triu(self.distances_m < MIN_SPACING_M, 1))
        if len(first):
            raise RtdoaError(f"Microphones {first[0]} and {second[0]} are at the same position; correct one of them.")
        if np.ptp(self.room_positions[:, :2], axis=0).max() < 2 * MIN_SPACING_M:
            raise RtdoaError("The microphones stand in a vertical line, which cannot tell azimuth. Lay it level.")
        if self.response is not None:
            storage.check_shapes((self.response.gain, (None, count, 1)))

    def __len__(self) -> int:
        return len(self.positions)

    def without(self, channels: Collection[int]) -> "MicArray":
        kept = [microphone for microphone, channel in enumerate(self.channels) if channel not in channels]
        if len(kept) == len(self):
            return self
        response = self.response and self.response.of_microphones(kept)
        channels = tuple(self.channels[microphone] for microphone in kept)
        return replace(self, positions=self.positions[kept], channels=channels, response=response)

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
    def aperture_m(self) -> float:
        return float(self.distances_m.max())

    @property
    def spacing_m(self) -> float:
        """From a typical microphone to its nearest neighbour."""
        return float(np.median(np.sort(self.distances_m, axis=1)[:, 1]))

    @property
    def lowest_hz(self) -> float:
        """Below this, the phases differ by less than real microphones do."""
        return SOUND_SPEED_M_S / (20 * self.aperture_m)

    @property
    def band_summary(self) -> str:
        aliasing_hz = SOUND_SPEED_M_S / (2 * self.spacing_m)
        return (
            f"{self.lowest_hz:.0f} to {aliasing_hz:.0f} Hz. Lower sounds reach all microphones alike. "
            "A higher tone may fit several bearings, though broad sounds still work."
        )

    @cached_property
    def rotation(self) -> np.ndarray:
        """Own frame to room frame."""
        return rotation_about_z(self.turn_deg) @ MOUNTINGS[self.mounting]

    @cached_property
    def room_positions(self) -> np.ndarray:
        """Mounted, and centred on the origin."""
        return (self.positions - self.positions.mean(axis=0)) @ self.rotation.T

    @cached_property
    def axis_deg(self) -> float | None:
        """For an array that is a line when seen from above, the azimuth at which its half-plane starts."""
        plan = self.room_positions[:, :2]
        along, across = np.linalg.svd(plan, full_matrices=False).Vh
        if np.ptp(plan @ across) > THINNEST * self.aperture_m:
            return None
        unturned_deg = np.rad2deg(np.arctan2(along[1], along[0])) - self.turn_deg
        # A line drawn a hair below the x axis must still face +y.
        return round(float((unturned_deg + 10) % 180 - 10 + self.turn_deg), 6)

    @property
    def has_height(self) -> bool:
        return bool(np.ptp(self.room_positions[:, 2]) > THINNEST * self.aperture_m)

    @cached_property
    def dimensions(self) -> int:
        """1 for a line, 2 for a plane at any tilt, and 3 for a solid."""
        lengths = np.linalg.svd(self.room_positions, compute_uv=False)
        return int(np.count_nonzero(lengths > THINNEST * lengths[0]))

    def fold_deg(self, azimuth_deg: Angle) -> Angle:
        """Azimuths as this array reports them: in [0, 360), and mirrored into a line's half-plane."""
        if self.axis_deg is None:
            return azimuth_deg % 360
        return (self.axis_deg + abs(wrap_deg(azimuth_deg - self.axis_deg))) % 360

    def steering(self, frequencies_hz: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """Response (frequencies, directions, microphones) to plane waves from room-frame unit vectors."""
        lead_s = directions @ self.room_positions.T / SOUND_SPEED_M_S
        phase = (2 * np.pi * frequencies_hz[:, None, None] * lead_s).astype(np.float32)
        vectors = np.cos(phase) + 1j * np.sin(phase)
        if self.response is not None:
            vectors *= self.response.correction(frequencies_hz, directions @ self.rotation)
        return vectors
