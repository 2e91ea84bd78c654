"""Bearings in, positions out. No thread and no clock: files, live use and sessions all run this one object."""

import numpy as np

from rtdoa.sites.crossings import Layout
from rtdoa.sites.pairing import find_sources
from rtdoa.sites.rays import Rays
from rtdoa.sites.report import WORKING, Hearing, SiteReport
from rtdoa.sites.site import Site
from rtdoa.sites.tracks import Tracks


class Fuser:
    def __init__(self, site: Site, *, in_step: bool = False) -> None:
        """Arrays are `in_step` once their clocks have been set by the sound. Sources are then told apart better."""
        site.check_places()
        self._layout, self._tracks = Layout.of(site), Tracks()
        self._rays = Rays([station.entry.turn for station in site.stations], in_step=in_step)
        self.fuse(0.0, [Hearing("waiting", [])] * len(site.stations))  # loads its kernels now

    def fuse(self, time_s: float, arrays: list[Hearing]) -> SiteReport:
        """Call it about every 48 ms, with what each array heard then."""
        rays, working = self._rays, np.array([hearing.state in WORKING for hearing in arrays])
        rays.hear(time_s, arrays)
        found = find_sources(rays.table, rays.products, self._layout, working, self._tracks.known(time_s))
        return SiteReport(round(time_s, 6), self._tracks.update(time_s, found.tolist()), arrays)
