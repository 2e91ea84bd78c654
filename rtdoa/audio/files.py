"""Audio files, read in blocks."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile

from rtdoa import storage
from rtdoa.audio.pcm import HEADERLESS_SUFFIXES, Pcm
from rtdoa.audio.tracks import open_track
from rtdoa.errors import RtdoaError

BLOCK_FRAMES = 1 << 16


def in_blocks(audio: np.ndarray) -> list[np.ndarray]:
    """Audio in memory, cut as a file is read."""
    return np.split(audio, range(BLOCK_FRAMES, len(audio), BLOCK_FRAMES))


class AudioFile:
    """One file, or several whose channels are stacked in order. Each read opens it anew, so threads can share one."""

    def __init__(self, paths: Sequence[Path], pcm: Pcm | None = None) -> None:
        self.paths, self._tracks = list(paths), [open_track(path, pcm or Pcm()) for path in paths]
        self.rate_hz, self.frames = self._tracks[0].rate_hz, self._tracks[0].frames
        self.subtype = self._tracks[0].subtype if len({track.subtype for track in self._tracks}) == 1 else "FLOAT"
        self.channels = sum(track.channels for track in self._tracks)
        self.headerless = paths[0].suffix.lower() in HEADERLESS_SUFFIXES
        self._cut_short = next((track.path for track in self._tracks if track.cut_short), None)
        if len(shapes := {(track.rate_hz, track.frames) for track in self._tracks}) > 1:
            found = ", ".join(f"{frames} samples at {rate_hz} Hz" for rate_hz, frames in sorted(shapes))
            raise RtdoaError(f"Stacked files must have one rate and length, but these have {found}.")

    def blocks(self, start: int = 0, stop: int | None = None, dtype: str = "float32") -> Iterator[np.ndarray]:
        """(samples, channels) from `start` to `stop`. A damaged file gives what it holds, and then an error."""
        stop = self.frames if stop is None else min(stop, self.frames)
        for parts in zip(*(track.blocks(start, stop, BLOCK_FRAMES, dtype) for track in self._tracks), strict=False):
            count = min(map(len, parts))
            yield parts[0] if len(parts) == 1 else np.hstack([part[:count] for part in parts])
            start += count
        if start < stop:
            raise self._truncated(self.paths[0], start)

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
    except soundfile.LibsndfileError, AssertionError:
        raise RtdoaError(f"Cannot write {path}.", "Check that its folder exists, is writable and has space.") from None


def create_audio(path: Path, rate_hz: int, channels: int, subtype: str, title: str = "") -> soundfile.SoundFile:
    """A WAV file that turns into RF64 past 4 GiB, and whose header is right after every write.

    It replaces only a file with the same `title`.
    """
    storage.check_free(path, *[title.encode()] * bool(title))
    with writing(path):
        file = soundfile.SoundFile(path, "w", rate_hz, channels, subtype, format="RF64")
    for command in (0x1210, 0x1061):  # SFC_RF64_AUTO_DOWNGRADE and SFC_SET_UPDATE_HEADER_AUTO, which soundfile lacks
        soundfile._snd.sf_command(file._file, command, soundfile._ffi.NULL, 1)
    if title:
        file.title = title
    return file
