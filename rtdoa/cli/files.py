"""`rtdoa locate`, `rtdoa replay` and `rtdoa separate`."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from rtdoa.arrays.files import load_array
from rtdoa.cli import options as o
from rtdoa.cli.screen import gui
from rtdoa.cli.terminal import progress_bar, results, say
from rtdoa.engine.replay import Player
from rtdoa.errors import RtdoaError
from rtdoa.outputs.lines import CsvWriter, JsonWriter
from rtdoa.outputs.summary import Summary
from rtdoa.report import Report
from rtdoa.sessions.export import export_sources
from rtdoa.sessions.recording import Recording, is_session

PathArgument = Annotated[Path, typer.Argument(metavar="DIR", help="A session, or an audio file with --array.")]
StackOption = Annotated[bool, typer.Option("--stack", help="Join the files' channels into one recording.")]
MAX_PLOTTED = 40


def locate(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Audio files or sessions.")],
    array: o.ArrayOption = None,
    as_json: o.JsonOption = False,
    as_csv: o.CsvOption = False,
    plot: Annotated[Path | None, typer.Option(metavar="PNG", help="Also draw bearing against time.")] = None,
    stack: StackOption = False,
    mode: o.ModeOption = None,
    sensitivity: o.SensitivityOption = None,
    band: o.BandOption = None,
    calibration: o.CalibrationOption = None,
    mounting: o.MountingOption = None,
    turn: o.TurnOption = None,
    model: o.ModelOption = None,
) -> None:
    """Find the sources in recordings, at full speed."""
    choices = o.Choices(mode, sensitivity, band, calibration, mounting, turn, model)
    recordings = _open([files] if stack else [[file] for file in files], array, choices)
    writer = _writer(as_json, as_csv, with_file=len(recordings) > 1)
    picture = None
    if plot:
        if len(recordings) > MAX_PLOTTED or not plot.parent.is_dir():
            raise RtdoaError(
                f"--plot takes a file in a folder that exists, and draws {MAX_PLOTTED} recordings at most."
            )
        from rtdoa.outputs.plots import BearingPlot

        picture = BearingPlot()
    for recording in recordings:
        name, summary = str(recording.path), Summary()
        try:
            for reports in _analysed(recording, shown=not (writer and sys.stdout.isatty())):
                if writer:
                    writer.write(reports, name if len(recordings) > 1 else None)
                else:
                    summary.write(reports)
                if picture:
                    picture.write(reports, name)
        finally:  # a damaged file still shows what came before the damage
            if not writer and summary.started:
                results.print(summary.table(name))
    if picture and plot:
        picture.save(plot)


def replay(
    path: PathArgument,
    as_json: o.JsonOption = False,
    as_csv: o.CsvOption = False,
    reanalyse: Annotated[
        bool, typer.Option("--reanalyse", "--reanalyze", help="Analyse the audio again; any setting below implies it.")
    ] = False,
    array: o.ArrayOption = None,
    mode: o.ModeOption = None,
    sensitivity: o.SensitivityOption = None,
    band: o.BandOption = None,
    calibration: o.CalibrationOption = None,
    mounting: o.MountingOption = None,
    turn: o.TurnOption = None,
) -> None:
    """Open a session in the window or, with --json or --csv, print its reports."""
    choices = o.Choices(mode, sensitivity, band, calibration, mounting, turn)
    (recording,) = _open([[path]], array, choices)
    reanalyse = reanalyse or array is not None or choices != o.Choices()
    if writer := _writer(as_json, as_csv, with_file=False):
        for reports in _analysed(recording, shown=not sys.stdout.isatty()) if reanalyse else [_stored(recording)]:
            writer.write(reports)
    else:
        gui().show(Player(recording, reanalyse=reanalyse))


def separate(
    path: PathArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the sources' files.")],
    array: o.ArrayOption = None,
    mode: o.ModeOption = None,
    sensitivity: o.SensitivityOption = None,
    calibration: o.CalibrationOption = None,
) -> None:
    """Write one audio file for each source, through the beamformer."""
    choices = o.Choices(mode, sensitivity, calibration=calibration)
    (recording,) = _open([[path]], array, choices)
    anew = array is not None or choices != o.Choices()
    reports = [report for batch in _analysed(recording) for report in batch] if anew else _stored(recording)
    with progress_bar() as progress:
        written = export_sources(recording, reports, out, lambda done, total: progress("Separating", done, total))
    results.print("\n".join(map(str, written)) or "No source sounded for long enough to be written.", soft_wrap=True)


def _open(groups: list[list[Path]], array: str | None, choices: o.Choices) -> list[Recording]:
    """All of them before any is analysed, so that a mistake in the last name does not wait an hour to show."""
    setup = choices.setup(load_array(array), None) if array else None
    recordings = []
    for paths in groups:
        if len(paths) == 1 and (is_session(paths[0]) or (paths[0].is_dir() and setup is None)):
            session = Recording.of_session(paths[0])
            if setup is not None:
                session = session.changed(array=setup.array, calibration=setup.calibration)
            changes = choices.changes(session.setup_at(0).array, session.device)
            recordings.append(session.changed(**changes))
            if session.ending:
                say(f"{session.path} ends early: {session.ending}.")
        elif setup is not None:
            recordings.append(Recording.of_files(paths, setup))
        elif not paths[0].exists():
            raise RtdoaError(f"{paths[0]} does not exist.")
        else:
            raise RtdoaError(
                f"Which array recorded {paths[0]}? Give --array a preset (see `rtdoa arrays`) or an array file."
            )
    return recordings


def _writer(as_json: bool, as_csv: bool, *, with_file: bool) -> JsonWriter | CsvWriter | None:
    if as_json and as_csv:
        raise RtdoaError("Choose one of --json and --csv.")
    return JsonWriter(sys.stdout) if as_json else CsvWriter(sys.stdout, with_file) if as_csv else None


def _stored(recording: Recording) -> list[Report]:
    return [line.report() for line in recording.stored_reports()]


def _analysed(recording: Recording, *, shown: bool = True) -> Iterable[list[Report]]:
    with progress_bar(shown=shown) as progress:
        for reports in recording.analyse():
            if reports:
                progress(recording.path.name, round(reports[-1].time * recording.rate_hz), recording.samples)
            yield reports
