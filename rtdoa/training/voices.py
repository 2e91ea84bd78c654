"""Synthetic talkers for training: espeak-ng reading made-up words, and the simulator's own."""

import io
import shutil
import subprocess

import numpy as np
import soundfile
import soxr

from rtdoa.errors import RtdoaError
from rtdoa.simulate import sounds

LANGUAGES = ["en", "en-us", "de", "fr", "es", "it", "pl", "nl", "sv", "pt", "fi", "tr"]
VARIANTS = ["m1", "m2", "m3", "m4", "m7", "f1", "f2", "f3", "f4", "f5", "klatt", "klatt2", "klatt3", "croak", "whisper"]
ONSETS = ["", "", *"bdfghklmmnnprrssttvwwyz", "sh", "th", "st", "ch", "pl", "tr"]
VOWELS = [*"aaeeiioou", "ai", "ou", "ee"]
CODAS = ["", "", "", "", *"dklmnnrst", "ng"]


def voices(count: int, samples: int, rate_hz: int, rng: np.random.Generator) -> list[np.ndarray]:
    """`count` talkers, each at least `samples` long."""
    if not shutil.which("espeak-ng"):
        raise RtdoaError("Training needs espeak-ng for its speech. On Debian or Ubuntu: apt-get install espeak-ng")
    return [(_espeak if index % 3 else sounds.speech)(samples, rate_hz, rng) for index in range(count)]


def _espeak(samples: int, rate_hz: int, rng: np.random.Generator) -> np.ndarray:
    def word() -> str:
        syllables = [rng.choice(ONSETS) + rng.choice(VOWELS) + rng.choice(CODAS) for _ in range(rng.integers(1, 4))]
        return "".join(syllables) + rng.choice(["", ",", "."], p=[0.86, 0.08, 0.06])

    text = " ".join(word() for _ in range(3 * samples // rate_hz))
    voice = f"{rng.choice(LANGUAGES)}+{rng.choice(VARIANTS)}"
    command = ["espeak-ng", "--stdout", f"-v{voice}", f"-s{rng.integers(120, 210)}", f"-p{rng.integers(20, 90)}", text]
    spoken, spoken_rate_hz = soundfile.read(io.BytesIO(subprocess.run(command, capture_output=True, check=True).stdout))
    signal = np.resize(soxr.resample(spoken, spoken_rate_hz, rate_hz), samples)
    # People vary in loudness from syllable to syllable far more than the synthesiser does.
    stress_db = rng.normal(0, rng.uniform(1, 6), 6 * samples // rate_hz + 2)
    return signal * 10 ** (
        np.interp(np.linspace(0, len(stress_db) - 1, samples), range(len(stress_db)), stress_db) / 20
    )
