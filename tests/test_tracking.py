import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rtdoa.arrays.directions import DirectionGrid
from rtdoa.report import Detection
from rtdoa.tracking import Tracker
from tests.helpers import RING


def track(steps):
    """Each step is a list of (azimuth, confidence), 50 ms after the last."""
    tracker = Tracker(DirectionGrid(RING))
    return [
        tracker.update(1 + 0.05 * index, [Detection(a % 360, c, [0.0]) for a, c in step], 0.5)
        for index, step in enumerate(steps)
    ]


def test_an_id_lasts_through_ten_seconds_of_silence_and_no_longer():
    for pause, expected in [(195, 1), (220, 2)]:
        assert track([[(40, 0.9)]] * 5 + [[]] * pause + [[(44, 0.9)]])[-1][0].id == expected


def test_a_weak_peak_keeps_a_source_but_does_not_start_one():
    assert [len(sources) for sources in track([[(40, 0.45)], [(40, 0.6)], [(40, 0.45)], [(40, 0.1)]])] == [0, 1, 1, 0]


def test_beside_a_clear_source_a_second_needs_more():
    steps = [[(40, 0.6), (200, 0.55)], [(40, 0.98), (200, 0.55)], [(40, 0.98), (200, 0.9)]]
    assert [len(track([step])[0]) for step in steps] == [2, 1, 2]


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
