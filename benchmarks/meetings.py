"""Diarization error of `rtdoa locate --rttm`, on meetings of real voices with a fan, in measured rooms."""

import argparse
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import soundfile
import soxr
from pyannote.core import Annotation, Segment, Timeline
from pyannote.metrics.diarization import DiarizationErrorRate
from scipy.ndimage import binary_closing, find_objects, label
from scipy.signal import butter, lfilter

from benchmarks.common import RATE_HZ, Talkers, heard, measured_rooms, noisy, print_table
from rtdoa.arrays.files import write_array_file

FRAME, QUIET_DB, BRIDGED_FRAMES = 160, -30, 30  # the truth has a pause where 0.3 s are this far below the vowels
FAN_DB, NOISE_DB = -12, -35
SIZES, PARTS = (3, 4, 5, 6), ("missed detection", "false alarm", "confusion")


def phrases(voice):
    """Each one's first and last sample."""
    power = np.mean(voice[: len(voice) // FRAME * FRAME].reshape(-1, FRAME) ** 2, axis=1)
    loud = power > np.percentile(power, 95) * 10 ** (QUIET_DB / 10)
    runs = find_objects(label(loud | binary_closing(loud, np.ones(BRIDGED_FRAMES)))[0])
    return [(run.start * FRAME, run.stop * FRAME) for (run,) in runs if run.stop - run.start > BRIDGED_FRAMES]


def fan(samples, rng):
    hum = sum(np.sin(2 * np.pi * 117 * order * np.arange(samples) / RATE_HZ) / order for order in (1, 2, 3))
    rush = lfilter(*butter(1, 600, fs=RATE_HZ), rng.standard_normal(samples))
    return rush / rush.std() + 0.3 * hum


def meeting(voices, responses, count, seconds, rng):
    """The audio, and who spoke when. A turn is up to three phrases, and starts from 1 s early to 1.5 s late."""
    *seats, fan_seat = rng.permutation(list(responses))[: count + 1]
    voices = [voices[index] for index in rng.permutation(len(voices))[:count]]
    dry, truth, at, order = np.zeros((count, seconds * RATE_HZ)), Annotation(), RATE_HZ, []
    while True:
        order = order or rng.permutation(count).tolist()
        voice = voices[who := order.pop()]
        spans = phrases(voice)
        spans = spans[(first := rng.integers(len(spans))) : first + rng.integers(1, 4)]
        start, stop = spans[0][0], spans[-1][1]
        at = max(at, round(RATE_HZ * truth.label_timeline(who).extent().end))
        if at + stop - start > (seconds - 1) * RATE_HZ:
            break
        dry[who, at : at + stop - start] = voice[start:stop] / voice.std()
        for span in spans:
            truth[Segment(*(np.add(span, at - start) / RATE_HZ).tolist()), who] = who
        at += stop - start + round(rng.uniform(-1, 1.5) * RATE_HZ)
    gains = 10 ** (np.r_[rng.uniform(-3, 3, count), FAN_DB] / 20)
    placed = zip([*dry, fan(dry.shape[1], rng)], [*seats, fan_seat], gains, strict=True)
    audio = sum(gain * heard(signal, responses[seat]) for signal, seat, gain in placed)
    return noisy(audio, -NOISE_DB, rng), truth.support()


def meetings(rooms, speech, seconds, seeds):
    """Each one's room, size, audio and truth."""
    voices = Talkers(speech, np.random.default_rng(0)).voices
    voices += [soxr.resample(voice, 1, 1.12) for voice in voices[: max(SIZES) - len(voices)]]  # deeper, to make six
    for seed in seeds:
        rng = np.random.default_rng(seed)
        for room, responses in rooms.items():
            for count in SIZES:
                yield room, count, *meeting(voices, responses, count, seconds, rng)


def read_rttm(text):
    found = defaultdict(Annotation)
    for _, file, _, start_s, duration_s, _, _, who, *_ in map(str.split, text.splitlines()):
        found[file][Segment(float(start_s), float(start_s) + float(duration_s)), who] = who
    return found


def run(folder, speech, seconds, seeds, options):
    (array, rooms), cases, groups = measured_rooms(folder), {}, defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        write_array_file(array_file := Path(scratch, "array.toml"), array)
        for index, (room, count, audio, truth) in enumerate(meetings(rooms, speech, seconds, seeds)):
            soundfile.write(path := Path(scratch, f"meeting-{index}.wav"), audio, RATE_HZ, "FLOAT")
            cases[path] = room, count, truth
        command = [sys.executable, "-m", "rtdoa", "locate", *cases, "--array", array_file, "--rttm", *options]
        found = read_rttm(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout)
    metric, whole = DiarizationErrorRate(collar=0.25, skip_overlap=False), Timeline([Segment(0, seconds)])
    for path, (room, count, truth) in cases.items():
        errors = metric(truth, found[path.stem], uem=whole, detailed=True)
        counted = len(found[path.stem].labels()) == len(truth.labels())
        for group in (f"{count} talkers", f"room {room}", "all"):
            groups[group].append([*(errors[part] for part in PARTS), errors["total"], counted])
    rows = []
    for group in sorted(groups, key=lambda group: (group == "all", group)):
        *parts, total_s, counted = np.sum(groups[group], axis=0)
        shares = [f"{100 * part / total_s:.1f}" for part in (sum(parts), *parts)]
        rows.append([group, *shares, f"{counted:.0f} of {len(groups[group])}"])
    headings = ["Meetings", "Error", "Missed", "False alarm", "Confusion", "Talkers counted right"]
    print_table("In % of the speech; 0.25 s collar, overlap scored", headings, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options, such as --model, go to the command.")
    parser.add_argument("--rooms", type=Path, required=True, help="a folder of measured responses")
    parser.add_argument("--speech", type=Path, help="a folder of recorded speech")
    parser.add_argument("--seconds", type=int, default=90)
    parser.add_argument("--seeds", type=int, nargs="+", default=[10, 11], help="the turns were tuned on 0 and 1")
    arguments, options = parser.parse_known_args()
    run(arguments.rooms, arguments.speech, arguments.seconds, arguments.seeds, options)
