"""Options that several commands share."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import typer

from rtdoa.arrays.geometry import MicArray, Mounting
from rtdoa.cli.terminal import say
from rtdoa.engine.inputs import choose_calibration
from rtdoa.errors import RtdoaError
from rtdoa.localizer import Mode, Setup

ArrayOption = Annotated[str | None, typer.Option("--array", help="A preset's name, or an array file.")]
DeviceOption = Annotated[str | None, typer.Option("--device", help="An input's number, or part of its name.")]
RateOption = Annotated[int | None, typer.Option("--rate", help="Sample rate in Hz. [default: the device's]")]
ChannelsOption = Annotated[int | None, typer.Option("--channels", help="Channels to open. [default: all]", min=1)]
DurationOption = Annotated[float | None, typer.Option("--duration", help="Stop after this many seconds.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print each report as a line of JSON.")]
CsvOption = Annotated[bool, typer.Option("--csv", help="Print the reports as CSV.")]
ModeOption = Annotated[Mode | None, typer.Option("--mode", case_sensitive=False, help="[default: multi]")]
SensitivityOption = Annotated[
    float | None, typer.Option("--sensitivity", help="0 to 1; higher finds fainter sources. [default: 0.5]")
]
BandOption = Annotated[str | None, typer.Option("--band", metavar="LOW-HIGH", help="Use only this band, in Hz.")]
CalibrationOption = Annotated[
    str | None, typer.Option("--calibration", metavar="FILE", help="A calibration, or none. [default: the active one]")
]
MountingOption = Annotated[
    Mounting | None, typer.Option("--mounting", case_sensitive=False, help="[default: as the array file says]")
]
TurnOption = Annotated[float | None, typer.Option("--turn", help="The azimuth at which the array's +x points.")]
ModelOption = Annotated[Path | None, typer.Option("--model", help="A live network from `rtdoa train`.")]


def parse_span(text: str, option: str, example: str) -> tuple[float, float]:
    if not (found := re.fullmatch(r"\s*(-?\d+\.?\d*)\s*(?:-|:|,|\.\.)\s*(\d+\.?\d*)\s*", text)):
        raise RtdoaError(f"{option} takes two numbers, such as {example}, not {text!r}.")
    return float(found[1]), float(found[2])


@dataclass(frozen=True)
class Choices:
    """What the user said about making bearings; None where they said nothing."""

    mode: Mode | None = None
    sensitivity: float | None = None
    band: str | None = None
    calibration: str | None = None
    mounting: Mounting | None = None
    turn: float | None = None
    model: Path | None = None

    def mounted(self, array: MicArray) -> MicArray:
        return replace(
            array, mounting=self.mounting or array.mounting, turn_deg=array.turn_deg if self.turn is None else self.turn
        )

    def changes(self, array: MicArray, device: str | None) -> dict[str, Any]:
        """The fields of a `Setup` that were chosen."""
        chosen: dict[str, Any] = {
            "mode": self.mode,
            "sensitivity": self.sensitivity,
            "band_hz": parse_span(self.band, "--band", "300-4000") if self.band else None,
            "array": None if self.mounting is None and self.turn is None else self.mounted(array),
            "model": self.model and str(self.model.resolve()),
        }
        chosen = {name: value for name, value in chosen.items() if value is not None}
        if self.calibration:
            chosen["calibration"] = choose_calibration(self.calibration, array, device)
        return chosen

    def setup(self, array: MicArray, device: str | None) -> Setup:
        changes = replace(self, calibration=self.calibration or "auto").changes(array, device)
        setup = replace(Setup(array), **changes)
        if setup.calibration and not self.calibration:
            say(f"Using the calibration of {setup.calibration.created}; --calibration none leaves it out.")
        return setup
