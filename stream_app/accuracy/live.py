"""The samples and their reports as a server holds them, reading only what is new for each request."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping
from typing import TYPE_CHECKING, Final, NamedTuple

from stream_app.accuracy.answers import AnswerReader
from stream_app.accuracy.plan import Split
from stream_app.accuracy.sample import Sample
from stream_app.accuracy.topic import SampleReader, named
from stream_app.errors import Failure
from stream_app.kafka.tasks import without_stray_cancellation
from stream_app.topology import Connect
from stream_app.verdicts.ballots import Ballots
from stream_app.verdicts.resolution import Resolution

if TYPE_CHECKING:
    from stream_app.accuracy.report import Report

_PATIENCE_SECONDS: Final = 8
_KEPT_REPORTS: Final = 4


class AnsweredSample(NamedTuple):
    """A sample with the answers that it has so far. `report_of` describes the last two members."""

    sample: Sample
    resolutions: Mapping[str, Resolution]
    ballots: Mapping[str, Ballots] | None
    left_out: str | None


class LiveSamples:
    """A reader of the samples for concurrent requests. Raises `Failure` if Kafka refuses or is too slow."""

    def __init__(self, connect: Connect) -> None:
        self._connect = connect
        self._lock = asyncio.Lock()
        self._readers: tuple[SampleReader, AnswerReader] | None = None
        self._reports: dict[tuple[str, Split | None], tuple[AnsweredSample, Report]] = {}

    async def read_all(self) -> tuple[list[Sample], Mapping[str, Resolution]]:
        """Read every sample, with the oldest first, and the resolutions of their works."""
        async with self._reading() as (samples, answers):
            return [*samples.values()], await answers.resolutions(samples.values()) if samples else {}

    async def read_resolved(self, name: str) -> tuple[Sample, Mapping[str, Resolution]]:
        """Read one sample and the resolutions of its works. Raises `NoSuchSample`."""
        async with self._reading() as (samples, answers):
            sample = named(samples, name)
            return sample, await answers.resolutions([sample])

    async def read(self, name: str) -> AnsweredSample:
        """Read one sample and its answers. Raises `NoSuchSample`."""
        async with self._reading() as (samples, answers):
            sample = named(samples, name)
            left_out = await answers.why_left_out()
            resolutions = await answers.resolutions([sample])
            return AnsweredSample(sample, resolutions, await answers.ballots(sample), left_out)

    async def report(self, answered: AnsweredSample, by: Split | None) -> "Report":
        """Make a report, or reuse one from the same answers, since an open page asks again and again."""
        key = answered.sample.design.name, by
        kept = self._reports.get(key)
        if kept is None or kept[0] != answered:
            kept = answered, await asyncio.to_thread(_report_of, answered, by)
        self._reports.pop(key, None)
        self._reports = dict([*self._reports.items(), (key, kept)][-_KEPT_REPORTS:])
        return kept[1]

    @contextlib.asynccontextmanager
    async def _reading(self) -> AsyncIterator[tuple[Mapping[str, Sample], AnswerReader]]:
        """Read from Kafka for one request at a time. After a timeout, the next request resumes the read."""
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS), self._lock:
                deployment = await self._connect()
                self._readers = self._readers or (SampleReader(deployment), AnswerReader(deployment))
                yield await without_stray_cancellation(self._readers[0].read()), self._readers[1]
        except TimeoutError:
            raise Failure("The samples and their answers are still being read from Kafka.") from None


def _report_of(answered: AnsweredSample, by: Split | None) -> "Report":
    # These import scipy, which a server with no samples never needs.
    from stream_app.accuracy.labels import MachineLabels
    from stream_app.accuracy.report import report_of

    sample, resolutions, ballots, left_out = answered
    return report_of(MachineLabels(sample), resolutions, ballots, by, left_out=left_out)
