"""How far measurements from some azimuths speak for others."""

import numpy as np

from rtdoa.dsp.angles import wrap_deg

WIDEST_GAP_DEG = 40.0  # from the nearest measurement; five that are evenly spread leave 36
FADE_DEG = (25.0, 50.0)


def leave_a_gap(measured_deg: np.ndarray, wanted_deg: np.ndarray) -> bool:
    return bool(_gaps_deg(measured_deg, wanted_deg).max() > WIDEST_GAP_DEG)


def vouched_for(measured_deg: np.ndarray, wanted_deg: np.ndarray) -> np.ndarray:
    """For each that is wanted: 1 near a measurement, and 0 far from all."""
    return np.interp(_gaps_deg(measured_deg, wanted_deg), FADE_DEG, (1, 0))


def _gaps_deg(measured_deg: np.ndarray, wanted_deg: np.ndarray) -> np.ndarray:
    return np.abs(wrap_deg(wanted_deg[:, None] - measured_deg)).min(axis=1)
