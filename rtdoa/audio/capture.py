"""A PortAudio input that survives being unplugged."""

import time
import weakref
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from rtdoa.audio import devices
from rtdoa.audio.busy import holders
from rtdoa.audio.clock import LossWatch
from rtdoa.audio.devices import PORTAUDIO_LOCK, Device, Input, portaudio
from rtdoa.audio.feed import Feed
from rtdoa.errors import RtdoaError

BUFFER_S = 0.08  # outlasts a busy interpreter; more makes PulseAudio deliver in visible bursts
WATCH_S, STALL_WATCHES, RETRY_S = 0.25, 5, 0.5


class Capture(Feed):
    def __init__(self, chosen: Input) -> None:
        self.array_file, self._device, self._reopened = chosen.array_file, chosen.device, False
        super().__init__(chosen.device.name, chosen.channels, _supported_rate_hz(chosen))
        self._watch = LossWatch(self.rate_hz)
        self._stream: Any = None
        self._twins = devices.twins_of(chosen.device)

    def open(self) -> None:
        self._stream = self._open(self._device)

    def stop(self) -> None:
        super().stop()
        if self._stream is not None and not self._thread.is_alive():  # opened, but never started
            self._stream.close(ignore_errors=True)

    def _callback(self, block: np.ndarray, frames: int, _times: object, status: Any) -> None:
        self.ring.write(block)
        lost = self._watch.observe(time.monotonic(), frames, status.input_overflow or self._reopened)
        self._reopened = False
        if lost is not None:
            self.ring.publish(lost)

    def _open(self, device: Device) -> Any:
        sounddevice = portaudio()
        callback = partial(Capture._callback, weakref.proxy(self))  # a stream is a cycle, and would hold the ring
        try:
            with PORTAUDIO_LOCK:
                stream = sounddevice.InputStream(
                    device=device.index,
                    channels=self.channels,
                    samplerate=self.rate_hz,
                    dtype="int32",
                    blocksize=self.block,
                    latency=BUFFER_S,
                    dither_off=True,
                    callback=callback,
                )
        except sounddevice.PortAudioError as error:
            raise _cannot_open(device, self.channels, self.rate_hz, error) from None
        self.latency_s = min(stream.latency, 2 * BUFFER_S)  # JACK reports days
        return stream

    def _run(self) -> None:
        sounddevice = portaudio()
        while self._stream is not None:
            try:
                self._stream.start()
            except sounddevice.PortAudioError as error:
                self.problem = str(_cannot_open(self._device, self.channels, self.rate_hz, error))
                if not self._reopened:  # it has never run, so there is nothing to wait for
                    raise RtdoaError(self.problem) from None
            else:
                with suppress(sounddevice.PortAudioError):
                    self._supervise()
                if not self._stopping.is_set():
                    self.problem = f"{self.name} has stopped or been unplugged. {self._cure}"
            self._stream.abort(ignore_errors=True)  # can hang on a frozen driver, so only this thread may call it
            self._stream.close(ignore_errors=True)
            self._stream = self._reconnect()

    @property
    def _cure(self) -> str:
        if self.name in self._twins:
            return "Another input has the same name, so plug it in again, and choose it anew."
        return "Plug it in again, and it will be picked up."

    def _supervise(self) -> None:
        """Returns once the stream has ended or stalled. Counting watches, not seconds, forgives a suspended process."""
        received, idle = self.ring.received, 0
        while not self._stopping.wait(WATCH_S):
            idle, received = (idle + 1 if self.ring.received == received else 0), self.ring.received
            if idle >= STALL_WATCHES or not self._stream.active:
                return
            if not idle:
                self.problem = None

    def _reconnect(self) -> Any:
        while not self._stopping.wait(RETRY_S):
            with suppress(RtdoaError, portaudio().PortAudioError):
                devices.rescan()
                if device := devices.find_again(self._device, self._twins):
                    self._reopened = True
                    return self._open(device)
        return None


def _supported_rate_hz(chosen: Input) -> int:
    sounddevice = portaudio()
    for rate_hz in chosen.rates_hz:
        try:
            with PORTAUDIO_LOCK:
                sounddevice.check_input_settings(chosen.device.index, chosen.channels, "int32", samplerate=rate_hz)
        except sounddevice.PortAudioError as error:
            refusal = _cannot_open(chosen.device, chosen.channels, rate_hz, error)
        else:
            return rate_hz
    raise refusal


def _cannot_open(device: Device, channels: int, rate_hz: int, error: Exception) -> RtdoaError:
    return RtdoaError(
        f"Cannot open {device.name!r} with {channels} channels at {rate_hz} Hz ({error.args[0]}).",
        "If it is busy, close the program that is using it; otherwise plug it in again, or set --rate or --channels."
        f"{holders()}",
    )
