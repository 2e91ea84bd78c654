"""The live network's whole input. Every value is a ratio of levels, so the input's gain does not matter."""

from typing import NamedTuple

import numpy as np

from rtdoa.arrays.grid import DirectionGrid
from rtdoa.dsp.compiled import kernel, subroutine
from rtdoa.dsp.frames import TINY
from rtdoa.features import covariance as c
from rtdoa.features.bands import Band, Bands
from rtdoa.features.covariance import CovarianceFramer, CovarianceFrames, f4
from rtdoa.features.votes import AMBIGUITY, PEAK, Voter, Votes

SOUND_CHANNELS, SETTING_CHANNELS = 16, 14
RECENT_KEPT, LOUDEST_KEPT, FLUTTER_KEPT, LEVEL_KEPT = f4(0.85), f4(0.985), f4(0.85), f4(0.85)  # a step
LARGEST = f4(3.9)  # of any channel
AROUND = 4  # bands to each side, against which a harmonic stands out


class Features(NamedTuple):
    frames: CovarianceFrames
    votes: Votes
    sounds: np.ndarray  # (T, F, SOUND_CHANNELS)
    power: np.ndarray  # (T,): the mean square of everything in the bands, over the last third of a second


class Extractor:
    def __init__(self, grid: DirectionGrid, rate_hz: int, band_hz: Band = None, slots: int | None = None) -> None:
        self.bands = bands = Bands(grid.array, rate_hz, band_hz)
        self._framer = CovarianceFramer(grid.array, bands)
        self.voter, self._microphones = Voter(grid, bands, slots), len(grid.array)
        widths = np.diff(bands.edges)
        self._scales = np.array([widths / bands.gains, bands.loudness, self.voter.contrast], f4)
        octaves = np.log2(bands.centres_hz / 1500)
        of_bands = [
            *(octaves / 2, np.tanh(octaves + 2), bands.centres_hz / 5000 - 1, np.log2(widths) - 2),
            *(np.log(self.voter.contrast) / 2 + 0.5, np.log(self.voter.coarseness) / 3 + 1),
            4 * np.linalg.eigvalsh(bands.diffuse)[:, -1] / (len(grid.array) * bands.gains) - 2,
        ]
        dimensions, level_cues = grid.coverage.dimensions, grid.array.response.level_cues
        of_array = [np.log(len(grid.array) / 5) * 1.5, dimensions == 1, dimensions == 3, 2 * level_cues]
        of_array += [np.log(grid.spacing / 0.12), np.log(bands.stretch), 1]
        # (F, SETTING_CHANNELS): what the network is told of the array in each band. The last is 1.
        self.setting = np.stack(np.broadcast_arrays(*of_bands, *of_array), axis=1).astype(f4)
        self.restart()

    def restart(self) -> None:
        self._framer.restart()
        self.voter.restart()
        self._last_wave = np.zeros((2, self._microphones, len(self.bands)), f4)
        self._running, self._overall = np.zeros((3, len(self.bands)), f4), np.zeros(3, f4)

    def push(self, audio: np.ndarray) -> Features:
        """`audio` is whole steps, (M, samples)."""
        frames = self._framer.push(audio)
        votes, states = self.voter.push(frames), (self._last_wave, self._running, self._overall)
        return Features(frames, votes, *_sounds(frames.waves, frames.measures, votes.fits, self._scales, *states))


@kernel
def _sounds(
    waves: np.ndarray,
    measures: np.ndarray,
    fits: np.ndarray,
    scales: np.ndarray,
    last_wave: np.ndarray,
    running: np.ndarray,
    overall: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    steps, bands = len(waves), waves.shape[3]
    sounds, power = np.empty((steps, bands, SOUND_CHANNELS), f4), np.empty(steps, f4)
    for step in range(steps):
        power[step] = _of_levels(measures[step], scales, running, overall, sounds[step])
        _of_waves(waves[step], last_wave, measures[step], fits[step], scales[2], sounds[step])
    flat = sounds.reshape(-1)
    for index in range(len(flat)):
        flat[index] = min(max(flat[index], -LARGEST), LARGEST)
    return sounds, power


@subroutine
def _of_levels(
    measures: np.ndarray, scales: np.ndarray, running: np.ndarray, overall: np.ndarray, sounds: np.ndarray
) -> np.float32:
    """Channels 0 to 9, from the logarithms of each band's power. Gives the running mean square of all bands."""
    power, bands = measures[c.POWER], len(sounds)
    logs, total, loudness, quiet = np.empty(bands, f4), TINY, TINY, TINY
    for f in range(bands):
        logs[f] = np.log(power[f])
        total += scales[0, f] * power[f]
        loudness += scales[1, f] * power[f]
        quiet += scales[1, f] * measures[c.FLOOR, f]
    recent, last, flutter = running[0], running[1], running[2]
    if overall[2] == 0:
        for f in range(bands):
            recent[f] = last[f] = logs[f]
    overall[0], overall[1] = LEVEL_KEPT * overall[0] + total, max(LOUDEST_KEPT * overall[1], loudness)
    overall[2] = LEVEL_KEPT * overall[2] + f4(1)
    log_total, log_loudest = np.log(overall[0] / overall[2]), np.log(overall[1])
    over_noise = np.log(loudness / quiet) / f4(3) - f4(1)
    for f in range(bands):
        around, first, stop = f4(0), max(0, f - AROUND), min(bands, f + AROUND + 1)
        for other in range(first, stop):
            around += logs[other]
        flutter[f] += (f4(1) - FLUTTER_KEPT) * (min(abs(logs[f] - last[f]), f4(4)) - flutter[f])
        least = f4(0.01) * power[f]
        sounds[f, 0] = np.log(power[f] / measures[c.FLOOR, f]) / f4(2.5) - f4(1)
        sounds[f, 1] = f4(2) * np.sqrt(measures[c.ONSET, f]) - f4(0.5)
        sounds[f, 2] = (logs[f] - recent[f]) / f4(2)
        sounds[f, 3] = (logs[f] - log_total) / f4(4) + f4(2)
        sounds[f, 4] = (logs[f] - log_loudest) / f4(4) + f4(2)
        sounds[f, 5] = np.log((measures[c.LAST_POWER, f] + least) / (measures[c.FIRST_POWER, f] + least)) / f4(2)
        sounds[f, 6] = logs[f] - around / f4(stop - first)
        sounds[f, 7] = f4(3) - f4(4) * power[f] / measures[c.TOP_POWER, f]
        sounds[f, 8] = f4(2) * flutter[f] - f4(1.5)
        sounds[f, 9] = over_noise
        recent[f], last[f] = max(recent[f] + np.log(RECENT_KEPT), logs[f]), logs[f]
    return overall[0] / overall[2]


@subroutine
def _of_waves(
    wave: np.ndarray, last: np.ndarray, measures: np.ndarray, fits: np.ndarray, contrast: np.ndarray, sounds: np.ndarray
) -> None:
    """Channels 10 to 15: how like one plane wave each band is, and how like the last step and the band below."""
    bands = len(sounds)
    products = np.zeros((4, bands), f4)
    for m in range(wave.shape[1]):
        for f in range(bands):
            products[0, f] += wave[0, m, f] * last[0, m, f] + wave[1, m, f] * last[1, m, f]
            products[1, f] += wave[0, m, f] * last[1, m, f] - wave[1, m, f] * last[0, m, f]
            last[0, m, f], last[1, m, f] = wave[0, m, f], wave[1, m, f]
        for f in range(bands - 1):
            products[2, f + 1] += wave[0, m, f + 1] * wave[0, m, f] + wave[1, m, f + 1] * wave[1, m, f]
            products[3, f + 1] += wave[0, m, f + 1] * wave[1, m, f] - wave[1, m, f + 1] * wave[0, m, f]
    for f in range(bands):
        sounds[f, 10] = _shortfall(measures[c.COHERENCE, f], contrast[f])
        sounds[f, 11] = _shortfall(fits[PEAK, f], contrast[f])
        sounds[f, 12] = _shortfall(measures[c.EVENNESS, f], contrast[f])
        sounds[f, 13] = _shortfall(products[0, f] ** 2 + products[1, f] ** 2, contrast[f])
        sounds[f, 14] = _shortfall(products[2, f] ** 2 + products[3, f] ** 2, contrast[f])
        sounds[f, 15] = np.log(fits[AMBIGUITY, f]) / f4(1.5) - f4(1.5)


@subroutine
def _shortfall(likeness: np.float32, contrast: np.float32) -> np.float32:
    """How far `likeness` is below 1, against what two directions differ by: about -2 for none, and 1 for as much."""
    return np.log(max(f4(1) - likeness, f4(0)) / contrast + f4(0.004)) / f4(1.8) + f4(1)
