"""`rtdoa locate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rtdoa.audio.pipe import STANDARD_INPUT
from rtdoa.cli import options as o
from rtdoa.cli.aiming import HeadingOption, headed
from rtdoa.cli.recordings import RecordingOpener, followed
from rtdoa.cli.terminal import results, say
from rtdoa.errors import RtdoaError
from rtdoa.outputs.lines import Writer
from rtdoa.outputs.summary import Summary
from rtdoa.sessions.batch import analyses
from rtdoa.sessions.recording import Analysis, Recording, is_site_session

if TYPE_CHECKING:
    from rtdoa.outputs.plots import BearingPlot


@o.grouped
def locate(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Audio files, sessions, or - for a pipe.")],
    *,
    array: o.ArrayOption = None,
    site: o.SiteOption = None,
    printing: o.Printing,
    plot: Annotated[
        Path | None, typer.Option(metavar="PNG", help="Also draw bearing against time, and the map; or the floor plan.")
    ] = None,
    stack: o.StackOption = False,
    choices: o.Choices,
    stream: o.Stream,
    heading: HeadingOption = None,
) -> None:
    if site := site or (files[0] if is_site_session(files[0]) else None):
        from rtdoa.cli import sites

        sites.refuse_options(printing, choices, array=array, stack=stack, heading=heading)
        sites.locate(site, files, printing, plot, choices, stream)
        return
    if STANDARD_INPUT in files and len(files) > 1:
        raise RtdoaError("Standard input cannot be read together with files.")
    groups = [files] if stack else [[file] for file in files]
    picture, opener = _picture(plot, len(groups)) if plot else None, RecordingOpener(array, choices, stream)
    recordings, failures = [], []
    for paths in groups:  # all before any is analysed, so that a mistake in the last name shows at once
        try:
            recordings.append(headed(opener(paths), heading))
        except RtdoaError as error:
            failures.append(error)
    if not recordings:  # most likely for one reason
        raise RtdoaError(f"{failures[0]}{' The other files failed too.' * (len(groups) > 1)}")
    for failure in failures:
        say(f"rtdoa: {failure}")
    writer = printing.writer(recordings[0].path, with_file=len(groups) > 1)
    with analyses(recordings, with_maps=picture is not None) as ready:
        for recording, analysis in zip(recordings, ready, strict=True):
            try:
                _show(recording, analysis, writer, picture, named=len(groups) > 1)
            except RtdoaError as error:
                failures.append(error)
                say(f"rtdoa: {error}")
    if picture and plot:
        picture.save(plot)
    if failures:
        if len(groups) > 1:
            say(f"rtdoa: {len(failures)} of {len(groups)} files failed.")
        raise typer.Exit(1)


def _picture(path: Path, count: int) -> BearingPlot:
    from rtdoa.outputs.plots import BearingPlot, check_plot_path

    check_plot_path(path, count)
    return BearingPlot()


def _show(
    recording: Recording,
    analysis: Analysis,
    writer: Writer | None,
    picture: BearingPlot | None,
    *,
    named: bool,
) -> None:
    name, summary = str(recording.path), Summary()
    try:
        for reports in followed(recording, analysis, printed=writer is not None):
            if writer:
                writer.write(reports, name if named else None)
            else:
                summary.write(reports)
            if picture:
                picture.write(reports, name, recording.setup_at(0).array)
    finally:  # a damaged file still shows what came before the damage
        if writer:
            writer.finish()
        if summary.started:
            results().print(summary.table(name))
