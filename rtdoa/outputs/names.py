"""Text that a user chose, made fit for where it goes, so that it stays text there."""

import re

LONGEST_PART_BYTES = 120


def as_cell(text: str | None) -> str | None:
    """A spreadsheet would run =1+1 as a formula. It shows a leading apostrophe's text as it is."""
    return f"'{text}" if text and text.lstrip().startswith(tuple("=+-@")) else text


def as_path_cell(path: str) -> str:
    """The same for a path such as =cmd.wav, which must still open."""
    return f"./{path}" if path.startswith(tuple("=+-@\t\r")) else path


def as_word(name: str) -> str:
    """One field of a line that is split at spaces, or one level of a topic: Dr. Ann Lee gives Dr._Ann_Lee."""
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f/\\#+<>:\"|?*;$`]+", "_", name).strip("._-") or "_"


def as_file_name(name: str) -> str:
    """Part of a file's name on any system. Different names may give the same, so put the id beside it."""
    word = as_word(as_word(name).encode()[:LONGEST_PART_BYTES].decode(errors="ignore"))
    return f"_{word}" if re.match(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)", word) else word  # Windows' devices
