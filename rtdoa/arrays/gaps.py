"""How far measurements from some directions speak for others."""

import numpy as np

from rtdoa.dsp.angles import wrap_deg

WIDEST_GAP_DEG = 40.0  # in azimuth, from the nearest measurement; five that are evenly spread leave 36
FADE_DEG = (15.0, 40.0)


def leave_a_gap(measured_deg: np.ndarray, wanted_deg: np.ndarray) -> bool:
    """From azimuths."""
    return bool(np.abs(wrap_deg(wanted_deg[:, None] - measured_deg)).min(axis=1).max() > WIDEST_GAP_DEG)


def vouched_for(directions: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """For each of (D, 3): 1 near one of the unit vectors `measured`, and 0 far from all."""
    cosines = (directions @ measured.T).max(axis=1) / np.linalg.norm(directions, axis=1)
    return np.interp(np.rad2deg(np.arccos(np.clip(cosines, -1, 1))), FADE_DEG, (1, 0))
