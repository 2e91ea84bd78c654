"""The bands of frequency that an array listens in."""

import numpy as np

from rtdoa.arrays.geometry import MicArray
from rtdoa.dsp.frames import NYQUIST_SHARE, Stft
from rtdoa.errors import RtdoaError

Band = tuple[float, float] | None
LOWEST_HZ, HIGHEST_HZ, NARROWEST_HZ = 45.0, 20_000.0, 100.0
LONGEST_CROSSING = 0.12  # of a frame, or the microphones' frames would hold different stretches of sound
# In bins, which are 31 Hz apart for a small array: a voice's harmonics are told apart, and its hiss need not be.
EDGES, TREBLE_EDGES = np.r_[2:96:2, 96:249:4], np.r_[264:649:16]


class Bands:
    """A wide array is treated as a small one with time slowed down: longer frames, and every band lower."""

    def __init__(self, array: MicArray, rate_hz: int, band_hz: Band = None) -> None:
        self.stretch = int(2 ** np.clip(np.ceil(np.log2(array.crossing_s / (0.032 * LONGEST_CROSSING) + 1e-9)), 0, 4))
        self.stft = Stft(rate_hz, 2 * self.stretch)
        edges = np.r_[EDGES, TREBLE_EDGES] if self.stretch == 1 else EDGES
        top_hz = min(HIGHEST_HZ, NYQUIST_SHARE * rate_hz, (edges[-1] - 1) * self.stft.bin_hz)
        low_hz, high_hz = band_hz or (0, np.inf)
        first, last = np.ceil(max(low_hz, LOWEST_HZ) / self.stft.bin_hz), min(high_hz, top_hz) // self.stft.bin_hz
        if not (last - first >= 1 and min(high_hz, top_hz) - max(low_hz, LOWEST_HZ) >= NARROWEST_HZ):
            raise RtdoaError(
                f"The band must cover at least {NARROWEST_HZ:.0f} Hz between {LOWEST_HZ:.0f} and {top_hz:.0f} Hz, "
                "which is what this array hears at this rate."
            )
        self.edges = np.r_[first, edges[(first < edges) & (edges < last)], last + 1].astype(np.int32)
        self.centres_hz = (self.edges[:-1] + self.edges[1:] - 1) / 2 * self.stft.bin_hz
        self.first_treble = int(self.edges[:-1].searchsorted(EDGES[-1]))
        self.loudness = np.diff(self.edges) * np.minimum(1, self.centres_hz / 1000) ** 2  # much as the A-weighting
        self.diffuse = array.response.diffuse(self.centres_hz)
        self.gains = np.trace(self.diffuse, axis1=1, axis2=2).real / len(array)  # in power, over all directions

    def __len__(self) -> int:
        return len(self.centres_hz)
