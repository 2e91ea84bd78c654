"""The checks that every sample must pass before an estimator sees it. Audio is (microphones, samples)."""

import numpy as np

from rtdoa.arrays.geometry import MicArray
from rtdoa.errors import RtdoaError

LARGEST_SAMPLE = 1e12
FULL_SCALE = 0.999  # a converter gives no more


def refuse_broken(audio: np.ndarray, array: MicArray, first: int, rate_hz: int) -> None:
    """`first` is the index of its first sample."""
    if (broken := ~(np.abs(audio.T) < LARGEST_SAMPLE)).any():
        at, microphone = np.argwhere(broken)[0]
        raise RtdoaError(
            f"Channel {array.channels[microphone]} holds NaN or infinite samples near {(first + at) / rate_hz:.2f} s.",
            "Record or export the audio again.",
        )


def mute_unusable(audio: np.ndarray, array: MicArray, step: int, first: int, rate_hz: int) -> np.ndarray:
    """Refuses broken samples, and mutes steps in which too few microphones work to give a true bearing."""
    steps = audio.reshape(len(audio), -1, step)
    with np.errstate(invalid="ignore", over="ignore"):
        spans = np.maximum.reduce(steps, axis=2) - np.minimum.reduce(steps, axis=2)
    highest, lowest = np.maximum.reduce(spans), np.minimum.reduce(spans)
    if ((lowest > 0) & (lowest < highest) & (highest < LARGEST_SAMPLE)).all():
        return audio
    refuse_broken(audio, array, first, rate_hz)
    working = np.count_nonzero(spans, axis=0) >= (2 if array.ambisonics else array.fewest_working)
    if array.coverage.dimensions > 1:  # one signal copied to every channel; only to a line is that a direction
        working &= (steps != steps[0]).any(axis=(0, 2))
    return (steps * working[:, None]).reshape(audio.shape)
