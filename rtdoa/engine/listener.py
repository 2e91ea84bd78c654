"""Plays one direction, or the first microphone, through the speakers."""

import numpy as np

from rtdoa.arrays.beamformer import Beamformer
from rtdoa.audio.speaker import Speaker
from rtdoa.errors import RtdoaError
from rtdoa.report import Report, Source
from rtdoa.settings import Setup

CEILING = 0.5
MOST_GAIN = 30.0  # raw microphones are very quiet
RECOVERY_DB_S = 6.0


class Limiter:
    """Brings quiet sound up, and never lets a sample past the ceiling."""

    def __init__(self, rate_hz: int) -> None:
        self._rate_hz, self._gain = rate_hz, 1.0

    def process(self, sound: np.ndarray) -> np.ndarray:
        sound = np.nan_to_num(sound)
        safe = min(MOST_GAIN, CEILING / (float(np.abs(sound).max(initial=0)) + 1e-9))
        start = min(self._gain, safe)
        self._gain = min(safe, start * 10 ** (RECOVERY_DB_S * len(sound) / self._rate_hz / 20))
        return sound * np.linspace(start, self._gain, len(sound), dtype=np.float32)


class Listener:
    """The window sets `target` and `muted`; an engine's thread calls the rest."""

    def __init__(self, rate_hz: int) -> None:
        self.target: Source | None = None  # followed by its id; a negative id stays at a fixed bearing
        self.muted = True
        self.problem: str | None = None
        self._rate_hz, self._limiter = rate_hz, Limiter(rate_hz)
        self._beam: tuple[object, Beamformer] | None = None
        self._speaker, self._speed = Speaker(rate_hz), 1.0

    def play(self, audio: np.ndarray, setup: Setup, report: Report, *, speed: float = 1.0, wait: bool) -> None:
        if speed != self._speed:
            self._speaker.close()
            self._speaker, self._speed = Speaker(self._rate_hz * speed), speed
        try:
            self._speaker.write(self._limiter.process(self._aimed(audio, setup, report)), wait=wait)
            self.problem = None
        except RtdoaError as error:
            self.muted, self.problem = True, str(error)

    def rest(self) -> None:
        self._speaker.close()

    def _aimed(self, audio: np.ndarray, setup: Setup, report: Report) -> np.ndarray:
        target, sources = self.target, report.sources
        working = [channel for channel in setup.array.channels if channel not in report.left_out]
        if target is None or len(working) < setup.array.fewest_working:
            return audio[:, (working or setup.array.channels)[0]]
        followed = next((source for source in sources if source.id == target.id), target)
        if self.target is target:  # where it was last heard, for its pauses
            self.target = followed
        if self._beam is None or self._beam[0] != (setup.array, setup.calibration, working):
            beamformer = Beamformer(setup.steered_array.without(report.left_out), self._rate_hz)
            self._beam = (setup.array, setup.calibration, working), beamformer
        return self._beam[1].process(audio, followed, sources)
