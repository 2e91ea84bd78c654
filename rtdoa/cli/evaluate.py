"""`rtdoa evaluate`."""

from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from rtdoa import storage
from rtdoa.cli import options as o
from rtdoa.cli.aiming import HeadingOption, headed
from rtdoa.cli.recordings import RecordingOpener, followed
from rtdoa.cli.terminal import results
from rtdoa.errors import RtdoaError
from rtdoa.evaluation.labels import labels_beside, read_labels
from rtdoa.evaluation.score import TOLERANCE_DEG, Score, score
from rtdoa.sessions.batch import analyses

HEADINGS = ("Recording", "Error", "Missed (%)", "Ghosts (%)", "Mean miss (°)", "Id switches")


@o.grouped
def evaluate(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Audio files or sessions.")],
    *,
    array: o.ArrayOption = None,
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For all of them. [default: the .csv or .json beside each]")
    ] = None,
    tolerance: Annotated[float, typer.Option(help="Degrees within which a source is found.")] = TOLERANCE_DEG,
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each, and one for all.")] = False,
    plot: Annotated[Path | None, typer.Option(metavar="PNG", help="Also draw hits, misses and ghosts.")] = None,
    choices: o.Choices,
    stream: o.Stream,
    heading: HeadingOption = None,
) -> None:
    if not 0 < tolerance <= 180:
        raise RtdoaError(f"The tolerance is above 0 and up to 180 degrees, not {tolerance:g}.")
    if plot:
        from rtdoa.outputs.plots import check_plot_path

        check_plot_path(plot, len(files))
    opener = RecordingOpener(array, choices, stream)
    recordings = [headed(opener([file]), heading) for file in files]
    truths, scores = [read_labels(labels or labels_beside(file)) for file in files], dict[str, Score]()
    for recording, truth in zip(recordings, truths, strict=True):
        end_s = recording.samples / recording.rate_hz
        if late := [stretch for stretch in truth if stretch.start_s > end_s]:
            raise RtdoaError(
                f"{recording.path} ends at {end_s:.1f} s, but a label starts at {late[0].start_s:g}.",
                "Times are in seconds.",
            )
    with analyses(recordings) as ready:
        for recording, analysis, truth in zip(recordings, ready, truths, strict=True):
            reports = chain.from_iterable(followed(recording, analysis, printed=False))
            scores[str(recording.path)] = score(reports, truth, recording.setup_at(0).array.coverage, tolerance)
    rows: list[tuple[str | None, Score]] = [
        *scores.items(),
        *[(None, sum(scores.values(), Score()))] * (len(scores) > 1),
    ]
    if as_json:
        print("\n".join(storage.encode({"file": name} | each.figures).decode() for name, each in rows))
    else:
        _print_table(rows)
    if plot:
        from rtdoa.evaluation.plot import plot_scores

        plot_scores(scores, plot)


def _print_table(rows: list[tuple[str | None, Score]]) -> None:
    from rich.table import Table

    table = Table(box=None)
    for heading in HEADINGS:
        table.add_column(heading, justify="left" if heading == HEADINGS[0] else "right")
    for name, each in rows:
        *figures, switches = each.figures.values()
        table.add_row(name or "All", *("" if value is None else f"{value:.1f}" for value in figures), str(switches))
    results().print(table)
