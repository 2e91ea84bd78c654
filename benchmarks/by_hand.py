"""Calibration by a simulated hand: how long each way takes, and the error that it leaves."""

import argparse
import json
import tempfile
from functools import lru_cache
from pathlib import Path

import numpy as np

from benchmarks.calibration import ELSEWHERE, SITE, errors
from benchmarks.common import RATE_HZ, Talkers, heard, noisy, print_table, read, ring, room_response
from rtdoa import MicArray
from rtdoa.calibrate.plan import Plan
from rtdoa.calibrate.runs import Run
from rtdoa.calibrate.signal import SPACING_S, cycle
from rtdoa.calibrate.walk import Walk
from rtdoa.dsp.angles import rotation_about_z, unit_vectors
from rtdoa.simulate.hand import Hand
from rtdoa.simulate.scene import Faults

WAYS = {"Full run, 2° steps": (False, None), "Finished after 12": (False, 12), "One slow turn": (True, None)}
PARTS = 4  # of each sweep's half second, each heard from its own angle


def by_hand(array, response_at, slow, enough, rng):
    """The calibration, and the seconds that the turning took. The hand acts on the prompts alone."""
    with tempfile.TemporaryDirectory() as folder:
        run = Run.new(Plan.of(array, "benchmark", continuous=slow), Path(folder))
        walk, hand, asked, spent_s = Walk(run, RATE_HZ), Hand(rng, slow=slow), None, 0.0
        played = np.tile(cycle(RATE_HZ), 2)
        while walk.queue and len((prompt := walk.prompt).taken_deg) != enough:
            if asked != (asked := prompt.azimuth_deg) or (prompt.fault and spent_s % 2 == 0):
                hand.turn_to(prompt.azimuth_deg)
            angles_deg = [hand.advance(SPACING_S / PARTS) for _ in range(PARTS)]
            whole = {angle: heard(played, response_at(round(angle % 360, 1))) for angle in set(angles_deg)}
            parts = [np.array_split(whole[angle], 2 * PARTS)[PARTS + at] for at, angle in enumerate(angles_deg)]
            walk.hear(noisy(np.concatenate(parts), 25, rng))
            spent_s += SPACING_S
        return run.train(lambda *_: None)[0], spent_s


def faulty_ring(rng):
    array, faults = ring(6, 0.0463), Faults.random(6, 0.003, 3, 15, rng)
    microphones_m = array.room_positions + faults.offsets_m

    def coloured(response):
        return faults.colour(np.pad(response, [(64, 0), (0, 0)]).T, RATE_HZ).T

    @lru_cache(8)
    def response_at(azimuth_deg):
        turned_m = microphones_m @ rotation_about_z(-azimuth_deg).T
        return coloured(room_response(turned_m, 1.2 * unit_vectors(0), *SITE, most_order=4))

    cases = [(a, coloured(room_response(microphones_m, 2 * unit_vectors(a), *ELSEWHERE))) for a in range(7, 360, 14)]
    return array, response_at, cases


def body(folder):
    """Measured responses at even steps, between which they are interpolated. The tests lie between the marks."""
    manifest = json.loads((folder / "manifest.json").read_text())
    azimuths_deg = manifest["files"][0]["azimuths"]
    responses = np.array(np.split(read(folder / manifest["files"][0]["file"]), len(azimuths_deg)))
    responses, step_deg = responses[np.argsort(azimuths_deg)], 360 / len(azimuths_deg)

    def response_at(azimuth_deg):
        below, share = divmod(azimuth_deg / step_deg, 1)
        return np.tensordot([1 - share, share], responses.take([int(below), int(below) + 1], 0, mode="wrap"), 1)

    cases = [(a, response_at(a)) for a in range(0, 360, 10) if a % 30]
    return MicArray.from_positions(manifest["positions"]), response_at, cases


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--body", type=Path, help="a folder of a body's measured responses")
    parser.add_argument("--speech", type=Path, help="a folder of recorded speech")
    parser.add_argument("--seed", type=int, default=2027)
    arguments = parser.parse_args()
    subjects, rows = {"Faulty ring of 6": faulty_ring(np.random.default_rng(arguments.seed))}, []
    subjects |= {"Measured body": body(arguments.body)} if arguments.body else {}
    for name, (microphones, *recorded, tests) in subjects.items():
        for way, how in WAYS.items():
            made, seconds = by_hand(microphones, *recorded, *how, np.random.default_rng(arguments.seed))
            same = np.random.default_rng(arguments.seed)
            figures = errors(microphones, made, tests, Talkers(arguments.speech, same), same)[:2]
            rows.append([name, way, f"{seconds / 60:.1f}", f"{made.after_deg:.2f}", *figures])
    headings = ["Array", "Way", "Minutes", "Its own figure", "Speech, `multi`", "Bursts, `tone`"]
    print_table("Mean error in degrees, before → after", headings, rows)
