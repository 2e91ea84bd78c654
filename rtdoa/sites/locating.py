"""A site's reports, and its survey, from whatever was recorded: a file for each array, or a site's session."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rtdoa.audio.pcm import Pcm
from rtdoa.errors import RtdoaError
from rtdoa.sessions.recording import is_session, is_site_session
from rtdoa.sites.fuser import Fuser
from rtdoa.sites.recordings import Heard, PcmOf, Tell, find_clocks, heard_in, open_recordings
from rtdoa.sites.report import SiteReport
from rtdoa.sites.session import array_folder, stored_reports
from rtdoa.sites.site import Site

if TYPE_CHECKING:
    from rtdoa.sites.survey.procedure import Survey


def located(
    site: Site, paths: Sequence[Path], settings: dict[str, Any], tell: Tell, pcm: PcmOf = Pcm.of
) -> Iterator[SiteReport]:
    """`settings` are fields of `Setup`, for every array."""
    if (audio := _audio(site, paths, settings)) is None:
        heard, in_step = _stored(paths[0], site), False
    else:
        recordings = open_recordings(site, audio, settings, pcm)
        clocks = find_clocks(site, recordings, tell)
        heard, in_step = heard_in(recordings, clocks, tell), all(clock.by_sound for clock in clocks)
    fuser = Fuser(site, in_step=in_step)
    return (fuser.fuse(*each) for each in heard)


def surveyed(draft: Site, paths: Sequence[Path], distance_m: float, tell: Tell, pcm: PcmOf = Pcm.of) -> Survey:
    from rtdoa.sites.survey.procedure import survey_bearings, survey_recordings  # late, as it loads SciPy

    if (audio := _audio(draft, paths, {})) is None:
        return survey_bearings(draft, _stored(paths[0], draft), distance_m)
    return survey_recordings(draft, open_recordings(draft, audio, {}, pcm), distance_m, tell)


def _audio(site: Site, paths: Sequence[Path], settings: dict[str, Any]) -> Sequence[Path] | None:
    """None for a site's session that has only the bearings of some arrays."""
    if len(paths) != 1 or not is_site_session(paths[0]):
        return paths
    folders = [array_folder(paths[0], index) for index in range(len(site.stations) + 1)]
    if list(map(is_session, folders)) == [True] * len(site.stations) + [False]:
        return folders[:-1]
    if settings:
        raise RtdoaError(f"{paths[0]} lacks some arrays' audio, so their bearings cannot be made anew.")
    return None


def _stored(folder: Path, site: Site) -> Iterator[Heard]:
    return ((report.time, report.arrays) for report in stored_reports(folder, site))
