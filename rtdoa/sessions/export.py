"""Audio out of a recording: a stretch of it, or each source on its own."""

import csv
import tempfile
from array import array
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import msgspec
import numpy as np
import soundfile

from rtdoa import storage
from rtdoa.arrays.beamformer.guide import REACH_S
from rtdoa.arrays.beamformer.separator import Separator
from rtdoa.audio.files import BLOCK_FRAMES, create_audio, writing
from rtdoa.dsp.frames import STEP_S
from rtdoa.outputs.names import as_cell, as_file_name
from rtdoa.outputs.turns import Turn, in_order, talker_turns
from rtdoa.report import Report, Source
from rtdoa.sessions.recording import Recording

SHORTEST_S = 0.5  # a source reported for less gets no file
STRETCH_S, OVERLAP_S = 12.0, 0.5  # long enough to learn the room from, and short enough for people to sit still
MARGIN_S = 0.25  # round a turn, so that its clip cuts no word
CLIPS, INDEX = "turns", "turns.csv"
Progress = Callable[[int, int], None]


def export_stretch(recording: Recording, start_s: float, stop_s: float, path: Path) -> None:
    """All channels, sample for sample, with silence for any gap."""
    subtype = recording.audio.subtype if recording.audio.subtype in ("PCM_16", "PCM_24", "PCM_32") else "FLOAT"
    start, stop = (min(max(0, round(at_s * recording.rate_hz)), recording.samples) for at_s in (start_s, stop_s))
    with writing(path), create_audio(path, recording.rate_hz, recording.audio.channels, subtype) as file:
        for at in range(start, stop, BLOCK_FRAMES):
            file.write(recording.read(at, min(at + BLOCK_FRAMES, stop), "float32" if subtype == "FLOAT" else "int32"))


class _Heard:
    """A recording's reports. They stay packed, as a day's would otherwise fill the memory."""

    _DECODER = msgspec.msgpack.Decoder(tuple[list[Source], list[Source], tuple[int, ...], float | None])

    def __init__(self, reports: Iterable[Report]) -> None:
        self._times_s, self._ends, self._packed = array("d"), array("Q", [0]), bytearray()
        self.counts, self.names = Counter[int](), dict[int, str]()
        for report in reports:
            self._packed += msgspec.msgpack.encode([report.sources, report.unwanted, report.left_out, report.heading])
            self._ends.append(len(self._packed))
            self._times_s.append(report.time)
            self.counts.update(source.id for source in report.sources)
            self.names |= {source.id: source.name for source in report.sources if source.name}

    def between(self, start_s: float, stop_s: float) -> Iterator[Report]:
        for at in range(bisect_left(self._times_s, start_s), bisect_left(self._times_s, stop_s)):
            sources, unwanted, left_out, heading = self._DECODER.decode(
                self._packed[self._ends[at] : self._ends[at + 1]]
            )
            yield Report(self._times_s[at], sources, left_out=left_out, heading=heading, unwanted=unwanted)

    def stem(self, key: int) -> str:
        return f"source-{key}-{as_file_name(self.names[key])}" if key in self.names else f"source-{key}"


def export_sources(recording: Recording, reports: Iterable[Report], folder: Path, progress: Progress) -> list[Path]:
    """A track for each source, which it returns; and a clip for each talker's turn, with an index."""
    storage.check_free(folder / CLIPS)
    storage.check_free(folder / INDEX)
    heard = _Heard(reports)
    tracks = {key: folder / f"{heard.stem(key)}.flac" for key, n in heard.counts.items() if n * STEP_S >= SHORTEST_S}
    _write_tracks(recording, heard, None, tracks, progress)
    if tracks:
        turns = [turn for turn in talker_turns(heard.between(0, np.inf)) if turn.id in tracks]
        _write_clips(in_order(turns), tracks, folder)
    return list(tracks.values())


def export_direction(
    recording: Recording, reports: Iterable[Report], direction: Source, folder: Path, progress: Progress
) -> Path:
    """One track of a fixed direction, whether or not a source is ever found there."""
    elevation = f"_{direction.elevation:g}" if direction.elevation else ""
    storage.check_free(path := folder / f"direction-{direction.azimuth:g}{elevation}.flac")
    _write_tracks(recording, _Heard(reports), direction, {direction.id: path}, progress)
    return path


def _write_tracks(
    recording: Recording, heard: _Heard, fixed: Source | None, tracks: dict[int, Path], progress: Progress
) -> None:
    """All start when the recording does. They wait in one spool, as there may be too many to hold open."""
    for path in tracks.values():
        storage.check_free(path)
        path.parent.mkdir(parents=True, exist_ok=True)
    if not tracks:
        return
    pieces: dict[int, list[tuple[int, int, int]]] = defaultdict(list)
    with tempfile.TemporaryFile(dir=path.parent) as spool:
        for start, sounds in _separated(recording, heard, fixed, progress):
            for key in sounds.keys() & tracks.keys():
                pieces[key].append((start, spool.tell(), spool.write(sounds[key].tobytes())))
        for key, path in tracks.items():
            with writing(path), _create_flac(path, recording.rate_hz) as file:
                for start, offset, size in [*pieces[key], (recording.samples, 0, 0)]:
                    while file.frames < start:
                        file.write(np.zeros(min(start - file.frames, BLOCK_FRAMES), np.float32))
                    spool.seek(offset)
                    file.write(np.clip(np.frombuffer(spool.read(size), np.float32), -1, 1))


def _separated(
    recording: Recording, heard: _Heard, fixed: Source | None, progress: Progress
) -> Iterator[tuple[int, dict[int, np.ndarray]]]:
    """Each stretch's first sample, and its sounds by id. One stretch fades into the next."""
    rate_hz, count = recording.rate_hz, max(1, round(recording.samples / recording.rate_hz / STRETCH_S))
    edges, overlap = np.linspace(0, recording.samples, count + 1, dtype=int).tolist(), round(OVERLAP_S * rate_hz)
    tails: dict[int, np.ndarray] = {}
    rising = np.linspace(0, 1, overlap, dtype=np.float32)
    for index in range(count):
        progress(index, count)
        start, length = edges[index], edges[index + 1] - edges[index]
        sounds = _of_stretch(recording, heard, fixed, start, start + length + overlap)
        for key in sounds.keys() | tails.keys() if index else ():
            head = sounds.setdefault(key, np.zeros(length + overlap, np.float32))[:overlap]
            head[:] = rising * head + (1 - rising) * tails.get(key, 0)
        tails = {key: sound[length:] for key, sound in sounds.items() if sound[length:].any()}
        yield start, {key: sound[:length] for key, sound in sounds.items()}


def _of_stretch(
    recording: Recording, heard: _Heard, fixed: Source | None, start: int, stop: int
) -> dict[int, np.ndarray]:
    rate_hz, setup = recording.rate_hz, recording.setup_at((start + stop) // 2)
    reports = list(heard.between(start / rate_hz - REACH_S, stop / rate_hz + REACH_S))
    masks = Counter(report.left_out for report in reports if fixed or report.sources)
    left_out = max(masks, key=masks.__getitem__, default=None)
    if left_out is None or len(setup.array) - len(left_out) < setup.array.fewest_working:
        return {}
    separator = Separator(setup.steered_array.without(left_out), rate_hz)
    return separator.separate(recording.read(start, stop), start / rate_hz, reports, fixed)


def _write_clips(turns: list[Turn], tracks: dict[int, Path], folder: Path) -> None:
    (folder / CLIPS).mkdir(exist_ok=True)
    with (folder / INDEX).open("w", encoding="utf-8", newline="") as file:
        index = csv.writer(file, lineterminator="\n")
        index.writerow(["file", "id", "name", "start", "end", "azimuth", "elevation", "level", "speech"])
        for number, turn in enumerate(turns, 1):
            name = f"{CLIPS}/{number:05}-{tracks[turn.id].name}"
            times_s = _cut(tracks[turn.id], turn.start_s - MARGIN_S, turn.stop_s + MARGIN_S, folder / name)
            means = turn.azimuth_deg, turn.elevation_deg, turn.level_db, turn.speech
            index.writerow([name, turn.id, as_cell(turn.name), *times_s, *means])


def _cut(track: Path, start_s: float, stop_s: float, path: Path) -> tuple[float, float]:
    """Gives the times that the clip really has."""
    with writing(path), soundfile.SoundFile(track) as whole, _create_flac(path, rate_hz := whole.samplerate) as clip:
        start = whole.seek(min(max(0, round(start_s * rate_hz)), whole.frames - 1))
        for block in whole.blocks(BLOCK_FRAMES, frames=round(stop_s * rate_hz) - start, dtype="int32"):
            clip.write(block)
        return round(start / rate_hz, 3), round((start + clip.frames) / rate_hz, 3)


def _create_flac(path: Path, rate_hz: int) -> soundfile.SoundFile:
    return soundfile.SoundFile(path, "w", rate_hz, 1, "PCM_24")
