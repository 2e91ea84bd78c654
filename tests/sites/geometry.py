"""Sites, and the bearings that their arrays would report, with no audio."""

import numpy as np

from rtdoa import Source
from rtdoa.dsp.angles import angles_deg
from rtdoa.sites.fuser import Fuser
from rtdoa.sites.report import Hearing
from rtdoa.sites.site import Entry, Site, SiteFile

STEP_S = 0.048
TRIANGLE = [(1.0, 1.0, 1.0), (5.5, 1.0, 1.0), (3.0, 5.0, 1.0)]


def site_of(places=TRIANGLE, array="respeaker-usb", **keys):
    return Site.of(SiteFile(tuple(Entry(array, tuple(at), 50.0 * n + 20, **keys) for n, at in enumerate(places))))


def grid_site(count):
    """In rows of four, 4.5 m apart, each with a topic."""
    places = [
        (4.5 * (n % 4 if count > 4 else n % 2), 4.5 * (n // 4 if count > 4 else n // 2), 1.0) for n in range(count)
    ]
    entries = (Entry("respeaker-usb", at, 50.0 * n, topic=f"hall/{n}") for n, at in enumerate(places))
    return Site.of(SiteFile(tuple(entries)))


def sources_at(station, talkers_m, time_s, rng, noise_deg=1.0, reach_m=7.0):
    """Each talker's level swings at a pace of their own."""
    sources, array = [], station.placed
    for key, at_m in enumerate(talkers_m, 1):
        if (distance_m := np.linalg.norm(way_m := np.subtract(at_m, station.at_m))) < reach_m:
            told = array.coverage.angles_deg(array.coverage.point_at(*angles_deg(way_m / distance_m)))
            azimuth_deg = float(told[0] - station.entry.turn + rng.normal(0, noise_deg)) % 360
            level_db = float(-30 - 10 * np.log10(distance_m) + 6 * np.sin((3 + 2.3 * (key % 5)) * time_s + key))
            sources.append(Source(key, azimuth_deg, told[1], 0.96, level_db, 0.9))
    return sources


def heard(site, talkers_at, seconds, seed=0, **options):
    rng, times_s = np.random.default_rng(seed), np.arange(STEP_S, seconds, STEP_S).tolist()
    return [
        (t, [Hearing("ok", sources_at(station, talkers_at(t), t, rng, **options)) for station in site.stations])
        for t in times_s
    ]


def fused(site, talkers_at, seconds=3.0, **options):
    fuser = Fuser(site)
    return [fuser.fuse(*each) for each in heard(site, talkers_at, seconds, **options)]


def gaps_m(report, talkers_m):
    """(positions, talkers), on the floor plan."""
    found_m = np.reshape([(p.x, p.y) for p in report.positions], (-1, 1, 2))
    return np.linalg.norm(found_m - np.array(talkers_m)[:, :2], axis=2)
