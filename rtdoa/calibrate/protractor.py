"""A dial to print and lay under the array."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from rtdoa.dsp.angles import unit_vectors
from rtdoa.outputs.plots import save_figure

PAGE_MM, RADIUS_MM = (210, 279), 92  # fits both A4 and US Letter
INSTRUCTIONS = (
    "Centre the array on the cross, and aim the arrow at the loudspeaker.\n"
    "Turn the array until its zero direction points at the number asked for.\n"
    "Turning it clockwise raises the source's azimuth."
)


def save_protractor(path: Path) -> None:
    figure = Figure((PAGE_MM[0] / 25.4, PAGE_MM[1] / 25.4))
    half_width, half_height = PAGE_MM[0] / 2, PAGE_MM[1] / 2
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-half_width, half_width), ylim=(-half_height, half_height))
    axes.set_axis_off()
    for azimuth_deg in range(0, 360, 2):
        direction = unit_vectors(90 - azimuth_deg)[:2]
        inner_mm = 8 if azimuth_deg % 30 == 0 else 60 if azimuth_deg % 10 == 0 else RADIUS_MM - 6
        axes.plot(*np.outer(direction, [inner_mm, RADIUS_MM]), "k", lw=0.4)
        if azimuth_deg % 10 == 0:
            x, y = (RADIUS_MM + 4) * direction
            axes.text(x, y, str(azimuth_deg), ha="center", va="center", rotation=-azimuth_deg, size=9)
    axes.plot(0, 0, "k+", ms=18)
    axes.annotate("loudspeaker", (0, 128), (0, 103), ha="center", arrowprops={"arrowstyle": "->"})
    axes.text(0, -116, INSTRUCTIONS, ha="center", va="center", size=10)
    save_figure(figure, path)
