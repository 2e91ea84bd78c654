"""Runs the command as a user would, and watches it from outside. Linux only."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.common import busy_scene, ring
from rtdoa.arrays.files import write_array_file
from tests.soundcard import SoundCard

RTDOA = [sys.executable, "-m", "rtdoa"]
RADIUS_M = {4: 0.035, 7: 0.043, 8: 0.05, 16: 0.08, 32: 0.12}


@dataclass(frozen=True)
class Cost:
    first_line_s: float
    wall_s: float
    cpu_s: float
    megabytes: float


def start(*words, command=RTDOA, **options):
    return subprocess.Popen(
        [*command, *map(str, words)], **{"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL} | options
    )


def cost(*words, fed=None, **options):
    """`fed` is bytes for its standard input, and how often to repeat them."""
    before, started_s = os.times(), time.perf_counter()
    process = start(*words, stdin=subprocess.PIPE if fed else None, **options)
    if fed:
        threading.Thread(target=_feed, args=(process.stdin, *fed)).start()
    process.stdout.readline()
    first_line_s, peak = time.perf_counter() - started_s, 0
    while process.stdout.read1():
        peak = megabytes(process.pid, "VmHWM") or peak
    assert process.wait() == 0, words
    return Cost(first_line_s, time.perf_counter() - started_s, sum(np.subtract(os.times(), before)[2:4]), peak)


def _feed(stream, content, repeats):
    with suppress(BrokenPipeError), stream:
        for _ in range(repeats):
            stream.write(content)


def megabytes(pid, kind="VmRSS"):
    sizes = [line.split()[1] for line in Path(f"/proc/{pid}/status").read_text().splitlines() if line.startswith(kind)]
    return sum(map(int, sizes)) / 1000


def cpu_s(pid):
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13])) / os.sysconf(
        "SC_CLK_TCK"
    )


class Bench:
    """A ring's file, and 20 s of three talkers around it as 16-bit samples."""

    def __init__(self, folder, count, rate_hz):
        self.folder, self.rate_hz, self.array = folder, rate_hz, ring(count, RADIUS_M[count])
        self.samples = (busy_scene(self.array, rate_hz) * 2**15).clip(-32767, 32767).astype(np.int16)
        write_array_file(folder / "array.toml", self.array)
        self.options = ["--array", folder / "array.toml"]

    def wav(self, seconds):
        path = self.folder / f"{seconds}.wav"
        if not path.exists():
            soundfile.write(path, np.resize(self.samples, (seconds * self.rate_hz, len(self.array))), self.rate_hz)
        return path

    @contextmanager
    def playing(self):
        """In a loop, into a virtual sound card. Gives the options and the environment with which to listen to it."""
        card = SoundCard(self.folder, len(self.array), self.rate_hz)
        card.plug_in()
        threading.Thread(target=_feed, args=(card.pipe().stdin, self.samples.tobytes(), 10**6), daemon=True).start()
        try:
            options = ["--device", "ReSpeaker", "--channels", len(self.array), "--rate", self.rate_hz, *self.options]
            yield options, os.environ | card.environment
        finally:
            card.unplug()


@contextmanager
def bench(count, rate_hz):
    with tempfile.TemporaryDirectory() as folder:
        yield Bench(Path(folder), count, rate_hz)
