"""Options that several commands share."""

import inspect
import re
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from rtdoa.arrays.calibration import choose_calibration
from rtdoa.arrays.files import ArrayFile, Hardware
from rtdoa.arrays.geometry import MicArray, Mounting
from rtdoa.audio.pcm import Pcm
from rtdoa.cli.terminal import say
from rtdoa.errors import RtdoaError
from rtdoa.outputs.lines import CsvWriter, JsonWriter, Writer
from rtdoa.outputs.turn_lines import RttmWriter, TurnCsvWriter
from rtdoa.settings import Mode, Only, Setup

ArrayOption = Annotated[
    str | None,
    typer.Option("--array", help="A preset's or your own array's name, or a .toml, .cfg, .xml, .csv or .sofa file."),
]
DeviceOption = Annotated[str | None, typer.Option("--device", help="An input's number, or part of its name.")]
RateOption = Annotated[int | None, typer.Option("--rate", help="Sample rate in Hz. [default: the input's]", min=1)]
ChannelsOption = Annotated[int | None, typer.Option("--channels", help="The input's channels. [default: all]", min=1)]
BitsOption = Annotated[
    Literal["8", "16", "24", "32", "float"] | None, typer.Option("--bits", help="Of headerless, little-endian samples.")
]
SiteOption = Annotated[
    Path | None, typer.Option("--site", metavar="FILE", help="Several arrays at known places, for positions in metres.")
]
DurationOption = Annotated[float | None, typer.Option("--duration", help="Stop after this many seconds.")]
StackOption = Annotated[bool, typer.Option("--stack", help="Join the files' channels into one recording.")]
MountingOption = Annotated[
    Mounting | None, typer.Option("--mounting", case_sensitive=False, help="[default: as the array file says]")
]
TurnOption = Annotated[
    float | None, typer.Option("--turn", help="The azimuth of the array's +x, in place of its file's or orient's.")
]


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Lets a command take a dataclass of options as one parameter. Typer sees its fields.

    One that is a context manager is entered for as long as the command runs.
    """
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: p.annotation for name, p in parameters.items() if is_dataclass(p.annotation)}

    def gather(**given: Any) -> None:
        filled = {name: kind(*[given.pop(field.name) for field in fields(kind)]) for name, kind in groups.items()}
        with ExitStack() as stack:
            for group in filled.values():
                if isinstance(group, AbstractContextManager):
                    stack.enter_context(group)
            command(**given, **filled)

    spread = [
        each.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, parameter in parameters.items()
        for each in (inspect.signature(groups[name]).parameters.values() if name in groups else [parameter])
    ]
    gather.__signature__ = inspect.Signature(spread)  # type: ignore[attr-defined]
    gather.__annotations__ = {parameter.name: parameter.annotation for parameter in spread}
    return gather


def parse_span(text: str, option: str, example: str) -> tuple[float, float]:
    if not (found := re.fullmatch(r"\s*(-?\d+\.?\d*)\s*(?:-|:|,|\.\.)\s*(\d+\.?\d*)\s*", text)):
        raise RtdoaError(f"{option} takes two numbers, such as {example}, not {text!r}.")
    return float(found[1]), float(found[2])


@dataclass(frozen=True)
class Choices:
    """What the user said about making bearings; None where they said nothing."""

    mode: Annotated[Mode | None, typer.Option(case_sensitive=False, help="[default: multi]")] = None
    sensitivity: Annotated[float | None, typer.Option(help="0 to 1; higher finds fainter sources. [default: 0.5]")] = (
        None
    )
    band: Annotated[str | None, typer.Option(metavar="LOW-HIGH", help="Use only this band, in Hz.")] = None
    calibration: Annotated[
        str | None, typer.Option(metavar="FILE", help="A calibration, or none. [default: the active one]")
    ] = None
    mounting: MountingOption = None
    turn: TurnOption = None
    tilt: Annotated[float | None, typer.Option(help="Degrees by which the array's side at azimuth 90 is raised.")] = (
        None
    )
    roll: Annotated[float | None, typer.Option(help="The same for its side at azimuth 0.")] = None
    sound_speed: Annotated[float | None, typer.Option(metavar="M/S", help="[default: the array file's, or 343]")] = None
    only: Annotated[Only | None, typer.Option(case_sensitive=False, help="Report voices alone.")] = None
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="FROM-TO", help="Never report this sector: 100-140, or with elevations 340-20:30-90."),
    ] = None
    model: Annotated[Path | None, typer.Option(help="A live network from `rtdoa train`.")] = None

    @property
    def _of_array(self) -> dict[str, Any]:
        chosen = {"mounting": self.mounting, "turn_deg": self.turn, "tilt_deg": self.tilt, "roll_deg": self.roll}
        chosen["sound_speed_m_s"] = self.sound_speed
        return {name: value for name, value in chosen.items() if value is not None}

    def mounted(self, array: MicArray) -> MicArray:
        return replace(array, **self._of_array)

    def changes(self, array: MicArray, device: str | None) -> dict[str, Any]:
        """The fields of a `Setup` that were chosen."""
        chosen: dict[str, Any] = {
            "mode": self.mode,
            "sensitivity": self.sensitivity,
            "band_hz": parse_span(self.band, "--band", "300-4000") if self.band else None,
            "array": self.mounted(array) if self._of_array else None,
            "only": self.only,
            "ignore": tuple(self.ignore) if self.ignore else None,
            "model": self.model and str(self.model.resolve()),
        }
        chosen = {name: value for name, value in chosen.items() if value is not None}
        if self.calibration:
            chosen["calibration"] = choose_calibration(self.calibration, array, device)
        return chosen

    def setup(self, given: MicArray | ArrayFile, device: str | None) -> Setup:
        """An array file's spatial filters are ignored sectors too."""
        array = given.array() if isinstance(given, ArrayFile) else given
        changes = replace(self, calibration=self.calibration or "auto").changes(array, device)
        setup = replace(Setup(array), **changes)
        if isinstance(given, ArrayFile):
            setup = replace(setup, ignore=setup.ignore + given.ignored(setup.array))
        if setup.calibration and not self.calibration:
            say(f"Using the calibration of {setup.calibration.created}; --calibration none leaves it out.")
        return setup


@dataclass(frozen=True)
class Stream:
    """The shape of a device's audio, or of a file that has no header."""

    rate: RateOption = None
    channels: ChannelsOption = None
    bits: BitsOption = None

    def pcm(self, hardware: Hardware) -> Pcm:
        return Pcm.of(hardware, self.rate, self.channels, self.bits)


@dataclass(frozen=True)
class Printing:
    as_json: Annotated[bool, typer.Option("--json", help="Print each report as a line of JSON.")] = False
    as_csv: Annotated[bool, typer.Option("--csv", help="Print the reports as CSV.")] = False
    as_rttm: Annotated[bool, typer.Option("--rttm", help="Print who spoke when, as RTTM.")] = False
    as_turns: Annotated[bool, typer.Option("--turns", help="Print who spoke when, as CSV.")] = False

    def __post_init__(self) -> None:
        if self.as_json + self.as_csv + self.as_rttm + self.as_turns > 1:
            raise RtdoaError("Choose one of --json and --csv for reports, or --rttm and --turns for who spoke when.")

    def __bool__(self) -> bool:
        return self.as_json or self.as_csv or self.as_rttm or self.as_turns

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        """However the command ends, the turns in progress are printed."""
        for writer in self._writers:
            writer.finish()

    @cached_property
    def _writers(self) -> list[Writer]:
        return []

    def writer(
        self, path: Path | None = None, *, with_file: bool = False, with_wall_time: bool = False
    ) -> Writer | None:
        """`path` is the recording, if there is just one."""
        if self.as_json:
            self._writers.append(JsonWriter(sys.stdout))
        elif self.as_csv:
            self._writers.append(CsvWriter(sys.stdout, with_file=with_file, with_wall_time=with_wall_time))
        elif self.as_rttm:
            self._writers.append(RttmWriter(sys.stdout, path))
        elif self.as_turns:
            self._writers.append(TurnCsvWriter(sys.stdout, with_file=with_file))
        return self._writers[-1] if self else None
