"""The CNN-SCL paper's network: one covariance matrix of a half-wavelength line in, a spectrum and sources out."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from rtdoa.dsp.likelihood import Fit, refine
from rtdoa.dsp.odds import sigmoid
from rtdoa.dsp.peaks import local_maxima
from rtdoa.dsp.snapshots import GRID_DEG, covariance_planes
from rtdoa.errors import RtdoaError
from rtdoa.estimators.models import shipped
from rtdoa.estimators.onnx_files import open_onnx

THRESHOLD, CANDIDATE_THRESHOLD = 0.4, 0.05
MAX_SOURCES = 5
EVIDENCE = 8.0  # the gain in log-likelihood that one more source must bring
SPLIT_DEG = 1.5


@dataclass(frozen=True)
class NarrowbandResult:
    """Angles are in degrees from broadside, as in the paper. `spectrum` is a probability at each of `grid_deg`."""

    angles_deg: np.ndarray
    spectrum: np.ndarray
    grid_deg: np.ndarray


class NarrowbandLocalizer:
    """For 16 elements, or for the count that `model`, a file from `rtdoa train narrowband`, was trained with."""

    def __init__(self, model: Path | str | None = None) -> None:
        self._session, facts = open_onnx(Path(model) if model else shipped("narrowband-16.onnx"), "narrowband")
        self.elements: int = facts["elements"]

    def locate(
        self, covariance: ArrayLike, snapshots: int, *, count: int | None = None, refined: bool = True
    ) -> NarrowbandResult:
        """`covariance` is the mean of `snapshots` outer products. Without `count`, the sources are counted.

        Unrefined, the angles are the spectrum's peaks or, by the paper's rule for a known count, its highest values.
        Refined, the peaks start a likelihood fit, which moves them off the grid, drops those that the data do not
        need, splits one that hides two, and adds one that a much stronger source hid from the network.
        """
        matrix = self._checked(covariance, snapshots, count)
        logits = self._session.run(None, {"planes": covariance_planes(matrix[None])})[0][0]
        spectrum = sigmoid(logits)
        is_peak = local_maxima(logits, circular=False)
        ranked = np.lexsort((-logits, ~is_peak)) if refined or count is None else np.argsort(-logits)
        threshold = CANDIDATE_THRESHOLD if refined else THRESHOLD
        found = min(int(np.sum(is_peak & (spectrum >= threshold))), MAX_SOURCES, self.elements - 1)
        angles_deg = GRID_DEG[ranked[: found if count is None else count]]
        if refined and len(angles_deg):
            fitter = _Fitter(matrix, snapshots)
            angles_deg = (fitter.counted(angles_deg) if count is None else fitter.told(angles_deg)).angles_deg
        return NarrowbandResult(np.sort(angles_deg), spectrum, GRID_DEG)

    def _checked(self, covariance: ArrayLike, snapshots: int, count: int | None) -> np.ndarray:
        matrix = np.asarray(covariance, complex)
        if matrix.shape != (self.elements, self.elements):
            raise RtdoaError(
                f"This network takes a {self.elements} x {self.elements} covariance, not {matrix.shape}.",
                "For another line: rtdoa train narrowband --elements N",
            )
        power = matrix.trace().real / self.elements
        if not (np.isfinite(matrix).all() and power > 0 and np.allclose(matrix, matrix.conj().T, atol=1e-4 * power)):
            raise RtdoaError("A covariance must be finite, Hermitian and not zero: x @ x.conj().T / snapshots.")
        if snapshots < 1 or not 0 <= (count or 0) < self.elements:
            raise RtdoaError(f"Snapshots must be at least 1, and the count from 0 to {self.elements - 1}.")
        return matrix / power


@dataclass(frozen=True)
class _Fitter:
    covariance: np.ndarray
    snapshots: int

    def best(self, starts_deg: list[np.ndarray]) -> Fit:
        fits = [refine(self.covariance, self.snapshots, start) for start in starts_deg]
        return max(fits, key=lambda fit: fit.log_posterior)

    def told(self, ranked_deg: np.ndarray) -> Fit:
        """The weakest peak may be noise, while another source hides beside one of the rest, or under it."""
        starts_deg = [ranked_deg]
        if len(ranked_deg) > 1:
            fewer = self.best([np.delete(ranked_deg, index) for index in range(len(ranked_deg))])
            starts_deg += [self._with_another(fewer), *_splits(fewer.angles_deg)]
        return self.best(starts_deg)

    def counted(self, ranked_deg: np.ndarray) -> Fit:
        fit = self.best([ranked_deg])
        while len(fit.angles_deg):
            fewer = self.best([np.delete(fit.angles_deg, index) for index in range(len(fit.angles_deg))])
            if fit.log_posterior - fewer.log_posterior > EVIDENCE:
                break
            fit = fewer
        while 0 < len(fit.angles_deg) < min(MAX_SOURCES, len(self.covariance) - 1):
            more = self.best([*_splits(fit.angles_deg), self._with_another(fit)])
            if more.log_posterior - fit.log_posterior <= EVIDENCE:
                break
            fit = more
        return fit

    def _with_another(self, fit: Fit) -> np.ndarray:
        return np.r_[fit.angles_deg, fit.most_unexplained_deg(self.covariance)]


def _splits(angles_deg: np.ndarray) -> list[np.ndarray]:
    return [np.r_[np.delete(angles_deg, i), angle - SPLIT_DEG, angle + SPLIT_DEG] for i, angle in enumerate(angles_deg)]
