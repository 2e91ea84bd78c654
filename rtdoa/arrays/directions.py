"""The directions that an array is steered to."""

import math

import numpy as np

from rtdoa.arrays.geometry import MicArray
from rtdoa.dsp.angles import unit_vectors, wrap_deg
from rtdoa.dsp.peaks import local_maxima
from rtdoa.report import SPECTRUM_AZIMUTHS_DEG

CELLS = 72
CELL_DEG = 360 / CELLS
RING_COSINE = 0.28  # a flat array resolves the cosine of elevation, so its three rings are even in that
LOWEST_RING_DEG, RING_DEG = -44.0, 22.0  # for the six rings of an array with height


class DirectionGrid:
    """Rings of elevation by cells of azimuth. A line's cells start on its axis, and the first 37 face forwards."""

    def __init__(self, array: MicArray) -> None:
        self.array = array
        self.azimuths_deg = (array.axis_deg or 0.0) + CELL_DEG * np.arange(CELLS)
        self.circular = array.axis_deg is None
        self.reported_cells = CELLS if self.circular else CELLS // 2 + 1
        self._side = -1 if array.mounting == "ceiling" else 1
        self._tall = array.has_height
        if self._tall:
            self.rings_deg = (LOWEST_RING_DEG + RING_DEG * np.arange(6)) * self._side
        else:
            self.rings_deg = np.rad2deg(np.arccos(1 - RING_COSINE * np.arange(3 if self.circular else 1))) * self._side
        shifts = wrap_deg(SPECTRUM_AZIMUTHS_DEG - self.azimuths_deg[:, None]) / CELL_DEG
        faced = np.abs(wrap_deg(array.fold_deg(SPECTRUM_AZIMUTHS_DEG) - SPECTRUM_AZIMUTHS_DEG)) < 1e-3
        self._to_report = (np.maximum(0, 1 - np.abs(shifts)) * faced).astype(np.float32)

    def report_spectrum(self, cells: np.ndarray) -> np.ndarray:
        """(..., CELLS) to values at SPECTRUM_AZIMUTHS_DEG, zero behind a line."""
        return cells @ self._to_report

    def peaks(self, cells: np.ndarray, least: float) -> tuple[np.ndarray, np.ndarray]:
        """The steps and cells at which (steps, CELLS) peaks above `least`, in front of a line."""
        steps, found = np.nonzero((local_maxima(cells, circular=True) & (cells > least))[:, : self.reported_cells])
        return steps, found

    def directions(self, rings_deg: np.ndarray, offset_deg: float = 0.0) -> np.ndarray:
        """Unit vectors (rings * CELLS, 3), with the back of a line folded onto its front."""
        return unit_vectors(self.array.fold_deg(self.azimuths_deg + offset_deg), rings_deg[:, None]).reshape(-1, 3)

    def elevation_deg(self, profile: list[float]) -> float | None:
        """Where a response over the rings peaks."""
        rings = len(profile)
        if rings == 1:
            return None
        best = profile.index(max(profile))
        middle = min(max(best, 1), rings - 2)
        before, at, after = profile[middle - 1 : middle + 2]
        curvature = before - 2 * at + after
        place = middle + 0.5 * (before - after) / curvature if curvature < 0 else best
        if self._tall:
            return self._side * min(max(LOWEST_RING_DEG + place * RING_DEG, LOWEST_RING_DEG - RING_DEG), 88.0)
        return self._side * math.degrees(math.acos(min(max(1 - place * RING_COSINE, 0.1), 1.0)))
