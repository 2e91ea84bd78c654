"""The one file of a session that may change after it is recorded."""

from pathlib import Path

import msgspec

from rtdoa import storage
from rtdoa.errors import RtdoaError
from rtdoa.sessions.format import NOTES, Marker
from rtdoa.sessions.talkers import Talkers

FORMAT_VERSION = 1


class Notes(msgspec.Struct):
    talkers: Talkers = Talkers()  # by the ids of the stored reports
    markers: list[Marker] = []


def read_notes(folder: Path) -> Notes:
    try:
        return storage.load(folder / NOTES, Notes, "notes", FORMAT_VERSION) if (folder / NOTES).exists() else Notes()
    except RtdoaError as error:
        raise RtdoaError(f"{error} Move it away to open the session without its names and later markers.") from None


def keep_talkers(folder: Path, talkers: Talkers) -> None:
    _write(folder, Notes(talkers, read_notes(folder).markers))


def keep_marker(folder: Path, marker: Marker) -> None:
    notes = read_notes(folder)
    _write(folder, Notes(notes.talkers, [*notes.markers, marker]))


def _write(folder: Path, notes: Notes) -> None:
    try:
        storage.save(folder / NOTES, notes, "notes", FORMAT_VERSION)
    except OSError as error:
        raise RtdoaError(
            f"Cannot write {folder / NOTES}: {error.strerror}. The change lasts while it is open."
        ) from None
