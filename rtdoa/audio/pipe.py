"""Audio that arrives through standard input."""

import atexit
import io
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile

from rtdoa.audio.files import BLOCK_FRAMES, UNKNOWN_BYTES, AudioFile
from rtdoa.audio.pcm import CONTAINERS, SAMPLE_BYTES, Pcm
from rtdoa.errors import RtdoaError

STANDARD_INPUT = Path("-")
LARGEST_HEADER_BYTES = 1 << 20


def open_audio(paths: Sequence[Path], pcm: Pcm) -> AudioFile:
    if STANDARD_INPUT not in paths:
        return AudioFile(paths, replace(pcm, channels=1) if len(paths) > 1 else pcm)
    if len(paths) > 1:
        raise RtdoaError("Standard input cannot be stacked with files.")
    return _open_standard_input(pcm)


def _open_standard_input(pcm: Pcm) -> AudioFile:
    """WAV and headerless audio are analysed as they arrive. Other formats need seeking, so they are copied first."""
    if sys.stdin.isatty():
        raise RtdoaError("- stands for standard input, but nothing is piped into it.")
    source = sys.stdin.buffer
    if not (head := source.read(12)):
        raise RtdoaError("Standard input is empty.")
    if not head.startswith(CONTAINERS):
        return Pipe(pcm.complete("Standard input"), head, None)
    if head.startswith(b"RIFF"):
        head, size = _up_to_samples(head)
        try:
            said = soundfile.info(io.BytesIO(head + bytes(1 << 12)))
        except soundfile.LibsndfileError as error:
            raise RtdoaError(f"Standard input cannot be read as WAV: {error.error_string}") from None
        if said.subtype in SAMPLE_BYTES:
            return Pipe(Pcm(said.samplerate, said.channels, said.subtype), b"", size)
    folder = tempfile.mkdtemp(prefix="rtdoa-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    with Path(folder, "standard input").open("wb") as copy:
        copy.write(head)
        shutil.copyfileobj(source, copy)
    return AudioFile([Path(copy.name)])


def _up_to_samples(head: bytes) -> tuple[bytes, int | None]:
    """A WAV stream's chunks before its samples, and their size, if the writer knew it."""
    while len(chunk := sys.stdin.buffer.read(8)) == 8:
        size = int.from_bytes(chunk[4:], "little")
        if chunk.startswith(b"data"):
            return head + chunk, size if 0 < size < UNKNOWN_BYTES else None
        if len(head) + size > LARGEST_HEADER_BYTES:
            break
        head += chunk + sys.stdin.buffer.read(size + size % 2)
    raise RtdoaError("Standard input starts as WAV, but has no samples.")


class Pipe(AudioFile):
    """It can be read once, from the start, and its length is known only at the end."""

    def __init__(self, pcm: Pcm, head: bytes, size: int | None) -> None:
        """`head` is what has been read of headerless samples, and `size` what a header said of their bytes."""
        self.paths, self._pcm, self._left_over, self._unread = [STANDARD_INPUT], pcm, head, size
        self.rate_hz, self.channels, self.subtype = pcm.rate_hz, pcm.channels, pcm.subtype
        self.frames, self._cut_short, self.headerless = sys.maxsize, None, bool(head)

    def blocks(self, start: int = 0, stop: int | None = None, dtype: str = "float32") -> Iterator[np.ndarray]:
        frame_bytes, count = self._pcm.frame_bytes, 0
        while arrived := sys.stdin.buffer.read1(min(BLOCK_FRAMES * frame_bytes, self._wanted)):  # type: ignore[union-attr]
            self._unread = self._unread and self._unread - len(arrived)
            joined = self._left_over + arrived
            whole = len(joined) // frame_bytes
            self._left_over, count = joined[whole * frame_bytes :], count + whole
            if whole:
                block = soundfile.read(io.BytesIO(joined), whole, dtype=dtype, always_2d=True, **self._pcm.options)[0]
                if self.headerless and count == whole:
                    self._pcm.check_channels(block, "Standard input")
                yield block
        self.frames = count
        if self._unread:
            self._cut_short = STANDARD_INPUT

    @property
    def _wanted(self) -> int:
        return sys.maxsize if self._unread is None else self._unread
