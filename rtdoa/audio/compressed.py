"""Ogg, and the files of phones and cameras, through FFmpeg's libraries. Importing this loads them."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import InputContainer

from rtdoa.errors import RtdoaError

# None of these names other files, as playlists do, and with no protocol FFmpeg can open nothing by itself.
ONLY_THIS_FILE = {"format_whitelist": "mov,matroska,ogg,flac,caf,aac,mpegts,avi", "protocol_whitelist": "none"}
LARGEST_PAGE_BYTES = 65_307  # in Ogg
MARK_EVERY_S = 0.5
SKIPPED_S = 0.1  # FFmpeg skips a damaged Ogg page, which shows only in the next time stamp
MISSING_S = 0.5  # a file that ends this long before its stated duration has been cut off
# Where FFmpeg puts each channel of the stream: Vorbis and Opus order loudspeakers otherwise than WAV does.
VORBIS_ORDER = {
    3: [0, 2, 1],
    5: [0, 2, 1, 3, 4],
    6: [0, 2, 1, 4, 5, 3],
    7: [0, 2, 1, 5, 6, 4, 3],
    8: [0, 2, 1, 6, 7, 4, 5, 3],
}
SHUFFLED_COUNTS = {"opus": (5, 7), "alac": (7, 8)}  # FFmpeg's encoders move these, or not, by options that leave no tag


class CompressedTrack:
    """The file's audio stream with the most channels. It is decoded once on opening, to count it and mark places."""

    subtype = "FLOAT"

    def __init__(self, path: Path) -> None:
        self.path, self.frames, self.cut_short = path, 0, False
        self._marks: list[tuple[int, int]] = []  # a frame's first sample, and its time stamp
        with self._open() as (container, stream):
            self.rate_hz, self.channels = stream.codec_context.sample_rate, stream.codec_context.channels
            self._order = _channel_order(stream, path)
            try:
                self._survey(container, stream)
            except av.FFmpegError, ValueError:  # the second is for a hole, or a change of rate or channels
                self.cut_short = True

    def blocks(self, start: int, stop: int, size: int, dtype: str) -> Iterator[np.ndarray]:
        pieces, count = [], 0
        for piece in self._from(start) if start < stop else ():
            pieces.append(piece)
            count += len(piece)
            while count >= (wanted := min(size, stop - start)):
                joined = np.concatenate(pieces)
                yield joined[:wanted, self._order].astype(dtype, order="C")
                pieces, count, start = [joined[wanted:]], count - wanted, start + wanted
                if start == stop:
                    return

    @contextmanager
    def _open(self) -> Iterator[tuple[InputContainer, AudioStream]]:
        try:
            with (
                self.path.open("rb") as file,
                av.open(file, "r", container_options=ONLY_THIS_FILE) as container,
            ):
                if not (streams := [stream for stream in container.streams.audio if stream.codec_context]):
                    raise RtdoaError(f"{self.path} has no sound track that can be decoded.")
                yield container, max(streams, key=lambda stream: stream.codec_context.channels)
        except av.FFmpegError:
            raise RtdoaError(
                f"{self.path} cannot be read as audio: it is damaged, or of an unknown kind.",
                "Use WAV, FLAC, W64, AIFF, Ogg, MP4 or MKV, or name headerless samples .raw.",
            ) from None

    def _survey(self, container: InputContainer, stream: AudioStream) -> None:
        is_ogg, start_s, end_s = container.format.name == "ogg", (container.start_time or 0) / av.time_base, 0.0
        for packet in container.demux():  # the picture too, as the stated duration is the longest stream's
            if packet.pts is not None and packet.time_base:
                end_s = max(end_s, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            for frame in stream.decode(packet) if packet.stream is stream else ():
                if not self.frames:  # a header may state the rate and channels of HE-AAC's core alone
                    self.rate_hz, self.channels = frame.sample_rate, frame.layout.nb_channels
                if (frame.sample_rate, frame.layout.nb_channels) != (self.rate_hz, self.channels):
                    raise ValueError
                if is_ogg and (frame.time or 0) > start_s + self.frames / self.rate_hz + SKIPPED_S:
                    raise ValueError
                if frame.pts is not None and self.frames >= len(self._marks) * MARK_EVERY_S * self.rate_hz:
                    self._marks.append((self.frames, frame.pts))
                self.frames += frame.samples
        if is_ogg:  # which states no duration
            self.cut_short = not _has_last_page(self.path)
            if stream.codec_context.name == "flac":  # whose time stamps differ after a seek
                self._marks.clear()
        else:
            self.cut_short = end_s < (container.duration or 0) / av.time_base - MISSING_S

    def _from(self, start: int) -> Iterator[np.ndarray]:
        """Time stamps are too coarse to count samples by, so the count resumes at a marked frame."""
        at = bisect_right(self._marks, start, key=lambda mark: mark[0]) - 1
        with self._open() as (container, stream):
            position, stamp = self._marks[at] if at > 1 else (0, None)
            if stamp is not None:
                container.seek(self._marks[at - 1][1], stream=stream)  # earlier, for the decoder to settle
            interleaver = av.AudioResampler("flt")
            for frame in container.decode(stream):
                if stamp is not None and frame.pts != stamp:
                    continue
                stamp = None
                for interleaved in interleaver.resample(frame):
                    piece = interleaved.to_ndarray().reshape(-1, self.channels)
                    yield piece[max(0, start - position) :]
                    position += len(piece)


def _has_last_page(path: Path) -> bool:
    """By RFC 3533, a page has its flags in byte 5, and from byte 26 the count of its segments and their sizes."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - LARGEST_PAGE_BYTES))
        tail = file.read()
    page = tail[tail.rfind(b"OggS\0") :]
    return len(page) >= 27 and bool(page[5] & 4) and len(page) >= 27 + page[26] + sum(page[27 : 27 + page[26]])


def _channel_order(stream: AudioStream, path: Path) -> list[int] | slice:
    """The decoded channels as they were given to the encoder, whose tags tell whether it moved them."""
    decoder = stream.codec_context
    codec, count = decoder.codec.canonical_name, decoder.channels
    unnamed = codec == "opus" and (decoder.extradata or b"")[18:19] != b"\1"  # only this mapping family names speakers
    tags = " ".join(stream.metadata.values())
    if unnamed or count not in VORBIS_ORDER:
        return slice(None)
    if count not in SHUFFLED_COUNTS.get(codec, ()):
        if codec not in ("vorbis", "opus") or "Lavc" in tags:  # FFmpeg undoes its own order
            return slice(None)
        if codec == "vorbis" and ("Processed by SoX" in tags or "libsndfile" in tags):  # these move nothing
            return VORBIS_ORDER[count]
    raise RtdoaError(
        f"The order of the {count} channels in {path} cannot be known, as {codec} encoders differ.",
        "Use the original, or FLAC. If you know the order, convert it to WAV, and check that with `rtdoa doctor`.",
    )
