"""Pictures, drawn without a window. Importing this loads matplotlib, which takes a while."""

from array import array
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from rtdoa import storage
from rtdoa.arrays.calibration import Calibration
from rtdoa.errors import RtdoaError
from rtdoa.outputs.colours import SOURCE_COLOURS, source_colour
from rtdoa.report import Report


def check_plot_path(path: Path) -> None:
    """Call before the work that a plot will show."""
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
    """Bearing against time, a panel for each recording."""

    def __init__(self) -> None:
        self._points: dict[str, array[float]] = {}
        self._ends_s: dict[str, float] = {}
        self._labels: dict[tuple[str, int], str] = {}

    def write(self, reports: Iterable[Report], title: str) -> None:
        points = self._points.setdefault(title, array("f"))
        for report in reports:
            self._ends_s[title] = report.time
            for source in report.sources:
                points.extend((report.time, source.azimuth, source.id))
                self._labels[title, source.id] = source.name or f"source {source.id}"

    def save(self, path: Path) -> None:
        figure = Figure((9, 0.5 + 3 * len(self._points)), layout="constrained")
        for index, (title, points) in enumerate(self._points.items(), 1):
            axes, rows = figure.add_subplot(len(self._points), 1, index), np.reshape(points, (-1, 3))
            ids = np.unique(rows[:, 2]).astype(int)
            for key in ids:
                axes.plot(*rows[rows[:, 2] == key, :2].T, ".", ms=4, color=source_colour(key))
            axes.set_title(title, loc="left", parse_math=False)
            axes.set(xlabel="Time (s)", ylabel="Azimuth (°)", yticks=range(0, 361, 45), ylim=(0, 360))
            axes.set_xlim(0, self._ends_s.get(title, 1))
            axes.grid(alpha=0.3)
            if 0 < len(ids) <= len(SOURCE_COLOURS):
                legend = axes.legend(
                    axes.lines, list(map(str, ids)), loc="upper left", bbox_to_anchor=(1, 1), frameon=False
                )
                for text, key in zip(legend.get_texts(), ids, strict=True):
                    text.set(text=self._labels[title, key], parse_math=False)
        save_figure(figure, path)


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
