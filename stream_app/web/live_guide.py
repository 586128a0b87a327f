"""The guide as the dashboard's routes hold it. It is read only when a request needs it."""

import asyncio
from typing import Final

from stream_app.errors import Failure
from stream_app.guide.model import Guide
from stream_app.guide.topic import GuideReader
from stream_app.topology import Connect, Topology
from stream_app.triage.filters import BadFilter, Filters

_PATIENCE_SECONDS: Final = 8


class LiveGuide:
    """A reader of the guide for concurrent requests. Raises `Failure` if Kafka refuses or is too slow."""

    def __init__(self, connect: Connect, topology: Topology) -> None:
        self._connect = connect
        self._reader = GuideReader(topology)
        self._lock = asyncio.Lock()

    async def read(self) -> Guide:
        """Read the guide in force."""
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS), self._lock:
                return await self._reader.refresh((await self._connect()).cluster)
        except TimeoutError:
            raise Failure("The guide is still being read from Kafka.") from None

    async def check(self, filters: Filters) -> None:
        """Raise `BadFilter` for an answer that the guide lacks, even after it was read anew."""
        try:
            filters.check_answers(self._reader.guide.choices)
        except BadFilter:
            filters.check_answers((await self.read()).choices)
