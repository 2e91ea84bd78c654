import numpy as np
import pytest

from rtdoa.outputs.summary import Summary
from rtdoa.report import Report, Source


@pytest.mark.parametrize(
    ("path_deg", "shown"),
    [
        ([355, 365], "0.0°"),
        ([40, 55, 40, 25, 40], "40.0°"),
        ([40, 120], "40° to 120°"),
        ([350, 390], "350° to 30°"),
        ([2, 358], "2° to 358° (+356°)"),
        ([0, -360], "0° to 0° (-360°)"),
        ([40, 120, 45], "40° to 120° to 45°"),
        ([90, 150, 20, 90], "90° to 150° to 20° to 90°"),
    ],
)
def test_the_table_shows_the_path_that_a_source_took(path_deg, shown):
    azimuths_deg = np.interp(np.linspace(0, len(path_deg) - 1, 121), range(len(path_deg)), path_deg) % 360
    summary = Summary()
    summary.write(Report(0.05 * at, [Source(1, float(azimuth), None, 0.9)]) for at, azimuth in enumerate(azimuths_deg))
    assert list(summary.table("").columns[1].cells) == [shown]
