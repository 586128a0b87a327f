"""The rate of work and the time to catch up."""

import pytest

from stream_app.stats.throughput import Throughput


def throughput_after(samples):
    throughput = Throughput()
    for sample in samples:
        throughput.note(*sample)
    return throughput


@pytest.mark.parametrize(
    ("samples", "rate", "catch_up"),
    [
        pytest.param([(0, 500, 70)], None, None, id="one look"),
        pytest.param([(0, 500, 0), (1, 500, 0)], 0, 0, id="idle"),
        pytest.param([(t, 100 * t, 5000 - 50 * t) for t in range(21)], 100, 80, id="input still coming"),
        pytest.param([(t, 100 * t, 50 * t) for t in range(21)], 100, None, id="falling behind"),
        pytest.param([(t, 100 * t, 50 * t - 60 * (t == 20)) for t in range(21)], 100, None, id="a dip"),
        pytest.param([(t, 100 * min(t, 5), 900 - 100 * min(t, 5)) for t in range(21)], 0, None, id="stalled"),
        pytest.param([(0, 0, 0), (5, 0, 9000), (10, 5000, 4000)], 500, 4, id="after a burst"),
        pytest.param([(0, 0, 900), (1, 100, 800), (60, 200, 700)], None, None, id="after an outage"),
    ],
)
def test_rate_and_time_to_catch_up(samples, rate, catch_up):
    throughput = throughput_after(samples)
    assert (throughput.rate, throughput.catch_up_seconds) == (rate, catch_up)


def test_history_keeps_a_point_a_second_for_ten_minutes():
    points = throughput_after((tick / 4, tick, 7) for tick in range(4001)).history(epoch=5000)
    assert [point.time for point in points] == list(range(5400, 6001))
    assert {(point.rate, point.lag) for point in points} == {(4, 7)}
