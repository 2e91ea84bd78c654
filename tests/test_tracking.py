from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtdoa.report import Detection
from rtdoa.tracking.association import assign
from rtdoa.tracking.places import Place, Places
from rtdoa.tracking.tracker import Tracker
from tests.helpers import RING, SOLID


def track(steps):
    """Each step is a list of (azimuth, confidence), 50 ms after the last."""
    tracker = Tracker(RING.coverage)
    return [
        tracker.update(1 + 0.05 * index, [Detection(RING.coverage.point_at(a), c, -30) for a, c in step], 0.5)
        for index, step in enumerate(steps)
    ]


def test_a_talker_keeps_an_id_through_any_silence_and_a_knock_does_not():
    for steps, expected in [(60, 1), (5, 3)]:
        sources = track([[(40, 0.9)]] * steps + [[(200, 0.9)]] * 60 + [[]] * 2000 + [[(44, 0.9)]])[-1]
        assert [source.id for source in sources] == [expected]


def test_places_are_forgotten_before_they_fill_the_memory():
    places = Places()
    for key in range(500):
        places.keep(Place(key, (key, 0, 0), 100 if key == 3 else 2))
    assert sum(places.take((key, 0, 0)) is not None for key in range(4, 500)) == 63
    assert places.take((3, 0, 0)).id == 3


@pytest.mark.parametrize(
    ("speech", "leap_deg", "beside", "shown"),
    [(1.0, 0, 0, True), (0.5, 0, 0, False), (1.0, 40, 0, False), (1.0, 0, 1, False)],
)
def test_a_faint_voice_is_shown_once_it_has_stayed_put_alone(speech, leap_deg, beside, shown):
    tracker, at = Tracker(RING.coverage), RING.coverage.point_at
    clear = [Detection(at(200), 0.9, -30, 1.0)] * beside
    steps = [[Detection(at(40 + leap_deg * (step % 2)), 0.3, -30, speech), *clear] for step in range(30)]
    faint = [
        [s for s in tracker.update(1 + 0.05 * i, step, 0.5) if s.confidence == 0.3] for i, step in enumerate(steps)
    ]
    assert (any(faint[:8]), bool(faint[-1])) == (False, shown)


def test_a_weak_peak_keeps_a_source_but_does_not_start_one():
    assert [len(sources) for sources in track([[(40, 0.45)], [(40, 0.6)], [(40, 0.45)], [(40, 0.1)]])] == [0, 1, 1, 0]


def test_beside_a_clear_source_a_second_needs_more_and_most_if_it_is_near():
    steps = [[(40, 0.6), (200, 0.55)], [(40, 0.98), (200, 0.55)], [(40, 0.98), (200, 0.8)], [(40, 0.98), (60, 0.8)]]
    assert [len(track([step])[0]) for step in steps] == [2, 1, 2, 1]


def test_one_source_is_never_reported_twice():
    assert [[source.azimuth for source in sources] for sources in track([[(40, 0.8), (44, 0.9)]] * 2)] == [[44], [44]]


@pytest.mark.parametrize("array", [RING, SOLID])
def test_a_flyover_keeps_one_id(array):
    tracker, path_deg = Tracker(array.coverage), np.arange(10, 171, 3.0)
    seen = [tracker.update(1 + a / 60, [Detection(array.coverage.point_at(70, a), 0.9, -30)], 0.5) for a in path_deg]
    assert {source.id for (source,) in seen} == {1}
    assert (seen[-1][0].azimuth, seen[-1][0].elevation) == pytest.approx((250, 11), abs=0.1)


@given(st.lists(st.dictionaries(st.integers(0, 3), st.floats(0, 0.9)), max_size=4))
def test_assignment_is_optimal(costs):
    def total(tracks):
        return sum(1 if track is None else row.get(track, np.inf) for row, track in zip(costs, tracks, strict=True))

    tracks = assign(costs, 1.0)
    assert len(set(tracks) - {None}) == len(tracks) - tracks.count(None)
    assert total(tracks) == pytest.approx(min(map(total, set(permutations([0, 1, 2, 3, *[None] * 4], len(costs))))))


@given(start=st.floats(0, 360), speed=st.floats(12, 40), still=st.booleans())
def test_ids_survive_a_crossing_in_which_the_peaks_merge(start, speed, still):
    time_s = np.arange(-4, 4, 0.05)
    first, second = start + speed * time_s, start - speed * time_s * (not still)
    steps = [
        [(a, 0.9), (b, 0.9)] if abs(a - b) > 12 else [((a + b) / 2, 0.9)] for a, b in zip(first, second, strict=True)
    ]
    last = track(steps)[-1]
    assert [source.id for source in last] == [1, 2]
    assert abs((last[0].azimuth - first[-1] + 180) % 360 - 180) < 0.1


@given(st.lists(st.lists(st.tuples(st.floats(0, 360), st.floats(0, 1)), max_size=5), max_size=60))
def test_ids_are_unique_and_azimuths_in_range(steps):
    for sources in track(steps):
        assert len({source.id for source in sources}) == len(sources)
        assert all(0 <= source.azimuth < 360 for source in sources)
