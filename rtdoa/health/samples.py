"""The checks that every sample must pass before an estimator sees it. Audio is (microphones, samples)."""

import numpy as np

from rtdoa.arrays.geometry import MicArray
from rtdoa.dsp.compiled import kernel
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
    if _all_alive(np.ascontiguousarray(audio), step):
        return audio
    refuse_broken(audio, array, first, rate_hz)
    steps = audio.reshape(len(audio), -1, step)
    working = np.count_nonzero(np.ptp(steps, axis=2), axis=0) >= (2 if array.ambisonics else array.fewest_working)
    if array.coverage.dimensions > 1:  # one signal copied to every channel; only to a line is that a direction
        working &= (steps != steps[0]).any(axis=(0, 2))
    return (steps * working[:, None]).reshape(audio.shape)


@kernel
def _all_alive(audio: np.ndarray, step: int) -> bool:
    """Whether in every step each microphone is finite and moves, and the first two differ."""
    for start in range(0, audio.shape[1], step):
        first, second, differing = audio[0, start : start + step], audio[1, start : start + step], 0
        for at in range(step):
            differing += first[at] != second[at]
        for microphone in range(len(audio)):
            samples, moved, finite = audio[microphone, start : start + step], 0, 0
            for at in range(step):
                moved += samples[at] != samples[0]
                finite += abs(samples[at]) < np.float32(LARGEST_SAMPLE)
            if not (differing and moved and finite == step):
                return False
    return True
