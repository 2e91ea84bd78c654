"""What a site reports."""

from typing import Literal

import msgspec

from rtdoa.report import Source

State = Literal["ok", "restarted", "waiting", "late", "silent"]
WORKING: tuple[State, ...] = ("ok", "restarted")


class Position(msgspec.Struct, frozen=True):
    """A sounding source, in the site's metres."""

    id: int
    x: float
    y: float
    z: float | None  # None where the arrays cannot tell
    confidence: float  # the chance of a source within half a metre, on the floor plan
    uncertainty: float  # the root mean square of the error to expect there, in metres
    speech: float | None


class Hearing(msgspec.Struct, frozen=True):
    """One array's part in a report. Its bearings are its own, without the site's turn."""

    state: State
    sources: list[Source]


class SiteReport(msgspec.Struct, frozen=True):
    time: float
    positions: list[Position]
    arrays: list[Hearing]  # in the site file's order
