"""Sets an array's zero, handedness and channel order, from a voice at its front and then at its left."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from rtdoa.arrays.geometry import MicArray
from rtdoa.audio.feed import Feed, as_float
from rtdoa.audio.ring import Reader
from rtdoa.calibrate.direct_path import DirectPath, bearing_deg, matches, measure_onsets
from rtdoa.dsp.angles import unit_vectors, wrap_deg
from rtdoa.dsp.frames import step_samples
from rtdoa.errors import RtdoaError
from rtdoa.health.monitor import Monitor
from rtdoa.health.orders import symmetries
from rtdoa.health.state import Health

QUARTER_DEG = (45, 135)  # what passes for a quarter turn
LINE_SLACK_DEG, LINE_APART_DEG = 40, 25
WALK_S, TAKE_S, PATIENCE_S = 4.0, 5.0, 30.0
TAKE_GLIMPSES, LEAST_ONSETS = 12, 0.15
TRIES = 2
AS_LEVEL = 0.96
LEFT = "the array's left: a quarter turn counter-clockwise from above, which is to your right as you face it"


class WrongPlace(RtdoaError):
    """The second voice was not where it should be, which another try may mend."""


@dataclass(frozen=True)
class Orientation:
    array: MicArray
    changes: tuple[str, ...]


def sides_deg(array: MicArray) -> tuple[float, float]:
    """The azimuths of the front and the left. A line's front is its broadside."""
    return (0, 90) if array.axis_deg is None else (90, 180)


def orient(array: MicArray, front: np.ndarray, left: np.ndarray, rate_hz: int) -> Orientation:
    """`front` and `left` are (samples, channels) of speech or claps."""
    described = array
    array, health, changes = _in_order(replace(array, turn_deg=0.0), front, left, rate_hz)
    working = array.without(health.left_out)
    front_deg, left_deg = (bearing_deg(working, path) for path in _paths(working, front, left, rate_hz))
    turned_deg = wrap_deg(left_deg - front_deg)
    if array.axis_deg is None:
        if not QUARTER_DEG[0] <= abs(turned_deg) <= QUARTER_DEG[1]:
            raise WrongPlace(f"The two voices were {abs(turned_deg):.0f}° apart, and should be 90°.")
        turn_deg = front_deg if turned_deg < 0 else -front_deg
    else:
        if abs(wrap_deg(front_deg - array.axis_deg - 90)) > LINE_SLACK_DEG:
            raise RtdoaError("The first voice came from one end. A line's front is square on to it: start again there.")
        if abs(turned_deg) < LINE_APART_DEG:
            raise WrongPlace("The second voice came from the front too, and should come from the line's left end.")
        turn_deg = -array.axis_deg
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
    elif health.doubtful or health.helpless:
        raise RtdoaError(f"Mend this first. {' '.join(map(str, health.findings))}")
    remarks = [str(finding) for finding in health.findings if finding.kind != "order"]
    if array.has_height and not health.left_out:
        array = _levelled(array, _paths(array, front, left, rate_hz))
        remarks.append("Up is taken as drawn: check that a raised voice has a positive elevation.")
    if array.channels != described.channels:
        remarks.append(f"The channels were out of order, and are now {list(array.channels)}.")
    if layout is None or layout.close_call:
        remarks.append("The channel order could not be confirmed, so check a third direction.")
    return array, health, remarks


def _paths(array: MicArray, front: np.ndarray, left: np.ndarray, rate_hz: int) -> list[DirectPath]:
    paths = [measure_onsets(audio.T[list(array.channels)], rate_hz) for audio in (front, left)]
    for path, side in zip(paths, ("front", "left"), strict=True):
        if not path.usable:
            raise RtdoaError(f"The sound from the {side} is too little to judge. Speak up, or clap.")
    return paths


def _reordered(array: MicArray, order: Iterable[int]) -> MicArray:
    return replace(array, channels=tuple(array.channels[microphone] for microphone in order))


def _levelled(array: MicArray, paths: list[DirectPath]) -> MicArray:
    """An order that only rolls an upright or solid array fits any sound. Take one in which the voices are level."""
    orders = sorted(symmetries(array).tolist(), key=lambda order: np.count_nonzero(order - np.arange(len(array))))
    around_deg = np.arange(0.0, 360, 3)
    fits = [
        sum(matches(array, replace(p, vectors=p.vectors[:, order]), around_deg).max() for p in paths)
        for order in orders
    ]
    return _reordered(
        array, next(order for order, fit in zip(orders, fits, strict=True) if fit >= AS_LEVEL * max(fits))
    )


def _mirrored(array: MicArray) -> MicArray:
    """A line is turned end for end. Any other array has its y negated, which keeps its numbers readable."""
    normal = unit_vectors(90 if array.axis_deg is None else array.axis_deg) @ array.rotation
    positions = (array.positions - 2 * np.outer(array.positions @ normal, normal)).round(6)
    return replace(array, positions=positions)


class Guide:
    """The half-minute step behind the window and `rtdoa orient`. It needs no key press, as the user walks away."""

    def __init__(self, feed: Feed, array: MicArray, show: Callable[[int, str], None]) -> None:
        """`show` takes the side, 0 for the front and 1 for the left, and what to do."""
        self._feed, self._array, self._show, self._stopping = feed, array, show, threading.Event()

    def stop(self) -> None:
        self._stopping.set()

    def run(self) -> Orientation:
        square = "" if self._array.axis_deg is None else ", square on to the array"
        square += " and level with it" if self._array.has_height else ""
        front, remark = self._take(0, f"Go to the front{square}, a metre or two away.", "front"), ""
        for _ in range(TRIES):
            left = self._take(1, f"{remark}Now go to {LEFT}.", "left")
            try:
                return orient(self._array, front, left, self._feed.rate_hz)
            except WrongPlace as error:
                remark = f"{error} "
        raise RtdoaError(f"{remark}Nothing is changed. Turn off other sounds, and start again from the front.")

    def _take(self, side: int, where: str, name: str) -> np.ndarray:
        self._show(side, where)
        self._stopping.wait(WALK_S)
        self._show(side, f"Speak from the {name}, and keep speaking.")
        rate_hz, channels = self._feed.rate_hz, list(self._array.channels)
        reader, monitor = Reader(self._feed.ring), Monitor(self._array, rate_hz, step_samples(rate_hz), thorough=True)
        blocks: deque[np.ndarray] = deque(maxlen=round(TAKE_S / 0.2))
        for _ in range(round(PATIENCE_S / 0.2)):
            if self._stopping.is_set() or reader.finished:
                raise RtdoaError("Orienting was stopped, and nothing is changed.")
            blocks.append(as_float(reader.read(round(0.2 * rate_hz))[1]))
            monitor.push(blocks[-1].T[channels])
            if monitor.telling >= TAKE_GLIMPSES and len(audio := np.concatenate(blocks)):
                if measure_onsets(audio.T[channels], rate_hz).weights.mean() > LEAST_ONSETS:
                    return audio
                monitor.restart()
        cause = self._feed.problem or "It takes one voice, or claps, in an otherwise quiet room."
        raise RtdoaError(f"No clear voice came from the {name} in {PATIENCE_S:g} s. {cause}")
