"""`rtdoa replay` and `rtdoa separate`."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from rtdoa.audio.pipe import STANDARD_INPUT
from rtdoa.cli import options as o
from rtdoa.cli.aiming import DirectionOption, HeadingOption, headed, parse_direction
from rtdoa.cli.display import gui
from rtdoa.cli.recordings import RecordingOpener, followed
from rtdoa.cli.sending import Sending
from rtdoa.cli.terminal import progress_bar, results, say
from rtdoa.engine.history import History
from rtdoa.engine.replay import Player
from rtdoa.errors import RtdoaError
from rtdoa.outputs.outlet import Outlet
from rtdoa.report import Report
from rtdoa.sessions.export import INDEX, export_direction, export_sources
from rtdoa.sessions.recording import Recording, is_site_session
from rtdoa.video.frames import VideoTrack

PathArgument = Annotated[Path, typer.Argument(metavar="DIR", help="A session, or an audio file with --array.")]


@o.grouped
def replay(
    path: PathArgument,
    *,
    printing: o.Printing,
    reanalyse: Annotated[
        bool, typer.Option("--reanalyse", "--reanalyze", help="Analyse the audio again; any setting below implies it.")
    ] = False,
    video: Annotated[Path | None, typer.Option(metavar="FILE", help="A video to show. [default: its own]")] = None,
    export: Annotated[Path | None, typer.Option(metavar="MP4", help="Write the video, or the map, with sound.")] = None,
    level: Annotated[bool, typer.Option("--level", help="Export the level in dB, not the probability.")] = False,
    array: o.ArrayOption = None,
    choices: o.Choices,
    heading: HeadingOption = None,
    stream: o.Stream,
    sending: Sending,
) -> None:
    if is_site_session(path):
        from rtdoa.cli import sites

        if reanalyse or choices != o.Choices() or sending != Sending():
            raise RtdoaError(
                "A site's session is replayed as it was.", f"For more, use: rtdoa locate --site FILE {path}"
            )
        sites.refuse_options(printing, stream, array=array, video=video, export=export, heading=heading)
        sites.replay(path, printing)
        return
    if export and (printing or sending != Sending(headless=sending.headless)):
        raise RtdoaError("--export writes only the video.", "Run replay again to print or send the reports.")
    app = None if printing or sending.headless or export else gui()
    recording, anew = _open(path, array, choices, stream, heading)
    if export:
        _export(recording, reanalyse or anew, recording.video(video), export, level=level)
        return
    with sending.outlets() as outlets:
        if app:
            with closing(Player(recording, reanalyse=reanalyse or anew)) as player:
                if video:
                    player.use_video(video)
                app.show(player, outlets=outlets)
            return
        if not (printing or outlets):
            raise RtdoaError(
                "With --headless, say where reports go: --json, --csv, --osc, --mqtt, --websocket or --odas-tracked."
            )
        batches, writer = _batches(recording, reanalyse or anew, printed=bool(printing)), printing.writer(path)
        for reports in _sent(batches, outlets) if outlets else batches:
            if writer:
                writer.write(reports)


@o.grouped
def separate(
    path: PathArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the sources' files.")],
    *,
    direction: DirectionOption = None,
    array: o.ArrayOption = None,
    choices: o.Choices,
    heading: HeadingOption = None,
    stream: o.Stream,
) -> None:
    fixed = parse_direction(direction) if direction else None
    recording, _ = _open(path, array, choices, stream, heading)
    # Analysed anew, to number the sources as `locate` does: stored ids may count from before the recording began.
    reports = chain.from_iterable(followed(recording, recording.analyse, printed=False))
    with progress_bar() as progress:
        shown = partial(progress, "Separating")
        if fixed:
            written = [export_direction(recording, reports, fixed, out, shown)]
        elif written := export_sources(recording, reports, out, shown):
            say(f"Each turn has a clip, listed in {out / INDEX}.")
    results().print("\n".join(map(str, written)) or "No source sounded for long enough to be written.", soft_wrap=True)


def _export(recording: Recording, anew: bool, video: VideoTrack | None, path: Path, *, level: bool) -> None:
    gui(needs_display=False).start_offscreen()
    from rtdoa.gui.video_export import check_video_path, export_video

    check_video_path(path)
    history = History()
    for reports in _batches(recording, anew, printed=False):
        history.add(reports)
    with progress_bar() as progress:
        export_video(recording, history, video, path, partial(progress, "Writing the video"), level=level)
    results().print(str(path), soft_wrap=True)


def _open(
    path: Path, array: str | None, choices: o.Choices, stream: o.Stream, heading: Path | None
) -> tuple[Recording, bool]:
    """The recording, and whether any option calls for a new analysis."""
    if path == STANDARD_INPUT:
        raise RtdoaError("This command needs a file that it can go back in. `rtdoa locate -` reads a pipe.")
    recording = headed(RecordingOpener(array, choices, stream)([path]), heading)
    return recording, bool(array or heading) or choices != o.Choices()


def _batches(recording: Recording, anew: bool, *, printed: bool) -> Iterator[list[Report]]:
    return followed(recording, recording.analyse, printed=printed) if anew else recording.reports()


def _sent(batches: Iterable[list[Report]], outlets: Sequence[Outlet]) -> Iterator[list[Report]]:
    """Once every consumer is there, and at the pace of the recording, as they expect of a live source."""
    for outlet in outlets:
        if not outlet.connected:
            say(f"Waiting for the other end: {outlet.name}.")
        while not (outlet.connected or outlet.ended):
            time.sleep(0.05)
    started_s = time.monotonic()
    for report in chain.from_iterable(batches):
        time.sleep(max(0, started_s + report.time - time.monotonic()))
        for outlet in outlets:
            outlet.put([report])
        yield [report]
