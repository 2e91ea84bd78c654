"""The library's short cuts for sites."""

import logging
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rtdoa.features.bands import Band
from rtdoa.settings import Mode, Only
from rtdoa.sites.live import LiveSite
from rtdoa.sites.locating import located, surveyed
from rtdoa.sites.report import SiteReport
from rtdoa.sites.session import site_at
from rtdoa.sites.site import Site
from rtdoa.threads import on_one_thread

if TYPE_CHECKING:
    from rtdoa.sites.survey.procedure import Survey

SiteChoice = Site | Path | str
Recordings = Sequence[Path | str] | Path | str
_LOG = logging.getLogger("rtdoa")


def locate_site(
    site: SiteChoice,
    recordings: Recordings,
    *,
    mode: Mode | None = None,
    sensitivity: float | None = None,
    band_hz: Band = None,
    only: Only | None = None,
) -> Iterator[SiteReport]:
    """Reports from a file or a session for each array, in order, or from a site's session."""
    settings = _given(mode=mode, sensitivity=sensitivity, band_hz=band_hz, only=only)
    return on_one_thread(located(_site(site), _paths(recordings), settings, _LOG.warning))


def listen_site(
    site: SiteChoice,
    *,
    mqtt: str | int | None = None,
    duration_s: float | None = None,
    mode: Mode | None = None,
    sensitivity: float | None = None,
    band_hz: Band = None,
    only: Only | None = None,
) -> Generator[SiteReport]:
    """Reports as they happen. `mqtt` is the broker, for arrays elsewhere. A slow loop skips what it missed."""
    settings = _given(mode=mode, sensitivity=sensitivity, band_hz=band_hz, only=only)
    return LiveSite(_site(site), settings, str(mqtt) if mqtt else None, duration_s=duration_s).run(_LOG.warning)


def survey_site(draft: SiteChoice, recordings: Recordings, distance_m: float) -> "Survey":  # noqa: UP037 - for inspect
    """What `rtdoa survey` finds. `distance_m` is between the first two arrays."""
    return surveyed(_site(draft, placed=False), _paths(recordings), distance_m, _LOG.warning)


def _site(choice: SiteChoice, *, placed: bool = True) -> Site:
    return choice if isinstance(choice, Site) else site_at(Path(choice).expanduser(), placed=placed)


def _paths(choice: Recordings) -> list[Path]:
    return list(map(Path, [choice] if isinstance(choice, str | Path) else choice))


def _given(**settings: object) -> dict[str, object]:
    return {name: value for name, value in settings.items() if value is not None}
