"""Sets an array's zero, handedness and channel order, from a voice at its front and then at its left."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from rtdoa.arrays.geometry import MicArray
from rtdoa.dsp.angles import unit_vectors, wrap_deg
from rtdoa.dsp.frames import step_samples
from rtdoa.errors import RtdoaError
from rtdoa.health.monitor import Monitor
from rtdoa.health.orders import symmetries
from rtdoa.health.state import Health
from rtdoa.localizer import Localizer
from rtdoa.settings import Setup

QUARTER_DEG = (45, 135)  # what passes for a quarter turn
LINE_SLACK_DEG, LINE_APART_DEG = 40, 25
AS_LEVEL = 0.2  # in the sine of the elevation
SAME_PLACE_DEG, LEAST_SHARE, LEAST_REPORTS = 20, 0.6, 5


class WrongPlace(RtdoaError):
    """A voice was not where it should be, which another try may mend."""


@dataclass(frozen=True)
class Orientation:
    array: MicArray
    changes: tuple[str, ...]


def sides_deg(array: MicArray) -> tuple[float, float]:
    """The azimuths of the front and the left. A line's front is its broadside."""
    axis_deg = array.coverage.axis_deg
    return (0, 90) if axis_deg is None else (round(axis_deg + 90) % 360, round(axis_deg + 180) % 360)


def orient(array: MicArray, front: np.ndarray, left: np.ndarray, rate_hz: int) -> Orientation:
    """`front` and `left` are (samples, channels) of speech or claps."""
    described = array
    array, health, changes = _in_order(replace(array, turn_deg=0.0), front, left, rate_hz)
    working = array.without(health.left_out)
    front_deg, left_deg = (math.degrees(math.atan2(y, x)) for x, y, _ in _voices(working, front, left, rate_hz))
    turned_deg = wrap_deg(left_deg - front_deg)
    if array.coverage.axis_deg is None:
        if not QUARTER_DEG[0] <= abs(turned_deg) <= QUARTER_DEG[1]:
            raise WrongPlace(f"The two voices were {abs(turned_deg):.0f}° apart, and should be 90°.")
        turn_deg = front_deg if turned_deg < 0 else -front_deg
    else:
        if abs(wrap_deg(front_deg - array.coverage.axis_deg - 90)) > LINE_SLACK_DEG:
            raise RtdoaError("The first voice came from one end. A line's front is square on to it: start again there.")
        if abs(turned_deg) < LINE_APART_DEG:
            raise WrongPlace("The second voice came from the front too, and should come from the line's left end.")
        turn_deg = -array.coverage.axis_deg
    if turned_deg < 0 and (array.ambisonics or array.measured):
        raise WrongPlace("The second voice came from the right. If it did not, check the channels and the mounting.")
    if turned_deg < 0:
        array = _mirrored(array)
        changes.append("Bearings ran the wrong way round, so the drawing is mirrored.")
    if turned_deg < 0 or array.channels != described.channels:
        changes.append("Any calibration made before this no longer applies.")
    array = replace(array, turn_deg=round(wrap_deg(turn_deg), 1) + 0.0)
    front_deg, left_deg = sides_deg(array)
    changes.append(f"The front is now {front_deg:g}° and the left {left_deg:g}°, with a turn of {array.turn_deg:g}°.")
    return Orientation(array, tuple(changes))


def _in_order(array: MicArray, front: np.ndarray, left: np.ndarray, rate_hz: int) -> tuple[MicArray, Health, list[str]]:
    """The array with its channels in an order that fits, and what there is to say about them."""
    monitor = Monitor(array, rate_hz, step_samples(rate_hz), thorough=True)
    monitor.push(np.concatenate([front, left]).T[list(array.channels)])
    monitor.judge()
    health, layout, described = monitor.health, monitor.layout, array
    if layout and layout.order:
        array = _reordered(array, layout.order)
    elif health.doubtful or health.too_few_left:
        raise RtdoaError(f"Mend this first. {' '.join(map(str, health.findings))}")
    remarks = [str(finding) for finding in health.findings if finding.kind != "order"]
    if array.coverage.has_height and not (health.left_out or array.ambisonics or array.measured):
        array = _levelled(array, front, left, rate_hz)
        remarks.append("Up is taken as drawn: check that a raised voice has a positive elevation.")
    if array.channels != described.channels:
        remarks.append(f"The channels were out of order, and are now {list(array.channels)}.")
    if layout is None or layout.close_call:
        remarks.append("The channel order could not be confirmed, so check a third direction.")
    return array, health, remarks


def step_powers(audio: np.ndarray, array: MicArray, rate_hz: int) -> tuple[np.ndarray, float]:
    """The power in each report's step, without the hum, and that of the background."""
    step = step_samples(rate_hz)
    changes = np.diff(
        audio[: len(audio) // step * step, array.channels].astype(float), axis=0, prepend=audio[:1, array.channels]
    )
    powers = np.square(changes).reshape(-1, step * len(array)).mean(axis=1)
    return powers, float(np.quantile(powers, 0.1)) if len(powers) else 0.0


def _voice(array: MicArray, audio: np.ndarray, side: str, rate_hz: int) -> np.ndarray:
    """A vector towards it. `srp` follows what has just grown louder, and loud moments count most: not a fan."""
    powers, background = step_powers(audio, array, rate_hz)
    reports = Localizer(Setup(array, "srp"), rate_hz).process(audio)
    heard = [
        (source.azimuth, source.elevation or 0.0, source.confidence * np.sqrt(max(power - background, 0)))
        for report, power in zip(reports, powers, strict=True)
        for source in report.sources
    ]
    azimuths_deg, elevations_deg, weights = np.reshape(heard, (-1, 3)).T
    if len(heard) < LEAST_REPORTS or not weights.any():
        raise RtdoaError(f"The sound from the {side} is too little to judge.", "Speak up, or clap.")
    directions = unit_vectors(azimuths_deg, elevations_deg if array.coverage.has_height else 0.0)
    near = directions @ directions.T > np.cos(np.deg2rad(SAME_PLACE_DEG))
    own = near[(near @ weights).argmax()] * weights
    if own.sum() < LEAST_SHARE * weights.sum():
        raise WrongPlace(f"Sound came from several places while the {side} was asked for.")
    return own @ directions / own.sum()


def _voices(array: MicArray, front: np.ndarray, left: np.ndarray, rate_hz: int) -> np.ndarray:
    return np.array([_voice(array, front, "front", rate_hz), _voice(array, left, "left", rate_hz)])


def _reordered(array: MicArray, order: Iterable[int]) -> MicArray:
    return replace(array, channels=tuple(array.channels[microphone] for microphone in order))


def _levelled(array: MicArray, front: np.ndarray, left: np.ndarray, rate_hz: int) -> MicArray:
    """An order that only rolls an upright or solid array fits any sound. Take one in which the voices are level."""
    orders = sorted(symmetries(array).tolist(), key=lambda order: np.count_nonzero(order - np.arange(len(array))))
    heights = np.full(len(orders), np.inf)
    for at, order in enumerate(orders):
        with suppress(RtdoaError):  # rolled far from level, a voice has no steady bearing
            heights[at] = np.abs(_voices(_reordered(array, order), front, left, rate_hz)[:, 2]).sum()
        if heights[at] < AS_LEVEL:
            break
    return _reordered(array, orders[int(np.argmax(heights <= heights.min() + AS_LEVEL))])


def _mirrored(array: MicArray) -> MicArray:
    """A line is turned end for end. Any other array has its y negated, which keeps its numbers readable."""
    normal = unit_vectors(90 if array.coverage.axis_deg is None else array.coverage.axis_deg) @ array.rotation
    positions = (array.positions - 2 * np.outer(array.positions @ normal, normal)).round(6)
    return replace(array, positions=positions)
