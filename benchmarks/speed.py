"""The default mode's CPU, latency, start-up and memory, through the command, beside pyroomacoustics in the same run."""

import argparse
import copy
import json
import os
import subprocess
import sys
import time
from datetime import datetime

import numpy as np
import pyroomacoustics as pra
from threadpoolctl import threadpool_limits

from benchmarks.common import SCENE_S, print_table
from benchmarks.processes import RTDOA, bench, cost, cpu_s, megabytes, start
from rtdoa.sessions.recording import Recording

SETTLING_S, LIVE_S = 10, 40
UNTIL_PAINTED = """
import os, rtdoa.cli
os.environ.update(rtdoa.cli.ONE_THREAD)
from rtdoa.gui import app
def application(usual=app._application):  # so that the plots load when they usually do
    from rtdoa.gui.polar import PolarPlot
    PolarPlot.paint_over = lambda *_: (print(flush=True), os._exit(0))
    return usual()
app._application = application
rtdoa.cli.main()
"""
MINIMISED = """
import os, rtdoa.cli
os.environ.update(rtdoa.cli.ONE_THREAD)
from rtdoa.gui.window import MainWindow
MainWindow.show = MainWindow.showMinimized
rtdoa.cli.main()
"""


def locate_percent(b):
    short, long = (
        [cost("locate", b.wav(seconds), *b.options, "--json").cpu_s for _ in range(3)] for seconds in (2, 122)
    )
    return 100 * (np.median(long) - np.median(short)) / 120


def live(b):
    """Percent of a core, the latency's 99th percentile in ms, and megabytes."""
    with b.playing() as (options, environment):
        process, delays_s, spent_s = start("live", "--json", *options, env=environment), [], []
        for line in process.stdout:
            report = json.loads(line)
            delays_s.append(time.time() - datetime.fromisoformat(report["wall_time"]).timestamp())
            if report["time"] > SETTLING_S + LIVE_S * len(spent_s):
                spent_s.append(cpu_s(process.pid))
            if len(spent_s) == 2:
                break
        peak = megabytes(process.pid, "VmHWM")
        process.terminate()
        process.wait()
    return 100 * (spent_s[1] - spent_s[0]) / LIVE_S, 1000 * np.quantile(delays_s, 0.99), round(peak)


def peer_percent(b):
    """NormMUSIC on a quarter of a second, at our 20.8 reports a second, with its transform left out."""
    size = 512 * b.rate_hz // 16_000
    spectra = pra.transform.stft.analysis(b.samples[: b.rate_hz // 4] / 2**15, size, size // 2).transpose(2, 1, 0)
    peer, start_s = pra.doa.algorithms["NormMUSIC"](b.array.positions[:, :2].T, b.rate_hz, size), time.process_time()
    for _ in range(9):
        peer.locate_sources(spectra, num_src=3, freq_range=[300, 4000])
    return 100 * 20.8 * (time.process_time() - start_s) / 9


def cpu_rows():
    for count, rate_hz in [
        (4, 16_000),
        (4, 48_000),
        (8, 16_000),
        (8, 48_000),
        (16, 16_000),
        (16, 48_000),
        (32, 48_000),
    ]:
        with bench(count, rate_hz) as b:
            files, (heard, latency_ms, peak) = locate_percent(b), live(b)
            yield [f"{count} at {rate_hz // 1000} kHz", files, heard, heard / files, peer_percent(b), latency_ms, peak]


def start_up_rows(b):
    def median_s(*words, **options):
        return np.median([cost(*words, **options).first_line_s for _ in range(7)])

    yield ["`rtdoa --help` (s)", median_s("--help")]
    yield ["First report of `locate` (s)", median_s("locate", b.wav(20), *b.options, "--json")]
    for words in ([], ["demo"]):
        yield [
            f"`{' '.join(['rtdoa', *words])}`, until painted (s)",
            median_s(*words, command=[sys.executable, "-c", UNTIL_PAINTED]),
        ]


def live_percent(*options, waits_s=(6, 10), **how):
    process, spent_s = start("live", *options, stdout=subprocess.DEVNULL, **how), []
    for wait_s in waits_s:
        time.sleep(wait_s)
        spent_s.append(cpu_s(process.pid))
    process.terminate()
    process.wait()
    return 100 * (spent_s[1] - spent_s[0]) / waits_s[1]


def window_row(b):
    """The median of three rounds, in each of which all take their turn."""
    ways = [(["--json"], RTDOA), ([], RTDOA), ([], [sys.executable, "-c", MINIMISED])]
    with b.playing() as (options, environment):
        rounds = [
            [live_percent(*words, *options, env=environment, command=command) for words, command in ways]
            for _ in range(3)
        ]
    what = "Percent of a core live, with `--json` / with the window, offscreen / minimised"
    return [what, "{:.1f} / {:.1f} / {:.1f}".format(*np.median(rounds, axis=0))]


def calm_row(b):
    """After the checks' first half minute, in which they look at everything while they wait for a sound."""
    calm = copy.copy(b)
    calm.samples, percents = np.random.default_rng(0).normal(0, 10, b.samples.shape).astype(np.int16), []
    for room in (b, calm):
        with room.playing() as (options, environment):
            percents.append(live_percent("--json", *options, env=environment, waits_s=(35, 30)))
    return ["Percent of a core live, with three talkers / with steady noise alone", "{:.1f} / {:.1f}".format(*percents)]


def many_files_row(b):
    spent = cost("locate", *[b.wav(122)] * 16, *b.options, "--json")
    return [f"Cores that `locate` keeps busy on 16 files, of {os.cpu_count()}", spent.cpu_s / spent.wall_s]


def memory_row(b, hours):
    piped = ["locate", "-", *b.options, "--json", "--rate", b.rate_hz, "--channels", len(b.array), "--bits", 16]
    short, long = (cost(*piped, fed=(b.samples.tobytes(), round(seconds / SCENE_S))) for seconds in (60, 3600 * hours))
    return [
        f"Peak memory of `locate`, 1 minute / {hours:g} hours (MB)",
        f"{short.megabytes:.0f} / {long.megabytes:.0f}",
    ]


def full_load_row():
    with bench(32, 48_000) as b, b.playing() as (options, environment):
        spent = cost("live", *options, "--record", b.folder / "s", "--duration", 60, env=environment)
        session = Recording.of_session(b.folder / "s")
        drops = len(session.gaps) + sum(bool(report.gap) for reports in session.reports() for report in reports)
    what = "A minute of 32 microphones at 48 kHz, with window and recording"
    return [what, f"{spent.cpu_s / spent.wall_s:.2f} cores, {drops} drops"]


def main(parts, hours):
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    if "cpu" in parts:
        headings = [
            "Microphones",
            "`locate`",
            "`live --json`",
            "Live / `locate`",
            "pyroomacoustics",
            "Latency (ms)",
            "MB",
        ]
        print_table("Percent of one core", headings, cpu_rows())
    if "rest" in parts:
        with bench(4, 16_000) as b:
            rows = [
                *start_up_rows(b),
                window_row(b),
                calm_row(b),
                many_files_row(b),
                memory_row(b, hours),
                full_load_row(),
            ]
        print_table("With 4 microphones at 16 kHz, unless it says otherwise", ["What", "Figure"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["cpu", "rest"])
    parser.add_argument("--hours", type=float, default=10, help="of audio, for the memory")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        main([arguments.only] if arguments.only else ["cpu", "rest"], arguments.hours)
