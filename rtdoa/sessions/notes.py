"""The one file of a session that may change after it is recorded."""

import re
from pathlib import Path

import msgspec

from rtdoa import storage
from rtdoa.errors import RtdoaError
from rtdoa.sessions.format import NOTES, Marker
from rtdoa.sessions.talkers import LONGEST_NAME, Talkers

FORMAT_VERSION = 1
HIGHEST_ID = 1 << 24  # plots keep ids as 32-bit floats
_NAME = re.compile(rf"[^\x00-\x1f\x7f-\x9f]{{0,{LONGEST_NAME}}}")


class Notes(msgspec.Struct):
    talkers: Talkers = Talkers()  # by the ids of the stored reports
    markers: list[Marker] = []


def read_notes(folder: Path) -> Notes:
    try:
        return _read(folder / NOTES) if (folder / NOTES).exists() else Notes()
    except RtdoaError as error:
        raise RtdoaError(f"{error} Move it away to open the session without its names and later markers.") from None


def keep_talkers(folder: Path, talkers: Talkers) -> None:
    _write(folder, Notes(talkers, read_notes(folder).markers))


def keep_marker(folder: Path, marker: Marker) -> None:
    notes = read_notes(folder)
    _write(folder, Notes(notes.talkers, [*notes.markers, marker]))


def _read(path: Path) -> Notes:
    """It may have been edited by hand, and every output counts on ids and names such as the window gives."""
    notes = storage.load(path, Notes, "notes", FORMAT_VERSION)
    if not all(1 <= key <= HIGHEST_ID for key in notes.talkers.ids):
        raise RtdoaError(f"{path} is damaged: ids run from 1 to {HIGHEST_ID}.")
    if not all(map(_NAME.fullmatch, notes.talkers.names.values())):
        raise RtdoaError(f"{path} is damaged: a name is one line of up to {LONGEST_NAME} characters.")
    return notes


def _write(folder: Path, notes: Notes) -> None:
    try:
        storage.save(folder / NOTES, notes, "notes", FORMAT_VERSION)
    except OSError as error:
        raise RtdoaError(
            f"Cannot write {folder / NOTES}: {error.strerror}. The change lasts while it is open."
        ) from None
