"""`rtdoa survey`."""

import tempfile
from contextlib import closing, suppress
from itertools import zip_longest
from pathlib import Path
from typing import Annotated

import typer

from rtdoa import storage
from rtdoa.cli import options as o
from rtdoa.cli.terminal import progress_bar, results, say
from rtdoa.errors import RtdoaError
from rtdoa.sessions.recording import is_site_session
from rtdoa.sites.live import LiveSite
from rtdoa.sites.locating import surveyed
from rtdoa.sites.session import site_at
from rtdoa.sites.site import FEWEST_ARRAYS, Entry, Site, SiteFile, whole_paths
from rtdoa.sites.survey.procedure import check_survey
from rtdoa.sites.survey.walk import INSTRUCTIONS, LONGEST_S


@o.grouped
def survey(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE]...", help="The walk, from each array. [default: listen now]")
    ] = None,
    *,
    distance: Annotated[float, typer.Option(metavar="M", help="Between the first two arrays, seen from above.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The site file to write.")] = Path("site.toml"),
    array: Annotated[list[str] | None, typer.Option(help="One for all, or one for each in order.")] = None,
    device: Annotated[list[str] | None, typer.Option(help="Each array's input, in order.")] = None,
    site: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A draft, in place of --array and --device.")
    ] = None,
    mqtt: Annotated[str | None, typer.Option(metavar="[HOST:]PORT", help="The broker, for arrays elsewhere.")] = None,
    duration: Annotated[float, typer.Option(help="Seconds to listen for.", max=LONGEST_S)] = 30.0,
    stream: o.Stream,
) -> None:
    if files and is_site_session(files[0]) and not array:
        site = site or files[0]
    if bool(site) == bool(array) or (site and device):
        raise RtdoaError(
            "Which arrays are there?", "Give either --array, with --device for each, or a draft as --site."
        )
    if not files and stream != o.Stream():
        raise RtdoaError("A stream's format is given only with files.", "Live, each array's own file gives its rate.")
    draft = site_at(site, placed=False) if site else _draft(array or [], device or [], len(files or ()))
    check_survey(draft, distance)
    storage.check_free(out)
    with tempfile.TemporaryDirectory(prefix="rtdoa-") as folder:
        if not files:
            _listen(LiveSite(draft, broker=mqtt, record=Path(folder), duration_s=duration))
        found = surveyed(draft, files or [Path(folder)], distance, say, stream.pcm)
    doubts = f"{found.place_doubt_m:.2f} m and {found.turn_doubt_deg:.1f}°"
    found.site.save(out, f"Surveyed, to about {doubts}.")
    for station in found.site.stations:
        x_m, y_m, _ = station.at_m
        results().print(f"{station.name}: at {x_m:z.2f}, {y_m:z.2f} m, turned by {station.entry.turn:.1f}°")
    results().print(f"Each is right to about {doubts}. Saved as {out}", soft_wrap=True)


def _draft(arrays: list[str], devices: list[str], files: int) -> Site:
    count = max(len(arrays), len(devices), files)
    if count < FEWEST_ARRAYS or len(arrays) not in (1, count) or len(devices) not in (0, count):
        raise RtdoaError(
            f"There are {len(arrays)} of --array, {len(devices)} of --device and {files} recordings.",
            f"Give a recording or a device for each of {FEWEST_ARRAYS} or more arrays, and --array once or for each.",
        )
    entries = [Entry(array, device=device) for array, device in zip_longest(arrays * (count // len(arrays)), devices)]
    return Site.of(whole_paths(SiteFile(tuple(entries)), Path.cwd()))


def _listen(running: LiveSite) -> None:
    say(INSTRUCTIONS)
    with suppress(KeyboardInterrupt), closing(running.run(say, fused=False)) as reports:
        if next(reports, None):
            say(f"Start now. Listening for {running.duration_s:g} s.")
        with progress_bar() as progress:
            for report in reports:
                progress("Listening", round(report.time), round(running.duration_s or 0))
