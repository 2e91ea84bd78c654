"""A fifth of a second of audio, reduced to what the checks need. M microphones, F cells of frequency."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rtdoa.arrays.geometry import MicArray
from rtdoa.dsp.frames import GRID_HZ, TINY, Framer

BLOCK_LENGTH_S = 0.192
CELL_BINS = 4
CELL_HZ = GRID_HZ.reshape(-1, CELL_BINS).mean(axis=1)
BASS_TOP_HZ, LEAST_BASS_BINS = 500, 3
BASS_CROSSINGS = 5  # to a period, so that even the way round a head keeps the microphones in phase
MIDDLE = slice(*np.searchsorted(GRID_HZ, [600, 3000]))  # above the wind
TREBLE = slice(*np.searchsorted(GRID_HZ, [4000, 7000]))
STEADY = 0.85  # a bin that repeats itself this well holds a tone, whose phases describe the room
LEAKAGE = 3e-4  # of the strongest bin's amplitude
WINDY = 2.5  # in power
TWINS = 1 - 1e-5
CORNER = 0.003  # of the peak: a slow wave rounds into its crest by smaller steps
FLAT_TOP = 0.004  # the share of samples at a channel's very peak that only clipping gives
COHERENT, ABOVE_HZ, VARYING, LEAST_CELLS = 0.2, 1000, 50, 5


@dataclass(frozen=True, eq=False)
class BlockStatistics:
    busy: np.ndarray  # (M,): whether most samples differ from the one before
    power: np.ndarray  # (M,), of those differences, which leave out any offset and most hum
    likeness: np.ndarray  # (M, M): 1 where two channels are one signal, at any gain
    clipping: np.ndarray  # (M,)
    bass: np.ndarray  # (M, M): 1 where long waves are in phase, as any two microphones must hear them
    bass_power: np.ndarray  # (M, frames)
    spectra: np.ndarray  # (M, frames, GRID_HZ), without tones

    @cached_property
    def twins(self) -> np.ndarray:
        return self.likeness > TWINS

    @cached_property
    def windy(self) -> np.ndarray:
        """(M,): whether a microphone has more bass, for its gain, than the calmest. No sound so long is that local."""
        tilts = self.bass_power.sum(axis=1) / (np.square(np.abs(self.spectra[..., MIDDLE])).sum(axis=(1, 2)) + TINY)
        return tilts > WINDY * np.sort(tilts)[min(1, len(tilts) - 2)]  # the very calmest may be only hiss

    @property
    def treble_power(self) -> np.ndarray:
        """(M, frames): of the median bin, which no tone moves."""
        treble = np.sort(np.abs(self.spectra[..., TREBLE]))
        return np.square(treble[..., treble.shape[2] // 2]) + TINY

    @cached_property
    def coherence(self) -> np.ndarray:
        """(F, M, M). Each bin of each frame has an equal say, however loud."""
        magnitudes = np.abs(self.spectra)
        levels = magnitudes.mean(axis=(1, 2), keepdims=True) + TINY
        even = self.spectra / (levels * (magnitudes / levels).mean(axis=0) + TINY)
        cells = even.reshape(*even.shape[:2], -1, CELL_BINS).transpose(2, 0, 1, 3).reshape(len(CELL_HZ), len(even), -1)
        cells /= np.linalg.norm(cells, axis=2, keepdims=True) + 0.5
        return cells @ cells.conj().mT

    @cached_property
    def informative(self) -> bool:
        """Whether it holds a broad sound that varies, or has a direction. A room's own noise does neither."""
        count, loudest = len(self.power), self.spectra[self.power.argmax()]
        between = (np.square(np.abs(self.coherence)).sum(axis=(1, 2)) - count) / (count * (count - 1))
        levels = np.square(np.abs(loudest)).reshape(-1, len(CELL_HZ), CELL_BINS).sum(axis=2)
        varying = levels.max(axis=0) > VARYING * levels.min(axis=0)
        return bool(np.count_nonzero(((between > COHERENT) & (CELL_HZ > ABOVE_HZ)) | varying) >= LEAST_CELLS)


class BlockAnalyser:
    def __init__(self, array: MicArray, rate_hz: int) -> None:
        self._framer = Framer(rate_hz)
        self._bass_bins = np.searchsorted(GRID_HZ, min(BASS_TOP_HZ, 1 / (BASS_CROSSINGS * array.crossing_s + 1e-9)))
        self.hears_bass = bool(self._bass_bins >= LEAST_BASS_BINS and not array.ambisonics)

    def __call__(self, audio: np.ndarray) -> BlockStatistics:
        """From (M, samples)."""
        steps = np.subtract(audio[:, 1:], audio[:, :-1], dtype=float)
        gram = steps @ steps.T
        power = gram.diagonal()
        spectra = self._framer(audio)
        broad = _broad(spectra[power.argmax()])
        spectra *= broad
        bins = spectra[..., : self._bass_bins].reshape(len(audio), -1)
        sizes, used = np.abs(bins), np.count_nonzero(broad[: self._bass_bins])
        phasors = (bins / (sizes + TINY)).view(np.float32)
        return BlockStatistics(
            busy=2 * np.count_nonzero(steps, axis=1) > steps.shape[1],
            power=power,
            likeness=gram * np.abs(gram) / (power * power[:, None] + 1e-200),
            clipping=_flat_topped(audio),
            bass=phasors @ phasors.T * (1 / (used * spectra.shape[1]) if used >= LEAST_BASS_BINS else 0),
            bass_power=np.square(sizes).reshape(*spectra.shape[:2], -1).sum(axis=2) + TINY,
            spectra=spectra,
        )


def _broad(spectra: np.ndarray) -> np.ndarray:
    """The bins of (frames, GRID_HZ) that hold more than a tone or its leakage."""
    sizes = np.abs(spectra)
    repeated = np.abs((spectra[2:] * spectra[:-2].conj() / (sizes[2:] * sizes[:-2] + TINY)).sum(axis=0))
    return (repeated < STEADY * (len(spectra) - 2)) & (sizes.max(axis=0) > LEAKAGE * sizes.max())


def _flat_topped(audio: np.ndarray) -> np.ndarray:
    """Runs of samples at the very peak, at any level: a later gain moves it from full scale."""
    sizes = np.abs(audio)
    at_peak = sizes >= sizes.max(axis=1, keepdims=True) * np.float32(1 - 1e-4)
    flat = np.count_nonzero(at_peak[:, 1:] & at_peak[:, :-1], axis=1) > FLAT_TOP * audio.shape[1]
    for channel in np.flatnonzero(flat):
        corners = np.abs(np.diff(sizes[channel]))[np.diff(at_peak[channel])]
        many_values = len(np.unique(audio[channel])) > 100  # silence, and a faint signal in few bits, are flat too
        flat[channel] = many_values and len(corners) > 0 and corners.mean() > CORNER * sizes[channel].max()
    return flat
