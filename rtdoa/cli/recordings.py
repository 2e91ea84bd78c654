"""What the commands that read recordings share."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from rtdoa.arrays.catalogue import array_beside, describe_array, fingerprint
from rtdoa.arrays.files import ArrayFile
from rtdoa.audio.pipe import STANDARD_INPUT
from rtdoa.cli import options as o
from rtdoa.cli.terminal import progress_bar, say
from rtdoa.errors import RtdoaError
from rtdoa.report import Report
from rtdoa.sessions.recording import Analysis, Recording, is_session, is_site_session, session_of


class RecordingOpener:
    """Opens sessions and audio files as the options say."""

    def __init__(self, array: str | None, choices: o.Choices, stream: o.Stream) -> None:
        self._given, self._choices, self._stream = describe_array(array) if array else None, choices, stream
        self._setup = self._given and choices.setup(self._given, None)

    def __call__(self, paths: Sequence[Path]) -> Recording:
        """Several paths are stacked."""
        if folder := session_meant(paths, self._given):
            return self._session(Recording.of_session(folder))
        described = self._given or array_of(paths[0])
        setup = self._setup or self._choices.setup(described, None)
        return Recording.of_files(paths, setup, self._stream.pcm(described.device))

    def _session(self, session: Recording) -> Recording:
        if setup := self._setup:
            if fingerprint(stored := session.setup_at(0).array) != fingerprint(setup.array):
                say(f"{session.path} was recorded as {stored.name}, and is read as {setup.array.name}.")
            session = session.changed(array=setup.array, calibration=setup.calibration)
        if session.ending:
            say(f"{session.path} ends early: {session.ending}.")
        changes = self._choices.changes(session.setup_at(0).array, session.device)
        return session.changed(**changes | ({"ignore": setup.ignore} if setup and setup.ignore else {}))


def session_meant(paths: Sequence[Path], given: ArrayFile | None) -> Path | None:
    """With an array, a session's audio is a plain file, which opens even if the rest is damaged."""
    is_plain = given and not (is_session(paths[0]) or is_site_session(paths[0]))
    return None if len(paths) > 1 or is_plain else session_of(paths[0])


def array_of(path: Path) -> ArrayFile:
    """For a recording whose array was not given."""
    if not path.exists() and path != STANDARD_INPUT:
        raise RtdoaError(f"{path} does not exist.")
    if (beside := array_beside(path)) is None:
        raise RtdoaError(
            f"Which array recorded {path}?", "Give --array a preset (see `rtdoa arrays`) or an array file."
        )
    say(f"Taking the array of {path} from {beside}.")
    return describe_array(beside)


def followed(recording: Recording, analysis: Analysis, *, printed: bool) -> Iterator[list[Report]]:
    """With its faults told, and a progress bar unless reports are being `printed` to the same terminal."""
    shown = not (printed and sys.stdout.isatty()) and recording.path != STANDARD_INPUT
    with progress_bar(shown=shown) as progress:
        for reports in analysis(lambda remark: say(f"{recording.path}: {remark}")):
            if reports:
                progress(recording.path.name, round(reports[-1].time * recording.rate_hz), recording.samples)
            yield reports
