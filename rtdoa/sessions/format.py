"""What a session folder holds. docs/sessions.md describes it for users; a change here needs a new version."""

from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np

from rtdoa import storage
from rtdoa.errors import RtdoaError
from rtdoa.localizer import Setup
from rtdoa.report import Report, Source

FORMAT_VERSION = 1
FILES = HEADER, AUDIO, EVENTS, REPORTS = "session.json", "audio.wav", "events.jsonl", "reports.jsonl"
Line = TypeVar("Line")


class Header(msgspec.Struct):
    started: str  # ISO 8601, with the time zone
    device: str
    rate_hz: int
    channels: int


class _Event(msgspec.Struct, tag_field="event", tag=str.lower):
    sample: int  # since the start, counting lost samples too


class Change(_Event):
    setup: Setup


class Gap(_Event):
    lost: int


class Marker(_Event):
    text: str


class End(_Event):
    reason: str


Event = Change | Gap | Marker | End


class StoredReport(msgspec.Struct, omit_defaults=True):
    time: float
    sources: list[Source]
    spectrum: bytes  # 0 to 255
    gap: float | None = None

    @classmethod
    def of(cls, report: Report, start_s: float) -> "StoredReport":
        spectrum = np.rint(np.clip(report.spectrum, 0, 1) * 255).astype(np.uint8).tobytes()
        return cls(round(report.time - start_s, 6), report.sources, spectrum, report.gap or None)

    def report(self) -> Report:
        return Report(
            self.time, self.sources, self.gap or 0.0, np.frombuffer(self.spectrum, np.uint8) * np.float32(1 / 255)
        )


def read_lines(path: Path, kind: type[Line]) -> list[Line]:
    """A last line that a crash cut short is left out."""
    try:
        text = path.read_bytes()
        return storage.decoder(kind).decode_lines(text[: text.rfind(b"\n") + 1])
    except OSError as error:
        raise RtdoaError(f"Cannot read {path}: {error.strerror}. The audio beside it opens as a plain file.") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise RtdoaError(f"{path} is damaged: {error}. The audio beside it opens as a plain file.") from None
