"""A site's session: the site, its reports, and an ordinary session for each array that was on this machine."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import chain
from pathlib import Path

import msgspec

from rtdoa import storage
from rtdoa.arrays.files import ArrayFile
from rtdoa.arrays.stored import StoredArray
from rtdoa.errors import RtdoaError
from rtdoa.sessions.format import POSITIONS, SITE_HEADER, read_lines
from rtdoa.sessions.recording import site_session_of
from rtdoa.sites.nodes import is_plausible
from rtdoa.sites.report import SiteReport
from rtdoa.sites.site import Site, SiteFile, Station, load_site

FORMAT_VERSION = 1


class _Header(msgspec.Struct):
    started: str
    site: SiteFile
    arrays: list[StoredArray]  # whole, as their files may be gone by the time it is opened


def array_folder(folder: Path, index: int) -> Path:
    return folder / f"array-{index + 1}"


class SiteSessionWriter:
    def __init__(self, folder: Path, site: Site, tell: Callable[[str], None]) -> None:
        self._failed = False
        self._tell, file = tell, site.file
        storage.check_free(folder)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if file.picture and Path(file.picture).is_file():
                copy = shutil.copyfile(file.picture, folder / f"picture{Path(file.picture).suffix}")
                file = msgspec.structs.replace(file, picture=copy.name)
            started = datetime.now().astimezone().isoformat(timespec="milliseconds")
            header = _Header(started, file, [StoredArray.of(station.array) for station in site.stations])
            self._reports = (folder / POSITIONS).open("xb", buffering=0)
            storage.save(folder / SITE_HEADER, header, "site session", FORMAT_VERSION)
        except OSError as error:
            raise RtdoaError(f"Cannot record into {folder}: {error.strerror}.", "Choose another folder.") from None

    def add(self, report: SiteReport) -> None:
        try:
            if not self._failed:
                self._reports.write(storage.encode(report) + b"\n")
        except OSError as error:
            self._failed = True
            self._tell(f"Positions are no longer recorded: {error.strerror}. All before now is kept.")

    def close(self) -> None:
        with suppress(OSError):
            self._reports.close()


def site_at(path: Path, *, placed: bool = True) -> Site:
    """From a site file, or from a site's session or its header."""
    return stored_site(folder) if (folder := site_session_of(path)) else load_site(path, placed=placed)


def stored_site(folder: Path) -> Site:
    header = storage.load(folder / SITE_HEADER, _Header, "site session", FORMAT_VERSION)
    try:
        arrays, picture = [stored.array() for stored in header.arrays], header.site.picture
        stations = tuple(
            Station(entry, entry.label(number), array, ArrayFile.of(array))
            for number, (entry, array) in enumerate(zip(header.site.arrays, arrays, strict=True), 1)
        )
        site = Site(
            stations, msgspec.structs.replace(header.site, picture=picture and str(folder / Path(picture).name))
        )
    except (ValueError, RtdoaError) as error:
        raise RtdoaError(f"{folder / SITE_HEADER} is damaged: {error}") from None
    return site


def stored_reports(folder: Path, site: Site) -> Iterator[SiteReport]:
    """`site` may be another than the one that was stored, to place the same bearings anew."""
    time_s = 0.0
    for report in chain.from_iterable(read_lines(folder / POSITIONS, SiteReport)):
        if len(report.arrays) != len(site.stations):
            raise RtdoaError(f"{folder} holds {len(report.arrays)} arrays, but the site has {len(site.stations)}.")
        if report.time < time_s or not all(is_plausible(source) for each in report.arrays for source in each.sources):
            raise RtdoaError(f"{folder / POSITIONS} is damaged after {time_s:.1f} s.")
        time_s = report.time
        yield report
