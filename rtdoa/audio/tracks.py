"""One file's audio, through whichever reader gets that kind of file right."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import numpy as np
import soundfile

from rtdoa.audio import wav
from rtdoa.audio.pcm import CONTAINER, HEADERLESS_SUFFIXES, MOST_TESTED, Pcm
from rtdoa.errors import RtdoaError

UNKNOWN_FRAMES = (1 << 63) - 1  # libsndfile's count for a FLAC that was written to a pipe
TAG_BYTES = 1 << 12
# libsndfile reads a file of the wrong size without complaint, and says so only in its log.
_OVERSTATED = re.compile(r"^\s*(?:data|SSND|riff|Riff size)\s*: (\d+) \(should be (\d+)\)", re.MULTILINE)
_AIFF_SIZE = re.compile(r"^FORM : ([1-9]\d*) \(should be (\d+)\)", re.MULTILINE)


class Track(Protocol):
    path: Path
    rate_hz: int
    channels: int
    frames: int
    subtype: str
    cut_short: bool

    def blocks(self, start: int, stop: int, size: int, dtype: str) -> Iterator[np.ndarray]:
        """(samples, channels), `size` at a time. They end early where the file is damaged."""


def open_track(path: Path, pcm: Pcm) -> Track:
    if not path.is_file():
        raise RtdoaError(f"{path} is a folder, not an audio file." if path.is_dir() else f"{path} does not exist.")
    if not path.stat().st_size:
        raise RtdoaError(f"{path} is empty.")
    if path.suffix.lower() in HEADERLESS_SUFFIXES:
        return _headerless(path, pcm)
    if samples := wav.understated(path):
        return PcmTrack(path, *samples)
    with suppress(soundfile.LibsndfileError):
        plain = LibsndfileTrack(path)
        # It leaves Ogg's channels in the stream's order, and fails on Opus's larger packets.
        if plain.format != "OGG" and plain.frames != UNKNOWN_FRAMES:
            return plain
    from rtdoa.audio.compressed import CompressedTrack

    return CompressedTrack(path)


def _headerless(path: Path, pcm: Pcm) -> Track:
    with path.open("rb") as file:
        if CONTAINER.match(file.read(12)):
            raise RtdoaError(f"{path} has a header, though its name says not.", "Rename it, to .wav or the like.")
    track = PcmTrack(path, pcm.complete(path), 0, size_bytes := path.stat().st_size)
    for block in track.blocks(0, min(track.frames, MOST_TESTED // pcm.channels), MOST_TESTED, "float32"):
        pcm.check_channels(block, path)
    track.cut_short = size_bytes % pcm.frame_bytes > 0
    return track


class PcmTrack:
    """Plain samples, in a known stretch of a file."""

    def __init__(self, path: Path, pcm: Pcm, first_byte: int, size_bytes: int) -> None:
        self.path, self._pcm, self._first_byte, self.cut_short = path, pcm, first_byte, False
        self.rate_hz, self.channels, self.subtype = pcm.rate_hz, pcm.channels, pcm.subtype
        self.frames = size_bytes // pcm.frame_bytes

    def blocks(self, start: int, stop: int, size: int, dtype: str) -> Iterator[np.ndarray]:
        with self.path.open("rb") as file:
            file.seek(self._first_byte + start * self._pcm.frame_bytes)
            for at in range(start, stop, size):
                yield self._pcm.decode(file.read(min(size, stop - at) * self._pcm.frame_bytes), dtype)


class LibsndfileTrack:
    def __init__(self, path: Path) -> None:
        with soundfile.SoundFile(path) as file:
            self.path, self.format, self.subtype, log = path, file.format, file.subtype, file.extra_info
            self.rate_hz, self.channels, self.frames = file.samplerate, file.channels, file.frames
        self.cut_short = any(
            int(real) + 8 < int(said) and not wav.is_placeholder(int(said)) for said, real in _OVERSTATED.findall(log)
        ) or any(int(said) + TAG_BYTES < int(real) for said, real in _AIFF_SIZE.findall(log))

    def blocks(self, start: int, stop: int, size: int, dtype: str) -> Iterator[np.ndarray]:
        with suppress(soundfile.LibsndfileError), soundfile.SoundFile(self.path) as file:
            if 0 < start < stop:
                file.seek(start)
            while start < stop and len(block := file.read(min(size, stop - start), dtype, always_2d=True)):
                yield block
                start += len(block)
