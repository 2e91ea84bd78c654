"""Listens in one direction: an MVDR beamformer that learns, as it runs, how the target and the rest sound.

Shapes: F bins, M microphones, K directions, of which the first is the target's.
"""

from collections.abc import Sequence

import numpy as np

from rtdoa.arrays.beamformer.aperture import APART_DEG, MISMATCH, Aperture
from rtdoa.arrays.geometry import MicArray
from rtdoa.dsp import fft
from rtdoa.dsp.frames import HOP_S
from rtdoa.dsp.odds import sigmoid
from rtdoa.report import Source

HOPS_PER_UPDATE, SETTLED_HOPS_PER_UPDATE = 4, 16  # updates are most of the cost, and a settled beam changes little
SETTLING_HOPS, MOVED_DEG = 90, 5.0
MEMORY_S, RIVAL_MEMORY_S = 3.0, 4.0
LOADING = 1e-3
DIRECT_SHARE, CERTAINTY = 0.8, 3.0
NEIGHBOURS_HZ, NEIGHBOURS_SAY, EVIDENCE_KEPT = 750, 1.5, 0.6
LEAST_GAIN = 0.15
UNREPORTED_DOUBT = 1.0  # taken off each bin's evidence while only others are reported


class Beamformer:
    """Each bin goes to the target or to the rest by its direction. Those shares train the beam, and gate it.

    The output is the target as the first microphone hears it, `delay` samples late.
    """

    def __init__(self, array: MicArray, rate_hz: int) -> None:
        self._aperture = aperture = Aperture(array, rate_hz, HOP_S)
        self.hop, self._window, self._bins = aperture.hop, aperture.window, aperture.bins
        length, frequencies_hz = len(self._window), aperture.frequencies_hz
        self.delay = length - self.hop
        self._neighbours = np.exp(
            -0.5 * ((frequencies_hz[:, None] - frequencies_hz) / NEIGHBOURS_HZ) ** 2, dtype=np.float32
        )
        self._input, self._output = (
            np.zeros((self.delay, len(self._aperture.channels)), np.float32),
            np.zeros(length, np.float32),
        )
        self._covariances = np.zeros(
            (3, *self._aperture.diffuse.shape), complex
        )  # of the target, the rest and everything
        self._frames: list[tuple[np.ndarray, np.ndarray]] = []
        self._evidence = np.zeros((2, len(frequencies_hz)), np.float32)
        self._rivals: dict[int, tuple[Source, int]] = {}
        self._hops, self._unsettled_at, self._target, self._doubt = 0, 0, Source(0, 0, None, 0), 0.0

    def process(self, audio: np.ndarray, target: Source, sources: Sequence[Source]) -> np.ndarray:
        """Takes (samples, channels), and gives as many whole hops as it can. `sources` are all that sound now."""
        self._input = np.concatenate([self._input, self._aperture.samples(audio)])
        near = [self._aperture.apart_deg(source, target) <= APART_DEG for source in sources]
        self._doubt = UNREPORTED_DOUBT if near and not any(near) else 0.0
        if any(source.id not in self._rivals for source in sources):
            self._unsettled_at = self._hops
        self._rivals |= {source.id: (source, self._hops) for source in sources}
        sounds = [np.zeros(0, np.float32)]
        while len(self._input) >= len(self._window):
            if self._hops == 0 or len(self._frames) >= self._hops_per_update(target):
                self._update(target)
            spectrum = fft.rfft(self._input[: len(self._window)] * self._window[:, None], axis=0)
            heard = np.zeros(len(spectrum), np.complex64)
            heard[self._bins] = np.sum(self._filter(spectrum[self._bins]) * spectrum[self._bins], axis=1)
            self._output += np.fft.irfft(heard, len(self._window)) * self._window
            sounds.append(self._output[: self.hop])
            self._output = np.r_[self._output[self.hop :], np.zeros(self.hop, np.float32)]
            self._input, self._hops = self._input[self.hop :], self._hops + 1
        return np.concatenate(sounds)

    def _hops_per_update(self, target: Source) -> int:
        if self._aperture.apart_deg(target, self._target) > MOVED_DEG:
            self._unsettled_at = self._hops
        return HOPS_PER_UPDATE if self._hops - self._unsettled_at < SETTLING_HOPS else SETTLED_HOPS_PER_UPDATE

    def _filter(self, bins: np.ndarray) -> np.ndarray:
        """Learns from one frame, (F, M), and gives the weights to sum it with."""
        power = np.sum(bins.conj() * (self._whitening @ bins[..., None])[..., 0], axis=1).real + 1e-20
        match = np.minimum(1, np.abs(self._probes @ bins[..., None])[..., 0] ** 2 / power[:, None])
        fit, size = -np.log1p(-DIRECT_SHARE * match), np.sqrt(power)
        # A talker fills neighbouring bins and frames too, which settles those that direction alone cannot.
        self._evidence = EVIDENCE_KEPT * self._evidence + np.stack([size * (fit[:, 0] - fit[:, 1:].max(axis=1)), size])
        own, near = (values[0] / values[1] for values in (self._evidence, self._evidence @ self._neighbours))
        share = sigmoid(CERTAINTY * (own + NEIGHBOURS_SAY * near - self._doubt))
        self._frames.append((bins, np.stack([share**2, (1 - share) ** 2, np.ones_like(share)]) / size))
        return self._weights * np.maximum(share, LEAST_GAIN)[:, None]

    def _update(self, target: Source) -> None:
        if self._frames:
            bins, weights = (np.stack(values, axis=-1) for values in zip(*self._frames, strict=True))
            self._covariances *= np.exp(-len(self._frames) * HOP_S / MEMORY_S)
            self._covariances += (bins * weights[:, :, None]) @ bins.conj().mT
            self._frames = []
        if self._aperture.apart_deg(target, self._target) > APART_DEG:
            self._covariances[:2] = 0
        self._target = target
        count, power = len(self._aperture.channels), _trace(self._covariances[2]) / len(self._aperture.channels) + 1e-20
        heard = self._covariances[2] / power + self._aperture.diffuse / (1 + self._hops)
        loaded = heard + MISMATCH * np.eye(count)
        whitening = np.linalg.inv(loaded)
        # Whitening sharpens a small array's beams. Steering only within what has been heard keeps the
        # microphones' faults from being sharpened too.
        steering = self._aperture.steering(self._aims(target), heard)
        steering = heard @ (whitening @ (heard @ (whitening @ steering)))
        probes = whitening @ steering
        norms = np.sqrt(np.sum(steering.conj() * probes, axis=1, keepdims=True).real + 1e-20)
        self._whitening, self._probes = whitening.astype(np.complex64), (probes / norms).conj().mT.astype(np.complex64)

        ahead = (steering / norms)[..., :1]
        wanted = self._covariances[0] / power + 0.01 * (ahead @ ahead.conj().mT)
        rest = self._covariances[1] / power + LOADING * loaded
        weights = np.linalg.solve(rest, wanted[..., :1])  # Souden's form of MVDR, which needs no exact steering
        weights *= (weights.conj().mT @ wanted[..., :1]) / ((weights.conj().mT @ wanted @ weights).real + 1e-20)
        self._weights = weights[..., 0].conj().astype(np.complex64)

    def _aims(self, target: Source) -> list[Source]:
        """The target and its rivals, which are the last seconds' sources or else the sides and the back."""
        self._rivals = {k: seen for k, seen in self._rivals.items() if (self._hops - seen[1]) * HOP_S < RIVAL_MEMORY_S}
        others = [source for key, (source, _) in self._rivals.items() if key != target.id]
        around = [
            Source(0, self._aperture.array.coverage.fold_deg(target.azimuth + turn), None, 0) for turn in (90, 180, -90)
        ]
        apart = [
            [aim for aim in aims if self._aperture.apart_deg(aim, target) > APART_DEG] for aims in (others, around)
        ]
        return [target, *(apart[0] or apart[1])]


def _trace(matrices: np.ndarray) -> np.ndarray:
    return np.trace(matrices, axis1=1, axis2=2).real[:, None, None]
