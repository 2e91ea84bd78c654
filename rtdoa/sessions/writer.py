"""Writes a session so that it opens whenever the writing stops."""

import shutil
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import numpy as np
import soundfile

from rtdoa import storage
from rtdoa.audio.files import create_audio
from rtdoa.errors import RtdoaError
from rtdoa.sessions import format
from rtdoa.sessions.format import Change, End, Event, Gap, Header, StoredReport
from rtdoa.settings import Setup

SPARE_BYTES = 1 << 20  # kept free, so that the end can still be written


class SessionWriter:
    def __init__(self, folder: Path, device: str, rate_hz: int, channels: int, setup: Setup) -> None:
        self.folder, self.position = folder, 0
        try:
            storage.check_free(folder)
            folder.mkdir(parents=True, exist_ok=True)
            self._events, self._reports = ((folder / name).open("xb") for name in (format.EVENTS, format.REPORTS))
            self._audio = create_audio(folder / format.AUDIO, rate_hz, channels, "PCM_32")
            self.add([Change(0, setup)])
            header = Header(datetime.now().astimezone().isoformat(timespec="milliseconds"), device, rate_hz, channels)
            storage.save(folder / format.HEADER, header, "session", format.FORMAT_VERSION)
        except OSError as error:
            raise RtdoaError(f"Cannot record into {folder}: {error.strerror}.", "Choose another folder.") from None

    def add(self, lines: list[Event | StoredReport]) -> None:
        for line in lines:
            (self._reports if isinstance(line, StoredReport) else self._events).write(format.encode_line(line))
        self._events.flush()
        self._reports.flush()

    def write(self, lost: int, block: np.ndarray) -> None:
        """Appends `block`, which came `lost` samples after the last one."""
        if shutil.disk_usage(self.folder).free < SPARE_BYTES + block.nbytes:
            raise OSError(0, "the disk is full")
        if lost:  # before the audio, so that a crash between the two cannot leave later times wrong
            self.add([Gap(self.position, lost)])
        try:
            self._audio.write(block)
        except soundfile.LibsndfileError, AssertionError:  # soundfile asserts on a short write
            raise OSError(0, "the disk is full, or refuses more") from None
        self.position += lost + len(block)

    def close(self, reason: str) -> None:
        for finish in (lambda: self.add([End(self.position, reason)]), self._events.close, self._reports.close):
            with suppress(OSError):
                finish()
        with suppress(soundfile.LibsndfileError):
            self._audio.close()
