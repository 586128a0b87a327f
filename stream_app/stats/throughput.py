"""Estimating how fast a deployment handles its input, and when it will have caught up."""

from collections import deque
from typing import Annotated, Final, NamedTuple

from msgspec import Meta, Struct

TREND_SECONDS: Final = 3.0  # A lag that has been falling for less than this may only be jitter.

_WINDOW_SECONDS: Final = 10.5
_STEP_SECONDS: Final = 0.9
_HISTORY_SECONDS: Final = 600


class ThroughputPoint(Struct, frozen=True):
    """The rate and the lag at one moment."""

    time: Annotated[float, Meta(description="Unix seconds.")]
    rate: float
    lag: int


class _Sample(NamedTuple):
    """The count of handled messages and the lag at one moment."""

    at: float
    handled: int
    lag: int


class Throughput:
    """The rate of work and the time to catch up, estimated from samples of the totals."""

    def __init__(self) -> None:
        self._samples: deque[_Sample] = deque()
        self._points: deque[ThroughputPoint] = deque()  # Timed by the samples' clock.
        self.rate: float | None = None
        """Input messages a second, over the last 10 seconds. None until there are two samples in them."""
        self.catch_up_seconds: float | None = None
        """0 with no lag, and None unless the lag is shrinking."""

    def note(self, at: float, handled: int, lag: int) -> None:
        """Add a sample. `at` is a monotonic time, and `handled` counts messages since the very first."""
        samples = self._samples
        points = self._points
        while samples and at - samples[0].at > _WINDOW_SECONDS:
            samples.popleft()
        samples.append(_Sample(at, handled, lag))
        span = at - samples[0].at
        self.rate = round((handled - samples[0].handled) / span, 1) if span >= _STEP_SECONDS else None

        # Measured from the peak, because a burst of input would otherwise hide the progress made since.
        peak = max(samples, key=lambda sample: sample.lag)
        if peak.lag > lag and at - peak.at >= TREND_SECONDS:
            self.catch_up_seconds = round(lag * (at - peak.at) / (peak.lag - lag), 3)
        else:
            self.catch_up_seconds = None if lag else 0

        if self.rate is not None and (not points or at - points[-1].time >= _STEP_SECONDS):
            points.append(ThroughputPoint(at, self.rate, lag))
        while points and at - points[0].time > _HISTORY_SECONDS:
            points.popleft()

    def history(self, epoch: float) -> list[ThroughputPoint]:
        """List the last 10 minutes, oldest first. `epoch` is the Unix time at which `at` was 0."""
        return [
            ThroughputPoint(round(epoch + point.time, 2), point.rate, point.lag) for point in self._points
        ]
