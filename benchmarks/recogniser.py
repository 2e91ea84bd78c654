"""Whisper's word error rate on overlapping talkers in measured rooms: `separate`, beside AuxIVA and one microphone.

It needs the `bench` extra. The reference is Whisper's own transcript of the dry speech, as the clips have no other.
"""

import argparse
import tempfile
import time
from collections import Counter
from itertools import permutations
from pathlib import Path

import jiwer
import numpy as np
import pyroomacoustics as pra
import soundfile
import torch
from transformers import WhisperForConditionalGeneration, WhisperProcessor

from benchmarks.common import RATE_HZ, Talkers, measured_rooms, print_table
from benchmarks.listening import id_near, meeting, sdr, through_beam
from rtdoa import Setup
from rtdoa.sessions.export import export_sources
from rtdoa.sessions.recording import Recording

SECONDS, MOST_TOKENS = 12, 64
AUXIVA_WINDOW, AUXIVA_STEPS = 2048, 30


class Whisper:
    def __init__(self, name):
        torch.set_num_threads(1)
        self.processor = WhisperProcessor.from_pretrained(name)
        self.model = WhisperForConditionalGeneration.from_pretrained(name)

    def __call__(self, sounds):
        levelled = [0.05 * sound / (sound.std() + 1e-12) for sound in sounds]
        features = self.processor(levelled, sampling_rate=RATE_HZ, return_tensors="pt").input_features
        tokens = self.model.generate(features, language="en", task="transcribe", max_new_tokens=MOST_TOKENS)
        return list(
            map(self.processor.tokenizer.normalize, self.processor.batch_decode(tokens, skip_special_tokens=True))
        )


def auxiva(mixture, voices):
    """Told the count of talkers, and given the best order of its outputs."""
    window, hop = pra.hann(AUXIVA_WINDOW), AUXIVA_WINDOW // 4
    spectra = pra.transform.stft.analysis(mixture, AUXIVA_WINDOW, hop, win=window)
    apart = pra.bss.auxiva(spectra, n_src=len(voices), n_iter=AUXIVA_STEPS)
    dual = pra.transform.stft.compute_synthesis_window(window, hop)
    sounds = pra.transform.stft.synthesis(apart, AUXIVA_WINDOW, hop, win=dual)[AUXIVA_WINDOW - hop :].T
    fits = np.array([[sdr(sound, voice[: len(sound)]) for sound in sounds] for voice in voices])
    return sounds[list(max(permutations(range(len(sounds))), key=lambda order: fits[:, order].trace()))]


def ours(mixture, setup, azimuths_deg):
    """The tracks of `separate`, the live beams, and the first's CPU seconds. A talker that is not found is silence."""
    with tempfile.TemporaryDirectory() as name:
        soundfile.write(path := Path(name, "mixture.wav"), mixture, RATE_HZ, "FLOAT")
        recording = Recording.of_files([path], setup)
        reports, started_s = [report for batch in recording.analyse() for report in batch], time.process_time()
        export_sources(recording, reports, Path(name), lambda *_: None)
        cpu_s, keys = time.process_time() - started_s, [id_near(reports, azimuth_deg) for azimuth_deg in azimuths_deg]
        paths = [Path(name, f"source-{key}.flac") for key in keys]
        tracks = [soundfile.read(path)[0] if path.exists() else 0 * mixture[:, 0] for path in paths]
    return tracks, [through_beam(mixture, setup, reports, key) for key in keys], cpu_s


def errors(references, transcripts):
    """At most as many as the reference has words, as Whisper at times repeats itself without end."""
    found = [jiwer.process_words(*pair) for pair in zip(references, transcripts, strict=True)]
    return sum(min(len(f.references[0]), f.substitutions + f.deletions + f.insertions) for f in found)


def run(arguments):
    rng, (array, rooms), whisper = (
        np.random.default_rng(arguments.seed),
        measured_rooms(arguments.rooms),
        Whisper(arguments.whisper),
    )
    voices = [
        np.pad(voice[: SECONDS * RATE_HZ], (0, max(0, SECONDS * RATE_HZ - len(voice))))
        for voice in Talkers(arguments.speech, rng).voices
    ]
    said, setup, rows, totals, costs = whisper(voices), Setup(array, model=arguments.model), [], Counter(), []
    for room, responses in rooms.items():
        for count in (2, 3):
            wrong = Counter()
            for _ in range(arguments.scenes):
                chosen = rng.permutation(len(voices))[:count]
                dry = [voices[at] for at in chosen]
                azimuths_deg, images, mixture = meeting(dry, responses, rng)
                references = [said[at] for at in chosen]
                tracks, beams, cpu_s = ours(mixture, setup, azimuths_deg)
                costs.append(100 * cpu_s / SECONDS / count)
                transcripts = {
                    "One microphone": whisper([mixture[:, 0]]) * count,
                    "AuxIVA": whisper(auxiva(mixture, dry)),
                    "`separate`": whisper(tracks),
                    "Live beam": whisper(beams),
                    "The talker alone": whisper(images[..., 0]),
                }
                wrong.update(Words=sum(len(text.split()) for text in references))
                wrong.update({name: errors(references, texts) for name, texts in transcripts.items()})
            rows.append([room, count, *_rates(wrong)])
            totals.update(wrong)
    print_table("Word error rate, in percent", ["Room", "Talkers", *totals], [*rows, ["All", "", *_rates(totals)]])
    print(f"\nAfter the analysis, `separate` took {np.median(costs):.2f} % of real time for each talker.")


def _rates(wrong):
    words, *counts = wrong.values()
    return [words, *(round(100 * count / words) for count in counts)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rooms", type=Path, required=True, help="a folder of measured responses")
    parser.add_argument("--speech", type=Path, required=True, help="a folder of recorded speech")
    parser.add_argument("--scenes", type=int, default=2, help="for each room and count of talkers")
    parser.add_argument("--whisper", default="openai/whisper-tiny")
    parser.add_argument("--model", help="a live network, in place of the shipped one")
    parser.add_argument("--seed", type=int, default=2027)
    run(parser.parse_args())
