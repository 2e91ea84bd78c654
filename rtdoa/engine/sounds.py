"""A live engine's audio through a beam, in the caller's own thread."""

from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rtdoa.audio.feed import as_float
from rtdoa.audio.ring import Reader
from rtdoa.engine.beam import Beam
from rtdoa.engine.live import MOST_BEHIND_S, LiveEngine
from rtdoa.report import Report, Source

Target = int | Source  # a talker's id, or a fixed direction


class Sound(NamedTuple):
    """About one report's worth of mono audio, at the microphones' own level."""

    samples: np.ndarray
    rate_hz: int
    report: Report


def sounds(engine: LiveEngine, target: Target, record: Path | None = None) -> Generator[list[Sound]]:
    """As `engine.run`. There is silence until a talker is first heard, and for audio that was left too long unread."""
    reader, beam, step = Reader(engine.feed.ring), Beam(engine.rate_hz), engine.step
    beam.target = target if isinstance(target, Source) else None
    most = round(MOST_BEHIND_S * engine.rate_hz) + step
    held = np.zeros((0, engine.channels), np.float32)  # it ends at the reader's position

    def sound(report: Report) -> Sound:
        beam.target = beam.target or next((source for source in report.sources if source.id == target), None)
        if beam.target is None:
            return Sound(np.zeros(step, np.float32), engine.rate_hz, report)
        stop = max(0, len(held) - reader.position + round(report.time * engine.rate_hz))
        audio = held[max(0, stop - step) : stop]
        samples = beam.process(np.pad(audio, [(step - len(audio), 0), (0, 0)]), engine.setup, report)
        return Sound(samples, engine.rate_hz, report)

    with closing(engine.run(record)) as batches:
        for reports in batches:
            while reader.backlog:
                lost, block = reader.read(0)
                kept = held[:0] if lost > most else np.pad(held, [(0, lost), (0, 0)])
                held = np.concatenate([kept, as_float(block)])
            yield list(map(sound, reports))
            held = held[-most:]
