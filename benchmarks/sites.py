"""Positions from three arrays in pyroomacoustics rooms, the survey, and what fusing costs."""

import argparse
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from scipy.signal import fftconvolve

from benchmarks.common import RATE_HZ, Talkers, heard, noisy, print_table, room_response
from rtdoa import RtdoaError, load_array, load_site, locate_site, survey_site
from rtdoa.dsp.angles import rotation_about_z, unit_vectors, wrap_deg
from rtdoa.sites.fuser import Fuser

ARRAY = load_array("respeaker-usb")
SCENE_S, SURVEY_S, HOP_S, PACE_M_S = 15, 30, 0.1, 0.7
EARLY_ORDER, WHOLE_ORDER = 3, 40
FOUND_M, SURE = 0.5, 0.8


class Layout(NamedTuple):
    size_m: np.ndarray
    rt60_s: float
    arrays_m: np.ndarray
    turns_deg: np.ndarray
    reach_m: float

    @classmethod
    def random(cls, rng, reach_m):
        size_m = rng.uniform([6.8, 6.3, 2.6], [9, 7.5, 3.3])
        while True:
            arrays_m = rng.uniform([0.8, 0.8, 0.75], [*(size_m[:2] - 0.8), 1.2], (3, 3))
            if (np.abs(np.linalg.norm(arrays_m - np.roll(arrays_m, 1, 0), axis=1) - 4.5) < 0.5).all():
                return cls(size_m, rng.uniform(0.3, 0.7), arrays_m, rng.uniform(0, 360, 3), reach_m)

    def place(self, rng, apart_from=()):
        """Anywhere 0.7 m from the walls, the arrays and the others, and within `reach_m` of the arrays' middle."""
        while True:
            place_m = rng.uniform([0.7, 0.7, 1.2], [*(self.size_m[:2] - 0.7), 1.7])
            gaps_m = np.linalg.norm((np.array([*self.arrays_m, *apart_from]) - place_m)[:, :2], axis=1)
            if gaps_m.min() > 0.7 and np.linalg.norm((place_m - self.arrays_m.mean(axis=0))[:2]) < self.reach_m:
                return place_m

    def walk(self, rng, seconds):
        """A place every HOP_S, straight from one random place to the next."""
        path_m = [self.place(rng)]
        while len(path_m) <= seconds / HOP_S:
            goal_m = np.r_[self.place(rng)[:2], path_m[0][2]]
            leg_m = np.linspace(path_m[-1], goal_m, 2 + int(np.linalg.norm(goal_m - path_m[-1]) / (PACE_M_S * HOP_S)))
            if np.linalg.norm((leg_m[:, None] - self.arrays_m)[..., :2], axis=2).min() > 0.5:
                path_m += list(leg_m[1:])
        return np.array(path_m[: round(seconds / HOP_S) + 1])

    def round_trip(self, rng):
        """The walk that the survey asks for: to about half a metre from each array in turn, and back the other way."""
        inwards = self.arrays_m.mean(axis=0) - self.arrays_m
        near_m = self.arrays_m + 0.45 * inwards / np.linalg.norm(inwards, axis=1, keepdims=True)
        corners_m = (near_m[[0, 1, 2, 0, 2, 1, 0]] + 0.15 * unit_vectors(rng.uniform(0, 360, 7))) * [1, 1, 0] + [
            0,
            0,
            1.6,
        ]
        along_m = np.r_[0, np.linalg.norm(np.diff(corners_m, axis=0), axis=1).cumsum()]
        steps_m = np.linspace(0, along_m[-1], round(SURVEY_S / HOP_S) + 1)
        return np.transpose([np.interp(steps_m, along_m, axis) for axis in corners_m.T])

    def response(self, place_m, order):
        placed = zip(self.arrays_m, self.turns_deg, strict=True)
        microphones_m = np.concatenate([at + ARRAY.room_positions @ rotation_about_z(turn).T for at, turn in placed])
        return room_response(microphones_m, place_m, self.size_m, np.zeros(3), self.rt60_s, order)

    def image(self, voice, path_m):
        """A walker's early echoes follow every step. The late ones are those of the nearest of three places."""
        if len(path_m) == 1:
            return heard(voice, self.response(path_m[0], WHOLE_ORDER))
        anchors_m, tails = path_m[:: len(path_m) // 3][:3], []
        for anchor_m in anchors_m:
            whole, early = (self.response(anchor_m, order) for order in (WHOLE_ORDER, EARLY_ORDER))
            whole[: len(early)] -= early
            tails.append(whole)
        hop = round(HOP_S * RATE_HZ)
        padded, audio = np.pad(voice, hop), np.zeros((len(voice) + 3 * RATE_HZ, tails[0].shape[1]))
        for step, place_m in enumerate(path_m):
            piece = padded[step * hop : (step + 2) * hop] * np.hanning(2 * hop + 1)[:-1]
            tail = tails[np.linalg.norm(anchors_m - place_m, axis=1).argmin()]
            for response in (self.response(place_m, EARLY_ORDER), tail):
                audio[step * hop : (step + 2) * hop + len(response) - 1] += fftconvolve(
                    piece[:, None], response, axes=0
                )
        return audio[hop : hop + len(voice)]

    def write(self, folder, audio, rng):
        """The site, and a file for each array. The later ones start up to 0.1 s before or after the first."""
        folder.mkdir(parents=True)
        entries = zip(self.arrays_m.tolist(), self.turns_deg, strict=True)
        lines = [f'[[arrays]]\narray = "respeaker-usb"\nat = {at}\nturn = {turn}\n' for at, turn in entries]
        (folder / "site.toml").write_text("".join(lines))
        for index, part in enumerate(np.split(noisy(audio, 25, rng), 3, axis=1)):
            channels = np.zeros((len(part), 6))
            channels[:, ARRAY.channels] = np.roll(part, index and rng.integers(-RATE_HZ // 10, RATE_HZ // 10), 0)
            soundfile.write(folder / f"{index}.wav", channels / 2, RATE_HZ)


def scenes(folder, talkers, reach_m, rng):
    """One room's cases: each is its name, its folder, and each talker's voice and path."""
    layout = Layout.random(rng, reach_m)
    one_m = layout.place(rng)
    paths_m = [one_m[None], layout.place(rng, [one_m])[None], layout.walk(rng, SCENE_S), layout.round_trip(rng)]
    voices = [*talkers.take(3, SCENE_S), *talkers.take(1, SURVEY_S)]
    images = list(map(layout.image, voices, paths_m, strict=True))
    for name, chosen in {"still": [0], "two": [0, 1], "walking": [2], "survey": [3]}.items():
        layout.write(folder / name, sum(images[each] for each in chosen), rng)
        yield name, folder / name, [(voices[each], paths_m[each]) for each in chosen]


def score(reports, talkers):
    """Each speaking moment's error; whether each position is a ghost, with its confidence; each talker's id changes.

    One speaks whose voice was within 20 dB of its mean in the last 0.2 s. A ghost is over FOUND_M from every talker.
    """
    errors_m, ghosts, ids = [], [], [[] for _ in talkers]
    for report in reports:
        end, found_m = round(report.time * RATE_HZ), np.reshape([(p.x, p.y) for p in report.positions], (-1, 2))
        truths_m = [[np.interp(report.time / HOP_S, range(len(p)), axis) for axis in p.T[:2]] for _, p in talkers]
        gaps_m = np.linalg.norm(found_m[:, None] - truths_m, axis=2)
        ghosts += zip(gaps_m.min(axis=1) > FOUND_M, [p.confidence for p in report.positions], strict=True)
        for (voice, _), own_m, own_ids in zip(talkers, gaps_m.T, ids, strict=True):
            if report.time > 0.3 and np.square(voice[end - RATE_HZ // 5 : end]).mean() > 0.01:
                errors_m.append(own_m.min(initial=np.inf))
                own_ids += [report.positions[own_m.argmin()].id] if errors_m[-1] < FOUND_M else []
    return errors_m, np.reshape(ghosts, (-1, 2)), [np.count_nonzero(np.diff(each)) for each in ids]


def figures(scores):
    errors_m, ghosts, switches = (np.concatenate(column) for column in zip(*scores, strict=True))
    shares = np.mean(errors_m < FOUND_M), ghosts[:, 0].mean(), ghosts[ghosts[:, 1] >= SURE, 0].mean()
    return [f"{np.median(errors_m):.3f}", *(f"{share:.1%}" for share in shares), f"{np.mean(switches):.1f}"]


def survey_errors(site, files):
    """Each array's error in place and in turn, once the surveyed plan is laid on the true one. None if refused."""
    truths = np.array([complex(*station.at_m[:2]) for station in site.stations])
    try:
        stations = survey_site(site, files, abs(truths[1] - truths[0])).site.stations
    except RtdoaError:
        return None
    found = np.array([complex(*station.at_m[:2]) for station in stations])
    truths, found = truths - truths.mean(), found - found.mean()
    turn = np.exp(1j * np.angle(np.vdot(found, truths)))
    turns_deg = [one.entry.turn - true.entry.turn for one, true in zip(stations, site.stations, strict=True)]
    return np.abs([found * turn - truths, wrap_deg(np.add(turns_deg, np.angle(turn, deg=True)))])


def paced_cost(site, reports):
    """In percent of a core, with the sleep of live use between calls."""
    fuser, began_s = Fuser(site), time.thread_time()
    for report in reports:
        time.sleep(0.048)
        fuser.fuse(report.time, report.arrays)
    return 100 * (time.thread_time() - began_s) / (0.048 * len(reports))


def main(folder, speech, rooms, rng):
    talkers, rows, surveys, last = Talkers(speech, rng), [], [], {}
    for where, reach_m in {"Among the arrays": 1.8, "Round them too": 3.0}.items():
        scores = {"still": [], "two": [], "walking": []}
        for room in range(rooms):
            for name, case, truth in scenes(folder / f"{where} {room}", talkers, reach_m, rng):
                site, files = load_site(case / "site.toml"), sorted(case.glob("*.wav"))
                if name == "survey":
                    surveys.append(survey_errors(site, files))
                else:
                    last[name] = site, list(locate_site(site, files))
                    scores[name].append(score(last[name][1], truth))
        rows += [[where, name, *figures(each)] for name, each in scores.items()]
    headings = ["Talkers", "Case", "Median error (m)", "Found", "Ghosts", f"Ghosts from {SURE}", "Id changes a talker"]
    print_table(f"{rooms} rooms each", headings, rows)
    errors = np.array([each for each in surveys if each is not None])
    summaries = np.mean(errors, axis=(0, 2)), np.median(errors.max(axis=2), axis=0), errors.max(axis=(0, 2))
    rows = [[name, *each] for name, each in zip(["Mean", "Worst array, median", "Worst"], summaries, strict=True)]
    print_table(f"{len(errors)} of {len(surveys)} surveys accepted", ["Error", "Place (m)", "Turn (°)"], rows)
    print(f"\nFusing three arrays with two talkers, paced: {paced_cost(*last['two']):.2f} % of a core")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--speech", type=Path, help="a folder of recorded speech")
    parser.add_argument("--rooms", type=int, default=12)
    parser.add_argument("--seed", type=int, default=2027)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), arguments.speech, arguments.rooms, np.random.default_rng(arguments.seed))
