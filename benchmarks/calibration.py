"""Error before and after `rtdoa calibrate --from`, on faulty simulated arrays and on measured rooms."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.common import (
    IMAGES,
    RATE_HZ,
    Talkers,
    heard,
    line,
    measured_rooms,
    noisy,
    print_table,
    ring,
    room_response,
    strongest_errors_deg,
)
from rtdoa import Calibration, MicArray, locate
from rtdoa.arrays.files import write_array_file
from rtdoa.calibrate.signal import cycle
from rtdoa.dsp.angles import rotation_about_z, unit_vectors
from rtdoa.simulate import sounds
from rtdoa.simulate.scene import Faults

SITE = (6.0, 5.0, 2.8), (2.7, 2.2, 1.2), 0.4
ELSEWHERE = (7.0, 5.5, 3.0), (3.2, 2.9, 1.0), 0.4
SWEEPS = np.pad(np.tile(cycle(RATE_HZ), 2), RATE_HZ // 10)


def calibrated(array, takes, plot=None):
    """Through the command. `takes` are (azimuth, audio)."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_array_file(folder / "array.toml", array)
        for azimuth_deg, audio in takes:
            soundfile.write(folder / f"{azimuth_deg:03}.wav", audio, RATE_HZ)
        command = [
            sys.executable,
            "-m",
            "rtdoa",
            "calibrate",
            "--array",
            "array.toml",
            "--from",
            ".",
            "--out",
            "result.json",
        ]
        start_s = time.monotonic()
        subprocess.run(
            [*command, *(["--plot", plot] if plot else [])], cwd=folder, check=True, stdout=subprocess.DEVNULL
        )
        print(f"{len(takes)} takes trained in {time.monotonic() - start_s:.1f} s", file=sys.stderr)
        return Calibration.load(folder / "result.json")


def errors(array, calibration, cases, talkers, rng, colour=lambda audio: audio):
    """Mean error of speech in multi and of tone bursts in tone, before and after. `cases` are (azimuth, response)."""
    found = {key: [] for key in [("multi", None), ("multi", calibration), ("tone", None), ("tone", calibration)]}
    silent = 0
    for azimuth_deg, response in cases:
        dry = {"multi": talkers.take(1, 3)[0], "tone": sounds.beeps(2 * RATE_HZ, RATE_HZ, rng, rng.uniform(800, 2800))}
        audio = {mode: noisy(colour(heard(signal, response)), 30, rng) for mode, signal in dry.items()}
        for (mode, used), results in found.items():
            each = strongest_errors_deg(locate(audio[mode], RATE_HZ, array, mode=mode, calibration=used), azimuth_deg)
            results += [np.mean(each)] if each else []
            silent += used is not None and not each
    means = [np.mean(results) for results in found.values()]
    return [f"{means[0]:.2f} → {means[1]:.2f}", f"{means[2]:.2f} → {means[3]:.2f}", f"{silent} of {2 * len(cases)}"]


def simulated(name, array, step_deg, tests, talkers, rng):
    faults = Faults.random(len(array), 0.003, 3, 15, rng)
    microphones_m, is_line = array.room_positions + faults.offsets_m, array.coverage.axis_deg is not None

    def colour(audio):
        return faults.colour(audio.T, RATE_HZ).T

    def take(azimuth_deg):  # the array turns, and the loudspeaker stays
        response = room_response(microphones_m @ rotation_about_z(-azimuth_deg).T, 1.2 * unit_vectors(0), *SITE)
        return noisy(colour(heard(SWEEPS, response)), 25, rng)

    def cases(elevation_deg):
        azimuths_deg = np.linspace(*((11, 169) if is_line else (1, 349)), tests) // 2 * 2 + 1
        directions = unit_vectors(azimuths_deg, elevation_deg)
        truths_deg = np.rad2deg(np.arccos(directions[:, 0])) if is_line else azimuths_deg  # a line hears a cone
        return [
            (t, room_response(microphones_m, 2 * d, *ELSEWHERE)) for t, d in zip(truths_deg, directions, strict=True)
        ]

    angles_deg, level = range(0, 181 if is_line else 360, step_deg), cases(0)
    exact = [(angle, take(angle)) for angle in angles_deg]
    sloppy = calibrated(array, [(angle, take(angle + rng.uniform(-1, 1))) for angle in angles_deg])
    plot = None if is_line else IMAGES / "calibration-errors.png"
    yield [name, f"{step_deg}° steps", *errors(array, calibrated(array, exact, plot), level, talkers, rng, colour)]
    quick = calibrated(array, [each for each in exact if each[0] % 30 == 0])
    yield [name, "30° steps", *errors(array, quick, level, talkers, rng, colour)]
    yield [name, "takes ±1° off, source raised 35°", *errors(array, sloppy, cases(35), talkers, rng, colour)]


def measured(folder, talkers, rng):
    array, rooms = measured_rooms(folder)
    for count in (len(array), 4):
        part = MicArray.from_positions(array.positions[:count])
        for site, other in (list(rooms), list(rooms)[::-1]):
            takes = [
                (azimuth, noisy(heard(SWEEPS, response[:, :count]), 25, rng))
                for azimuth, response in rooms[site].items()
            ]
            cases = [(azimuth, response[:, :count]) for azimuth, response in rooms[other].items()]
            yield [
                f"Measured, {count} microphones",
                f"{site}, tested in {other}",
                *errors(part, calibrated(part, takes), cases, talkers, rng),
            ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--step", type=int, default=2)
    parser.add_argument("--tests", type=int, default=24)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--speech", type=Path, help="a folder of recorded speech")
    parser.add_argument("--rooms", type=Path, help="a folder of measured responses")
    arguments = parser.parse_args()
    generator = np.random.default_rng(arguments.seed)
    voices, rows = Talkers(arguments.speech, generator), []
    for title, layout in [("Line of 4, 50 mm apart", line(4, 0.05)), ("Ring of 6, radius 46 mm", ring(6, 0.0463))]:
        rows += simulated(title, layout, arguments.step, arguments.tests, voices, generator)
    rows += measured(arguments.rooms, voices, generator) if arguments.rooms else []
    print_table(
        "Mean error in degrees, before → after",
        ["Array", "Calibration", "Speech, `multi`", "Bursts, `tone`", "No bearing"],
        rows,
    )
