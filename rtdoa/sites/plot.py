"""The floor plan as a picture. Importing this loads matplotlib."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from rtdoa.outputs.colours import source_colour
from rtdoa.outputs.plots import save_figure
from rtdoa.sites.lines import Trails
from rtdoa.sites.site import Site


def plot_site(site: Site, trails: Trails, path: Path) -> None:
    figure = Figure((7.5, 7), layout="constrained")
    axes = figure.add_subplot(xlabel="x (m)", ylabel="y (m)", aspect="equal")
    for key, trail in trails.items():
        x_m, y_m, confidences = np.transpose([(p.x, p.y, p.confidence) for _, p in trail])
        axes.scatter(x_m, y_m, 14 * confidences**2, source_colour(key), linewidths=0)
        axes.annotate(str(key), (x_m[-1], y_m[-1]), (6, 6), textcoords="offset points", weight="bold")
    for station in site.stations:
        x, y, _ = station.at_m
        axes.plot(x, y, "s", color="0.3")
        axes.annotate(station.name, (x, y), (0, -15), textcoords="offset points", ha="center", parse_math=False)
    axes.margins(0.15)
    axes.grid(alpha=0.3)
    save_figure(figure, path)
