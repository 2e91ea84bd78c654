"""Dry sounds to train on: recordings that a recipe names by file patterns, and synthetic talkers."""

import glob
import io
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

import av
import numpy as np
import soundfile
import soxr

from rtdoa.errors import RtdoaError
from rtdoa.simulate import sounds
from rtdoa.simulate.scene import sounding_rms
from rtdoa.simulate.sounds import log_uniform

TALKER_S, LONGEST_CLIP_S = 11.0, 12.0
SYNTHETIC_SHARE = 0.16  # of the talkers, when there are recordings
LANGUAGES = ["en", "en-us", "de", "fr", "es", "it", "pl", "nl", "sv", "pt", "fi", "tr"]
VARIANTS = ["m1", "m2", "m3", "m4", "m7", "f1", "f2", "f3", "f4", "f5", "klatt", "klatt2", "klatt3", "croak", "whisper"]
ONSETS = ["", "", *"bdfghklmmnnprrssttvwwyz", "sh", "th", "st", "ch", "pl", "tr"]
VOWELS = [*"aaeeiioou", "ai", "ou", "ee"]
CODAS = ["", "", "", "", *"dklmnnrst", "ng"]
Files = Sequence[Sequence[str]]  # each group is drawn from as often as any other


def find_files(voices: Sequence[str], others: Sequence[str]) -> tuple[Files, Files]:
    """A group for each pattern. A file that is among the voices is never another sound."""
    if not shutil.which("espeak-ng"):
        raise RtdoaError("Training needs espeak-ng for its speech. On Debian or Ubuntu: apt-get install espeak-ng")
    found = {pattern: _matches(pattern) for pattern in (*voices, *others)}
    spoken = {path for pattern in voices for path in found[pattern]}
    found |= {pattern: [path for path in found[pattern] if path not in spoken] for pattern in others}
    if missing := [pattern for pattern, paths in found.items() if not paths]:
        raise RtdoaError(f"No file matches {missing[0]}. The recipe's first lines say which packages to install.")
    return [found[pattern] for pattern in voices], [found[pattern] for pattern in others]


def _matches(pattern: str) -> list[str]:
    return sorted(path for path in glob.glob(pattern, recursive=True) if Path(path).stat().st_size)  # noqa: PTH207


class Corpus:
    """A random few of the sounds, in memory."""

    def __init__(self, voices: Files, others: Files, size: int, rate_hz: int, rng: np.random.Generator) -> None:
        self._rate_hz, self._rng = rate_hz, rng
        self._talkers = [self._talker(voices) for _ in range(size)]
        self._clips = [self._clip(others[int(rng.integers(len(others)))]) for _ in range(2 * size if others else 0)]

    def speech(self, samples: int) -> np.ndarray:
        return self._stretch(self._talkers[self._rng.integers(len(self._talkers))], samples, 1.18)

    def recorded(self, samples: int) -> np.ndarray:
        """Anything but speech. A short sound comes again after a pause."""
        if not self._clips:
            return sounds.calls(samples, self._rate_hz, self._rng)
        clip = self._clips[self._rng.integers(len(self._clips))]
        pause = round(log_uniform(self._rng, 0.05, 1.5) * self._rate_hz) * (len(clip) < 2 * self._rate_hz)
        return self._stretch(np.pad(clip, (0, pause)), samples, 1.5)

    def _stretch(self, signal: np.ndarray, samples: int, fastest: float) -> np.ndarray:
        """From anywhere in it, played faster or slower, which makes another voice of it."""
        speed = log_uniform(self._rng, 1 / fastest, fastest)
        part = np.resize(np.roll(signal, self._rng.integers(len(signal))), round(speed * samples) + 8)
        return soxr.resample(part, speed * self._rate_hz, self._rate_hz, "LQ")[:samples]

    def _talker(self, voices: Files) -> np.ndarray:
        rng, samples = self._rng, round(TALKER_S * self._rate_hz)
        if not voices or rng.random() < SYNTHETIC_SHARE:
            return (_espeak if rng.random() < 0.5 else sounds.speech)(samples, self._rate_hz, rng).astype(np.float32)
        group, longest_pause_s = voices[int(rng.integers(len(voices)))], log_uniform(rng, 0.03, 0.4)
        parts: list[np.ndarray] = []
        while sum(map(len, parts)) < samples:
            parts += [self._clip(group) * log_uniform(rng, 0.6, 1.4)]
            parts += [np.zeros(round(rng.uniform(0, longest_pause_s) * self._rate_hz), np.float32)]
        return np.concatenate(parts)

    def _clip(self, group: Sequence[str]) -> np.ndarray:
        """At unit level, without the silence at its ends."""
        signal = _decode(group[int(self._rng.integers(len(group)))], self._rate_hz, self._rng)
        signal = signal - signal.mean()
        loud = np.flatnonzero(np.abs(signal) >= 0.02 * np.abs(signal).max())
        signal = np.pad(signal[max(0, loud[0] - self._rate_hz // 50) : loud[-1] + self._rate_hz // 30], (0, 512))
        return signal / sounding_rms(signal)


def _decode(path: str, rate_hz: int, rng: np.random.Generator) -> np.ndarray:
    """The first channel, of at most LONGEST_CLIP_S from anywhere in the file."""
    if path.endswith(".g722"):  # headerless, at 8000 bytes a second, and unknown to libsndfile
        codes, own_rate_hz = _excerpt(np.fromfile(path, np.uint8), 8000, rng), 16_000
        decoder = av.AudioCodecContext.create("g722", "r")
        signal = np.concatenate([frame.to_ndarray()[0] for frame in decoder.decode(av.Packet(codes.tobytes()))])
    else:
        try:
            signal, own_rate_hz = soundfile.read(path, dtype="float32", always_2d=True)
        except soundfile.LibsndfileError as error:
            raise RtdoaError(f"Cannot read the training sound {path}: {error.error_string}") from None
        signal = _excerpt(signal[:, 0], own_rate_hz, rng)
    return soxr.resample(np.pad(signal, (0, 256)).astype(np.float32), own_rate_hz, rate_hz, "LQ")


def _excerpt(values: np.ndarray, per_second: int, rng: np.random.Generator) -> np.ndarray:
    longest = round(LONGEST_CLIP_S * per_second)
    return values[rng.integers(max(1, len(values) - longest)) :][:longest]


def _espeak(samples: int, rate_hz: int, rng: np.random.Generator) -> np.ndarray:
    def word() -> str:
        syllables = [rng.choice(ONSETS) + rng.choice(VOWELS) + rng.choice(CODAS) for _ in range(rng.integers(1, 4))]
        return "".join(syllables) + rng.choice(["", ",", "."], p=[0.86, 0.08, 0.06])

    text = " ".join(word() for _ in range(3 * samples // rate_hz))
    voice = f"{rng.choice(LANGUAGES)}+{rng.choice(VARIANTS)}"
    command = ["espeak-ng", "--stdout", f"-v{voice}", f"-s{rng.integers(120, 210)}", f"-p{rng.integers(20, 90)}", text]
    spoken, spoken_rate_hz = soundfile.read(io.BytesIO(subprocess.run(command, capture_output=True, check=True).stdout))
    return np.resize(soxr.resample(spoken, spoken_rate_hz, rate_hz), samples)
