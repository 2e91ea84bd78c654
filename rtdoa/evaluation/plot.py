"""Hits, misses and ghosts against time. Importing this loads matplotlib."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from rtdoa.evaluation.score import Score
from rtdoa.outputs.colours import SOURCE_COLOURS
from rtdoa.outputs.plots import save_figure


def plot_scores(scores: dict[str, Score], path: Path) -> None:
    figure = Figure((11, 0.5 + 3.2 * len(scores)), layout="constrained")
    for (title, score), (axes,) in zip(scores.items(), figure.subplots(len(scores), squeeze=False), strict=True):
        marks = [("found", score.hits, ".", 2), ("missed", score.misses, "|", 0), ("ghost", score.ghosts, "x", 3)]
        for label, points, marker, colour in marks:
            axes.plot(*np.reshape(points, (-1, 2)).T, marker, ms=5, color=SOURCE_COLOURS[colour], label=label)
        axes.set(xlabel="Time (s)", ylabel="Azimuth (°)", yticks=range(0, 361, 45), ylim=(0, 360), xlim=(0, None))
        axes.set_title(title, loc="left", parse_math=False)
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        axes.grid(alpha=0.3)
    save_figure(figure, path)
