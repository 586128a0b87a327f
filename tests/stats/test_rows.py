"""The intervals of rates."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_app.stats.rows import wilson_high, wilson_low


@pytest.mark.parametrize(
    ("part", "whole", "ends"), [(81, 263, (0.2553, 0.3662)), (0, 20, (0, 0.1611)), (20, 20, (0.8389, 1))]
)
def test_wilson_intervals_match_newcombe(part, whole, ends):
    assert (wilson_low(part, whole), wilson_high(part, whole)) == pytest.approx(ends, abs=5e-5)


@given(st.integers(0, 10**7), st.integers(0, 10**7))
def test_an_interval_holds_its_rate_and_stays_within_0_and_1(part, rest):
    whole = max(part + rest, 1)
    assert 0 <= wilson_low(part, whole) <= part / whole <= wilson_high(part, whole) <= 1
