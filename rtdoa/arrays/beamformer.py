"""Listens in one direction: an MVDR beamformer that learns, as it runs, how the target and the rest sound."""

from collections.abc import Sequence

import numpy as np
import scipy.fft

from rtdoa.arrays.geometry import MicArray
from rtdoa.dsp.angles import unit_vectors, wrap_deg
from rtdoa.dsp.frames import HOP_S
from rtdoa.report import Source

HOPS_PER_WINDOW, HOPS_PER_UPDATE = 3, 4
BAND_HZ = (60, 8000)
MEMORY_S = 3.0
RIVAL_MEMORY_S = 4.0
APART_DEG = 20.0
DIRECTION_TRUST, LEARNED_TRUST = 4.0, 0.5
LOADING = 1e-3
LEAST_GAIN = 0.2


class Beamformer:
    """Each bin of each frame goes to the target or the rest, by its direction and by what has been learned.

    Those shares train the two covariances, which take in the room's reflections and the microphones' faults.
    The output is the target as the first microphone hears it, `delay` samples late.
    """

    def __init__(self, array: MicArray, rate_hz: int) -> None:
        self._array, self.hop = array, round(HOP_S * rate_hz)
        length = HOPS_PER_WINDOW * self.hop
        self.delay = length - self.hop
        self._window = np.sqrt(np.hanning(length + 1)[:-1] * 2 / HOPS_PER_WINDOW).astype(np.float32)
        frequencies_hz = scipy.fft.rfftfreq(length, 1 / rate_hz)
        self._bins = slice(*np.searchsorted(frequencies_hz, BAND_HZ))
        self._frequencies_hz = frequencies_hz[self._bins]
        self._output = np.zeros(length, np.float32)
        self._input = np.zeros((self.delay, len(array)), np.float32)
        self._rivals: dict[int, tuple[Source, int]] = {}
        self._hops, self._target_id = 0, 0
        self._frames: list[tuple[np.ndarray, np.ndarray]] = []

    def process(self, audio: np.ndarray, target: Source, sources: Sequence[Source]) -> np.ndarray:
        """Takes (samples, channels), and gives as many whole hops as it can. `sources` are all that sound now."""
        self._input = np.concatenate([self._input, audio[:, self._array.channels]], dtype=np.float32)
        self._rivals |= {source.id: (source, self._hops) for source in sources}
        sounds = [np.zeros(0, np.float32)]
        while len(self._input) >= len(self._window):
            if self._hops % HOPS_PER_UPDATE == 0 or target.id != self._target_id:
                self._update(target)
            spectrum = scipy.fft.rfft(self._input[: len(self._window)] * self._window[:, None], axis=0)
            heard = np.zeros(len(spectrum), np.complex64)
            heard[self._bins] = self._filter(spectrum[self._bins])
            self._output += scipy.fft.irfft(heard, len(self._window)) * self._window
            sounds.append(self._output[: self.hop])
            self._output = np.r_[self._output[self.hop :], np.zeros(self.hop, np.float32)]
            self._input, self._hops = self._input[self.hop :], self._hops + 1
        return np.concatenate(sounds)

    def _filter(self, bins: np.ndarray) -> np.ndarray:
        unit = bins / (np.linalg.norm(bins, axis=1, keepdims=True) + 1e-20)
        match = np.abs(self._steering.conj() @ unit[..., None])[..., 0] ** 2
        by_direction = DIRECTION_TRUST * np.min((match[:, :1] - match[:, 1:]) / self._contrast, axis=1)
        distance = np.sum(unit.conj() * (self._inverses @ unit[..., None])[..., 0], axis=2).real + 1e-20
        likelihood = -self._log_volumes - min(len(self._array), 8) * np.log(distance)
        share = 0.5 + 0.5 * np.tanh(0.5 * (by_direction + LEARNED_TRUST * (likelihood[0] - likelihood[1])))
        self._frames.append((unit, np.stack([share, 1 - share]) * (distance > 1e-19) / distance))
        return np.sum(self._weights.conj() * bins, axis=1) * np.maximum(np.sqrt(share), LEAST_GAIN)

    def _update(self, target: Source) -> None:
        self._steer(target)
        identity, ahead = np.eye(len(self._array), dtype=np.complex64), self._steering[:, 0]
        if target.id != self._target_id or not self._hops:
            aimed = ahead[..., None] * ahead[:, None].conj()
            self._covariances = np.stack([aimed + 0.02 * identity, np.broadcast_to(identity / len(identity), aimed.shape)])
            self._target_id, self._frames = target.id, []
        if self._frames:
            units, weights = (np.stack(values, axis=-1) for values in zip(*self._frames, strict=True))
            kept = np.exp(-len(self._frames) * HOP_S / MEMORY_S)
            fresh = (units * (len(identity) * weights[:, :, None]).astype(np.float32)) @ units.conj().mT
            self._covariances = np.float32(kept) * self._covariances + np.float32(0.05) * fresh
            self._frames = []
        scaled = self._covariances / (np.trace(self._covariances, axis1=2, axis2=3).real[..., None, None] + 1e-20)
        scaled += LOADING / len(identity) * identity
        self._inverses, self._log_volumes = np.linalg.inv(scaled), np.linalg.slogdet(scaled).logabsdet
        ratio = self._inverses[1] @ scaled[0]  # Souden's form of MVDR, which needs no steering vector
        self._weights = ratio[..., 0] / np.trace(ratio, axis1=1, axis2=2).real[:, None]

    def _steer(self, target: Source) -> None:
        """Towards the target and its rivals: the sources of the last seconds or, with none, the sides and the back."""
        self._rivals = {k: seen for k, seen in self._rivals.items() if (self._hops - seen[1]) * HOP_S < RIVAL_MEMORY_S}
        aims = [(source.azimuth, source.elevation or 0.0) for source, _ in self._rivals.values()]
        around = [(float(self._array.fold_deg(np.array(target.azimuth + turn))), 0.0) for turn in (75, 180, -75)]
        rivals = [aim for aim in aims if abs(wrap_deg(aim[0] - target.azimuth)) > APART_DEG]
        rivals = rivals or [aim for aim in around if abs(wrap_deg(aim[0] - target.azimuth)) > APART_DEG]
        directions = unit_vectors(*np.transpose([(target.azimuth, target.elevation or 0.0), *rivals]))
        steering = self._array.steering(self._frequencies_hz, directions)
        self._steering = steering / np.linalg.norm(steering, axis=2, keepdims=True)
        self._contrast = 1.02 - np.abs(self._steering[:, 1:] @ self._steering[:, 0, :, None].conj())[..., 0] ** 2
