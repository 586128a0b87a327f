"""One membership of the consumer group, from joining to leaving."""

import asyncio
import contextlib
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from typing import Any, Final

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition

from stream_app.engine.group_offsets import GroupOffsets
from stream_app.engine.intake import Intake
from stream_app.engine.layout import Layout
from stream_app.kafka import clients
from stream_app.kafka.cluster import Offsets
from stream_app.kafka.connection import Connection

_MIB: Final = 2**20
_SESSION_SECONDS: Final = 10  # How long a dead worker keeps its partitions.


class Member(ConsumerRebalanceListener):
    """It runs on the worker's own event loop, so no record can be in transit during a rebalance."""

    def __init__(
        self,
        consumer: AIOKafkaConsumer,
        on_assigned: Callable[["Member", set[TopicPartition]], None],
        on_revoked: Callable[[], Awaitable[None]],
    ) -> None:
        self._consumer, self._on_assigned, self._on_revoked = consumer, on_assigned, on_revoked
        self.intake = Intake(consumer)
        self.is_leaving = False

    async def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        await self._on_revoked()

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        """Heartbeats wait for this to return, so the restore must happen elsewhere."""
        if self.is_leaving:  # aiokafka lets a join that is under way finish while it closes.
            return
        self.intake.start_at(dict.fromkeys(assigned, 0))  # Or aiokafka would look up the group's offsets.
        self._on_assigned(self, set(assigned))

    def group_offsets(self, committed: Callable[[], Offsets]) -> GroupOffsets:
        return GroupOffsets(self._consumer, committed)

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
        consumer_timeout_ms=1000,
    ) as consumer:
        member = Member(consumer, on_assigned, on_revoked)
        consumer.subscribe(list(layout.sources), listener=member)
        try:
            yield member
        finally:
            member.is_leaving = True
            await on_revoked()
