"""Pictures, drawn without a window. Importing this loads matplotlib, which takes a while."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from rtdoa import storage
from rtdoa.arrays.calibration import Calibration
from rtdoa.arrays.geometry import MicArray
from rtdoa.dsp.angles import unit_vectors
from rtdoa.errors import RtdoaError
from rtdoa.imaging.heat import LEAST_PROBABILITY, ProbabilityMap
from rtdoa.imaging.projections import MapProjection, graticule, map_projection
from rtdoa.outputs.colours import HEAT, SOURCE_COLOURS, source_colour
from rtdoa.report import DirectionMap, Report

MOST_PLOTTED = 40


def check_plot_path(path: Path, recordings: int = 1) -> None:
    """Call before the work that a plot will show."""
    if recordings > MOST_PLOTTED:
        raise RtdoaError(f"--plot draws {MOST_PLOTTED} recordings at most.")
    if path.is_dir() or not path.suffix or not path.parent.is_dir():  # matplotlib would add a suffix, unchecked
        raise RtdoaError(f"A plot needs a name such as plot.png, in a folder that exists, not {path}.")
    storage.check_free(path, b"Matplotlib")  # which signs its PNG, PDF and SVG files


def save_figure(figure: Figure, path: Path) -> None:
    check_plot_path(path)
    try:
        figure.savefig(path, dpi=130)
    except ValueError as error:
        raise RtdoaError(f"Cannot save {path}: {error}") from None


class BearingPlot:
    """A row for each recording: bearing against time and, if the array resolves height, the map."""

    def __init__(self) -> None:
        self._rows: dict[str, _Row] = {}

    def write(self, reports: Iterable[Report], title: str, array: MicArray) -> None:
        row = self._rows[title] = self._rows.get(title) or _Row(array)
        for report in reports:
            row.add(report)

    def save(self, path: Path) -> None:
        figure = Figure((13, 0.5 + 3.6 * len(self._rows)), layout="constrained")
        grid = figure.add_gridspec(max(len(self._rows), 1), 2, width_ratios=(3, 2))
        for index, (title, row) in enumerate(self._rows.items()):
            axes = figure.add_subplot(grid[index, 0] if row.projection else grid[index, :])
            axes.set_title(title, loc="left", parse_math=False)
            row.draw_bearings(axes)
            if row.projection:
                row.draw_map(figure.add_subplot(grid[index, 1]), row.projection)
        save_figure(figure, path)


class _Row:
    def __init__(self, microphones: MicArray) -> None:
        self.projection, self._array = map_projection(microphones.coverage), microphones
        self._sources, self._labels, self._end_s = array("f"), dict[int, str](), 1.0
        self._cells: defaultdict[tuple[int, int], float] = defaultdict(float)  # the sum of probability, by degree

    def add(self, report: Report) -> None:
        self._end_s, turn_deg = report.time, 0 if self._array.coverage.is_round else report.heading or 0
        for source in report.sources:
            self._sources.extend(
                (source.id, report.time, source.azimuth, source.azimuth - turn_deg, source.elevation or 0)
            )
            self._labels[source.id] = source.name or f"source {source.id}"
        for azimuth_deg, elevation_deg, probability in zip(*map(np.ndarray.tolist, report.map), strict=True):
            if probability >= LEAST_PROBABILITY:
                self._cells[round(azimuth_deg - turn_deg), round(elevation_deg)] += probability

    def draw_bearings(self, axes: Axes) -> None:
        for key, own in self._by_id():
            axes.plot(own[:, 1], own[:, 2], ".", ms=4, color=source_colour(key))
        axes.set(
            xlabel="Time (s)", ylabel="Azimuth (°)", yticks=range(0, 361, 45), ylim=(0, 360), xlim=(0, self._end_s)
        )
        axes.grid(alpha=0.3)
        if 0 < len(self._labels) <= len(SOURCE_COLOURS):
            ids = sorted(self._labels)
            legend = axes.legend(
                axes.lines, list(map(str, ids)), loc="upper left", bbox_to_anchor=(1, 1), frameon=False
            )
            for text, key in zip(legend.get_texts(), ids, strict=True):
                text.set(text=self._labels[key], parse_math=False)

    def draw_map(self, axes: Axes, projection: MapProjection) -> None:
        sums = np.fromiter(self._cells.values(), float)
        azimuths_deg, elevations_deg = np.reshape(list(self._cells), (-1, 2)).T
        cells = DirectionMap(azimuths_deg, elevations_deg, sums)
        heat = ProbabilityMap(projection, self._array).heights(cells)
        shades = LinearSegmentedColormap.from_list("heat", np.divide(HEAT, 255))
        axes.imshow(
            np.sqrt(heat), shades, vmin=0, extent=(0, 1, 1, 0), aspect=1 / projection.aspect, interpolation="bilinear"
        )
        lines, labels = graticule(projection)
        for line in lines:
            axes.plot(*line.T, color="0.6", lw=0.4)
        for (x, y), text in labels:
            axes.text(x, y, text, ha="center", va="center", size=7)
        for key, own in self._by_id():
            axes.plot(*projection.places(unit_vectors(own[:, 3], own[:, 4])).T, ".", ms=2, color=source_colour(key))
        axes.set_title(f"{projection.title}: probability over all the time", size=10, pad=10)
        axes.set_axis_off()

    def _by_id(self) -> list[tuple[int, np.ndarray]]:
        rows = np.reshape(self._sources, (-1, 5))
        return [(key, rows[rows[:, 0] == key]) for key in sorted(self._labels)]


def plot_calibration(calibration: Calibration, path: Path) -> None:
    figure = Figure((8, 3.6), layout="constrained")
    axes = figure.add_subplot(xlabel="Azimuth (°)", ylabel="Error (°)", title="Error at angles left out of the fit")
    curves = [
        (calibration.errors_before_deg, f"bare geometry, mean {calibration.before_deg:.2f}°"),
        (calibration.errors_after_deg, f"calibrated, mean {calibration.after_deg:.2f}°"),
    ]
    for (errors_deg, label), colour in zip(curves, SOURCE_COLOURS, strict=False):
        axes.plot(calibration.azimuths_deg, errors_deg, ".-", color=colour, label=label)
    axes.grid(alpha=0.3)
    axes.legend()
    save_figure(figure, path)
