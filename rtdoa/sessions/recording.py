"""A session or a plain audio file, on one timeline that counts lost samples too."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from rtdoa import storage
from rtdoa.audio.files import AudioFile
from rtdoa.audio.pcm import Pcm
from rtdoa.audio.pipe import open_audio
from rtdoa.errors import RtdoaError
from rtdoa.estimators.models import open_live
from rtdoa.health.findings import CHECK_LAYOUT, SILENT
from rtdoa.imaging.camera_pose import CameraPose, kept_pose_path
from rtdoa.localizer import Heading, Localizer
from rtdoa.report import Report
from rtdoa.sessions import format
from rtdoa.sessions.format import Change, End, Gap, Header, Marker, StoredReport
from rtdoa.sessions.notes import read_notes
from rtdoa.sessions.renumbering import Renumbering
from rtdoa.sessions.talkers import Talkers
from rtdoa.settings import Setup
from rtdoa.video.frames import VIDEO_SUFFIXES, VideoTrack

Analysis = Callable[[Callable[[str], None]], Iterator[list[Report]]]  # as `Recording.analyse`


@dataclass(frozen=True)
class Recording:
    path: Path
    audio: AudioFile
    changes: list[Change]  # the first is at sample 0
    gaps: list[Gap] = field(default_factory=list)
    markers: list[Marker] = field(default_factory=list)
    header: Header | None = None  # None for a plain file
    ending: str = ""  # why the recording ended, unless the user simply stopped it
    lost_networks: tuple[str, ...] = ()  # why each that the session names cannot be used
    heading: Heading | None = None  # in place of those that a session stored. It must pickle, for `batch`
    talkers: Talkers = field(default_factory=Talkers)
    stored_changes: list[Change] = field(default_factory=list)  # which made the stored reports

    @classmethod
    def of_files(cls, paths: Sequence[Path], setup: Setup, pcm: Pcm | None = None) -> Recording:
        audio = open_audio(paths, pcm or Pcm())
        try:
            setup.check_input(audio.channels, audio.rate_hz)
        except RtdoaError as error:
            hint = " To join mono files into one recording, add --stack." * (audio.channels == 1)
            raise RtdoaError(f"{paths[0] if len(paths) == 1 else 'The stacked files'}: {error}{hint}") from None
        return cls(paths[0], audio, [Change(0, setup)])

    @classmethod
    def of_session(cls, folder: Path) -> Recording:
        if is_site_session(folder):
            raise RtdoaError(f"{folder} is a site's session.", "Name the folder of one of its arrays, such as array-1.")
        if not is_session(folder):
            raise RtdoaError(f"{folder} is not a session: it has no {format.HEADER}.")
        header = storage.load(folder / format.HEADER, Header, "session", format.FORMAT_VERSION)
        events = format.read_events(folder / format.EVENTS)
        changes = [event for event in events if isinstance(event, Change)]
        if not changes or changes[0].sample:
            raise RtdoaError(f"{folder / format.EVENTS} names no array. The audio beside it opens as a plain file.")
        audio, gaps = AudioFile([folder / format.AUDIO]), [event for event in events if isinstance(event, Gap)]
        if any(a.sample > b.sample for a, b in pairwise(changes)) or any(
            a.sample + a.lost > b.sample for a, b in pairwise(gaps)
        ):
            raise RtdoaError(f"{folder / format.EVENTS} is out of order. The audio beside it opens as a plain file.")
        for change in changes:
            change.setup.check_input(audio.channels, audio.rate_hz)
        end = next((event for event in events if isinstance(event, End)), End(0, "it was cut off, or is still running"))
        short = audio.frames + sum(gap.lost for gap in gaps) < end.sample
        notes = read_notes(folder)
        markers = [event for event in events if isinstance(event, Marker)] + notes.markers
        ending = f"its {format.AUDIO} is truncated" if short else end.reason
        lost = {model: why for model in {change.setup.model for change in changes} if (why := _unusable(model))}
        changes = [Change(at, replace(setup, model=None) if setup.model in lost else setup) for at, setup in changes]
        session = cls(folder, audio, changes, gaps, markers, header, ending, tuple(lost.values()))
        return replace(session, talkers=notes.talkers, stored_changes=changes)

    @property
    def rate_hz(self) -> int:
        return self.audio.rate_hz

    @property
    def device(self) -> str | None:
        return self.header.device if self.header else None

    @property
    def samples(self) -> int:
        return self.audio.frames + sum(gap.lost for gap in self.gaps)

    def setup_at(self, sample: int) -> Setup:
        return [change.setup for change in self.changes if change.sample <= max(0, sample)][-1]

    def setup_at_time(self, time_s: float) -> Setup:
        return self.setup_at(round(time_s * self.rate_hz))

    def changed(self, **settings: Any) -> Recording:
        """The same audio, with these fields of the set-up replaced throughout. Nothing on disk changes."""
        changes = [Change(change.sample, replace(change.setup, **settings)) for change in self.changes]
        for change in changes:
            change.setup.check_input(self.audio.channels, self.rate_hz)
        return replace(self, changes=changes, lost_networks=() if "model" in settings else self.lost_networks)

    def video(self, chosen: Path | None = None) -> VideoTrack | None:
        """Unless one is chosen: a session's own, or else a video of this file's name, as the file itself may be."""
        if chosen and chosen.resolve() != (self.path / format.VIDEO).resolve():
            return VideoTrack(chosen)
        named = (self.path.with_suffix(s) for suffix in VIDEO_SUFFIXES for s in (suffix, suffix.upper()))
        for path in [self.path / format.VIDEO] if self.header else [self.path, *named]:
            if path.suffix.lower() in VIDEO_SUFFIXES and path.is_file():
                from rtdoa.video.files import has_picture  # late, as most recordings have no use for FFmpeg

                if has_picture(path):
                    return VideoTrack(path, 0.0 if self.header else None)
        return None

    def camera_pose_path(self, video: VideoTrack) -> Path:
        """Each video has its own, as the camera may have been moved since, or started at another time."""
        is_own = video.path == self.path / format.VIDEO
        return self.path / format.CAMERA if is_own else kept_pose_path(self.setup_at(0).array, video.path)

    def camera_pose(self, video: VideoTrack) -> CameraPose | None:
        return CameraPose.load(self.camera_pose_path(video)) or CameraPose.load(kept_pose_path(self.setup_at(0).array))

    def stored_reports(self) -> Iterator[list[StoredReport]]:
        return format.read_lines(self.path / format.REPORTS, StoredReport)

    def blocks(
        self, start: int = 0, stop: int | None = None, dtype: str = "float32"
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Each block with the index of its first sample, which jumps at a gap."""
        stop, resumed, lost = self.samples if stop is None else stop, 0, 0
        for gap in [*self.gaps, Gap(self.samples, 0)]:
            position, end = max(start, resumed), min(stop, gap.sample)
            for block in self.audio.blocks(position - lost, end - lost, dtype) if position < end else ():
                yield position, block
                position += len(block)
            resumed, lost = gap.sample + gap.lost, lost + gap.lost

    def read(self, start: int, stop: int, dtype: str = "float32") -> np.ndarray:
        """A short stretch, with silence for gaps and beyond the ends."""
        stretch = np.zeros((stop - start, self.audio.channels), dtype)
        for position, block in self.blocks(max(0, start), stop, dtype):
            stretch[position - start : position - start + len(block)] = block
        return stretch

    def reports(self) -> Iterator[list[Report]]:
        """As they were stored, with the talkers named, merged and hidden."""
        return ([self.talkers.apply(line.report()) for line in lines] for lines in self.stored_reports())

    def analyse(self, tell: Callable[[str], None] = lambda remark: None) -> Iterator[list[Report]]:
        """A new analysis. If anything was said of a session's talkers, it holds, and they keep their stored ids."""
        if not self.talkers.ids:
            yield from self.localize(tell)
            return
        renumbering = self.renumbering()
        for reports in self.localize(tell):
            yield [self.talkers.apply(renumbering.apply(report)) for report in reports]

    def renumbering(self) -> Renumbering:
        """From the ids of `localize` to the stored ones."""
        stored = replace(self, changes=self.stored_changes or self.changes)
        return Renumbering(self._readable_reports, stored.setup_at_time, self.setup_at_time, self.talkers.ids)

    def localize(self, tell: Callable[[str], None]) -> Iterator[list[Report]]:
        """Runs the audio through a `Localizer`, changing its set-up where the recording did. Tells each fault once."""
        for why in self.lost_networks:
            tell(f"The shipped network stands in for the session's own. {why}")
        localizer = Localizer(self.changes[0].setup, self.rate_hz, heading=self.heading or self._stored_heading())
        told, silent = {""}, True
        dtype = "int16" if self.audio.subtype == "PCM_16" else "float32"  # the localizer converts faster
        for change, stop in zip(self.changes, [*(c.sample for c in self.changes[1:]), self.samples], strict=True):
            localizer.configure(change.setup)
            for position, block in self.blocks(change.sample, stop, dtype):
                if position > localizer.position:
                    localizer.skip(position - localizer.position)
                try:
                    yield localizer.process(block)
                except RtdoaError as error:
                    raise error.of(self.path) from None
                localizer.catch_up()
                silent = silent and not block[:, change.setup.array.channels].any()
                if (remark := str(localizer.health)) not in told and SILENT not in localizer.health.findings:
                    told.add(remark)
                    tell(f"{CHECK_LAYOUT} {remark}" if self.audio.headerless else remark)
        if self.header is None:
            self.audio.check_whole()
        if silent:  # a stretch of zeros in a recording is only an edit
            tell(str(SILENT))

    def _stored_heading(self) -> Heading | None:
        """Gives that of the first report to end after a time. The times must rise."""
        lines = self._readable_reports()
        line = next(lines, None)
        if line is None or line.heading is None:
            return None

        def heading_deg(time_s: float) -> float:
            nonlocal line
            assert line
            while line.time < time_s and (following := next(lines, None)):
                line = following
            return line.heading or 0.0

        return heading_deg

    def _readable_reports(self) -> Iterator[StoredReport]:
        """Up to any damage, as a new analysis is the cure for that."""
        with suppress(RtdoaError):
            yield from chain.from_iterable(self.stored_reports()) if self.header else ()


def _unusable(model: str | None) -> str | None:
    try:
        if model:
            open_live(Path(model))
    except RtdoaError as error:
        return str(error)
    return None


def is_session(path: Path) -> bool:
    return (path / format.HEADER).is_file()


def session_of(path: Path) -> Path | None:
    """The folder that is meant by itself, or by one of a session's files."""
    if path.is_dir():
        return path
    own = path.name in (*format.FILES, format.NOTES, format.VIDEO, format.CAMERA)
    return path.parent if own and is_session(path.parent) else None


def site_session_of(path: Path) -> Path | None:
    """The folder that is meant by itself, or by its header."""
    folder = path.parent if path.name == format.SITE_HEADER else path
    return folder if is_site_session(folder) else None


def is_site_session(path: Path) -> bool:
    return (path / format.SITE_HEADER).is_file()
