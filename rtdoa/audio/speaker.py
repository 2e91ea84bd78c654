"""Mono sound through an output device."""

from typing import Any

import numpy as np
import soxr

from rtdoa.audio import devices
from rtdoa.audio.devices import PORTAUDIO_LOCK, portaudio
from rtdoa.errors import RtdoaError

BUFFER_S = 0.05


class Speaker:
    """Opens on the first write, and again after a rescan of the devices has closed it."""

    def __init__(self, rate_hz: float, output: str | int | None = None) -> None:
        self._rate_hz, self._output = rate_hz, output
        self._stream: Any = None
        self._resampler: Any = None

    def write(self, sound: np.ndarray, *, wait: bool = True) -> None:
        """Without `wait`, what does not fit is dropped, so that a faster input clock cannot build up delay."""
        try:
            with PORTAUDIO_LOCK:
                if self._stream is None:
                    self._open()
                samples = self._resampler.resample_chunk(sound.astype(np.float32))
                samples = samples[:, None].repeat(self._stream.channels, axis=1)
                self._stream.write(samples if wait else samples[: self._stream.write_available])
        except portaudio().PortAudioError as error:
            self.close()
            raise RtdoaError(f"Cannot play sound ({error.args[0]}). Connect speakers or headphones.") from None

    def close(self) -> None:
        with PORTAUDIO_LOCK:
            devices.before_rescan.discard(self.close)
            if self._stream is not None:
                self._stream.close(ignore_errors=True)
                self._stream = self._resampler = None

    def _open(self) -> None:
        index = None if self._output is None else devices.find_device(self._output, "output").index
        channels = min(2, portaudio().query_devices(index, "output")["max_output_channels"])  # mono may reach one ear
        self._stream = portaudio().OutputStream(device=index, channels=channels, dtype="float32", latency=BUFFER_S)
        self._resampler = soxr.ResampleStream(self._rate_hz, self._stream.samplerate, 1, quality="QQ")
        self._stream.start()
        devices.before_rescan.add(self.close)
        # A head start, or every block that comes a moment late would be a click.
        self._stream.write(np.zeros((self._stream.write_available // 2, channels), np.float32))
