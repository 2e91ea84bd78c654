"""Off-grid angles for the narrowband model, by maximising the likelihood of uncorrelated sources in white noise."""

from dataclasses import dataclass

import numpy as np

from rtdoa.dsp.snapshots import GRID_DEG, ideal_covariance, line_steering

POWER_SPREAD, TAILS = 0.3, 6  # Student's t prior on the logarithm of each source's power against their mean
ITERATIONS = 20


@dataclass(frozen=True)
class Fit:
    angles_deg: np.ndarray
    powers: np.ndarray  # over the noise
    log_posterior: float

    def most_unexplained_deg(self, covariance: np.ndarray) -> float:
        """Where on the grid one more source would raise the likelihood most."""
        steering = line_steering(GRID_DEG, len(covariance))
        whitened = np.linalg.solve(ideal_covariance(self.angles_deg, self.powers, len(covariance)), steering)
        heard, expected = (np.sum(whitened.conj() * other, axis=0).real for other in (covariance @ whitened, steering))
        return float(GRID_DEG[np.argmax(heard / expected)])


def fisher(parameters: np.ndarray, covariance: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """One snapshot's log-likelihood, its gradient and its Fisher information.

    `parameters` are K angles in degrees, then the logarithms of K powers and of the noise power.
    """
    elements, count = len(covariance), len(parameters) // 2
    angles_deg, powers = parameters[:count], np.exp(parameters[count:])
    steering = line_steering(angles_deg, elements).T
    each = powers[:-1, None, None] * steering[:, :, None] * steering[:, None].conj()
    noise = powers[-1] * np.eye(elements)
    model = each.sum(axis=0) + noise
    lags = np.subtract.outer(np.arange(elements), np.arange(elements))
    turning = each * lags * (-1j * np.pi**2 / 180 * np.cos(np.deg2rad(angles_deg)))[:, None, None]
    inverse = np.linalg.inv(model)
    slopes, whitened = inverse @ np.concatenate([turning, each, noise[None]]), inverse @ covariance
    rows, columns = slopes.reshape(len(slopes), -1), slopes.mT.reshape(len(slopes), -1)
    gradient = (columns @ (whitened - np.eye(elements)).ravel()).real
    return -np.linalg.slogdet(model).logabsdet - whitened.trace().real, gradient, (rows @ columns.T).real


def refine(covariance: np.ndarray, snapshots: int, angles_deg: np.ndarray) -> Fit:
    """Fisher scoring from `angles_deg`, for a `covariance` whose diagonal averages 1.

    A heavy-tailed prior leans towards equal powers. It decides only where the data cannot: without it, two weak
    sources close together are as well explained by one of twice the power and a second of none.
    """
    count, elements = len(angles_deg), len(covariance)
    steering = line_steering(angles_deg, elements)
    noise = max(float(np.linalg.eigvalsh(covariance)[: elements - count].mean()), 1e-9)
    beams = np.sum(steering.conj() * (covariance @ steering), axis=0).real / elements
    overlaps = np.sum(np.abs(steering.conj().T @ steering) ** 2, axis=0) / elements
    parameters = np.r_[angles_deg, np.log(np.maximum(beams - noise, 0.03 * noise) / overlaps), np.log(noise)]
    centring = np.zeros((count, 2 * count + 1))
    centring[:, count:-1] = (np.eye(count) - 1 / max(count, 1)) / POWER_SPREAD

    best, best_value, step = parameters, -np.inf, np.zeros_like(parameters)
    for _ in range(ITERATIONS):
        value, gradient, information = fisher(parameters, covariance)
        imbalance = centring @ parameters
        value = snapshots * value - (TAILS + 1) / 2 * np.log1p(imbalance**2 / TAILS).sum()
        if value < best_value:
            step /= 3
        else:
            gained, best, best_value = value - best_value, parameters, value
            if gained < 1e-3:
                break
            pull = centring.T * ((TAILS + 1) / (TAILS + imbalance**2))
            step = np.linalg.solve(
                snapshots * information + pull @ centring + 0.05 * np.eye(len(step)),
                snapshots * gradient - pull @ imbalance,
            )
            step /= max(1, np.abs(step).max() / 1.5)
        parameters = best + step
    return Fit(best[:count], np.exp(best[count:-1] - best[-1]), float(best_value))
