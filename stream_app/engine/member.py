"""One membership of the consumer group, from joining to leaving."""

import asyncio
import contextlib
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from typing import Any, Final

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition

from stream_app.engine.layout import Layout
from stream_app.kafka import clients
from stream_app.kafka.cluster import Offsets
from stream_app.kafka.connection import Connection
from stream_app.kafka.light_records import KafkaRecord, fetch

_MIB: Final = 2**20
_SESSION_SECONDS: Final = 10  # How long a dead worker keeps its partitions.
_IDLE_WAIT_MS: Final = 250
_RECORDS_PER_LOOK: Final = 32
_RECORD_OVERHEAD_BYTES: Final = 500  # So that a flood of tiny messages is bounded too.


class Member(ConsumerRebalanceListener):
    """It runs on the worker's own event loop, so no record can be in transit during a rebalance."""

    def __init__(
        self,
        consumer: AIOKafkaConsumer,
        on_assigned: Callable[["Member", set[TopicPartition]], None],
        on_revoked: Callable[[], Awaitable[None]],
    ) -> None:
        self._consumer, self._on_assigned, self._on_revoked = consumer, on_assigned, on_revoked
        self.is_leaving = False

    async def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        await self._on_revoked()

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        """Heartbeats wait for this to return, so the restore must happen elsewhere."""
        if self.is_leaving:  # aiokafka lets a join that is under way finish while it closes.
            return
        for tp in assigned:
            self._consumer.seek(tp, 0)  # Any position, so that aiokafka does not look up the group's.
        self.pause(assigned)
        self._on_assigned(self, set(assigned))

    def start_at(self, offsets: Offsets) -> None:
        for tp, offset in offsets.items():
            self._consumer.seek(tp, offset)
        self._consumer.resume(*offsets)

    def pause(self, partitions: Collection[TopicPartition]) -> None:
        self._consumer.pause(*partitions)

    async def fetch(
        self, partitions: Collection[TopicPartition], budget: int
    ) -> tuple[list[KafkaRecord], Offsets]:
        """What has arrived, up to about `budget` bytes once decompressed, and the offsets after it.

        Waits briefly if nothing has. The offsets can move with no record, past transaction markers.
        """
        records: list[KafkaRecord] = []
        wait_ms, at_most = _IDLE_WAIT_MS, 1
        while budget > 0:
            fetched = await fetch(self._consumer, partitions, wait_ms=wait_ms, at_most=at_most)
            if not fetched:
                break
            some = [record for of_topic in fetched.values() for record in of_topic]
            sizes = list(map(_bytes_of, some))
            records += some
            budget -= sum(sizes)
            # aiokafka can only count records, and a small fetch may decompress to gigabytes.
            wait_ms, at_most = 0, min(budget // max(sizes) + 1, _RECORDS_PER_LOOK)
        return records, {tp: await self._consumer.position(tp) for tp in partitions}

    async def watch(self) -> None:
        """Raises what went wrong with the group. aiokafka reports it only when asked."""
        coordinator, fetcher = self._consumer._coordinator, self._consumer._fetcher
        assert coordinator
        assert fetcher
        while True:
            coordinator.check_errors()
            if fetcher.error_future.done():
                fetcher.error_future.result()
            await asyncio.sleep(0.5)


def _bytes_of(record: KafkaRecord) -> int:
    size = len(record.key or b"") + len(record.value or b"") + _RECORD_OVERHEAD_BYTES
    for name, value in record.headers:
        size += len(name) + len(value or b"") + _RECORD_OVERHEAD_BYTES // 5
    return size


@contextlib.asynccontextmanager
async def join_group(
    connection: Connection,
    layout: Layout,
    assignor: Any,
    on_assigned: Callable[[Member, set[TopicPartition]], None],
    on_revoked: Callable[[], Awaitable[None]],
) -> AsyncIterator[Member]:
    async with clients.consumer(
        connection,
        group_id=layout.group,
        partition_assignment_strategy=[assignor],
        session_timeout_ms=_SESSION_SECONDS * 1000,
        rebalance_timeout_ms=_SESSION_SECONDS * 1000,
        heartbeat_interval_ms=1000,
        max_poll_interval_ms=math.inf,  # A spare worker never polls, and would drop out for good.
        max_partition_fetch_bytes=2 * _MIB,
        fetch_max_bytes=16 * _MIB,
        fetch_max_wait_ms=_IDLE_WAIT_MS,
    ) as consumer:
        member = Member(consumer, on_assigned, on_revoked)
        consumer.subscribe(list(layout.sources), listener=member)
        try:
            yield member
        finally:
            member.is_leaving = True
            await on_revoked()
