"""Audio out of a recording: a stretch of it, or each source on its own."""

from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import msgspec
import numpy as np
import soundfile

from rtdoa import storage
from rtdoa.arrays.beamformer import Beamformer
from rtdoa.audio.files import BLOCK_FRAMES, create_audio, writing
from rtdoa.dsp.frames import STEP_S
from rtdoa.report import Report, Source
from rtdoa.sessions.recording import Recording

SHORTEST_S = 0.5  # a source reported for less gets no file
LEAD_S, BRIDGE_S = 0.3, 3.0  # a source is noticed only after it starts, and its pauses are kept


def export_stretch(recording: Recording, start_s: float, stop_s: float, path: Path) -> None:
    """All channels, sample for sample, with silence for any gap."""
    subtype = recording.audio.subtype if recording.audio.subtype in ("PCM_16", "PCM_24", "PCM_32") else "FLOAT"
    start, stop = (min(max(0, round(at_s * recording.rate_hz)), recording.samples) for at_s in (start_s, stop_s))
    with writing(path), create_audio(path, recording.rate_hz, recording.audio.channels, subtype) as file:
        for at in range(start, stop, BLOCK_FRAMES):
            file.write(recording.read(at, min(at + BLOCK_FRAMES, stop), "float32" if subtype == "FLOAT" else "int32"))


class _Heard:
    """The reports that hold one source. They stay packed, as a day's would otherwise fill the memory."""

    def __init__(self) -> None:
        self.times_s, self._ends, self._packed = array("d"), array("Q", [0]), bytearray()

    def add(self, report: Report) -> None:
        self._packed += msgspec.msgpack.encode([list(map(msgspec.structs.astuple, report.sources)), report.left_out])
        self._ends.append(len(self._packed))
        self.times_s.append(report.time)

    def at(self, time_s: float) -> Report:
        index = max(0, bisect_right(self.times_s, time_s) - 1)
        sources, left_out = msgspec.msgpack.decode(self._packed[self._ends[index] : self._ends[index + 1]])
        return Report(time_s, [Source(*fields) for fields in sources], left_out=tuple(left_out))


def export_sources(
    recording: Recording, reports: Iterable[Report], folder: Path, progress: Callable[[int, int], None]
) -> list[Path]:
    """One mono FLAC for each source. All start when the recording does, so that they line up."""
    heard: dict[int, _Heard] = defaultdict(_Heard)
    for report in reports:
        for source in report.sources:
            heard[source.id].add(report)
    lasting = [
        key for key, own in heard.items() if np.minimum(np.diff(own.times_s), STEP_S).sum() >= SHORTEST_S - STEP_S
    ]
    paths = {key: folder / f"source-{key}.flac" for key in lasting}
    for path in paths.values():
        storage.check_free(path)
    folder.mkdir(parents=True, exist_ok=True)
    for done, (key, path) in enumerate(paths.items()):
        with writing(path), soundfile.SoundFile(path, "w", recording.rate_hz, 1, "PCM_24") as file:
            for position, sound in _follow(recording, key, heard[key]):
                progress(done, len(paths))
                while file.frames < position:
                    file.write(np.zeros(min(position - file.frames, BLOCK_FRAMES), np.float32))
                file.write(np.clip(sound, -1, 1))
    return list(paths.values())


def _follow(recording: Recording, key: int, heard: _Heard) -> Iterator[tuple[int, np.ndarray]]:
    """The beam on one source, with its place in the recording, wherever the source sounds."""
    rate_hz, times_s = recording.rate_hz, np.array(heard.times_s)
    setup = recording.setup_at(round(times_s[0] * rate_hz))
    beamformer = Beamformer(setup.steered_array.without(heard.at(np.median(times_s)).left_out), rate_hz)
    step, delay = 3 * beamformer.hop, beamformer.delay
    for run in np.split(times_s, np.flatnonzero(np.diff(times_s) > BRIDGE_S) + 1):
        start, stop = (
            max(0, round((run[0] - LEAD_S) * rate_hz)),
            min(round(run[-1] * rate_hz) + step, recording.samples),
        )
        for first in range(start, stop + delay, 64 * step):
            audio = recording.read(first, min(first + 64 * step, stop + delay + beamformer.hop))
            sounds = []
            for at in range(0, len(audio), step):
                sources = heard.at((first + at + step) / rate_hz).sources
                target = next(source for source in sources if source.id == key)
                sounds.append(beamformer.process(audio[at : at + step], target, sources))
            skipped = delay if first == start else 0
            yield first - delay + skipped, np.concatenate(sounds)[skipped : max(skipped, stop + delay - first)]
    yield recording.samples, np.zeros(0)
