import sys

import pytest

from stream_app.cli import devkit
from stream_app.devkit import synthetic


class Clock:
    """Stands in for `time`, and notes when each line had reached the file."""

    def __init__(self, path, oversleep):
        self.now, self.seen_at = 0.0, []
        self._path, self._oversleep = path, oversleep

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        lines = self._path.read_bytes().count(b"\n")
        self.seen_at += [self.now] * (lines - len(self.seen_at))
        self.now += seconds + self._oversleep(lines)


@pytest.fixture
def feed(tmp_path, monkeypatch):
    def at_ten_a_second(count, oversleep):
        clock = Clock(tmp_path / "out", oversleep)
        with (tmp_path / "out").open("w") as out, monkeypatch.context() as patch:
            patch.setattr(synthetic, "time", clock)
            patch.setattr(sys, "stdout", out)
            devkit.generate(count, rate=10, target=None)
        return clock.seen_at

    return at_ten_a_second


def test_a_paced_feed_is_flushed_as_it_goes_and_does_not_drift(feed):
    assert feed(21, lambda lines: 0.03) == pytest.approx([0.03 + line / 10 for line in range(20)])


def test_a_long_delay_is_not_made_up_for_in_a_burst(feed):
    seen_at = feed(8, lambda lines: 60 if lines == 1 else 0)
    assert seen_at == pytest.approx([0, 60.1, 60.1, 60.1, 60.1, 60.15, 60.25])


def test_ctrl_c_is_a_paced_feeds_normal_end(feed):
    def interrupt(lines):
        if lines == 3:
            raise KeyboardInterrupt
        return 0

    assert len(feed(100, interrupt)) == 3
