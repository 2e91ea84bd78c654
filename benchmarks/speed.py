"""CPU and memory through the command, the library and live blocks, beside pyroomacoustics in the same run."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyroomacoustics as pra
import soundfile
from threadpoolctl import threadpool_limits

from benchmarks.common import print_table, ring
from rtdoa import Localizer, Setup
from rtdoa.arrays.files import write_array_file
from rtdoa.simulate import sounds
from rtdoa.simulate.room import Room
from rtdoa.simulate.scene import Emitter, render

SECONDS = 20
PEAK_MEMORY = "import atexit, sys; atexit.register(lambda: print(open('/proc/self/status').read(), file=sys.stderr))"


def busy_scene(array, rate_hz, talkers=3):
    rng = np.random.default_rng(len(array))
    emitters = [Emitter(sounds.speech(SECONDS * rate_hz, rate_hz, rng), 20 + 95 * k) for k in range(talkers)]
    return render(array.room_positions, emitters, rate_hz=rate_hz, room=Room())


def library_percent(setup, audio, rate_hz, block):
    localizer, start_s = Localizer(setup, rate_hz), time.process_time()
    for at in range(0, len(audio), block):
        localizer.process(audio[at : at + block])
    return 100 * (time.process_time() - start_s) / SECONDS


def command(array, audio, rate_hz, repeats):
    """Wall seconds, CPU seconds and peak megabytes of `rtdoa locate --json`."""
    with tempfile.TemporaryDirectory() as folder:
        write_array_file(Path(folder, "a.toml"), array)
        with soundfile.SoundFile(Path(folder, "a.wav"), "w", rate_hz, len(array)) as file:
            for _ in range(repeats):
                file.write(audio)
        words = [
            sys.executable,
            "-c",
            f"{PEAK_MEMORY}; from rtdoa.cli import main; main()",
            "locate",
            "a.wav",
            "--array",
            "a.toml",
            "--json",
        ]
        before = os.times()
        status = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=True).stderr
        spent = np.subtract(os.times(), before)
        return spent[4], spent[2] + spent[3], int(status.split("VmHWM:")[1].split()[0]) // 1024


def peer_percent(array, audio, rate_hz):
    """NormMUSIC on a quarter of a second, at our 20.8 reports a second, with its transform left out."""
    size = 512 * rate_hz // 16_000
    spectra = pra.transform.stft.analysis(audio[: rate_hz // 4], size, size // 2).transpose(2, 1, 0)
    peer, start_s = pra.doa.algorithms["NormMUSIC"](array.positions[:, :2].T, rate_hz, size), time.process_time()
    for _ in range(5):
        peer.locate_sources(spectra, num_src=3, freq_range=[300, 4000])
    return 100 * 20.8 * (time.process_time() - start_s) / 5


def main():
    rows = []
    for count, radius_m, rate_hz in [(4, 0.035, 16_000), (7, 0.043, 48_000), (16, 0.09, 48_000), (32, 0.12, 96_000)]:
        array = ring(count, radius_m)
        audio, repeats = busy_scene(array, rate_hz), 30 if count < 16 else 6
        short, long = command(array, audio[:rate_hz], rate_hz, 1), command(array, audio, rate_hz, repeats)
        rows.append(
            [
                f"{count} at {rate_hz // 1000} kHz",
                100 * (long[1] - short[1]) / (repeats * SECONDS - 1),
                *(library_percent(Setup(array), audio, rate_hz, block) for block in (len(audio), rate_hz * 48 // 1000)),
                *(library_percent(Setup(array, mode), audio, rate_hz, len(audio)) for mode in ("tone", "srp", "music")),
                peer_percent(array, audio, rate_hz),
                short[0],
                f"{short[2]} / {long[2]}",
            ]
        )
    headings = ["Microphones", "`locate`", "Library", "Live blocks", "`tone`", "`srp`", "`music`", "pyroomacoustics"]
    print_table("Percent of one core", [*headings, "1 s file (s)", "MB, short / long file"], rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
