import msgspec
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from rtdoa.sites.fuser import Fuser
from rtdoa.sites.report import Hearing
from tests.sites.geometry import TRIANGLE, fused, gaps_m, heard, site_of

inside = st.tuples(st.floats(2.2, 4.2), st.floats(1.6, 3.4), st.floats(1.2, 1.7))


@given(inside, inside)
def test_two_talkers_are_both_placed_and_no_ghost(one, other):
    assume(np.hypot(*np.subtract(one, other)[:2]) > 0.9)
    gaps = gaps_m(fused(site_of(), lambda _: [one, other], 1.5)[-1], [one, other])
    assert gaps.shape == (2, 2) and gaps.min(axis=0).max() < 0.12


def test_with_two_arrays_levels_pair_the_bearings_that_geometry_cannot():
    talkers = [(2.4, 3.4, 1.0), (4.1, 3.4, 1.0)]  # the wrong pairs cross too, one at 3.25, 2.7
    for report in fused(site_of(TRIANGLE[:2]), lambda _: talkers, 5)[20:]:
        assert gaps_m(report, talkers).shape == (2, 2) and gaps_m(report, talkers).min(axis=0).max() < 0.2


def test_sounds_that_each_reach_only_one_array_are_seldom_paired():
    site = site_of(TRIANGLE[:2])
    fuser, both = Fuser(site, in_step=True), heard(site, lambda _: [(2.4, 3.4, 1.0), (4.1, 3.4, 1.0)], 6)
    reports = [
        fuser.fuse(t, [Hearing("ok", h.sources[1 - n :][:1]) for n, h in enumerate(arrays)]) for t, arrays in both
    ]
    assert np.mean([bool(report.positions) for report in reports[30:]]) < 0.2 and not reports[-1].positions


def test_on_the_line_between_two_arrays_confidence_says_so():
    on, off = (fused(site_of(TRIANGLE[:2]), lambda _, y=y: [(2.5, y, 1.2)])[-1].positions[0] for y in (1.02, 3.0))
    assert on.confidence < 0.5 < 0.9 < off.confidence and on.uncertainty > 4 * off.uncertainty


def test_a_walker_keeps_an_id_and_a_talker_gets_theirs_back():
    def talkers(t):
        return [(2.2 + 0.5 * min(t, 4), 2.0, 1.5)] * (not 5 < t < 25) + [(3.0, 3.8, 1.4)] * (8 < t < 20)

    reports = fused(site_of(), talkers, 27)
    assert [[p.id for p in reports[round(t / 0.048)].positions] for t in (1, 4, 7, 15, 26)] == [[1], [1], [], [2], [1]]
    assert max(gaps_m(report, talkers(report.time)).min() for report in reports[10:80]) < 0.2


@pytest.mark.parametrize(
    ("array", "keys", "height_m", "told"),
    [
        ("respeaker-usb", {}, 1.0, None),
        ("ambix", {}, 1.0, 1.5),
        ("respeaker-usb", {"mounting": "ceiling"}, 3.6, 1.5),
        ("respeaker-linear-4", {}, 1.5, None),
    ],
)
def test_height_is_given_only_where_the_arrays_tell_it(array, keys, height_m, told):
    site, talker = site_of([(x, y, height_m) for x, y, _ in TRIANGLE], array, **keys), (3.2, 2.6, 1.5)
    site = site.with_entries(
        [msgspec.structs.replace(e, turn=t) for e, t in zip(site.file.arrays, (-40, 50, 180), strict=True)]
    )
    report = fused(site, lambda _: [talker])[-1]
    assert gaps_m(report, [talker]).max() < 0.1 and report.positions[0].z == (told and pytest.approx(told, abs=0.1))


def test_arrays_in_different_rooms_are_never_crossed():
    site = site_of([*TRIANGLE, (6.0, 5.0, 1.0)])
    site = site.with_entries([msgspec.structs.replace(e, room="ab"[n % 2]) for n, e in enumerate(site.file.arrays)])
    fuser, moments = Fuser(site), heard(site, lambda _: [(3.2, 2.6, 1.5)], 2)
    assert not any(fuser.fuse(t, [*arrays[:2], *[Hearing("ok", [])] * 2]).positions for t, arrays in moments)
