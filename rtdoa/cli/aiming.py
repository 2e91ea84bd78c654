"""The options that say how the array has turned, and where to listen."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import typer

from rtdoa.arrays.beamformer.guide import fixed_direction
from rtdoa.arrays.spreadsheet import number_in
from rtdoa.cli.terminal import say
from rtdoa.errors import RtdoaError
from rtdoa.headings import HeadingTable, LiveHeading, read_headings
from rtdoa.outputs.outlet import Address
from rtdoa.report import Source
from rtdoa.sessions.recording import Recording

HeadingOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE.csv", help="Columns time and heading: the array's turn, for bearings that stay fixed."),
]
DirectionOption = Annotated[
    str | None, typer.Option(metavar="AZIMUTH[:ELEVATION]", help="Listen in this fixed direction.")
]


def headed(recording: Recording, heading: Path | None) -> Recording:
    return replace(recording, heading=read_headings(heading)) if heading else recording


def parse_direction(text: str) -> Source:
    angles_deg = [number_in(part.strip(" °")) for part in text.split(":")]
    if None in angles_deg or len(angles_deg) > 2 or "," in text:
        raise RtdoaError(f"--direction takes an azimuth, such as 90, or with an elevation 90:30, not {text!r}.")
    return fixed_direction(*(angle_deg or 0.0 for angle_deg in angles_deg))


@dataclass(frozen=True)
class Turning:
    heading: HeadingOption = None
    heading_osc: Annotated[
        str | None, typer.Option(metavar="[HOST:]PORT", help="Take headings as OSC, on loopback unless you say.")
    ] = None

    @contextmanager
    def headings(self) -> Iterator[HeadingTable | LiveHeading | None]:
        if self.heading and self.heading_osc:
            raise RtdoaError("Choose one of --heading and --heading-osc.")
        if self.heading_osc:
            from rtdoa.engine.osc_heading import OscHeading

            with closing(OscHeading(Address.parse(self.heading_osc), say)) as receiver:
                yield receiver
        else:
            yield read_headings(self.heading) if self.heading else None
