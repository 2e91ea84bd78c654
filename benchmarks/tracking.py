"""Latency, elevation, ids and the meaning of confidence, in rooms simulated by pyroomacoustics."""

import argparse
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from benchmarks.common import RATE_HZ, Talkers, heard, line, noisy, print_table, ring, room_response
from rtdoa import MicArray, locate
from rtdoa.dsp.angles import unit_vectors, wrap_deg
from rtdoa.evaluation.labels import Stretch
from rtdoa.evaluation.score import score

CUBE = 0.03 * np.array([[x, y, z] for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)])
ARRAYS = {
    "Square of 4": ring(4, 0.032),
    "Ring of 6": ring(6, 0.0463),
    "Tetrahedron": MicArray.from_positions(CUBE[CUBE.prod(axis=1) > 0]),
    "Cube": MicArray.from_positions(CUBE),
    "Line of 4": line(4, 0.05),
}


def random_room(rng):
    size_m = rng.uniform([5, 4.5, 2.8], [9, 7, 3.4])
    return size_m, size_m / 2 + rng.uniform(-0.3, 0.1, 3), rng.uniform(0.25, 0.7)


def nearest(report, azimuth_deg, within_deg=10):
    near = [s for s in report.sources if abs(wrap_deg(s.azimuth - azimuth_deg)) <= within_deg]
    return min(near, key=lambda s: abs(wrap_deg(s.azimuth - azimuth_deg)), default=None)


def loud_span(signal):
    """From the first to the last 10 ms that are within 20 dB of the loudest."""
    power = np.square(signal[: len(signal) // 160 * 160]).reshape(-1, 160).mean(axis=1)
    loud = np.flatnonzero(power > 0.01 * power.max())
    return signal[160 * loud[0] : 160 * loud[-1] + 160]


def standing(trials, talkers, rng):
    """A talker starts at 1.5 s, in every second trial over another, and stops 3 s or less later."""
    rows, verdicts = [], []
    for name, array in ARRAYS.items():
        starts, ends, elevations = [], [], []
        for trial in range(trials):
            room, voices, is_line = random_room(rng), talkers.take(2, 6), array.coverage.axis_deg is not None
            azimuths_deg = (
                rng.uniform(30, 70) + np.array([0, rng.uniform(40, 80)]) + rng.uniform(0, 360) * (not is_line)
            )
            elevation_deg = 0 if is_line else rng.uniform(-25 if array.coverage.has_height else 0, 45)
            spoken = loud_span(voices[0][: 3 * RATE_HZ])
            signals = [np.pad(spoken, (24_000, 72_000 - len(spoken))), voices[1] * (trial % 2)]
            places_m = 1.5 * unit_vectors(azimuths_deg, [elevation_deg, 0])
            audio = sum(
                heard(s, room_response(array.room_positions, p, *room)) for s, p in zip(signals, places_m, strict=True)
            )
            reports = locate(noisy(audio, rng.uniform(5, 30), rng), RATE_HZ, array, sensitivity=0.5)
            found = [(r.time, source) for r in reports if (source := nearest(r, azimuths_deg[0])) and r.time > 1.5]
            starts.append(found[0][0] - 1.5 if found else np.inf)
            ends += [found[-1][0] - 1.5 - len(spoken) / RATE_HZ] if found else []
            elevations += [abs(s.elevation - elevation_deg) for _, s in found if s.elevation is not None]
            truths_deg = azimuths_deg[: 1 + trial % 2]
            for report in locate(noisy(audio, rng.uniform(-12, 15), rng), RATE_HZ, array, sensitivity=0.9):
                verdicts += [
                    (s.confidence, np.abs(wrap_deg(s.azimuth - truths_deg)).min() <= 10) for s in report.sources
                ]
        alone, over = (f"{1000 * np.median(starts[k::2]):.0f}" for k in (0, 1))
        rows.append(
            [name, alone, over, f"{np.median(ends):.2f} ({max(ends):.2f})", np.mean(elevations) if elevations else ""]
        )
    headings = [
        "Array",
        "Reported after (ms)",
        "Over another talker (ms)",
        "Gone after (s; worst)",
        "Elevation error (°)",
    ]
    print_table("Median times, and mean elevation error", headings, rows)
    confidence, right = np.transpose(verdicts)
    bins = [(low < confidence) & (confidence <= high) for low, high in pairwise([0.1, 0.4, 0.6, 0.8, 0.95, 1])]
    print_table(
        "Confidence",
        ["Mean confidence", "Right within 10°", "Reports"],
        [[confidence[b].mean(), right[b].mean(), b.sum()] for b in bins],
    )


def walking(signal, array, path_deg, room):
    places = np.linspace(0, len(path_deg) - 1, len(signal))
    responses = [room_response(array.room_positions, 1.6 * unit_vectors(azimuth, 10), *room) for azimuth in path_deg]
    return sum(heard(signal * np.maximum(0, 1 - np.abs(places - k)), response) for k, response in enumerate(responses))


def switches(reports, paths_deg, seconds, array):
    """As `rtdoa evaluate` counts them."""
    labels = [Stretch(str(k), 0, seconds, (path[0], path[-1]), None) for k, path in enumerate(paths_deg)]
    return score(reports, labels, array.coverage).switches


def identities(trials, talkers, rng):
    rows, seconds = [], 8
    for title, speeds in {
        "Taking turns, with 2 s pauses": (0, 0),
        "One walks past another": (18, 0),
        "Two cross": (15, -15),
    }.items():
        counts = []
        for trial in range(trials):
            array, room, meeting_deg = list(ARRAYS.values())[trial % 2], random_room(rng), rng.uniform(0, 360)
            paths_deg = [meeting_deg + speed * np.linspace(-4, 4, 40 if speed else 1) for speed in speeds]
            voices = talkers.take(2, seconds)
            if not any(speeds):
                paths_deg[1] = paths_deg[1] + rng.uniform(40, 180)
                voices = [voice * (np.arange(len(voice)) // (2 * RATE_HZ) % 2 == k) for k, voice in enumerate(voices)]
            audio = sum(walking(voice, array, path, room) for voice, path in zip(voices, paths_deg, strict=True))
            counts.append(switches(locate(noisy(audio, 25, rng), RATE_HZ, array), paths_deg, seconds, array))
        rows.append([title, trials, counts.count(0), sum(counts)])
    print_table("Ids", ["Two talkers", "Scenes", "With no switch", "Switches"], rows)


def turning(trials, talkers, rng):
    """A still talker, while the array turns 270 degrees one way and 180 back, at 180 degrees a second."""
    times_s, headings_deg, rows = [0, 1, 2.5, 3, 4], [0, 0, 270, 270, 90], []
    for name, array in list(ARRAYS.items())[:3]:
        errors_deg, one_id = [], 0
        for _ in range(max(1, trials // 8)):
            room, azimuth_deg, (voice,) = random_room(rng), rng.uniform(0, 360), talkers.take(1, 4)
            turns_deg, source_m = (
                np.interp(np.linspace(0, 4, 161), times_s, headings_deg),
                1.5 * unit_vectors(azimuth_deg, 10),
            )
            responses = {
                turn: room_response(replace(array, turn_deg=turn).room_positions, source_m, *room)
                for turn in set(turns_deg)
            }
            places = np.linspace(0, 160, len(voice))
            audio = sum(
                heard(voice * np.maximum(0, 1 - np.abs(places - k)), responses[t]) for k, t in enumerate(turns_deg)
            )
            reports = locate(
                noisy(audio, 25, rng), RATE_HZ, array, heading=partial(np.interp, xp=times_s, fp=headings_deg)
            )
            surest = [max(r.sources, key=lambda s: s.confidence) for r in reports if r.sources and r.time > 1]
            errors_deg += [abs(wrap_deg(source.azimuth - azimuth_deg)) for source in surest]
            one_id += len({source.id for source in surest}) == 1
        rows.append([name, len(errors_deg), np.mean(errors_deg), max(errors_deg), f"{one_id} of {max(1, trials // 8)}"])
    print_table("Turning", ["Array", "Reports", "Mean error (°)", "Worst (°)", "One id"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=16)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--speech", type=Path, help="a folder of recorded speech")
    arguments = parser.parse_args()
    generator = np.random.default_rng(arguments.seed)
    speakers = Talkers(arguments.speech, generator)
    standing(arguments.trials, speakers, generator)
    identities(arguments.trials, speakers, generator)
    turning(arguments.trials, speakers, generator)
