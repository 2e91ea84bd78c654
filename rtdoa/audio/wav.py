"""Where a WAV's samples start and end. Its header may understate them: a size wraps at 4 GiB, a writer to a pipe
cannot know it, and a recorder that is killed leaves an old one. What follows the stated size tells which it is."""

import io
import re
from pathlib import Path
from typing import BinaryIO

import soundfile

from rtdoa.audio.pcm import SAMPLE_BYTES, Pcm
from rtdoa.errors import RtdoaError

MAGIC = (b"RIFF", b"RF64")
WRAP_BYTES = 1 << 32
UNKNOWN_BYTES = 0x7FFF0000  # programs that write to a pipe put a size at least this large in the header
LARGEST_CHUNKS_BYTES = 1 << 26  # all that comes before or after the samples, cover art included
_CHUNK_NAME = re.compile(rb"[ -~]{4}")
_APPENDED_TAGS = (b"ID3\2", b"ID3\3", b"ID3\4", b"TAG", b"APETAGEX")  # taggers add these as they would to an MP3


def is_placeholder(size_bytes: int) -> bool:
    return UNKNOWN_BYTES <= size_bytes < WRAP_BYTES


def read_header(source: BinaryIO, head: bytes) -> tuple[bytes, int | None]:
    """Reads on from the first 12 bytes. Returns all before the samples, and their stated size if there are any."""
    long_size = None
    while len(chunk := source.read(8)) == 8:
        head, size = head + chunk, int.from_bytes(chunk[4:], "little")
        if chunk.startswith(b"data"):
            return head, size if long_size is None else long_size
        if not _CHUNK_NAME.match(chunk) or len(head) + size > LARGEST_CHUNKS_BYTES:
            return head, None
        head += (body := source.read(size + size % 2))
        if chunk.startswith(b"ds64"):
            long_size = int.from_bytes(body[8:16], "little")
    return head + chunk, None


def layout(header: bytes) -> Pcm | None:
    """None unless the samples are plain numbers."""
    try:
        said = soundfile.info(io.BytesIO(header + bytes(1 << 12)))
    except soundfile.LibsndfileError:
        return None
    return Pcm(said.samplerate, said.channels, said.subtype) if said.subtype in SAMPLE_BYTES else None


def more_samples(source: BinaryIO, stated_bytes: int, name: Path | str) -> bytes:
    """Reads on from the stated end. Returns nothing if only tags follow, or else the samples that it took to tell."""
    taken = source.read(9)
    chunk = taken[1:] if stated_bytes % 2 and taken.startswith(b"\0") else taken  # some leave an odd size unpadded
    if chunk.startswith(MAGIC):
        raise RtdoaError(f"{name} holds one WAV after another.", "Give them one at a time, or join them with sox.")
    if len(chunk) < 8 or chunk.startswith(_APPENDED_TAGS):
        return b""
    size = int.from_bytes(chunk[4:8], "little")
    if not _CHUNK_NAME.match(chunk) or size > LARGEST_CHUNKS_BYTES:
        return taken
    # Loud samples pass for a chunk about once in 3,000 times, but not for one that ends where the file or another does.
    rest = chunk[8:] + source.read(size + 8)
    after = rest[size:].lstrip(b"\0")
    is_chunk = len(rest) >= size and (len(after) < 4 or _CHUNK_NAME.match(after) or after.startswith(_APPENDED_TAGS))
    return b"" if is_chunk else taken + rest[len(chunk) - 8 :]


def understated(path: Path) -> tuple[Pcm, int, int] | None:
    """For a WAV that holds more than it says: the samples' layout, and their first byte and size."""
    with path.open("rb") as file:
        if not (head := file.read(12)).startswith(MAGIC):
            return None
        header, stated = read_header(file, head)
        held = path.stat().st_size - len(header)
        if stated is None or stated >= held:
            return None
        for size in range(stated, held + 1, WRAP_BYTES):
            file.seek(len(header) + size)
            if not more_samples(file, size, path):
                break
        else:
            size = held
    if size == stated:
        return None
    if (pcm := layout(header)) is None and stated:  # libsndfile itself mends a size of 0
        raise RtdoaError(f"{path} holds more than its header says.", "Convert it with: ffmpeg -ignore_length 1 -i ...")
    return (pcm, len(header), size) if pcm else None
