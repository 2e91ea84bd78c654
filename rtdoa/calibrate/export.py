"""A calibration as impulse responses in a SOFA file (AES69), for other programs and for `--array`."""

from pathlib import Path

import numpy as np

from rtdoa import storage
from rtdoa.arrays.calibration import Calibration
from rtdoa.arrays.sofa import DRAWN_SIDE
from rtdoa.calibrate.plan import TABLE_STEP_DEG
from rtdoa.dsp.angles import angles_deg, unit_vectors
from rtdoa.dsp.lattices import even_sphere
from rtdoa.errors import RtdoaError

RATE_HZ, LEAD_S, TAIL_S = 48_000, 0.002, 0.004
OTHER_DIRECTIONS = 400  # one every 10 degrees
COMMENT = (
    "A smooth fit of direct sound, up to 8 kHz. "
    "Other heights are extrapolated, and azimuths far from any take are as drawn."
)


def check_sofa_path(path: Path) -> None:
    if path.suffix != ".sofa" or not path.parent.is_dir():
        raise RtdoaError(f"A SOFA file's name ends in .sofa, in a folder that exists, and {path} does not.")
    storage.check_free(path)


def export_sofa(calibration: Calibration, path: Path) -> None:
    """The level ring at every step of the table, and the sphere more coarsely. All is in the array's own frame."""
    import sofar  # late, as it takes half a second

    check_sofa_path(path)
    array = calibration.apply(calibration.array)
    directions = np.r_[unit_vectors(np.arange(0, 360, TABLE_STEP_DEG)) @ array.rotation, even_sphere(OTHER_DIRECTIONS)]
    lead_s = LEAD_S + array.crossing_s
    frequencies_hz = np.fft.rfftfreq(2 * round((lead_s + array.crossing_s + TAIL_S) * RATE_HZ / 2), 1 / RATE_HZ)
    # A soft edge at the top keeps a delay that falls between samples short.
    shared = np.exp(-2j * np.pi * frequencies_hz * lead_s) * np.clip((RATE_HZ / 2 - frequencies_hz) / 3000, 0, 1)
    sofa = sofar.Sofa("GeneralFIR")
    sofa.Data_IR = np.fft.irfft(np.moveaxis(array.response(frequencies_hz, directions), 0, 2) * shared)
    sofa.Data_SamplingRate, sofa.Data_Delay = RATE_HZ, np.zeros((1, len(array)))
    sofa.SourcePosition = np.c_[(*angles_deg(directions), np.ones(len(directions)))]
    sofa.ReceiverPosition = array.positions
    sofa.GLOBAL_Title, sofa.GLOBAL_ApplicationName = array.name, "rtdoa"
    sofa.GLOBAL_Comment = f"{COMMENT} DeviceChannels lists each receiver's channel, counting from 0."
    sofa.add_attribute("GLOBAL_DeviceChannels", " ".join(map(str, array.channels)))
    if not array.faces_ahead:
        sofa.add_attribute(DRAWN_SIDE, "A line or an upright plane faces the side counter-clockwise of its axis.")
    sofar.write_sofa(str(path.resolve()), sofa)
