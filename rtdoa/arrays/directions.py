"""The directions that an array is steered to."""

import numpy as np

from rtdoa.arrays.geometry import MicArray
from rtdoa.dsp.angles import unit_vectors, wrap_deg
from rtdoa.dsp.peaks import local_maxima
from rtdoa.report import SPECTRUM_AZIMUTHS_DEG

CELLS = 72
CELL_DEG = 360 / CELLS
FLAT_RING_COSINES = np.array([1.0, 0.72, 0.44])  # a flat array resolves the cosine of elevation
TALL_RINGS_DEG = np.array([-44.0, -22, 0, 22, 44, 66])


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
            self.rings_deg = TALL_RINGS_DEG * self._side
        else:
            self.rings_deg = np.rad2deg(np.arccos(FLAT_RING_COSINES[: 3 if self.circular else 1])) * self._side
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

    def directions(self, offset_deg: float = 0.0) -> np.ndarray:
        """Unit vectors (rings * CELLS, 3), with the back of a line folded onto its front."""
        return unit_vectors(self.array.fold_deg(self.azimuths_deg + offset_deg), self.rings_deg[:, None]).reshape(-1, 3)

    def elevation_deg(self, profile: list[float]) -> float | None:
        """Where a response over the rings peaks."""
        rings = len(profile)
        if rings == 1:
            return None
        best = max(range(rings), key=profile.__getitem__)
        middle = min(max(best, 1), rings - 2)
        before, at, after = profile[middle - 1 : middle + 2]
        curvature = before - 2 * at + after
        place = middle + 0.5 * (before - after) / curvature if curvature < 0 else best
        if self._tall:
            elevation_deg = TALL_RINGS_DEG[0] + place * (TALL_RINGS_DEG[1] - TALL_RINGS_DEG[0])
            return self._side * min(max(float(elevation_deg), -66.0), 88.0)
        cosine = 1 + place * (FLAT_RING_COSINES[1] - 1)
        return self._side * float(np.rad2deg(np.arccos(min(max(cosine, 0.1), 1.0))))
