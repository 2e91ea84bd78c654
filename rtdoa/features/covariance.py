"""Covariance frames: each band's covariance over one step, reduced to its principal wave and to how it sounds."""

from typing import NamedTuple

import numpy as np

from rtdoa.arrays.geometry import MicArray
from rtdoa.dsp.compiled import kernel, subroutine
from rtdoa.dsp.frames import FRAMES_PER_STEP, TINY
from rtdoa.features.bands import Bands

f4 = np.float32
DYNAMIC_RANGE = f4(1e-7)  # bins further below the frame's strongest hold only the window's leakage
FLOOR_RISE, DEEPEST_FLOOR = f4(1.05), f4(1e-4)  # a step; and against the power, so that digital silence is forgotten
NO_FLOOR = f4(1e30)
NOISE_OVER_FLOOR = f4(3.0)  # the floor follows the least of a fluctuating power
ECHO_KEPT = f4(0.7)  # a frame, which is the decay of a room with an RT60 of 0.6 s
STEADY_WEIGHT, NOISE_WEIGHT = f4(0.15), f4(0.02)  # of a bin, against up to 4 for an onset
TREBLE_OVER_FLOOR, TREBLE_OVER_SOUND, SOUND_KEPT = f4(16.0), f4(1.0), f4(0.85)  # in power for each bin; a step
ROUNDS = 2  # of power iteration
# The rows of `CovarianceFrames.measures`. Powers are means over a band's bins.
POWER, FLOOR, ONSET, AUDIBLE, COHERENCE, EVENNESS, FIRST_POWER, LAST_POWER, TOP_POWER, SAY = range(10)


class CovarianceFrames(NamedTuple):
    waves: np.ndarray  # (T, 2, M, F): the real and imaginary parts of unit vectors
    measures: np.ndarray  # (T, 10, F)
    bin_power: np.ndarray  # (T, B), from the first band's first bin


class CovarianceFramer:
    def __init__(self, array: MicArray, bands: Bands) -> None:
        self._bands, self._level_cues = bands, f4(array.response.level_cues)
        self._reference = int(
            np.lexsort(array.positions.T.round(6))[0]
        )  # by place, so that their order changes nothing
        below = bands.loudness[: bands.first_treble]
        self._below_treble = (below / below.sum()).astype(f4)
        self.restart()

    def restart(self) -> None:
        self._bands.stft.restart()
        self._floor = np.full(len(self._bands), NO_FLOOR, f4)  # nothing before the start is an onset
        self._padded_steps = self._bands.stft.padded_steps
        self._recent = np.zeros(2, f4)
        self._echo = np.full(self._bands.edges[-1] - self._bands.edges[0], -1, f4)

    def push(self, audio: np.ndarray) -> CovarianceFrames:
        """`audio` is whole steps, (M, samples)."""
        spectra = self._bands.stft.push(audio).view(f4)
        states = self._floor, self._echo, self._padded_steps
        frames = _frames(spectra, self._bands.edges, self._reference, self._level_cues, *states)
        self._padded_steps = max(self._padded_steps - len(frames[0]), 0)
        _give_say(frames[1], self._below_treble, self._recent)
        return CovarianceFrames(*frames)


@kernel
def _give_say(measures: np.ndarray, below_treble: np.ndarray, recent: np.ndarray) -> None:
    """A board and its ports bend waves this short, so the treble has a say only while it stands out from the rest.

    say = min(1, p / (TREBLE_OVER_FLOOR floor + TREBLE_OVER_SOUND sound))^2, where p is the recent power of its
    strongest band, and the others are means over the bands below it.
    """
    for step in range(len(measures)):
        floor, sound, treble = f4(0), f4(0), f4(0)
        for f in range(len(below_treble)):
            floor += below_treble[f] * measures[step, FLOOR, f]
            sound += below_treble[f] * measures[step, POWER, f]
        for f in range(len(below_treble), measures.shape[2]):
            treble = max(treble, measures[step, POWER, f])
        recent[0], recent[1] = max(SOUND_KEPT * recent[0], sound), max(SOUND_KEPT * recent[1], treble)
        enough = TREBLE_OVER_FLOOR * floor + TREBLE_OVER_SOUND * recent[0] + TINY
        for f in range(measures.shape[2]):
            measures[step, SAY, f] = 1 if f < len(below_treble) else (min(recent[1], enough) / enough) ** 2


@kernel
def _frames(
    spectra: np.ndarray,
    edges: np.ndarray,
    reference: int,
    level_cues: np.float32,
    floor: np.ndarray,
    echo: np.ndarray,
    padded_steps: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    count, steps, bins = len(spectra), spectra.shape[1] // FRAMES_PER_STEP, len(echo)
    waves, measures = np.empty((steps, 2, count, len(floor)), f4), np.zeros((steps, 10, len(floor)), f4)
    bin_power, snapshots = np.empty((steps, bins), f4), np.empty((FRAMES_PER_STEP, 2, count, bins), f4)
    power, weights = np.empty((FRAMES_PER_STEP, bins), f4), np.empty((FRAMES_PER_STEP, bins), f4)
    leakage, own_edges = np.empty(FRAMES_PER_STEP, f4), edges - edges[0]
    for step in range(steps):
        for frame in range(FRAMES_PER_STEP):
            leakage[frame] = _take(spectra, FRAMES_PER_STEP * step + frame, edges[0], snapshots[frame], power[frame])
        _weigh(power, leakage, own_edges, floor, echo, weights, measures[step], bin_power[step])
        if step < padded_steps:  # padding that repeats has nulls, which would hold the floor down for seconds
            floor[:] = NO_FLOOR
        _principal_waves(snapshots, power, weights, own_edges, reference, waves[step], measures[step, COHERENCE])
        _flatten_levels(waves[step], level_cues, measures[step, EVENNESS])
    return waves, measures, bin_power


@subroutine
def _take(spectra: np.ndarray, frame: int, first: int, snapshot: np.ndarray, power: np.ndarray) -> np.float32:
    """Fills in one frame, with real and imaginary parts apart, and gives the power that its strongest bin leaks."""
    power[:] = 0
    for m in range(len(spectra)):
        row, real, imaginary = spectra[m, frame, 2 * first :], snapshot[0, m], snapshot[1, m]
        for b in range(len(power)):
            real[b], imaginary[b] = row[2 * b], row[2 * b + 1]
            power[b] += (row[2 * b] ** 2 + row[2 * b + 1] ** 2) / f4(len(spectra))
    strongest, row = f4(0), spectra[0, frame, 4:]
    for b in range(len(row) // 2):
        strongest = max(strongest, row[2 * b] ** 2 + row[2 * b + 1] ** 2)
    return DYNAMIC_RANGE * strongest + TINY


@subroutine
def _weigh(
    power: np.ndarray,
    leakage: np.ndarray,
    edges: np.ndarray,
    floor: np.ndarray,
    echo: np.ndarray,
    weights: np.ndarray,
    measures: np.ndarray,
    bin_power: np.ndarray,
) -> None:
    """A bin counts for what rises out of the noise, and most for what rises out of its own echo: the direct sound.

    audible = max(0, 1 - noise / p), onset = 4 audible max(0, 1 - sqrt(echo / p)), and its weight is
    onset + STEADY_WEIGHT audible + NOISE_WEIGHT.
    """
    noise, onsets, audibles = np.empty_like(echo), np.zeros_like(echo), np.zeros_like(echo)
    for b in range(len(echo)):
        bin_power[b] = (power[0, b] + power[1, b] + power[2, b]) / f4(3) + TINY
        echo[b] = bin_power[b] * f4(4) if echo[b] < 0 else echo[b]
    for f in range(len(floor)):
        share = f4(1) / f4(edges[f + 1] - edges[f])
        for b in range(edges[f], edges[f + 1]):
            measures[POWER, f] += share * bin_power[b]
            measures[FIRST_POWER, f] += share * power[0, b]
            measures[LAST_POWER, f] += share * power[2, b]
            measures[TOP_POWER, f] = max(measures[TOP_POWER, f], bin_power[b])
        now = measures[POWER, f]
        measures[FLOOR, f] = floor[f] = min(max(FLOOR_RISE * floor[f], DEEPEST_FLOOR * now, TINY), now)
        for b in range(edges[f], edges[f + 1]):
            noise[b] = NOISE_OVER_FLOOR * floor[f]
    for frame in range(FRAMES_PER_STEP):
        heard, weight, leaked = power[frame], weights[frame], leakage[frame]
        for b in range(len(echo)):
            inverse = f4(1) / (heard[b] + leaked)
            audible = max(f4(0), f4(1) - (noise[b] + f4(2) * leaked) * inverse)
            onset = f4(4) * audible * max(f4(0), f4(1) - np.sqrt(echo[b] * inverse))
            echo[b] = max(ECHO_KEPT * echo[b], heard[b] + leaked)
            weight[b] = (onset + STEADY_WEIGHT * audible + NOISE_WEIGHT) * inverse
            onsets[b] += onset
            audibles[b] += audible
    for f in range(len(floor)):
        share = f4(1) / f4(FRAMES_PER_STEP * (edges[f + 1] - edges[f]))
        for b in range(edges[f], edges[f + 1]):
            measures[ONSET, f] += share * onsets[b]
            measures[AUDIBLE, f] += share * audibles[b]


@subroutine
def _principal_waves(
    snapshots: np.ndarray,
    power: np.ndarray,
    weights: np.ndarray,
    edges: np.ndarray,
    reference: int,
    waves: np.ndarray,
    coherence: np.ndarray,
) -> None:
    """The first eigenvector v of R = sum w x x^H, by power iteration on the snapshots, and |R v| / trace R.

    R is never formed, so the cost grows with the microphones and not with their pairs.
    """
    count, bins = snapshots.shape[2:]
    spread, product = np.empty((2, count, bins), f4), np.empty((2, count, bins), f4)
    along, band_of = np.empty((2, bins), f4), np.empty(bins, np.uint32)  # a loop over one band's few bins is slow
    for f in range(len(coherence)):
        for b in range(edges[f], edges[f + 1]):
            band_of[b] = f
    for turn in range(ROUNDS + 1):
        product[:] = 0
        for frame in range(FRAMES_PER_STEP):
            real, imaginary, weight = snapshots[frame, 0], snapshots[frame, 1], weights[frame]
            if turn == 0:  # from one microphone alone
                for b in range(bins):
                    along[0, b], along[1, b] = weight[b] * real[reference, b], -weight[b] * imaginary[reference, b]
            else:
                along[:] = 0
                for m in range(count):
                    for b in range(bins):
                        along[0, b] += weight[b] * (real[m, b] * spread[0, m, b] + imaginary[m, b] * spread[1, m, b])
                        along[1, b] += weight[b] * (real[m, b] * spread[1, m, b] - imaginary[m, b] * spread[0, m, b])
            for m in range(count):
                for b in range(bins):
                    product[0, m, b] += real[m, b] * along[0, b] - imaginary[m, b] * along[1, b]
                    product[1, m, b] += real[m, b] * along[1, b] + imaginary[m, b] * along[0, b]
        _band_sums(product, band_of, waves, coherence)
        if turn < ROUNDS:
            for m in range(count):
                for b in range(bins):
                    spread[0, m, b], spread[1, m, b] = waves[0, m, band_of[b]], waves[1, m, band_of[b]]
    for f in range(len(coherence)):
        trace = f4(1e-9)
        for b in range(edges[f], edges[f + 1]):
            trace += f4(count) * (
                weights[0, b] * power[0, b] + weights[1, b] * power[1, b] + weights[2, b] * power[2, b]
            )
        coherence[f] = min(coherence[f] / trace, f4(1))


@subroutine
def _band_sums(product: np.ndarray, band_of: np.ndarray, sums: np.ndarray, lengths: np.ndarray) -> None:
    """Sums (2, M, B) to (2, M, F), where each band's vector is scaled to unit length. `lengths` gets what it was."""
    sums[:], lengths[:] = 0, 0
    for b in range(len(band_of)):
        f = band_of[b]
        for m in range(sums.shape[1]):
            sums[0, m, f] += product[0, m, b]
            sums[1, m, f] += product[1, m, b]
    for m in range(sums.shape[1]):
        for f in range(len(lengths)):
            lengths[f] += sums[0, m, f] ** 2 + sums[1, m, f] ** 2
    for f in range(len(lengths)):
        lengths[f] = np.sqrt(lengths[f])
    for m in range(sums.shape[1]):
        for f in range(len(lengths)):
            scale = f4(1) / (lengths[f] + f4(1e-12))
            sums[0, m, f], sums[1, m, f] = scale * sums[0, m, f], scale * sums[1, m, f]


@subroutine
def _flatten_levels(waves: np.ndarray, level_cues: np.float32, evenness: np.ndarray) -> None:
    """v_m / ((1 - c) |v_m| + c rms v), at unit length: with no level cues c, the phase transform.

    `evenness` gets (sum |v_m|)^2 / M, which is 1 for a plane wave in open air.
    """
    count, bands = waves.shape[1:]
    rms, squares = f4(count**-0.5), np.zeros(bands, f4)
    for m in range(count):
        for f in range(bands):
            level = np.sqrt(waves[0, m, f] ** 2 + waves[1, m, f] ** 2)
            scale = f4(1) / ((f4(1) - level_cues) * level + level_cues * rms + f4(1e-6))
            waves[0, m, f] *= scale
            waves[1, m, f] *= scale
            squares[f] += (level * scale) ** 2
            evenness[f] += level * rms
    for f in range(bands):
        evenness[f], squares[f] = evenness[f] ** 2, f4(1) / np.sqrt(squares[f] + f4(1e-12))
    for m in range(count):
        for f in range(bands):
            waves[0, m, f] *= squares[f]
            waves[1, m, f] *= squares[f]
