"""`rtdoa simulate`."""

import re
from pathlib import Path
from typing import Annotated

import numpy as np
import soundfile
import typer

from rtdoa import storage
from rtdoa.arrays.catalogue import load_array
from rtdoa.arrays.files import write_array_file
from rtdoa.audio.files import writing
from rtdoa.cli import options as o
from rtdoa.cli.terminal import say
from rtdoa.dsp.frames import NYQUIST_SHARE
from rtdoa.errors import RtdoaError
from rtdoa.settings import Setup
from rtdoa.simulate import sounds
from rtdoa.simulate.demo import ARRAY
from rtdoa.simulate.scene import Emitter, render, staged

MOST_SAMPLES = 1 << 27  # over all channels; the scene is rendered in memory
MARK = "rtdoa scene"  # in each of its files; the labels have it as their format
LONGEST_RT60_S = 3.0
TONE_STARTS_S = 0.3
_ANGLE = r"-?\d+\.?\d*"
_SOURCE = re.compile(rf"(?:([a-z]+)(\d+)?@)?({_ANGLE})(?::({_ANGLE}))?(?:,({_ANGLE})(?::({_ANGLE}))?)?")


def simulate(
    out: Annotated[Path, typer.Argument(help="The audio file. Labels (.json) and the array (.toml) go beside it.")],
    array: o.ArrayOption = None,
    source: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SOUND@AZIMUTH",
            help=f"One of {', '.join(sounds.SOUNDS)}. speech@40:120 walks, speech@40,30 is raised, "
            "motor@40,20:160 flies over, and tone1500@40 is 1500 Hz. Repeat it for more. [default: speech@60]",
        ),
    ] = None,
    duration: Annotated[float, typer.Option(help="Seconds.", min=0.5)] = 6.0,
    rt60: Annotated[float, typer.Option(help="Seconds; 0 for no room.", min=0, max=LONGEST_RT60_S)] = 0.3,
    snr: Annotated[float, typer.Option(help="Decibels.", min=-40, max=140)] = 25.0,
    rate: Annotated[int, typer.Option(help="Hz.")] = 16_000,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    microphones, rng = load_array(array) if array else ARRAY, np.random.default_rng(seed)
    channels = max(microphones.channels) + 1
    Setup(microphones).check_input(channels, rate)
    if not duration * rate * channels <= MOST_SAMPLES:
        raise RtdoaError(f"With this array and rate, a scene can last {MOST_SAMPLES // (rate * channels)} s at most.")
    if out.suffix[1:].upper() not in ("WAV", "W64", "RF64", "AIFF", "CAF", *["FLAC"] * (channels <= 8)):
        raise RtdoaError(f"Name the scene with .wav, or with .flac for up to 8 channels, not {out.name}.")
    labels_path, array_path = out.with_suffix(".json"), out.with_suffix(".toml")
    own_array = array is not None and Path(array).resolve() == array_path.resolve()
    for path in [out, labels_path, *[array_path] * (not own_array)]:
        storage.check_free(path, MARK.encode())
    specs = source or ["speech@60"]
    emitters = [_emitter(spec, round(duration * rate), rate, rng) for spec in specs]
    emitters, room = staged(microphones, emitters, rt60)
    heard = render(microphones, emitters, rate_hz=rate, room=room, snr_db=snr, seed=seed)
    audio = np.zeros((len(heard), channels), np.float32)
    audio[:, microphones.channels] = heard * min(1, 0.9 / np.abs(heard).max())
    with writing(out), soundfile.SoundFile(out, "w", rate, channels, "PCM_24") as file:
        if file.format != "W64":  # which takes no tags
            file.title = MARK
        file.write(audio)
    labels = [
        {"sound": spec, "azimuth": np.ravel(emitter.azimuth_deg) % 360, "elevation": emitter.elevation_deg}
        for spec, emitter in zip(specs, emitters, strict=True)
    ]
    storage.save(labels_path, {"duration": duration, "rt60": rt60, "snr": snr, "sources": labels}, "scene", 1)
    if not own_array:
        write_array_file(array_path, microphones)
        with array_path.open("a") as text:
            text.write(f"# Part of an {MARK}, which the next of its name replaces.\n")
    say(f"Try: rtdoa locate {out} --array {array_path}")


def _emitter(spec: str, samples: int, rate_hz: int, rng: np.random.Generator) -> Emitter:
    found = _SOURCE.fullmatch(spec.lower().replace(" ", ""))
    if not found or (name := found[1] or "speech") not in sounds.SOUNDS:
        raise RtdoaError(
            f"Cannot read the source {spec!r}.", f"Write speech@40, with one of: {', '.join(sounds.SOUNDS)}."
        )
    if name in ("tone", "beeps"):
        frequency_hz = float(found[2] or 1500)
        if not 20 <= frequency_hz < NYQUIST_SHARE * rate_hz:
            raise RtdoaError(
                f"At this rate a tone can be 20 to {NYQUIST_SHARE * rate_hz:.0f} Hz, not {frequency_hz:.0f}."
            )
        signal = (sounds.tone if name == "tone" else sounds.beeps)(samples, rate_hz, rng, frequency_hz)
        signal[: round(TONE_STARTS_S * rate_hz) * (name == "tone")] = 0
    else:
        signal = sounds.SOUNDS[name](samples, rate_hz, rng)
    return Emitter(signal, _path_deg(found[3], found[4]), _path_deg(found[5] or "0", found[6]))


def _path_deg(start: str, stop: str | None) -> float | np.ndarray:
    return float(start) if stop is None else np.array([float(start), float(stop)])
