"""Takes a stretch of a recording apart into its sources, which share one transform, one whitening and one mixture.

Shapes: F bins, M microphones, T frames, K places. One more class, the last, stands for noise and late echoes.
"""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rtdoa.arrays.beamformer import guide, mixture
from rtdoa.arrays.beamformer.aperture import HOPS_PER_WINDOW, MISMATCH, Aperture
from rtdoa.arrays.beamformer.echoes import dereverberated
from rtdoa.arrays.geometry import MicArray
from rtdoa.dsp import fft
from rtdoa.report import Report, Source

HOP_S = 0.024
STEPS = 8
DIRECT_SHARE, CERTAINTY, NOISE_MATCH = 0.8, 3, 0.3
LEAST_PRIOR = 1e-3
VOICE_HZ = 8000  # higher bins are mostly noise, and say little of who speaks when
LEAST_GAIN = 0.3


class Separator:
    def __init__(self, array: MicArray, rate_hz: int) -> None:
        self._aperture, self._rate_hz = Aperture(array, rate_hz, HOP_S), rate_hz

    def separate(
        self, audio: np.ndarray, start_s: float, reports: Sequence[Report], fixed: Source | None = None
    ) -> dict[int, np.ndarray]:
        """Each wanted id's sound at the first microphone, in step with `audio`, which is (samples, channels).

        Voices lose their echoes. Other sounds keep them, as their steady tones would be lost too.
        """
        spectra = self._spectra(audio)
        frames_s = (
            start_s + (np.arange(spectra.shape[2]) + 1 - HOPS_PER_WINDOW / 2) * self._aperture.hop / self._rate_hz
        )
        places = guide.places(reports, frames_s, self._aperture, fixed)
        ids = np.array([place.source.id for place in places])
        wanted = {fixed.id} if fixed else {source.id for report in reports for source in report.sources}
        voices = {place.source.id: place.is_voice for place in places if place.source.id in wanted}
        sounds = {dry: self._apart(spectra, places, dry=dry) for dry in set(voices.values())}
        return {key: self._samples(sounds[dry][:, ids == key].sum(axis=1))[: len(audio)] for key, dry in voices.items()}

    def _apart(self, spectra: np.ndarray, places: list[guide.Place], *, dry: bool) -> np.ndarray:
        """(F, K, T). Direction gives the first shares, and the mixture then learns how each place really sounds."""
        heard = (spectra @ spectra.conj().mT).astype(complex)
        heard /= _mean_power(heard)
        colouring = np.linalg.cholesky(heard + MISMATCH * np.eye(heard.shape[1]))
        whitening = np.linalg.inv(colouring)
        white = whitening.astype(np.complex64) @ spectra
        voiced = np.searchsorted(self._aperture.frequencies_hz, VOICE_HZ)
        if dry:
            white[:voiced] = dereverberated(white[:voiced])
        parts = np.stack([white.real, white.imag], axis=1)
        powers = np.einsum("fpmt,fpmt->ft", parts, parts)[:, None] + np.float32(1e-20)
        parts /= np.sqrt(powers)[:, None]

        # Steering only within what has been heard keeps the whitening from sharpening the microphones' faults.
        within = whitening @ heard @ whitening.conj().mT
        probes = within @ (within @ (whitening @ self._aperture.steering([place.source for place in places], heard)))
        probes /= np.linalg.norm(probes, axis=1, keepdims=True) + 1e-20
        match = np.abs(probes.conj().mT.astype(np.complex64) @ white) ** 2 / powers
        match = np.concatenate([match, np.full_like(powers, NOISE_MATCH)], axis=1)

        allowed = np.array([*(place.sounding for place in places), np.ones(white.shape[2])], np.float32)
        spans = np.array([(row.argmax(), len(row) - row[::-1].argmax()) for row in allowed])
        shares = allowed / (1 - DIRECT_SHARE * match) ** CERTAINTY
        shares /= shares.sum(axis=1, keepdims=True)
        fits = np.ones_like(shares)
        for _ in range(STEPS):
            mixture.refine(parts, allowed * (shares[:voiced].mean(axis=0) + LEAST_PRIOR), spans, shares, fits)
        weights = _beams(mixture.covariances(parts, shares * powers, spans), colouring[:, 0].conj())
        return weights.conj().astype(np.complex64) @ white * np.maximum(shares[:, :-1], LEAST_GAIN) * allowed[:-1]

    def _spectra(self, audio: np.ndarray) -> np.ndarray:
        """(F, M, T)."""
        window, hop = self._aperture.window, self._aperture.hop
        lead = len(window) - hop
        padded = np.pad(self._aperture.samples(audio).T, [(0, 0), (lead, lead + -len(audio) % hop)])
        frames = sliding_window_view(np.ascontiguousarray(padded), len(window), axis=1)[:, ::hop]
        return np.ascontiguousarray(fft.rfft(frames * window)[..., self._aperture.bins].transpose(2, 0, 1))

    def _samples(self, spectra: np.ndarray) -> np.ndarray:
        """From (F, T)."""
        window, hops = self._aperture.window, spectra.shape[1] - HOPS_PER_WINDOW + 1
        whole = np.zeros((spectra.shape[1], len(window) // 2 + 1), np.complex64)
        whole[:, self._aperture.bins] = spectra.T
        pieces = np.split(np.fft.irfft(whole, len(window)) * window, HOPS_PER_WINDOW, axis=1)
        return np.sum([piece[at : at + hops] for at, piece in enumerate(pieces[::-1])], axis=0).ravel()


def _beams(covariances: np.ndarray, microphone: np.ndarray) -> np.ndarray:
    """(F, K, M): Souden's MVDR, w = N^-1 S e, scaled so that w^H x is nearest to the source's part of e^H x.

    S is a place's covariance and N that of the rest. `microphone` is e, (F, M).
    """
    total = covariances.sum(axis=1, keepdims=True)
    own = covariances[:, :-1] / _mean_power(total)
    rest = total / _mean_power(total) - own + mixture.LOADING * np.eye(total.shape[2])
    weights = np.linalg.solve(rest, own @ microphone[:, None, :, None])
    passed = weights.conj().mT @ own
    return (weights * (passed @ microphone[:, None, :, None]) / ((passed @ weights).real + 1e-30))[..., 0]


def _mean_power(covariances: np.ndarray) -> np.ndarray:
    return covariances.diagonal(axis1=-2, axis2=-1).real.mean(axis=-1)[..., None, None] + 1e-30
