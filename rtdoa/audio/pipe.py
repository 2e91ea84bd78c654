"""Audio that arrives through standard input."""

import atexit
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from io import BufferedReader
from pathlib import Path
from typing import cast

import numpy as np

from rtdoa.audio import wav
from rtdoa.audio.files import BLOCK_FRAMES, AudioFile
from rtdoa.audio.pcm import CONTAINER, Pcm
from rtdoa.errors import RtdoaError

STANDARD_INPUT = Path("-")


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
    if not CONTAINER.match(head):
        return Pipe(pcm.complete("Standard input"), head, None)
    if head.startswith(wav.MAGIC):
        head, size = wav.read_header(source, head)
        if size is not None and (layout := wav.layout(head)):
            return Pipe(layout, b"", size)
    folder = tempfile.mkdtemp(prefix="rtdoa-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    with Path(folder, "standard input").open("wb") as copy:
        copy.write(head)
        shutil.copyfileobj(source, copy)
    return AudioFile([Path(copy.name)])


class Pipe(AudioFile):
    """It can be read once, from the start, and its length is known only at the end."""

    def __init__(self, pcm: Pcm, head: bytes, size: int | None) -> None:
        """`head` is what has been read of headerless samples, and `size` what a header said of their bytes."""
        self.paths, self._pcm, self._head, self._stated_bytes = [STANDARD_INPUT], pcm, head, size
        self.rate_hz, self.channels, self.subtype = pcm.rate_hz, pcm.channels, pcm.subtype
        self.frames, self._cut_short, self.headerless = sys.maxsize, None, bool(head)

    def blocks(self, start: int = 0, stop: int | None = None, dtype: str = "float32") -> Iterator[np.ndarray]:
        frame_bytes, count, left_over = self._pcm.frame_bytes, 0, self._head
        for arrived in self._sample_bytes():
            joined = left_over + arrived
            whole = len(joined) // frame_bytes
            left_over, count = joined[whole * frame_bytes :], count + whole
            if whole:
                block = self._pcm.decode(joined, dtype)
                if self.headerless and count == whole:
                    self._pcm.check_channels(block, "Standard input")
                yield block
        self.frames = count

    def _sample_bytes(self) -> Iterator[bytes]:
        source, most = cast(BufferedReader, sys.stdin.buffer), BLOCK_FRAMES * self._pcm.frame_bytes
        if (stated := self._stated_bytes) is not None:
            unread = stated
            while unread and (arrived := source.read1(min(most, unread))):
                unread -= len(arrived)
                yield arrived
            if unread and not wav.is_placeholder(stated):
                self._cut_short = STANDARD_INPUT
            if not (more := wav.more_samples(source, stated, "Standard input")):
                return
            yield more
        yield from iter(lambda: source.read1(most), b"")
