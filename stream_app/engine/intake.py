"""Fetching a partition's next batch, when it is wanted and no sooner.

A batch that was fetched during the last one's commit would leave out what has arrived since.
"""

# mypy: allow-untyped-calls

import asyncio
import contextlib
import math
import time
from collections.abc import Collection
from typing import Any, Final

from aiokafka import AIOKafkaConsumer, TopicPartition

from stream_app.kafka.cluster import Offsets
from stream_app.kafka.light_records import KafkaRecord, fetch

_IDLE_WAIT_MS: Final = 500  # After a rebalance, the first fetch waits this long for the last to end.
_BUSY_WAIT_MS: Final = 10
_BUSY_SECONDS: Final = 2.0  # A partition that is paused for longer is being restored, or has halted.
_BACKLOG_OFFSETS: Final = 200  # With this many more to come, a batch spans another fetch.
_GATHERING_SECONDS: Final = 0.5
_RECORDS_PER_LOOK: Final = 128
_RECORD_OVERHEAD_BYTES: Final = 500  # So that a flood of tiny messages is bounded too.


class Intake:
    """A partition is paused, except while `batch` waits for it."""

    def __init__(self, consumer: AIOKafkaConsumer) -> None:
        assert consumer._fetcher
        self._consumer, self._fetcher = consumer, consumer._fetcher
        self._paused_at = -math.inf
        self._fetcher._prefetch_backoff = 0
        self._plan_requests = self._fetcher._get_actions_per_node
        self._fetcher._get_actions_per_node = self._plan_with_a_fitting_wait

    def start_at(self, offsets: Offsets) -> None:
        for tp, offset in offsets.items():
            self._consumer.seek(tp, offset)
        self._pause(offsets)

    async def batch(self, starts: Offsets, budget: int) -> tuple[list[KafkaRecord], Offsets]:
        """What has arrived, up to about `budget` bytes once decompressed, and the offsets after it.

        Waits until the offsets move. They can do so with no record, past transaction markers.
        """
        self._consumer.resume(*starts)
        records: list[KafkaRecord] = []
        deadline = math.inf
        while True:
            budget = await self._take_fetched(starts, budget, records)
            ends = {tp: await self._consumer.position(tp) for tp in starts}
            if ends != starts:
                deadline = min(deadline, time.monotonic() + _GATHERING_SECONDS)
                if budget <= 0 or not self._has_backlog(ends) or time.monotonic() >= deadline:
                    self._pause(starts)
                    return records, ends
            await self._next_fetch(min(deadline - time.monotonic(), _BUSY_SECONDS))

    async def _take_fetched(
        self, partitions: Collection[TopicPartition], budget: int, records: list[KafkaRecord]
    ) -> int:
        """Adds to `records`, and returns what is left of the budget."""
        while budget > 0 and (
            found := await fetch(self._consumer, partitions, wait_ms=0, at_most=_RECORDS_PER_LOOK)
        ):
            for some in found.values():
                records += some
                budget -= sum(map(KafkaRecord.size, some)) + len(some) * _RECORD_OVERHEAD_BYTES
        return budget

    def _pause(self, partitions: Collection[TopicPartition]) -> None:
        self._consumer.pause(*partitions)
        self._paused_at = time.monotonic()

    def _has_backlog(self, positions: Offsets) -> bool:
        left = ((self._consumer.last_stable_offset(tp) or 0) - at for tp, at in positions.items())
        return max(left) >= _BACKLOG_OFFSETS

    async def _next_fetch(self, seconds: float) -> None:
        """Until one brings something, for any partition, or for this long."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._fetcher._create_fetch_waiter()

    def _plan_with_a_fitting_wait(self, assignment: Any) -> Any:
        """A broker gets one fetch at a time, so one that leaves out a partition must not be held for long."""
        paused = self._consumer.paused()
        is_busy = paused and time.monotonic() - self._paused_at < _BUSY_SECONDS
        leaves_out = is_busy or self._fetcher._records.keys() - paused
        self._fetcher._fetch_max_wait_ms = _BUSY_WAIT_MS if leaves_out else _IDLE_WAIT_MS
        return self._plan_requests(assignment)
