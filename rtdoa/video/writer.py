"""H.264 files: Matroska for a recording, as it opens whenever the writing stops, and MP4 with sound to hand on."""

from fractions import Fraction
from pathlib import Path
from typing import Literal, Self

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from rtdoa.video.frames import FRAME_RATE_HZ, Frame

MILLISECOND = Fraction(1, 1000)
CONTAINERS = {"matroska": {"cluster_time_limit": "500", "flush_packets": "1"}, "mp4": {"movflags": "+faststart"}}
ENCODERS = {  # a recording must leave the processor to the sound
    "matroska": {"preset": "ultrafast", "tune": "zerolatency", "crf": "26"},
    "mp4": {"preset": "veryfast", "crf": "21"},
}
SOUND_RATE_HZ = 48_000


class VideoWriter:
    """Every frame is scaled to `size_px`. With `rate_hz`, there is a sound track."""

    def __init__(
        self, path: Path, kind: Literal["matroska", "mp4"], size_px: tuple[int, int], rate_hz: int | None = None
    ) -> None:
        self._container = av.open(f"file:{path}", "w", kind, container_options=CONTAINERS[kind])
        self._video = self._container.add_stream("libx264", FRAME_RATE_HZ, ENCODERS[kind])
        codec, self._size_px = self._video.codec_context, (size_px[0] // 2 * 2, size_px[1] // 2 * 2)
        (codec.width, codec.height), codec.pix_fmt = self._size_px, "yuv420p"
        codec.time_base, codec.gop_size, codec.thread_count = MILLISECOND, FRAME_RATE_HZ, 1
        self._sound = self._container.add_stream("aac", SOUND_RATE_HZ, layout="mono") if rate_hz else None
        self._rate_hz, self._samples, self._last_ms, self._converter = rate_hz, 0, -1, VideoReformatter()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._container:
            self._container.mux(self._video.encode(None))
            if self._sound:
                self._container.mux(self._sound.encode(None))

    def add_frame(self, frame: Frame) -> None:
        given = av.VideoFrame.from_numpy_buffer(frame.pixels, "bgra")
        picture = self._converter.reformat(given, *self._size_px, "yuv420p", threads=1)
        self._last_ms = max(self._last_ms + 1, round(1000 * frame.time_s))
        picture.pts, picture.time_base = self._last_ms, MILLISECOND
        self._container.mux(self._video.encode(picture))

    def add_sound(self, samples: np.ndarray) -> None:
        assert self._sound and self._rate_hz
        sound = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "flt", "mono")
        sound.sample_rate, sound.pts, sound.time_base = self._rate_hz, self._samples, Fraction(1, self._rate_hz)
        self._samples += len(samples)
        self._container.mux(self._sound.encode(sound))
