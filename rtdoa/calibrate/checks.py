"""Whether a take is good enough to keep, and how far the array has turned."""

import numpy as np

from rtdoa.arrays.geometry import MicArray
from rtdoa.calibrate.direct_path import DirectPath, bearing_after_deg, bearing_deg
from rtdoa.calibrate.fit import MISALIGNED_DEG, Take, fault_of_microphones
from rtdoa.dsp.angles import unit_vectors, wrap_deg
from rtdoa.dsp.frames import NYQUIST_SHARE
from rtdoa.health.samples import FULL_SCALE

TOO_QUIET = "Too quiet: turn the loudspeaker up, or move it nearer."
LEAST_WEIGHT = 0.3
SLACK_DEG, SLACK_SHARE = 1.3, 0.3  # how far from its mark a take may be: at the least, and of the way from the nearest


def fault_of_sound(audio: np.ndarray, sweeps: list[DirectPath], rate_hz: int) -> str | None:
    if np.abs(audio).max() >= FULL_SCALE:
        return "Clipping: turn the loudspeaker down."
    weights = [np.mean(path.weights[path.frequencies_hz < NYQUIST_SHARE * rate_hz]) for path in sweeps]
    return TOO_QUIET if min(weights) < LEAST_WEIGHT else None


def fault_of_place(array: MicArray, take: Take, nearest: Take | None) -> str | None:
    """It is heard both as the array is drawn, which suits a body, and against a kept take, which suits bad parts."""
    if fault := fault_of_microphones(array, [take]):
        return fault
    heard_deg, slack_deg = [bearing_deg(array, take.path, None, take.elevation_deg)], MISALIGNED_DEG
    if nearest:
        heard_deg.append(heard_after_deg(array, take.path, nearest))
        slack_deg = max(SLACK_DEG, SLACK_SHARE * abs(felt_deg(array, take.azimuth_deg, nearest.azimuth_deg)))
    if min(abs(felt_deg(array, each, take.azimuth_deg)) for each in heard_deg) <= slack_deg:
        return None
    turn_deg = wrap_deg(take.azimuth_deg - heard_deg[-1])
    way = f"Turn it {abs(turn_deg):.0f}° {'clockwise' if turn_deg > 0 else 'counter-clockwise'}, seen from above"
    return f"The array is at about {heard_deg[-1]:.0f}°. {way}{'' if nearest else ', or set its zero direction'}."


def heard_after_deg(array: MicArray, path: DirectPath, earlier: Take) -> float:
    return bearing_after_deg(array, path, earlier.path, earlier.azimuth_deg, earlier.elevation_deg)


def felt_deg(array: MicArray, to_deg: float, from_deg: float) -> float:
    """A turn as the array feels it: near a line's end-fire, a degree counts for much less."""
    if array.coverage.axis_deg is None:
        return wrap_deg(to_deg - from_deg)
    return float(np.rad2deg((unit_vectors(from_deg) - unit_vectors(to_deg)) @ unit_vectors(array.coverage.axis_deg)))
