"""How often the doctor names each fault, and how often it raises a false alarm, on real recordings."""

import argparse
import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile
from scipy.ndimage import uniform_filter1d
from threadpoolctl import threadpool_limits

from benchmarks.common import print_table
from rtdoa import Localizer, MicArray, Setup, diagnose
from rtdoa.health.orders import symmetries


def recordings(folder):
    """From each folder whose manifest says that it holds recordings."""
    for path in sorted(folder.glob("*/manifest.json")):
        manifest = json.loads(path.read_text())
        for entry in manifest["files"] if manifest["kind"] == "recording" else []:
            audio, rate_hz = soundfile.read(path.parent / entry["file"], dtype="float32")
            yield MicArray.from_positions(manifest["positions"]), audio[:, manifest["channels"]], rate_hz


def damaged(array, audio, rate_hz, rng):
    """The name of the damage, the kind that should be found, the array and the audio."""
    one, other = rng.choice(len(array), 2, replace=False)
    own = audio[:, one]
    loudness = np.sqrt(np.maximum(uniform_filter1d(own**2, rate_hz // 8), 1e-12))
    for name, kind, samples in [
        ("Zeros on one channel", "dead", 0),
        ("Only hiss on one", "dead", rng.normal(0, 0.02 * own.std(), len(own))),
        ("One copied on to another", "duplicated", audio[:, other]),
        ("One clipped 14 dB down", "clipping", np.clip(own, -0.2 * own.max(), 0.2 * own.max())),
        ("One inverted", "inverted", -own),
        ("One a mix, 20 ms late", "processed", 4 * np.roll(audio.mean(axis=1), rate_hz // 50)),
        ("One under automatic gain", "processed", 0.1 * own / loudness),
    ]:
        changed = audio.copy()
        changed[:, one] = samples
        yield name, kind, array, changed
    while (order := rng.permutation(len(array))).tolist() in symmetries(array).tolist():
        pass
    yield "Shuffled", "order", array, audio[:, order]
    for scale in (0.5, 2):
        yield f"Drawn at {scale:g} times its size", "scale", replace(array, positions=scale * array.positions), audio
    late = audio.copy()
    late[:, one] = np.roll(own, rate_hz // 16_000)
    yield "One 63 µs late", "shape", array, late
    yield (
        "20 ms of zeros each half second",
        "dropped",
        array,
        audio * (np.arange(len(audio))[:, None] % (rate_hz // 2) > rate_hz // 50),
    )


def main(folder):
    rng, outcomes = np.random.default_rng(0), defaultdict(list)
    for array, audio, rate_hz in recordings(folder):
        for name, kind, drawn, heard in [("None", None, array, audio), *damaged(array, audio, rate_hz, rng)]:
            found, localizer, quiet = (
                {f.kind for f in diagnose(heard, rate_hz, drawn).findings},
                Localizer(Setup(drawn), rate_hz),
                set(),
            )
            for block in np.array_split(heard, len(heard) // rate_hz * 5):
                localizer.process(block)
                quiet |= {finding.kind for finding in localizer.health.findings}
            outcomes[name].append([kind in found, bool(found - {kind}), kind in quiet, bool(quiet - {kind})])
    rows = [[name, len(each), *np.sum(each, axis=0)] for name, each in outcomes.items()]
    headings = ["Damage", "Recordings", "`doctor` names it", "or another", "`locate` names it", "or another"]
    print_table("Counts", headings, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=Path, help="a folder of folders, each with a manifest.json")
    with threadpool_limits(1):
        main(parser.parse_args().recordings)
