"""A worker's membership of an agent's consumer group: rebalances, fetching, and the group's offsets."""

import asyncio
import contextlib
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Coroutine
from typing import Any, Final, NoReturn

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from aiokafka.errors import KafkaError

from stream_app.engine.agent import BatchAgent
from stream_app.engine.faults import FaultPoint, reach
from stream_app.kafka import clients
from stream_app.kafka.cluster import Offsets
from stream_app.kafka.patches.clients import raise_background_error
from stream_app.kafka.patches.fetching import PromptFetcher, get_records
from stream_app.messages import KafkaRecord

_MIB: Final = 2**20
_SESSION_SECONDS: Final = 10  # How long a dead worker keeps its partitions.
_BACKLOG_OFFSETS: Final = 200  # With this many offsets still to come, a batch waits for another fetch.
_GATHERING_SECONDS: Final = 0.5  # But it waits no longer than this.
_RECORDS_AT_ONCE: Final = 128
_RECORD_OVERHEAD_BYTES: Final = 500  # So that a batch of tiny messages is bounded too.
_REPORT_GAP_SECONDS: Final = 0.25
_LAST_REPORT_SECONDS: Final = 1.0

OnAssigned = Callable[["GroupMember", set[int]], None]
OnRevoked = Callable[[], Awaitable[None]]


class GroupMember(ConsumerRebalanceListener):
    """The group's consumer, from joining to leaving.

    It runs on the worker's own event loop, and not in Faust's consumer thread, so no record can be in
    transit between threads during a rebalance.
    """

    def __init__(self, consumer: AIOKafkaConsumer, on_assigned: OnAssigned, on_revoked: OnRevoked) -> None:
        self._consumer = consumer
        self._on_assigned = on_assigned
        self._on_revoked = on_revoked
        self._fetcher = PromptFetcher(consumer)
        self.is_leaving = False

    async def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        """End the current assignment. The rebalance waits for this."""
        await self._on_revoked()

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        """Start a new assignment in the background. Heartbeats wait for this, so it must not restore."""
        if self.is_leaving:  # aiokafka lets a join that is under way finish while it closes.
            return
        self.seek(dict.fromkeys(assigned, 0))  # Without a position, aiokafka would look up the group's.
        self._on_assigned(self, {tp.partition for tp in assigned})

    async def watch(self) -> NoReturn:
        """Raise any error of the group or the fetcher. aiokafka reports one only to a caller that polls."""
        while True:
            raise_background_error(self._consumer)
            await asyncio.sleep(0.5)

    def seek(self, offsets: Offsets) -> None:
        """Move to these offsets. The partitions stay paused until `fetch` is called for them."""
        for tp, offset in offsets.items():
            self._consumer.seek(tp, offset)
        self._fetcher.pause(offsets)

    async def fetch(self, starts: Offsets, max_bytes: int) -> tuple[list[KafkaRecord], Offsets]:
        """Wait for input, and return up to about `max_bytes` of it, decompressed, with the offsets after it.

        There may be no records, if the offsets moved only past transaction markers. Nothing is fetched
        ahead of this call: a batch fetched during the last commit would miss what has arrived since.
        """
        self._consumer.resume(*starts)
        records: list[KafkaRecord] = []
        deadline = math.inf
        while True:
            while max_bytes > 0 and (found := await get_records(self._consumer, starts, 0, _RECORDS_AT_ONCE)):
                for some in found.values():
                    records += some
                    max_bytes -= (
                        sum(map(KafkaRecord.bytes_in_memory, some)) + len(some) * _RECORD_OVERHEAD_BYTES
                    )
            ends = {tp: await self._consumer.position(tp) for tp in starts}
            if ends != starts:
                deadline = min(deadline, time.monotonic() + _GATHERING_SECONDS)
                if max_bytes <= 0 or not self._has_backlog(ends) or time.monotonic() >= deadline:
                    self._fetcher.pause(starts)
                    return records, ends
            await self._fetcher.wait_for_records(deadline - time.monotonic())

    def _has_backlog(self, positions: Offsets) -> bool:
        left = ((self._consumer.last_stable_offset(tp) or 0) - at for tp, at in positions.items())
        return max(left) >= _BACKLOG_OFFSETS

    @contextlib.asynccontextmanager
    async def reporting(self, offsets: Offsets) -> AsyncIterator[Callable[[], Coroutine[Any, Any, None]]]:
        """Yield a task that keeps copying `offsets` to the group's offsets, and copy them at the end too.

        Only lag monitors read the group's offsets, so they are not part of the transactions, where they
        would be two of every five requests.
        """
        reported: Offsets = {}

        async def report() -> None:
            nonlocal reported
            reach(FaultPoint.BEFORE_REPORT, offsets)
            latest = dict(offsets)
            if latest != reported:
                with contextlib.suppress(KafkaError):  # If the group is in trouble, `watch` raises.
                    await self._consumer.commit(latest)
                    reported = latest

        async def keep_reporting() -> NoReturn:
            while True:
                await asyncio.sleep(_REPORT_GAP_SECONDS)
                await report()

        try:
            yield keep_reporting
        finally:
            with contextlib.suppress(TimeoutError):  # The partitions' next owner will report them.
                async with asyncio.timeout(_LAST_REPORT_SECONDS):
                    await report()


@contextlib.asynccontextmanager
async def join_group(
    agent: BatchAgent, on_assigned: OnAssigned, on_revoked: OnRevoked
) -> AsyncIterator[GroupMember]:
    """Be a member of the agent's group while the block runs. `on_revoked` is also called on leaving."""
    async with clients.consumer(
        agent.cluster.connection,
        group_id=agent.group,
        partition_assignment_strategy=[agent.assignor],
        session_timeout_ms=_SESSION_SECONDS * 1000,
        rebalance_timeout_ms=_SESSION_SECONDS * 1000,
        heartbeat_interval_ms=1000,
        max_poll_interval_ms=math.inf,  # A spare worker never polls, and would drop out for good.
        max_partition_fetch_bytes=2 * _MIB,
        fetch_max_bytes=16 * _MIB,
        consumer_timeout_ms=1000,
    ) as consumer:
        member = GroupMember(consumer, on_assigned, on_revoked)
        consumer.subscribe(list(agent.sources), listener=member)
        try:
            yield member
        finally:
            member.is_leaving = True
            await on_revoked()
