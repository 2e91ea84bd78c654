"""What a session folder holds. See docs/sessions.md. Anything but a new optional key needs a new version."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from rtdoa import storage
from rtdoa.errors import RtdoaError
from rtdoa.report import NO_MAP, DirectionMap, Report, Source
from rtdoa.settings import Setup, StoredSetup

FORMAT_VERSION = 2
FILES = HEADER, AUDIO, EVENTS, REPORTS = "session.json", "audio.wav", "events.jsonl", "reports.jsonl"
NOTES, VIDEO, CAMERA = "notes.json", "video.mkv", "camera.json"  # only where there are some
SITE_HEADER, POSITIONS = "site.json", "positions.jsonl"  # of a site's session, which holds one for each array
BATCH_BYTES = 1 << 18
CELL = np.dtype([("azimuth", "<u2"), ("elevation", "i1"), ("probability", "u1")])  # in tenths, degrees and 255ths
LEAST_STORED = 0.02
Samples = Annotated[int, msgspec.Meta(ge=0, le=1 << 44)]
Seconds = Annotated[float, msgspec.Meta(ge=0, le=1e9)]


class Header(msgspec.Struct):
    started: str  # ISO 8601, with the time zone
    device: str
    rate_hz: int
    channels: int


class _Event(msgspec.Struct, tag_field="event", tag=str.lower):
    sample: Samples  # since the start, counting lost samples too


class _StoredChange(_Event, tag="change"):
    setup: StoredSetup

    def __post_init__(self) -> None:
        self.setup.setup()  # so that damage shows while the line is being read


class Change(NamedTuple):
    sample: int
    setup: Setup


class Gap(_Event):
    lost: Samples


class Marker(_Event):
    text: str


class End(_Event):
    reason: str


Event = Change | Gap | Marker | End


class StoredReport(msgspec.Struct, omit_defaults=True):
    time: Seconds
    sources: list[Source]
    spectrum: Annotated[bytes, msgspec.Meta(min_length=72, max_length=72)]  # 0 to 255
    gap: Seconds | None = None
    left_out: tuple[int, ...] = ()
    heading: float | None = None
    map: bytes = b""  # a CELL for each that is likely
    unwanted: list[Source] = []  # never shown, but a beamformer must know of them

    def __post_init__(self) -> None:
        if len(self.map) % CELL.itemsize:
            raise ValueError("Expected a map of whole cells")

    @classmethod
    def of(cls, report: Report, start_s: float) -> StoredReport:
        spectrum = np.rint(np.clip(report.spectrum, 0, 1) * 255).astype(np.uint8).tobytes()
        time_s, cells = round(report.time - start_s, 6), _packed(report.map)
        rest = report.gap or None, report.left_out, report.heading, cells, report.unwanted
        return cls(time_s, report.sources, spectrum, *rest)

    def report(self, *, with_map: bool = True) -> Report:
        spectrum = np.frombuffer(self.spectrum, np.uint8) * np.float32(1 / 255)
        cells = _unpacked(self.map) if with_map and self.map else NO_MAP
        rest = self.left_out, None, cells, self.heading, self.unwanted
        return Report(self.time, self.sources, self.gap or 0.0, spectrum, *rest)


def _packed(cells: DirectionMap) -> bytes:
    columns = zip(*map(np.ndarray.tolist, cells), strict=True)
    rows = [(round(10 * a), round(e), round(255 * p)) for a, e, p in columns if p >= LEAST_STORED]
    return np.array(rows, CELL).tobytes()


def _unpacked(packed: bytes) -> DirectionMap:
    cells = np.frombuffer(packed, CELL)
    return DirectionMap(cells["azimuth"] / 10, cells["elevation"].astype(float), cells["probability"] / 255)


def encode_line(line: Event | StoredReport) -> bytes:
    stored = _StoredChange(line.sample, StoredSetup.of(line.setup)) if isinstance(line, Change) else line
    return storage.encode(stored) + b"\n"


def read_events(path: Path) -> list[Event]:
    lines: Iterator[list[Any]] = read_lines(path, _StoredChange | Gap | Marker | End)  # type: ignore[arg-type]
    events = chain.from_iterable(lines)
    return [Change(each.sample, each.setup.setup()) if isinstance(each, _StoredChange) else each for each in events]


def read_lines[Line](path: Path, kind: type[Line]) -> Iterator[list[Line]]:
    """In batches, so that any length fits in memory. A last line that a crash cut short is left out."""
    decoder, rest = storage.decoder(kind), b""
    try:
        with path.open("rb") as file:
            while len(rest) <= storage.LARGEST_BYTES and (text := file.read(BATCH_BYTES)):
                whole, _, rest = (rest + text).rpartition(b"\n")
                yield decoder.decode_lines(whole)
        if len(rest) > storage.LARGEST_BYTES:
            raise ValueError("a line has no end")
    except OSError as error:
        raise RtdoaError(f"Cannot read {path}: {error.strerror}. The audio beside it opens as a plain file.") from None
    except (*storage.DAMAGE, RtdoaError) as error:
        raise RtdoaError(f"{path} is damaged: {error}. The audio beside it opens as a plain file.") from None
