"""Telling the consumer group how far we have got.

Only lag monitors read that: the checkpoint in each transaction says where to resume. Inside the
transactions, it would be two of every five requests.
"""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Final, NoReturn

from aiokafka import AIOKafkaConsumer
from aiokafka.errors import KafkaError

from stream_app.kafka.cluster import Offsets

_GAP_SECONDS: Final = 0.25
_LAST_WORD_SECONDS: Final = 1.0


class GroupOffsets:
    def __init__(self, consumer: AIOKafkaConsumer, committed: Callable[[], Offsets]) -> None:
        self._consumer, self._committed = consumer, committed
        self._told: Offsets = {}

    async def keep_telling(self) -> NoReturn:
        while True:
            await asyncio.sleep(_GAP_SECONDS)
            await self._tell()

    async def tell_the_rest(self) -> None:
        """Before the partitions are given up. If this fails, their next owner does it."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_LAST_WORD_SECONDS):
                await self._tell()

    async def _tell(self) -> None:
        if (offsets := self._committed()) != self._told:
            with contextlib.suppress(KafkaError):  # If the group is in trouble, `Member.watch` says so.
                await self._consumer.commit(offsets)
                self._told = offsets
