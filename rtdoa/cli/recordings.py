"""What the commands that read recordings share."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from rtdoa.arrays.catalogue import describe_array
from rtdoa.audio.pipe import STANDARD_INPUT
from rtdoa.cli import options as o
from rtdoa.cli.terminal import progress_bar, say
from rtdoa.errors import RtdoaError
from rtdoa.report import Report
from rtdoa.sessions.recording import Analysis, Recording, is_session


class RecordingOpener:
    """Opens sessions and audio files as the options say."""

    def __init__(self, array: str | None, choices: o.Choices, stream: o.Stream) -> None:
        self._described, self._choices, self._stream = describe_array(array) if array else None, choices, stream
        self._setup = self._described and choices.setup(self._described, None)

    def __call__(self, paths: Sequence[Path]) -> Recording:
        """Several paths are stacked."""
        path, setup = paths[0], self._setup
        if len(paths) == 1 and (is_session(path) or (path.is_dir() and setup is None)):
            session = Recording.of_session(path)
            if setup:
                session = session.changed(array=setup.array, calibration=setup.calibration)
            if session.ending:
                say(f"{session.path} ends early: {session.ending}.")
            changes = self._choices.changes(session.setup_at(0).array, session.device)
            return session.changed(**changes | ({"ignore": setup.ignore} if setup and setup.ignore else {}))
        if self._described and setup:
            return Recording.of_files(paths, setup, self._stream.pcm(self._described.device))
        raise which_array(path)


def which_array(path: Path) -> RtdoaError:
    if not path.exists() and path != STANDARD_INPUT:
        return RtdoaError(f"{path} does not exist.")
    return RtdoaError(f"Which array recorded {path}?", "Give --array a preset (see `rtdoa arrays`) or an array file.")


def followed(recording: Recording, analysis: Analysis, *, printed: bool) -> Iterator[list[Report]]:
    """With its faults told, and a progress bar unless reports are being `printed` to the same terminal."""
    shown = not (printed and sys.stdout.isatty()) and recording.path != STANDARD_INPUT
    with progress_bar(shown=shown) as progress:
        for reports in analysis(lambda remark: say(f"{recording.path}: {remark}")):
            if reports:
                progress(recording.path.name, round(reports[-1].time * recording.rate_hz), recording.samples)
            yield reports
