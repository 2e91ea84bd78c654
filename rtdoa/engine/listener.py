"""Plays one direction, or the first microphone, through the speakers."""

import threading

import numpy as np

from rtdoa.audio.speaker import Speaker
from rtdoa.engine.beam import Beam
from rtdoa.errors import RtdoaError
from rtdoa.report import Report
from rtdoa.settings import Setup

CEILING = 0.5
MOST_GAIN = 30.0  # raw microphones are very quiet
RECOVERY_DB_S = 6.0


class Limiter:
    """Brings quiet sound up, and never lets a sample past the ceiling."""

    def __init__(self, rate_hz: int) -> None:
        self._rate_hz, self._gain = rate_hz, 1.0

    def process(self, sound: np.ndarray, room: np.ndarray) -> np.ndarray:
        """The gain heeds the `room`, as a microphone hears it. Or it would bring back what the beam has taken out."""
        sound = np.nan_to_num(sound)
        safe = min(MOST_GAIN, CEILING / (float(np.abs(np.r_[sound, np.nan_to_num(room)]).max(initial=0)) + 1e-9))
        start = min(self._gain, safe)
        self._gain = min(safe, start * 10 ** (RECOVERY_DB_S * len(sound) / self._rate_hz / 20))
        return sound * np.linspace(start, self._gain, len(sound), dtype=np.float32)


class Listener(Beam):
    """The window sets `target` and `muted`; an engine's thread calls the rest."""

    def __init__(self, rate_hz: int) -> None:
        super().__init__(rate_hz)
        self._muted, self._changed = True, threading.Event()
        self.problem: str | None = None
        self._limiter = Limiter(rate_hz)
        self._speaker, self._speed = Speaker(rate_hz), 1.0

    @property
    def muted(self) -> bool:
        return self._muted

    @muted.setter
    def muted(self, muted: bool) -> None:
        self._muted = muted
        self.wake()

    def wake(self) -> None:
        self._changed.set()

    def sleep(self) -> None:
        """Until `muted` is set, or `wake` is called. Either may have come since the last sleep."""
        self._changed.wait()
        self._changed.clear()

    def play(self, audio: np.ndarray, setup: Setup, report: Report, *, speed: float = 1.0, wait: bool) -> None:
        if speed != self._speed:
            self._speaker.close()
            self._speaker, self._speed = Speaker(self._rate_hz * speed), speed
        try:
            sound = self._limiter.process(self.process(audio, setup, report), self.unaimed(audio, setup, report))
            self._speaker.write(sound, wait=wait)
            self.problem = None
        except RtdoaError as error:
            self.muted, self.problem = True, str(error)

    def rest(self) -> None:
        self._speaker.close()
