"""`rtdoa simulate`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import soundfile
import typer

from rtdoa import storage
from rtdoa.arrays.catalogue import load_array
from rtdoa.arrays.files import write_array_file
from rtdoa.arrays.geometry import MicArray
from rtdoa.audio.files import writing
from rtdoa.cli import options as o
from rtdoa.cli.terminal import say
from rtdoa.dsp.frames import NYQUIST_SHARE
from rtdoa.errors import RtdoaError
from rtdoa.evaluation.labels import sounding_s
from rtdoa.settings import Setup
from rtdoa.simulate import sounds
from rtdoa.simulate.demo import ARRAY
from rtdoa.simulate.scene import Emitter, render, staged
from rtdoa.sites.scenes import MOUTH_M, PlacedSound, SiteScene, demo_site
from rtdoa.sites.site import load_site

MOST_SAMPLES = 1 << 27  # over all channels; the scene is rendered in memory
MARK = "rtdoa scene"  # in each of its files; the labels have it as their format
FORMATS = ("WAV", "W64", "RF64", "AIFF", "CAF", "FLAC")
LONGEST_RT60_S = 3.0
TONE_STARTS_S = 0.3
REPLACED, FURTHEST_M = f"Part of an {MARK}, which the next of its name replaces.", 100
_NUMBER = r"-?\d{1,8}\.?\d*"
_ANGLES = rf"({_NUMBER})(?::({_NUMBER}))?(?:,({_NUMBER})(?::({_NUMBER}))?)?"
_PLACES = rf"((?:{_NUMBER}(?:,{_NUMBER}){{1,2}}(?::(?=.)|$))+)"


def simulate(
    out: Annotated[Path, typer.Argument(help="The audio file. Labels (.json) and the array (.toml) go beside it.")],
    array: o.ArrayOption = None,
    site: Annotated[
        str | None, typer.Option(metavar="FILE", help="A site file, or demo: then each array has its own audio file.")
    ] = None,
    source: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SOUND@AZIMUTH",
            help=f"One of {', '.join(sounds.SOUNDS)}. speech@40:120 walks, speech@40,30 is raised, "
            "motor@40,20:160 flies over, and tone1500@40 is 1500 Hz. Repeat it for more. At a site, speech@2,3 "
            "is in metres, speech@2,3,1.6 has a height, and speech@1,1:4,3 walks. [default: speech@60]",
        ),
    ] = None,
    duration: Annotated[float, typer.Option(help="Seconds.", min=0.5)] = 6.0,
    rt60: Annotated[float, typer.Option(help="Seconds; 0 for no room.", min=0, max=LONGEST_RT60_S)] = 0.3,
    snr: Annotated[float, typer.Option(help="Decibels.", min=-40, max=140)] = 25.0,
    rate: Annotated[int, typer.Option(help="Hz.")] = 16_000,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    if site and array:
        raise RtdoaError("Give one of --array and --site.")
    recipe = _Recipe(duration, rt60, snr, rate, seed)
    if site:
        _of_site(out, site, source, recipe)
    else:
        _of_array(out, array, source or ["speech@60"], recipe)


class _Recipe(NamedTuple):
    duration_s: float
    rt60_s: float
    snr_db: float
    rate_hz: int
    seed: int

    def check(self, out: Path, arrays: list[MicArray]) -> None:
        channels = [max(array.channels) + 1 for array in arrays]
        for array, count in zip(arrays, channels, strict=True):
            Setup(array).check_input(count, self.rate_hz)
        if not self.duration_s <= (most_s := MOST_SAMPLES // (self.rate_hz * sum(channels))):
            raise RtdoaError(f"With this array and rate, a scene can last {most_s} s at most.")
        if out.suffix[1:].upper() not in FORMATS or (out.suffix.lower() == ".flac" and max(channels) > 8):
            raise RtdoaError(f"Name the scene with .wav, or with .flac for up to 8 channels, not {out.name}.")
        stems = [out.stem, f"{out.stem}-1"]  # of one array's scene, and of a site's
        own = out.with_stem(stems[len(arrays) > 1])
        for other in (out.with_name(f"{stem}.{suffix.lower()}") for stem in stems for suffix in FORMATS):
            if other.name.lower() != own.name.lower() and other.exists() and out.with_suffix(".json").exists():
                raise RtdoaError(f"{out.name} and {other} would share their labels.", "Choose another name.")

    def signals(self, specs: list[str], places: str, example: str) -> Iterator[tuple[np.ndarray, re.Match[str]]]:
        """Each source's sound, and what `places` matched of it."""
        rng, samples, rate_hz = np.random.default_rng(self.seed), round(self.duration_s * self.rate_hz), self.rate_hz
        for spec in specs:
            found = re.fullmatch(r"(?:(?P<name>[a-z]+)(?P<hz>\d+)?@)?" + places, spec.lower().replace(" ", ""))
            if not found or (name := found["name"] or "speech") not in sounds.SOUNDS:
                raise RtdoaError(
                    f"Cannot read the source {spec!r}.", f"Write {example}, with one of: {', '.join(sounds.SOUNDS)}."
                )
            if name not in ("tone", "beeps"):
                if found["hz"]:
                    raise RtdoaError(f"Only tone and beeps take a frequency, and {spec!r} is neither.")
                yield sounds.SOUNDS[name](samples, rate_hz, rng), found
                continue
            if not 20 <= (frequency_hz := float(found["hz"] or 1500)) < NYQUIST_SHARE * rate_hz:
                raise RtdoaError(
                    f"At this rate a tone can be 20 to {NYQUIST_SHARE * rate_hz:.0f} Hz, not {frequency_hz:.0f}."
                )
            signal = (sounds.tone if name == "tone" else sounds.beeps)(samples, rate_hz, rng, frequency_hz)
            signal[: round(TONE_STARTS_S * rate_hz) * (name == "tone")] = 0
            yield signal, found

    def write_audio(self, path: Path, audio: np.ndarray) -> None:
        with writing(path), soundfile.SoundFile(path, "w", self.rate_hz, audio.shape[1], "PCM_24") as file:
            if file.format != "W64":  # which takes no tags
                file.title = MARK
            file.write(audio * min(1, 0.9 / np.abs(audio).max()))

    def write_labels(self, path: Path, labels: list[dict[str, object]]) -> None:
        told = {"duration": self.duration_s, "rt60": self.rt60_s, "snr": self.snr_db, "sources": labels}
        storage.save(path, told, "scene", 1)


def _of_array(out: Path, array: str | None, specs: list[str], recipe: _Recipe) -> None:
    microphones, labels_path, array_path = (
        load_array(array) if array else ARRAY,
        *map(out.with_suffix, (".json", ".toml")),
    )
    recipe.check(out, [microphones])
    own_array = array is not None and Path(array).resolve() == array_path.resolve()
    for path in [out, labels_path, *[array_path] * (not own_array)]:
        storage.check_free(path, MARK.encode())
    emitters = [
        Emitter(signal, _path_deg(found[3], found[4]), _path_deg(found[5] or "0", found[6]))
        for signal, found in recipe.signals(specs, _ANGLES, "speech@40")
    ]
    for spec, emitter in zip(specs, emitters, strict=True):
        if np.abs(emitter.elevation_deg).min() > 90:
            raise RtdoaError(f"In {spec!r}, the elevation is beyond 90°.", "Give each source a --source of its own.")
    emitters, room = staged(microphones, emitters, recipe.rt60_s)
    heard = render(microphones, emitters, rate_hz=recipe.rate_hz, room=room, snr_db=recipe.snr_db, seed=recipe.seed)
    audio = np.zeros((len(heard), max(microphones.channels) + 1), np.float32)
    audio[:, microphones.channels] = heard
    recipe.write_audio(out, audio)
    labels: list[dict[str, object]] = [
        {"sound": spec, "azimuth": _from_first_turn(emitter.azimuth_deg), "elevation": emitter.elevation_deg}
        | {"sounding": sounding_s(emitter.signal, recipe.rate_hz)}
        for spec, emitter in zip(specs, emitters, strict=True)
    ]
    recipe.write_labels(labels_path, labels)
    if not own_array:
        write_array_file(array_path, microphones)
        with array_path.open("a") as text:
            text.write(f"# {REPLACED}\n")
    say(f"Try: rtdoa locate {out} --array {array_path}")


def _of_site(out: Path, given: str, specs: list[str] | None, recipe: _Recipe) -> None:
    is_demo = given.lower() == "demo"
    site, labels_path = demo_site() if is_demo else load_site(given), out.with_suffix(".json")
    recipe.check(out, [station.array for station in site.stations])
    site_path = out.with_suffix(".toml") if is_demo else Path(given)
    paths = [out.with_stem(f"{out.stem}-{number + 1}") for number in range(len(site.stations))]
    for path in [*paths, labels_path, *[site_path] * is_demo]:
        storage.check_free(path, MARK.encode())
    middle_m = np.mean([station.at_m for station in site.stations], axis=0)
    specs, placed = specs or ["speech@{:.2f},{:.2f}".format(*middle_m[:2])], []
    for signal, found in recipe.signals(specs, _PLACES, "speech@2.5,3, in metres"):
        path_m = np.array([[*place.split(","), middle_m[2] + MOUTH_M][:3] for place in found[3].split(":")], float)
        if np.abs(path_m - middle_m).max() > FURTHEST_M:
            raise RtdoaError(f"The source {found[0]} is over {FURTHEST_M} m from the arrays.", "Places are in metres.")
        placed.append(PlacedSound(signal, path_m))
    for path, audio in zip(paths, SiteScene(site, placed, *recipe[1:]).render(), strict=True):
        recipe.write_audio(path, audio)
    recipe.write_labels(labels_path, [{"sound": s, "path": p.path_m} for s, p in zip(specs, placed, strict=True)])
    if is_demo:
        site.save(site_path, REPLACED)
    say(f"Try: rtdoa locate {' '.join(map(str, paths))} --site {site_path}")


def _from_first_turn(path_deg: float | np.ndarray) -> np.ndarray:
    """It starts in [0, 360), and may run past that, so that the way round is kept."""
    return np.ravel(path_deg) - np.ravel(path_deg)[0] // 360 * 360


def _path_deg(start: str, stop: str | None) -> float | np.ndarray:
    return float(start) if stop is None else np.array([float(start), float(stop)])
