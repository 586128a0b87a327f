"""The samples and their reports as a server holds them, reading only what is new for each request."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Hashable, Mapping
from typing import Final, TypeVar, cast

from stream_app.accuracy.flow import read_intake
from stream_app.accuracy.reading import AnswerReader
from stream_app.accuracy.sample import AnsweredSample, Intake, Sample
from stream_app.accuracy.topic import SampleReader, named
from stream_app.errors import Failure
from stream_app.topology import Connect

_PATIENCE_SECONDS: Final = 8
_KEPT_REPORTS: Final = 4

_T = TypeVar("_T")


class LiveSamples:
    """A reader of the samples for concurrent requests. Raises `Failure` if Kafka refuses or is too slow."""

    def __init__(self, connect: Connect) -> None:
        self._connect = connect
        self._lock = asyncio.Lock()
        self._readers: tuple[SampleReader, AnswerReader] | None = None
        self._reports: dict[Hashable, tuple[AnsweredSample, object]] = {}

    async def read_all(self) -> list[AnsweredSample]:
        """Read every sample, with the oldest first, and enough of its answers to tell its progress."""
        async with self._reading() as (samples, answers):
            return await answers.read(*samples.values(), progress_only=True)

    async def read(self, name: str, *, progress_only: bool = False) -> AnsweredSample:
        """Read one sample and its answers. Raises `NoSuchSample`."""
        async with self._reading() as (samples, answers):
            [answered] = await answers.read(named(samples, name), progress_only=progress_only)
            return answered

    async def intake(self, answered: AnsweredSample) -> Intake | None:
        """Read today's intake, if a sample did not store its own."""
        if answered.sample.design.intake:
            return None
        async with self._reading():
            return await read_intake(await self._connect())

    async def report(self, make: Callable[..., _T], answered: AnsweredSample, *options: Hashable) -> _T:
        """Make a report, or reuse one from the same answers, since an open page asks again and again."""
        key = make, answered.sample.design.name, options
        kept = self._reports.get(key)
        if kept is None or kept[0] != answered:
            kept = answered, await asyncio.to_thread(make, answered, *options)
        self._reports.pop(key, None)
        self._reports = dict([*self._reports.items(), (key, kept)][-_KEPT_REPORTS:])
        return cast(_T, kept[1])

    @contextlib.asynccontextmanager
    async def _reading(self) -> AsyncIterator[tuple[Mapping[str, Sample], AnswerReader]]:
        """Read from Kafka for one request at a time. After a timeout, the next request resumes the read."""
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS), self._lock:
                deployment = await self._connect()
                self._readers = self._readers or (SampleReader(deployment), AnswerReader(deployment))
                samples, answers = self._readers
                yield await samples.read(), answers
        except TimeoutError:
            raise Failure("The samples and their answers are still being read from Kafka.") from None
