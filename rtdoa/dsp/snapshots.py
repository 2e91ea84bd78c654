"""The narrowband model of the CNN-SCL paper: a half-wavelength line, angles from broadside."""

import numpy as np

GRID_DEG = np.arange(-60.0, 61.0)


def line_steering(angles_deg: np.ndarray, elements: int) -> np.ndarray:
    """Equation 3. Angles (..., K) give (..., elements, K)."""
    return np.exp(-1j * np.pi * np.arange(elements)[:, None] * np.sin(np.deg2rad(angles_deg))[..., None, :])


def ideal_covariance(angles_deg: np.ndarray, powers: np.ndarray, elements: int) -> np.ndarray:
    """Equation 4, for uncorrelated sources in noise of unit power."""
    steering = line_steering(angles_deg, elements)
    return (steering * powers[..., None, :]) @ steering.conj().mT + np.eye(elements)


def sample_covariance(ideal: np.ndarray, snapshots: np.ndarray | int, rng: np.random.Generator) -> np.ndarray:
    """The mean of `snapshots` outer products, drawn at once by Bartlett's decomposition."""
    elements, count = ideal.shape[-1], np.asarray(snapshots)[..., None]
    factor = np.tril(rng.standard_normal(ideal.shape) + 1j * rng.standard_normal(ideal.shape), -1) / np.sqrt(2)
    index = np.arange(elements)
    factor[..., index, index] = np.sqrt(rng.gamma(count - index, size=ideal.shape[:-1]))
    root = np.linalg.cholesky(ideal) @ factor
    return root @ root.conj().mT / count[..., None]


def covariance_planes(covariance: np.ndarray) -> np.ndarray:
    """The network's input, (..., 3, elements, elements): real part, imaginary part and phase.

    The diagonal is dropped and the rest scaled to unit power, so that gain does not matter.
    """
    cross = covariance * (1 - np.eye(covariance.shape[-1]))
    cross = cross / np.maximum(np.sqrt(np.mean(np.abs(cross) ** 2, axis=(-2, -1), keepdims=True)), 1e-300)
    return np.stack([cross.real, cross.imag, np.angle(covariance) / np.pi], axis=-3).astype(np.float32)
