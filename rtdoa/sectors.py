"""Sectors of direction that are never reported."""

import re
from typing import NamedTuple

from rtdoa.errors import RtdoaError

_NUMBER = r"\s*([-+]?\d+\.?\d*)°?\s*"
_SECTOR = re.compile(rf"{_NUMBER}-{_NUMBER}(?::{_NUMBER}-{_NUMBER})?")


class Sector(NamedTuple):
    """Counter-clockwise from the first azimuth to the second, between two elevations."""

    from_deg: float
    to_deg: float
    lowest_deg: float = -90.0
    highest_deg: float = 90.0

    @classmethod
    def of(cls, given: str | tuple[float, ...]) -> Sector:
        """From two or four numbers, or from text such as 100-140 or 340-20:30-90."""
        found = _SECTOR.fullmatch(str(given).replace("–", "-").replace("−", "-"))
        numbers = list(filter(None, found.groups())) if found else [] if isinstance(given, str) else given
        try:
            sector = cls(*map(float, numbers))
        except TypeError, ValueError:
            raise RtdoaError(f"A sector is written 100-140, or with elevations 340-20:30-90, not {given!r}.") from None
        first, last, lowest, highest = sector
        if not (abs(first) <= 360 and abs(last) <= 360 and -90 <= lowest < highest <= 90):
            raise RtdoaError(f"In the sector {given!r}, azimuths run to 360, and elevations rise from -90 to 90.")
        if sector.from_deg == sector.to_deg:
            raise RtdoaError(f"The sector {given!r} has no width. The whole circle is 0-360.")
        return sector

    @property
    def width_deg(self) -> float:
        return (self.to_deg - self.from_deg) % 360 or 360.0

    def holds(self, azimuth_deg: float, elevation_deg: float | None) -> bool:
        """A source with no elevation is taken to be level."""
        within = (azimuth_deg - self.from_deg) % 360 <= self.width_deg
        return within and self.lowest_deg <= (elevation_deg or 0.0) <= self.highest_deg

    def __str__(self) -> str:
        elevations = f":{self.lowest_deg:g}-{self.highest_deg:g}" * (self[2:] != (-90, 90))
        return f"{self.from_deg:g}-{self.to_deg:g}{elevations}"
