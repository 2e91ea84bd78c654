"""Audio files, read in blocks."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import soundfile

from rtdoa.audio.pcm import CONTAINERS, HEADERLESS_SUFFIXES, Pcm
from rtdoa.errors import RtdoaError

BLOCK_FRAMES = 1 << 16
UNKNOWN_BYTES = 0x7FFF0000  # programs that write to a pipe put a size at least this large in the header
_UNENDED = "Ogg: Junk after the last page"
_OVERSTATED = re.compile(r"^\s*(?:data|SSND|riff|Riff size)\s*: (\d+) \(should be (\d+)\)", re.MULTILINE)


def _open(path: Path, pcm: Pcm) -> soundfile.SoundFile:
    if not path.is_file():
        raise RtdoaError(f"{path} is a folder, not an audio file." if path.is_dir() else f"{path} does not exist.")
    if not path.stat().st_size:
        raise RtdoaError(f"{path} is empty.")
    try:
        if path.suffix.lower() not in HEADERLESS_SUFFIXES:
            return soundfile.SoundFile(path)
        with path.open("rb") as file:
            if file.read(4) in CONTAINERS:
                raise RtdoaError(f"{path} has a header, though its name says not. Rename it, to .wav or the like.")
        return soundfile.SoundFile(path, **pcm.complete(path).options)
    except soundfile.LibsndfileError as error:
        raise RtdoaError(
            f"{path} cannot be read as audio: {error.error_string} "
            "Use WAV, FLAC, W64, RF64, AIFF or OGG, or name headerless samples .raw."
        ) from None


def in_blocks(audio: np.ndarray) -> list[np.ndarray]:
    """Audio in memory, cut as a file is read."""
    return np.split(audio, range(BLOCK_FRAMES, len(audio), BLOCK_FRAMES))


class AudioFile:
    """One file, or several whose channels are stacked in order. Each read opens it anew, so threads can share one."""

    def __init__(self, paths: Sequence[Path], pcm: Pcm | None = None) -> None:
        self.paths, self.channels, self._pcm = list(paths), 0, pcm or Pcm()
        self._cut_short: Path | None = None
        shapes = set()
        for path in paths:
            with _open(path, self._pcm) as file:
                self.channels, self.headerless = self.channels + file.channels, file.format == "RAW"
                shapes.add((file.samplerate, file.frames))
                self.rate_hz, self.frames, self.subtype = file.samplerate, file.frames, file.subtype
                sizes = [(int(said), int(real)) for said, real in _OVERSTATED.findall(file.extra_info)]
                if (
                    any(real + 8 < said and not UNKNOWN_BYTES <= said < 1 << 32 for said, real in sizes)
                    or _UNENDED in file.extra_info
                ):
                    self._cut_short = path
                if self.headerless:
                    self._pcm.check_channels(file.read(BLOCK_FRAMES // 2, "float32"), path)
                    self._cut_short = path if path.stat().st_size % self._pcm.frame_bytes else self._cut_short
        if len(shapes) > 1:
            found = ", ".join(f"{frames} samples at {rate_hz} Hz" for rate_hz, frames in sorted(shapes))
            raise RtdoaError(f"Stacked files must have one rate and length, but these have {found}.")

    def blocks(self, start: int = 0, stop: int | None = None, dtype: str = "float32") -> Iterator[np.ndarray]:
        """(samples, channels) from `start` to `stop`. A damaged file gives what it holds, and then an error."""
        stop = self.frames if stop is None else min(stop, self.frames)
        with ExitStack() as stack:
            files = [stack.enter_context(_open(path, self._pcm)) for path in self.paths]
            try:
                for file in files if 0 < start < stop else []:
                    file.seek(start)
                while start < stop:
                    parts = [file.read(min(BLOCK_FRAMES, stop - start), dtype, always_2d=True) for file in files]
                    count = min(map(len, parts))
                    if not count:
                        raise self._truncated(self.paths[0], start)
                    yield parts[0] if len(parts) == 1 else np.hstack([part[:count] for part in parts])
                    start += count
            except soundfile.LibsndfileError:
                raise self._truncated(self.paths[0], start) from None

    def check_whole(self) -> None:
        """Call after using what is there: libsndfile reads a cut-off file without complaint."""
        if self._cut_short:
            raise self._truncated(self._cut_short, self.frames)
        if not self.frames:
            raise RtdoaError(f"{self.paths[0]} is empty: it has a header but no samples.")

    def _truncated(self, path: Path, frames: int) -> RtdoaError:
        cure = "Check its channels and bits: it ends inside a frame." if self.headerless else "Copy or export it again."
        return RtdoaError(f"{path} is truncated or damaged after {frames / self.rate_hz:.2f} s. {cure}")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns libsndfile's failures to write into a plain message. soundfile asserts on a short write."""
    try:
        yield
    except (soundfile.LibsndfileError, AssertionError):
        raise RtdoaError(f"Cannot write {path}. Check that its folder exists, is writable and has space.") from None


def create_audio(path: Path, rate_hz: int, channels: int, subtype: str) -> soundfile.SoundFile:
    """A WAV file that turns into RF64 past 4 GiB, and whose header is right after every write."""
    with writing(path):
        file = soundfile.SoundFile(path, "w", rate_hz, channels, subtype, format="RF64")
    for command in (0x1210, 0x1061):  # SFC_RF64_AUTO_DOWNGRADE and SFC_SET_UPDATE_HEADER_AUTO, which soundfile lacks
        soundfile._snd.sf_command(file._file, command, soundfile._ffi.NULL, 1)
    return file
