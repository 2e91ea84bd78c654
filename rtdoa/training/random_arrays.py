"""The range of arrays that the live network is trained on, and of their faults."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from rtdoa.arrays import layouts
from rtdoa.arrays.geometry import MicArray, spread_out
from rtdoa.dsp.angles import rotation_about_z
from rtdoa.dsp.lattices import even_sphere
from rtdoa.simulate.scene import Faults
from rtdoa.simulate.sounds import log_uniform, pick

COUNTS = {2: 5, 3: 5, 4: 33, 5: 6, 6: 14, 7: 12, 8: 14, 12: 4, 16: 5.5, 20: 1, 32: 0.5}
KINDS = {
    "line": 14,
    "ring": 31,
    "flat": 4,
    "grid": 6,
    "solid": 9,
    "regular": 15,
    "sphere": 6,
    "cased": 5,
    "ambisonic": 8,
}
SIZES_M = {(0.012, 0.055): 4, (0.055, 0.13): 48, (0.1, 0.22): 27, (0.2, 1.3): 12, (1.2, 5.5): 8, (5, 9.5): 1}
CASED_STRETCH = 1.3  # how much larger a ring round a sphere sounds


@dataclass(frozen=True)
class Device:
    drawn: MicArray  # what the localizer is told
    real: MicArray
    faults: Faults
    stretch: float  # how much larger it sounds than it is drawn


def random_array(rng: np.random.Generator) -> tuple[MicArray, bool]:
    """An array as it is drawn, and whether it really sits round a case that the drawing leaves out."""
    count, kind, size_m = pick(rng, COUNTS), pick(rng, KINDS), log_uniform(rng, *pick(rng, SIZES_M))
    if kind == "ambisonic":
        return MicArray(np.zeros((4, 3)), (0, 1, 2, 3), ambisonics=rng.choice(["ambix", "fuma"])), False
    if kind in ("sphere", "cased"):
        count, size_m = max(count, 4), log_uniform(rng, 0.06, 0.2 if kind == "sphere" else 0.13)
    points = _layout("line" if count == 2 else kind, count, rng)
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    size_m *= rng.uniform(1, 2) if kind == "line" and size_m < 0.2 else 1
    scale = max(size_m / distances.max(), 0.005 / distances[distances > 0].min())
    array = MicArray.from_positions(points * min(scale, 9.5 / distances.max()) @ rotation_about_z(rng.uniform(0, 360)))
    if array.coverage.dimensions == 2 and size_m < 1.2 and rng.random() < (0.7 if kind == "grid" else 0.24):
        array = replace(array, tilt_deg=rng.choice([-90, rng.uniform(15, 70), 180], p=[0.5, 0.4, 0.1]))
    return replace(array, body="sphere" if kind == "sphere" else None), kind == "cased"


def _layout(kind: str, count: int, rng: np.random.Generator) -> np.ndarray:
    """Of any size. Symmetry gives far stronger false lobes than chance does, so most are regular."""
    if kind == "line":
        return np.outer(np.cumsum(rng.uniform(1, rng.choice([1, 1, 3]), count)), [1, 0, 0])
    if kind in ("ring", "cased") or count == 3:
        centre = kind == "ring" and count > 4 and rng.random() < (0.75 if count % 2 else 0.1)
        if kind == "cased" and rng.random() < 0.25:
            return Rotation.random(rng=rng).apply(even_sphere(count))
        return layouts.ring(count - centre, 1, centre=centre) * (rng.uniform(0.8, 1, 3) if kind == "flat" else 1)
    if kind == "grid":
        return layouts.grid(*([(4, 4), (4, 4), (4, 2), (3, 2), (3, 3)][rng.integers(5)]), 1)
    if kind in ("flat", "solid"):
        axes = np.array([1, rng.uniform(0.6, 1), rng.uniform(0.25, 1) * (kind == "solid")])
        candidates = rng.uniform(-1, 1, (count * rng.integers(1, 8), 3)) * axes
        return candidates[spread_out(candidates, count)]
    cube = np.array(list(itertools.product([-1.0, 1], repeat=3))) / 3**0.5
    octahedron = np.r_[np.eye(3), -np.eye(3), np.zeros((int(kind == "regular"), 3))]
    solids = {4: cube[cube.prod(axis=1) > 0], 6: octahedron[:6], 7: octahedron, 8: cube}
    points = solids.get(count, even_sphere(count)) if rng.random() < 0.85 else even_sphere(count)
    if kind == "regular" and count == 4 and rng.random() < 0.4:
        points = rng.permutation(octahedron[:6])[:4]
    tilt = Rotation.from_euler("x", rng.choice([0, 45]), degrees=True)
    return (Rotation.random(rng=rng) if rng.random() < 0.55 else tilt).apply(points)


def random_device(array: MicArray, cased: bool, rng: np.random.Generator) -> Device:
    severity = rng.choice([0.15, 0.4, 1.0], p=[0.45, 0.37, 0.18]) * rng.uniform(0.3, 1)
    offset_m = min(0.004, 0.05 * array.aperture_m) + 0.004 * array.aperture_m
    faults = Faults.random(len(array), severity * offset_m, 4 * severity, 20 * severity, rng)
    if array.ambisonics:  # a real one's capsules stand apart, which spoils its patterns at high frequencies
        spoilt = np.array([0.5, 1, rng.uniform(1, 4)])
        return Device(
            array, array, Faults(faults.offsets_m, faults.gains_db * spoilt / 2, faults.phases_deg * spoilt), 1
        )
    if cased or array.body:
        return Device(array, replace(array, body="sphere"), faults, CASED_STRETCH if cased else 1.0)
    detours = rng.uniform(0, 0.2) * (rng.random() < 0.15 and array.coverage.dimensions > 1 and array.aperture_m < 0.3)
    real = replace(
        faults.misplaced(array), sound_speed_m_s=array.sound_speed_m_s / (1 + detours + rng.normal(0, 0.008))
    )
    return Device(array, real, faults, 1 + detours)
