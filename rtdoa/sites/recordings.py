"""What a site's arrays heard, from one recording for each, on the first one's clock."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any

from rtdoa.arrays.calibration import choose_calibration
from rtdoa.arrays.files import Hardware
from rtdoa.audio.pcm import Pcm
from rtdoa.audio.pipe import STANDARD_INPUT
from rtdoa.dsp.frames import STEP_S
from rtdoa.errors import RtdoaError
from rtdoa.report import Report
from rtdoa.sessions.recording import Recording, is_session
from rtdoa.settings import Setup
from rtdoa.sites.clocks import TOGETHER_S, Clock, find_clock, onsets
from rtdoa.sites.report import Hearing
from rtdoa.sites.site import Site, Station

PcmOf = Callable[[Hardware], Pcm]
Tell = Callable[[str], None]
Heard = tuple[float, list[Hearing]]  # a time, and each array's part


def open_recordings(
    site: Site, paths: Sequence[Path], settings: dict[str, Any], pcm: PcmOf = Pcm.of
) -> list[Recording]:
    """Audio files or sessions. `settings` are fields of `Setup`, for all of them."""
    if len(paths) != len(site.stations):
        raise RtdoaError(
            f"The site has {len(site.stations)} arrays, but {len(paths)} {'was' if len(paths) == 1 else 'were'} given.",
            "Give one recording for each, in the site file's order.",
        )
    if STANDARD_INPUT in paths:
        raise RtdoaError("A site's recordings are read twice, to set their clocks, so none can be a pipe.")
    if len({path.resolve() for path in paths}) < len(paths):
        raise RtdoaError("One recording is given twice.", "Give each array its own, in the site file's order.")
    return [_open(site, station, path, settings, pcm) for station, path in zip(site.stations, paths, strict=True)]


def _open(site: Site, station: Station, path: Path, settings: dict[str, Any], pcm: PcmOf) -> Recording:
    ignore = (*station.entry.ignore, *station.file.ignored(station.array))
    chosen: dict[str, Any] = settings | {"array": station.array, "ignore": ignore}
    if station.entry.calibration or not is_session(path):  # or else a session keeps the one that it was made with
        chosen["calibration"] = choose_calibration(site.calibration_of(station), station.array, None)
    if is_session(path):
        return Recording.of_session(path).changed(**chosen)
    return Recording.of_files([path], Setup(**chosen), pcm(station.file.device))


def heard_in(recordings: Sequence[Recording], clocks: Sequence[Clock], tell: Tell) -> Iterator[Heard]:
    """Until the last of them ends."""
    readers = [_Reader(recording, clock, tell) for recording, clock in zip(recordings, clocks, strict=True)]
    end_s = max(clock.reference_s(r.samples / r.rate_hz) for r, clock in zip(recordings, clocks, strict=True))
    for step in range(1, int(end_s / STEP_S + 1e-6) + 1):
        yield step * STEP_S, [reader.at(step * STEP_S) for reader in readers]
    for reader in readers:
        reader.at(float("inf"))  # a truncated file is told of at its end


def find_clocks(site: Site, recordings: Sequence[Recording], tell: Tell) -> list[Clock]:
    """Against the first array in the same room, as no other hears the same sound."""
    rises, rooms, clocks = list(map(onsets, recordings)), [station.entry.room for station in site.stations], []
    for index, recording in enumerate(recordings):
        first = rooms.index(rooms[index])
        clock, against = Clock() if first == index else find_clock(rises[first], rises[index]), recordings[first].path
        if clock is None:
            later_s = _started_later_s(recordings[first], recording)
            clock = Clock(later_s * (abs(later_s) < recording.samples / recording.rate_hz), by_sound=False)
            how = "when they say that they did" if clock.offset_s else "together"
            tell(f"{recording.path} shares no clear onsets with {against}, so they are taken to start {how}.")
        elif abs(clock.offset_s) > TOGETHER_S:
            when = f"{abs(clock.offset_s):.2f} s {'before' if clock.offset_s > 0 else 'after'}"
            tell(f"By its sound, {recording.path} starts {when} {against}.")
        clocks.append(clock)
    return clocks


def _started_later_s(one: Recording, other: Recording) -> float:
    """Only sessions say when they started."""
    with suppress(ValueError, TypeError):
        if one.header and other.header:
            return (
                datetime.fromisoformat(one.header.started) - datetime.fromisoformat(other.header.started)
            ).total_seconds()
    return 0.0


class _Reader:
    def __init__(self, recording: Recording, clock: Clock, tell: Tell) -> None:
        self._reports = chain.from_iterable(recording.localize(lambda remark: tell(f"{recording.path}: {remark}")))
        self._clock, self._next = clock, next(self._reports, None)
        self._last: Report | None = None

    def at(self, time_s: float) -> Hearing:
        while self._next and self._clock.reference_s(self._next.time) <= time_s + STEP_S / 2:
            self._last, self._next = self._next, next(self._reports, None)
        if self._last is None:
            return Hearing("waiting", [])
        is_recent = time_s - self._clock.reference_s(self._last.time) < 2 * STEP_S
        return Hearing("ok", self._last.sources) if is_recent else Hearing("silent", [])
