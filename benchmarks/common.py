"""What the benchmarks share: tables, figures, and inputs that no model was trained on."""

import json
from collections import defaultdict
from itertools import chain
from pathlib import Path

import numpy as np
import pyroomacoustics as pra
import soundfile
import soxr
from scipy.signal import fftconvolve

from rtdoa import MicArray
from rtdoa.arrays import layouts
from rtdoa.dsp.angles import wrap_deg
from rtdoa.simulate import sounds
from rtdoa.simulate.room import Room
from rtdoa.simulate.scene import Emitter, render

IMAGES = Path(__file__).parent.parent / "docs" / "images"
RATE_HZ, SCENE_S = 16_000, 20


def ring(count, radius_m):
    return MicArray.from_positions(layouts.ring(count, radius_m))


def line(count, spacing_m):
    return MicArray.from_positions(layouts.line(count, spacing_m))


def busy_scene(array, rate_hz, talkers=3):
    rng = np.random.default_rng(len(array))
    emitters = [Emitter(sounds.speech(SCENE_S * rate_hz, rate_hz, rng), 20 + 95 * k) for k in range(talkers)]
    return render(array, emitters, rate_hz=rate_hz, room=Room())


def print_table(title, headings, rows):
    """As Markdown, ready for the docs."""
    print(f"\n{title}\n")
    for row in chain([headings, ["---"] * len(headings)], rows):
        print(
            "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row) + " |",
            flush=True,
        )


def read(path):
    audio, rate_hz = soundfile.read(path, always_2d=True)
    return soxr.resample(audio, rate_hz, RATE_HZ)


class Talkers:
    """Recorded speech from a folder with a manifest or, without one, the simulator's talkers."""

    def __init__(self, folder, rng):
        self.rng, clips = rng, defaultdict(list)
        for entry in json.loads((folder / "manifest.json").read_text())["files"] if folder else []:
            clips[entry["talker"]].append(read(folder / entry["file"])[:, 0])
        self.voices = [np.concatenate(parts) for parts in clips.values()]
        self.voices = self.voices or [sounds.speech(20 * RATE_HZ, RATE_HZ, rng) for _ in range(5)]

    def take(self, count, seconds):
        chosen = [self.voices[index] for index in self.rng.permutation(len(self.voices))[:count]]
        cuts = [np.resize(np.roll(voice, self.rng.integers(len(voice))), round(seconds * RATE_HZ)) for voice in chosen]
        return [cut / cut.std() for cut in cuts]


def measured_rooms(folder):
    """The array, and {room: {azimuth: response (samples, microphones)}}, from a folder with a manifest."""
    manifest, rooms = json.loads((folder / "manifest.json").read_text()), defaultdict(dict)
    for entry in manifest["files"]:
        rooms[entry["room"]][entry["azimuths"][0]] = read(folder / entry["file"])
    return MicArray.from_positions(manifest["positions"]), rooms


def room_response(microphones_m, source_m, size_m, at_m, rt60_s, most_order=20):
    """From pyroomacoustics, so that nothing is tested on the simulator that it was trained with."""
    absorption, order = pra.inverse_sabine(rt60_s, size_m)
    room = pra.ShoeBox(size_m, fs=RATE_HZ, materials=pra.Material(absorption), max_order=min(order, most_order))
    room.add_source(np.add(at_m, source_m))
    room.add_microphone_array(np.add(at_m, microphones_m).T)
    room.compute_rir()
    length = min(len(response[0]) for response in room.rir)
    return np.stack([response[0][:length] for response in room.rir], axis=1)


def heard(signal, response):
    return fftconvolve(signal[:, None], response, axes=0)[: len(signal)]


def noisy(audio, snr_db, rng):
    return 0.05 * (audio / audio.std() + 10 ** (-snr_db / 20) * rng.standard_normal(audio.shape))


def strongest_errors_deg(reports, azimuth_deg):
    return [
        abs(wrap_deg(max(r.sources, key=lambda s: s.confidence).azimuth - azimuth_deg)) for r in reports if r.sources
    ]
