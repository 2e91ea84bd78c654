import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtdoa.audio.clock import LossWatch
from rtdoa.audio.ring import Reader, Ring


@given(
    st.lists(st.tuples(st.integers(1, 40), st.sampled_from([0, 0, 0, 7, 1000]), st.booleans()), min_size=1, max_size=60)
)
def test_every_frame_read_knows_its_true_time(steps):
    ring, now, seen = Ring(64, 1, np.int32), 0, 0
    reader = Reader(ring)
    for frames, lost, reading in [*steps, (1, 0, True)]:
        ring.write(now + lost + np.arange(frames)[:, None])
        ring.publish(lost)
        now += lost + frames
        while reading and reader.backlog:
            skipped, block = reader.read(0)
            assert block[:, 0].tolist() == list(range(seen + skipped, seen + skipped + len(block)))
            seen += skipped + len(block)
    assert seen == reader.position == now


def test_a_slow_reader_skips_ahead_and_costs_another_nothing():
    ring = Ring(1000, 1, np.int32)
    slow, patient = Reader(ring), Reader(ring)
    ring.write(np.arange(500)[:, None])
    ring.publish()
    lost, block = slow.read(10, most_behind=100)
    assert (lost, block[0, 0]) == (490, 490)
    assert len(patient.read(0)[1]) == 500


def losses(arrivals_s, flagged=()):
    watch = LossWatch(1000)
    return [lost for index, now_s in enumerate(arrivals_s) if (lost := watch.observe(now_s, 10, index in flagged))]


def test_a_loss_is_measured_with_or_without_a_flag():
    steady = np.arange(300) * 0.01
    assert losses(steady + 1.1 * (steady > 1)) == [pytest.approx(1100, abs=2)]
    assert losses(steady + 0.03 * (steady > 1), flagged=[101]) == [pytest.approx(30, abs=2)]


def test_backlogs_bursts_and_a_slow_clock_are_not_losses():
    steady = np.arange(3000) * 0.01
    assert losses(np.where((steady > 1) & (steady < 3), 3, steady)) == []
    assert losses(np.ceil(steady * 10) / 10) == []
    assert losses(steady * 1.007) == []
