"""Where sounds come from, with any array of 4 to 32 microphones. See docs/library.md."""

from rtdoa.api import listen, locate, locate_file
from rtdoa.arrays.calibration import Calibration
from rtdoa.arrays.files import load_array
from rtdoa.arrays.geometry import MicArray
from rtdoa.errors import RtdoaError
from rtdoa.estimators.narrowband import NarrowbandLocalizer, NarrowbandResult
from rtdoa.localizer import Localizer, Setup
from rtdoa.report import SPECTRUM_AZIMUTHS_DEG, Report, Source

__all__ = [
    "SPECTRUM_AZIMUTHS_DEG",
    "Calibration",
    "Localizer",
    "MicArray",
    "NarrowbandLocalizer",
    "NarrowbandResult",
    "Report",
    "RtdoaError",
    "Setup",
    "Source",
    "listen",
    "load_array",
    "locate",
    "locate_file",
]
