"""The layout of audio that has no header, as ODAS and arecord write it."""

import io
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from rtdoa.arrays.files import Hardware
from rtdoa.arrays.geometry import MAX_MICROPHONES, MOST_CHANNELS
from rtdoa.errors import RtdoaError

HEADERLESS_SUFFIXES = (".raw", ".pcm")
# How the files that have a header start. The last two are Matroska and MP4.
CONTAINER = re.compile(rb"RIFF|RF64|riff|fLaC|OggS|FORM|caff|\.snd|ID3[\2-\4]|\x1aE\xdf\xa3|....ftyp", re.DOTALL)
SAMPLE_BYTES = {"PCM_S8": 1, "PCM_U8": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}
LEAST_TESTED, MOST_TESTED = 1 << 13, 1 << 17  # samples, over all channels
CLEAR_RHYTHM, RIVAL_RHYTHM = 0.01, 20  # a share of the variance, and how many times the given count's


@dataclass(frozen=True)
class Pcm:
    """What a header would say, as far as it is known. Samples are interleaved and little-endian."""

    rate_hz: int = 0
    channels: int = 0
    subtype: str = ""

    @classmethod
    def of(
        cls, hardware: Hardware, rate_hz: int | None = None, channels: int | None = None, bits: str | None = None
    ) -> Pcm:
        """Only a description that gives the bits, as ODAS's does, is of recordings. A preset's rate is a guess."""
        known = hardware if hardware.bits else Hardware()
        subtype = {"8": "PCM_S8", "float": "FLOAT"}.get(bits := bits or str(known.bits), f"PCM_{bits}")
        return cls(rate_hz or known.rate_hz or 0, channels or known.channels or 0, subtype)

    @property
    def frame_bytes(self) -> int:
        return self.channels * SAMPLE_BYTES[self.subtype]

    def decode(self, content: bytes, dtype: str) -> np.ndarray:
        """The whole frames in `content`, as (samples, channels)."""
        layout = {"samplerate": self.rate_hz, "channels": self.channels, "subtype": self.subtype}
        return soundfile.read(
            io.BytesIO(content), dtype=dtype, always_2d=True, format="RAW", endian="LITTLE", **layout
        )[0]

    def complete(self, name: Path | str) -> Pcm:
        known = {"--rate": 0 < self.rate_hz < 1 << 24, "--channels": 0 < self.channels <= MOST_CHANNELS}
        if missing := [name for name, given in [*known.items(), ("--bits", self.subtype in SAMPLE_BYTES)] if not given]:
            raise RtdoaError(
                f"{name} has no header.", f"Give its ODAS .cfg as the array or, in a command, its {', '.join(missing)}."
            )
        return self

    def check_channels(self, block: np.ndarray, name: Path | str) -> None:
        """The step from one sample to the next repeats with each frame, which gives a wrong count away."""
        steps = np.abs(np.diff(np.nan_to_num(block.ravel()[:MOST_TESTED]).astype(float)))
        if len(steps) < LEAST_TESTED or self.channels == 1 or not steps.var():
            return

        def rhythm(count: int) -> float:
            return float(steps[: len(steps) // count * count].reshape(-1, count).mean(axis=0).var() / steps.var())

        rival = max(rhythm(count) for count in range(2, MAX_MICROPHONES + 1) if count % self.channels)
        computed_tone = max(rhythm(frames * self.channels) for frames in range(2, 9)) > 0.9  # has a rhythm of its own
        if rival > max(CLEAR_RHYTHM, RIVAL_RHYTHM * rhythm(self.channels)) and not computed_tone:
            raise RtdoaError(f"{name} does not look like {self.channels} channels.", "Check its channels and its bits.")
