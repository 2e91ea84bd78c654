"""Whether a take is good enough to keep."""

import numpy as np

from rtdoa.arrays.geometry import MicArray
from rtdoa.calibrate.direct_path import DirectPath, bearing_after_deg, bearing_deg, measure_onsets
from rtdoa.calibrate.fit import MISALIGNED_DEG
from rtdoa.calibrate.signal import SPACING_S, compressed
from rtdoa.dsp.angles import unit_vectors, wrap_deg
from rtdoa.dsp.frames import NYQUIST_SHARE
from rtdoa.engine.meter import CLIPPING

TOO_QUIET = "Too quiet: turn the loudspeaker up, or move it nearer."
NOT_TURNED = "The array has not been turned yet."
LEAST_WEIGHT = 0.3
STILL_DEG = 1.0
SLACK_DEG = 1.5  # how far from its mark a take may be, at the least
TOLD_APART = 0.25  # the sine of the angle to a line's axis, below which a small turn cannot be measured


def fault_of(
    audio: np.ndarray, rate_hz: int, array: MicArray, azimuth_deg: float, neighbour: tuple[float, DirectPath] | None
) -> str | None:
    """What the user must put right, if anything. `audio` is (microphones, samples); `neighbour` is a kept take."""
    if np.abs(audio).max() >= CLIPPING:
        return "Clipping: turn the loudspeaker down."
    clicks, half = compressed(audio, rate_hz), round(SPACING_S * rate_hz)
    first, second = measure_onsets(clicks[:, :half], rate_hz), measure_onsets(clicks[:, half:], rate_hz)
    if (
        min(np.mean(path.weights[path.frequencies_hz < NYQUIST_SHARE * rate_hz]) for path in (first, second))
        < LEAST_WEIGHT
    ):
        return TOO_QUIET
    if abs(_felt_deg(array, bearing_after_deg(array, second, first, azimuth_deg), azimuth_deg)) > STILL_DEG:
        return "The array was still moving. Hold it still while the sweeps play."
    if neighbour is None:
        heard_deg = bearing_deg(array, second)
        if abs(_felt_deg(array, heard_deg, azimuth_deg)) > MISALIGNED_DEG:
            return f"The sound comes from {heard_deg:.0f}°. Turn the array to the mark, or set its zero direction."
        return None
    earlier_deg, earlier = neighbour
    heard_deg = bearing_after_deg(array, second, earlier, earlier_deg)
    step_deg, turned_deg = _felt_deg(array, azimuth_deg, earlier_deg), _felt_deg(array, heard_deg, earlier_deg)
    if can_tell(array, azimuth_deg, earlier_deg):
        if abs(turned_deg) < 0.35 * abs(step_deg):
            return NOT_TURNED
        if turned_deg * step_deg < 0:
            way = "clockwise" if step_deg > 0 else "counter-clockwise"
            return f"Turned the wrong way. Turn the array {way}, seen from above."
    if abs(turned_deg - step_deg) > max(SLACK_DEG, 0.3 * abs(step_deg)):
        return f"The array is at about {heard_deg:.0f}°. Turn it to the mark."
    return None


def can_tell(array: MicArray, first_deg: float, second_deg: float) -> bool:
    """Whether a turn between these two could be measured."""
    return abs(_felt_deg(array, first_deg, second_deg)) >= min(1, TOLD_APART * abs(wrap_deg(first_deg - second_deg)))


def _felt_deg(array: MicArray, to_deg: float, from_deg: float) -> float:
    """A turn as the array feels it: near a line's end-fire, a degree counts for much less."""
    if array.coverage.axis_deg is None:
        return wrap_deg(to_deg - from_deg)
    return float(np.rad2deg((unit_vectors(from_deg) - unit_vectors(to_deg)) @ unit_vectors(array.coverage.axis_deg)))
