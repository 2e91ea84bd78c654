"""What `--site` does in `locate`, `live`, `demo` and `replay`."""

import sys
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

from rtdoa.cli import options as o
from rtdoa.cli.display import gui
from rtdoa.cli.sending import Sending
from rtdoa.cli.terminal import results, say
from rtdoa.errors import RtdoaError
from rtdoa.sites import lines
from rtdoa.sites.live import LiveSite
from rtdoa.sites.locating import located
from rtdoa.sites.report import SiteReport
from rtdoa.sites.scenes import demo_scene
from rtdoa.sites.session import site_at, stored_reports, stored_site
from rtdoa.sites.site import Site, load_site

FOR_ALL = ("mode", "sensitivity", "band", "only", "model", "as_json", "as_csv", "headless", "mqtt", "mqtt_topic")


def refuse_options(*groups: Any, **others: object) -> None:
    """Those that are of one array, or that have no form for positions."""
    given = {field.name: getattr(group, field.name) for group in groups for field in fields(group)} | others
    for name, value in given.items():
        if name not in FOR_ALL and value is not None and value is not False:
            raise RtdoaError(
                f"--{name.removeprefix('as_').replace('_', '-')} cannot be used with a site.",
                "What is said of one array goes in the site file. Positions come as --json, --csv or --mqtt.",
            )


def locate(
    path: Path, files: list[Path], printing: o.Printing, plot: Path | None, choices: o.Choices, stream: o.Stream
) -> None:
    site, trails = site_at(path), lines.Trails()
    if plot:
        from rtdoa.outputs.plots import check_plot_path

        check_plot_path(plot)
    reports = located(site, files, _settings(site, choices), say, stream.pcm)
    _tell_order(site, files)
    _print(site, reports if printing and not plot else trails.following(reports), printing)
    if not printing:
        results().print(trails.table())
    if plot:
        from rtdoa.sites.plot import plot_site

        plot_site(site, trails, plot)


def _tell_order(site: Site, files: list[Path]) -> None:
    """Files in another order would still give positions."""
    if len(files) == len(site.stations):
        say(", ".join(f"{s.name} is {file}" for s, file in zip(site.stations, files, strict=True)) + ".")


def live(
    path: Path | None,
    duration_s: float | None,
    record: Path | None,
    printing: o.Printing,
    choices: o.Choices,
    sending: Sending,
) -> None:
    """No path means the demo's site."""
    scene = None if path else demo_scene()
    site = scene.site if scene else load_site(path or "")
    running = LiveSite(site, _settings(site, choices), sending.mqtt, sending.mqtt_topic, record, duration_s, scene)
    if printing or sending.headless:
        with suppress(KeyboardInterrupt), closing(running.run(say)) as reports:
            _print(site, reports, printing)
    else:
        gui().show_site(running)


def replay(folder: Path, printing: o.Printing) -> None:
    site = stored_site(folder)
    if printing:
        _print(site, stored_reports(folder, site), printing)
    else:
        gui().show_site(folder)


def _settings(site: Site, choices: o.Choices) -> dict[str, Any]:
    return choices.changes(site.stations[0].array, None)


def _print(site: Site, reports: Iterable[SiteReport], printing: o.Printing) -> None:
    if printing.as_json:
        lines.write_json(sys.stdout, site, reports)
    elif printing.as_csv:
        lines.write_csv(sys.stdout, reports)
    else:
        for _ in reports:
            pass
