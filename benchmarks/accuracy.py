"""Each mode on scenes that need nothing but this repository, scored by `rtdoa evaluate`."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.common import RATE_HZ, Talkers, heard, noisy, print_table, room_response
from benchmarks.tracking import ARRAYS, random_room
from rtdoa.arrays.files import write_array_file
from rtdoa.dsp.angles import unit_vectors
from rtdoa.evaluation.labels import sounding_s
from tests.helpers import RTDOA

SCENE_S = 8


def write_scene(path, array, count, talkers, rng):
    """Talkers 30° or more apart, in a pyroomacoustics room, each starting half a second after the last."""
    room, (start_deg, span_deg), audio, rows = random_room(rng), array.coverage.span_deg, 0, []
    places_deg = np.arange(30, 151, 30) if span_deg < 360 else np.arange(0, 360, 30) + rng.uniform(0, 30)
    for index, (voice, azimuth_deg) in enumerate(
        zip(talkers.take(count, SCENE_S), rng.permutation(places_deg), strict=False)
    ):
        voice[: (index + 1) * RATE_HZ // 2] = 0
        elevation_deg = rng.uniform(-25, 40) if array.coverage.has_height else rng.uniform(0, 25)
        place_m = rng.uniform(1, 1.7) * unit_vectors(start_deg + azimuth_deg, elevation_deg)
        audio = audio + heard(voice, room_response(array.room_positions, place_m, *room))
        rows += [f"{a},{b},{start_deg + azimuth_deg},{elevation_deg}\n" for a, b in sounding_s(voice, RATE_HZ)]
    soundfile.write(path, noisy(audio, rng.uniform(10, 30), rng), RATE_HZ)
    path.with_suffix(".csv").write_text("start,end,azimuth,elevation\n" + "".join(rows))
    return path


def evaluate(files, array_path, mode):
    command = [*RTDOA, "evaluate", *files, "--array", array_path, "--mode", mode, "--json"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout.splitlines()[-1])


def main(folder, scenes, talkers, rng):
    rows = []
    for name, array in ARRAYS.items():
        write_array_file(array_path := folder / f"{name}.toml", array)
        files = [write_scene(folder / f"{name} {n}.wav", array, 1 + n % 3, talkers, rng) for n in range(scenes)]
        ours, *classical = (evaluate(files, array_path, mode) for mode in ("multi", "srp", "music"))
        rows.append([name, *list(ours.values())[1:], *(each["error"] for each in classical)])
    headings = ["Array", "Error", "Missed (%)", "Ghosts (%)", "Mean miss (°)", "Id switches", "Error, `srp`", "`music`"]
    print_table(f"{scenes} scenes of one to three talkers", headings, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--speech", type=Path, help="a folder of recorded speech, in place of the simulator's")
    parser.add_argument("--scenes", type=int, default=24)
    arguments, generator = parser.parse_args(), np.random.default_rng(2027)
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), arguments.scenes, Talkers(arguments.speech, generator), generator)
