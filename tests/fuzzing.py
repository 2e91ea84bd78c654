"""Damages stored files at random, and uses each as the product would, under a cap on memory and time.

Run it for longer with: python -m tests.fuzzing ROUNDS SEED [FILE_NAME]
"""

import io
import json
import random
import re
import resource
import shutil
import signal
import socket
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from contextlib import closing
from itertools import chain
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from rtdoa import Calibration, Report, RtdoaError, Source, load_array, load_site, locate
from rtdoa.calibrate.runs import Run
from rtdoa.evaluation.labels import read_labels
from rtdoa.evaluation.score import score
from rtdoa.headings import read_headings
from rtdoa.imaging.camera_pose import CameraPose
from rtdoa.outputs.lines import CsvWriter, JsonWriter
from rtdoa.outputs.odas import Tracked, potential
from rtdoa.outputs.osc import OscSender
from rtdoa.outputs.outlet import LOOPBACK, Address
from rtdoa.outputs.plots import BearingPlot
from rtdoa.outputs.turn_lines import RttmWriter, TurnCsvWriter
from rtdoa.sessions.export import export_sources
from rtdoa.sessions.format import Marker
from rtdoa.sessions.notes import keep_marker, keep_talkers
from rtdoa.sessions.recording import Recording
from rtdoa.sites.fuser import Fuser
from rtdoa.sites.lines import as_json
from rtdoa.sites.report import Hearing
from rtdoa.sites.session import stored_reports, stored_site

MOST_BYTES, MOST_S = 2 << 30, 20
TESTS = Path(__file__).parent
SOUND = np.random.default_rng(0).normal(0, 0.01, (3200, 1)) + np.sin(np.arange(3200)[:, None] * 0.7 + np.arange(8))
NUMBERS = ["0", "-1", "1e308", "1e-320", "9" * 30, "9" * 5000, "4294967296", "nan", "null", '"1"', "[]", "0.5", "33"]
TEXTS = ["", " ", "0", "-1", "9" * 30, "\0", "\ud800", "a\nb", "../..", "[/b]", "$\\x{$", "=1", "é" * 70_000]
VALUES = [None, 0, -1, 1e14, 2**40, "", "\0", [], [[]], [0], {}, True]


def use_array(path):
    array = load_array(path)
    if max(array.channels) < SOUND.shape[1]:
        locate(SOUND, 16_000, array, mode="srp")


def use_calibration(path):
    calibration = Calibration.load(path)
    for mode in ("multi", "tone"):
        JsonWriter(io.StringIO()).write(locate(SOUND, 16_000, calibration.array, mode=mode, calibration=calibration))
    return calibration.helps


def use_session(path):
    recording = Recording.of_session(path.parent)
    recording.read(0, 8000), recording.setup_at(0)
    for reports in [*recording.reports(), *recording.analyse()]:
        JsonWriter(io.StringIO()).write(reports)
        list(map(potential, reports))


def use_notes(path):
    """Names and markers go wherever text can: into lines, tables, a plot, messages and files' names."""
    recording = Recording.of_session(path.rename(path.parent / "session" / path.name).parent)
    for batches in (recording.reports(), recording.analyse()):
        reports = list(chain(*batches))
        for writer in (JsonWriter, CsvWriter, RttmWriter, TurnCsvWriter):
            (lines := writer(io.TextIOWrapper(io.BytesIO(), "utf-8"))).write(reports)
            lines.finish()
        list(map(Tracked(), reports))
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind((LOOPBACK, 0))
        with closing(OscSender(Address(*receiver.getsockname()))) as sender:
            sender.put(reports)
    (plot := BearingPlot()).write(reports, "", recording.setup_at(0).array)
    plot.save(path.parent / "plot.png")
    (path.parent / "tracks").mkdir()
    export_sources(recording, reports, path.parent / "tracks", lambda *_: None)
    keep_marker(recording.path, Marker(0, "door"))
    keep_talkers(recording.path, recording.talkers.with_name(2, "Ada").with_split(1))


def use_site(path):
    fuser = Fuser(site := load_site(path))
    fuser.fuse(0.048, [Hearing("ok", [Source(1, 40.0, 10.0, 0.9)])] * len(site.stations))


def use_site_session(path):
    site = stored_site(path.parent)
    fuser = Fuser(site)
    return [as_json(site, fuser.fuse(report.time, report.arrays)) for report in stored_reports(path.parent, site)]


def use_labels(path):
    score([Report(0.3, [Source(1, 40.0, 10.0, 0.9)])], read_labels(path), load_array("ambix").coverage)


def targets():
    newest = TESTS / "stored/0.3.0"
    yield from [(newest / "site.toml", use_site), (newest / "camera.json", CameraPose.load)]
    yield from [(newest / "labels.csv", use_labels), (newest / "scene.json", use_labels)]
    yield from [(newest / "headings.csv", read_headings), (newest / "measured.sofa", use_array)]
    yield newest / "notes.json", use_notes
    yield from ((path, use_site_session) for path in sorted(newest.glob("site-session/*")))
    for path in sorted([*TESTS.glob("samples/*"), *TESTS.glob("stored/*/array.toml")]):
        yield path, use_array
    for version in sorted(TESTS.glob("stored/*")):
        yield version / "calibration.json", use_calibration
        yield from ((path, lambda path: Run.open(path.parent).plan.order_deg) for path in version.glob("run/*"))
        yield from ((path, use_session) for path in sorted(version.glob("session/*")))


def reshaped(value, rng):
    """The same JSON, with one part of it replaced, cut short or doubled."""
    if isinstance(value, dict | list) and value and rng.random() < (0.9 if isinstance(value, dict) else 0.5):
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = reshaped(value[key], rng)
        return value
    return rng.choice([value[1:], value * 2, [value], value[::-1], []] if isinstance(value, list) else VALUES)


def damaged(content, rng):
    at = rng.randrange(min(len(content), 100) if content.startswith(b"RIFF") else len(content))
    lines, numbers = content.splitlines(keepends=True), list(re.finditer(rb"-?\d+\.?\d*", content))
    way, line = rng.randrange(9), rng.randrange(len(lines))
    if way == 5 and content.startswith(b"{") and (texts := list(re.finditer(rb'"[^"]*"', content))):
        text = rng.choice(texts)
        return content[: text.start()] + json.dumps(rng.choice(TEXTS)).encode() + content[text.end() :]
    if way >= 6 and content.startswith(b"{"):
        lines[line] = json.dumps(reshaped(json.loads(lines[line]), rng)).encode() + b"\n"
        return b"".join(lines)
    if way >= 4 and numbers and not content.startswith(b"RIFF"):
        number = rng.choice(numbers)
        return content[: number.start()] + rng.choice(NUMBERS).encode() + content[number.end() :]
    return [
        content[:at],
        content[:at] + rng.randbytes(rng.randint(1, 4)) + content[at + rng.randint(1, 4) :],
        content[:at] + rng.choice([b"[", b"(", b"<a>", b'"', b"\n", b",", b"1,"]) * 50_000 + content[at:],
        b"".join(rng.choices(lines, k=len(lines))),
    ][way % 4]


def fuzz(rounds, seed, only=""):
    outcomes = Counter()
    for index in range(rounds):
        for original, use in (target for target in targets() if only in target[0].name):
            rng = random.Random(f"{seed} {index} {original.name}")
            with tempfile.TemporaryDirectory() as folder:
                path = shutil.copytree(original.parent, Path(folder, "copy")) / original.name
                path.write_bytes(damaged(original.read_bytes(), rng))
                signal.alarm(MOST_S)
                try:
                    use(path)
                    outcomes["read"] += 1
                except RtdoaError:
                    outcomes["refused"] += 1
                except Exception:
                    outcomes["crashed"] += 1
                    print(original.name, index, *traceback.format_exc().splitlines()[-4:], sep="\n", file=sys.stderr)
    return outcomes


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))  # past the time, SIGALRM ends the process
    warnings.simplefilter("error", RuntimeWarning)
    with threadpool_limits(1):
        print(json.dumps(fuzz(int(sys.argv[1]), *sys.argv[2:4])))
