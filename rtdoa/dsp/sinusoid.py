"""Least-squares sinusoids, one frequency for all channels, and their correlation coefficients."""

from dataclasses import dataclass

import numpy as np

from rtdoa.dsp import fft
from rtdoa.dsp.peaks import vertex_offsets


@dataclass(frozen=True)
class Sinusoids:
    """Channel m of frame t is offsets[t, m] + Re(phasors[t, m] * exp(2j pi frequency_hz[t] * time))."""

    frequency_hz: np.ndarray
    phasors: np.ndarray
    offsets: np.ndarray
    purity: np.ndarray  # the share of the band's power that lies at the tone


def fit_sinusoids(frames: np.ndarray, rate_hz: int, band_hz: tuple[float, float]) -> Sinusoids:
    """Fits (frames, channels, samples). Given the frequency the fit is linear, so only that is searched for."""
    samples = frames.shape[-1]
    means = frames.mean(axis=2, keepdims=True)
    centred = (frames - means).astype(np.float32)
    frequency_hz, purity = _strongest_line(centred, rate_hz, band_hz)
    time_s = (np.arange(samples) - (samples - 1) / 2) / rate_hz
    for refine in (True, False):
        phase = (2 * np.pi * frequency_hz[:, None] * time_s).astype(np.float32)
        basis = np.stack([np.cos(phase), np.sin(phase), np.ones_like(phase)], axis=1)
        weights = np.linalg.solve((basis @ basis.mT).astype(float), basis @ centred.mT).mT.astype(np.float32)
        if refine:  # one Gauss-Newton step; about the frame's middle, frequency and phase are nearly independent
            slope = (
                (weights[..., 1::-1] * np.array([1, -1], np.float32))
                @ basis[:, :2]
                * (2 * np.pi * time_s).astype(np.float32)
            )
            pull, stiffness = np.sum(slope * (centred - weights @ basis), axis=(1, 2)), np.sum(slope**2, axis=(1, 2))
            frequency_hz = frequency_hz + np.clip(pull / (stiffness + 1e-30), -10, 10)
    from_start = np.exp(2j * np.pi * frequency_hz[:, None] * time_s[0])
    phasors = (weights[..., 0] - 1j * weights[..., 1]) * from_start
    return Sinusoids(frequency_hz, phasors, means[..., 0] + weights[..., 2], purity)


def _strongest_line(centred: np.ndarray, rate_hz: int, band_hz: tuple[float, float]) -> tuple[np.ndarray, np.ndarray]:
    samples = centred.shape[-1]
    length = fft.fast_length_from(samples)
    low, high = (round(edge_hz * length / rate_hz) for edge_hz in band_hz)
    first = max(1, low - 2)
    spectra = fft.rfft(centred * np.hanning(samples).astype(np.float32), length)[..., first : high + 3]
    power = np.square(np.abs(spectra)).sum(axis=1) + 1e-30
    peak = power.argmax(axis=1)
    offsets = vertex_offsets(np.log(power), circular=False)[np.arange(len(peak)), peak]
    at_line = np.abs(np.arange(power.shape[1]) - (peak + offsets)[:, None]) <= 2
    in_band = (low <= first + peak) & (first + peak <= high) & (power.max(axis=1) > 1e-28)
    return (first + peak + offsets.astype(float)) * rate_hz / length, in_band * (power * at_line).sum(1) / power.sum(1)


def ppmccs(phasors: np.ndarray, pairs: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """Pearson's coefficients of each pair's fitted curves, over whole periods.

    The real part correlates them as they are. The imaginary part shifts the second a quarter period earlier,
    which tells left from right. They are the cosine and the sine of the phase difference.
    """
    products = phasors[..., pairs[0]] * phasors[..., pairs[1]].conj()
    return products / (np.abs(products) + 1e-300)
