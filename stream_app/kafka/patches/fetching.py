"""Patches to aiokafka's fetcher: cheaper records, emptied markers, a byte limit, and shorter waits."""

# mypy: allow-untyped-calls

import asyncio
import contextlib
import math
import time
from collections.abc import Collection, Iterator
from typing import Any, Final, cast

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.consumer import fetcher
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord

from stream_app.messages import KafkaRecord

_MAX_BYTES_AT_ONCE: Final = 2**20
_IDLE_WAIT_MS: Final = 500  # After a rebalance, the first fetch waits this long for the last one to end.
_BUSY_WAIT_MS: Final = 10
_BUSY_SECONDS: Final = 2.0  # A partition that is paused for longer is being restored, or has halted.


async def get_records(
    consumer: AIOKafkaConsumer, partitions: Collection[TopicPartition], wait_ms: int, max_records: int
) -> dict[TopicPartition, list[KafkaRecord]]:
    """`getmany`, with the type that it has under these patches. A partition gives about a MiB at most."""
    fetched = await consumer.getmany(*partitions, timeout_ms=wait_ms, max_records=max_records)
    return cast(dict[TopicPartition, list[KafkaRecord]], fetched)


class _LightRecords(fetcher.PartitionRecords):
    """Makes the consumer return a `KafkaRecord`. Building aiokafka's own costs more than decoding a row.

    Test: `test_a_consumer_returns_light_records`.
    """

    def __iter__(self) -> Iterator[KafkaRecord]:
        return cast(Iterator[KafkaRecord], self._records_iterator)

    def _consumer_record(self, tp: TopicPartition, record: Any) -> KafkaRecord:
        topic, partition = tp
        return KafkaRecord(
            topic, partition, record.offset, record.timestamp, record.key, record.value, record.headers or ()
        )

    def _contains_abort_marker(self, next_batch: Any) -> bool:
        """Whether a control batch ends its producer's aborted transaction, if it has one.

        Compaction keeps a fenced producer's last marker as a batch with no record, at which aiokafka raises.
        Whichever kind of marker it was, it ended a transaction, and what follows it belongs to the next.

        Test: `test_a_marker_that_compaction_emptied_is_read_past`.
        """
        marker = next(next_batch, None)
        return marker is None or ControlRecord.parse(marker.key) == ABORT_MARKER


class _BoundedResult(fetcher.FetchResult):
    """Bounds `getmany` by bytes. aiokafka only counts records, and a small fetch can unpack to gigabytes.

    Test: `test_one_call_returns_about_a_mebibyte`.
    """

    def getall(self, max_records: int | None = None) -> list[KafkaRecord]:
        if not self.has_more() or not self.check_assignment(self._topic_partition):
            return []
        records = []
        bytes_left = _MAX_BYTES_AT_ONCE
        for record in self._partition_records:
            records.append(record)
            bytes_left -= record.bytes_in_memory()
            if bytes_left <= 0 or len(records) == max_records:
                self._update_position()
                return records
        self._update_position()
        self._partition_records = None
        return records

    def __del__(self) -> None:
        """Free a fetch that a seek left half read. It is a cycle, and garbage is rarely collected here.

        Test: `test_a_half_read_fetch_is_freed_at_once`.
        """
        if self._partition_records is not None:
            self._partition_records._records_iterator.close()


class PromptFetcher:
    """Makes one consumer fetch a partition soon after it is resumed.

    aiokafka has one fetch at a time under way with each broker, and the broker holds an empty one for
    `fetch_max_wait_ms`. So a partition that was paused for a commit would wait that long for the next.
    Here the wait is short while a partition is left out, and long otherwise, so that idling stays cheap.

    Test: `test_a_fetch_waits_briefly_only_while_a_partition_is_left_out`.
    """

    def __init__(self, consumer: AIOKafkaConsumer) -> None:
        assert consumer._fetcher
        self._consumer = consumer
        self._fetcher = consumer._fetcher
        self._paused_at = -math.inf
        self._fetcher._prefetch_backoff = 0
        self._plan_requests = self._fetcher._get_actions_per_node
        self._fetcher._get_actions_per_node = self._set_wait_and_plan_requests

    def pause(self, partitions: Collection[TopicPartition]) -> None:
        """Pause partitions that will probably be resumed in a moment."""
        self._consumer.pause(*partitions)
        self._paused_at = time.monotonic()

    async def wait_for_records(self, seconds: float) -> None:
        """Wait until a fetch returns records for any partition, or the timeout passes. It may end sooner."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(min(seconds, _BUSY_SECONDS)):
                await self._fetcher._create_fetch_waiter()

    def _set_wait_and_plan_requests(self, assignment: Any) -> Any:
        paused = self._consumer.paused()
        is_busy = paused and time.monotonic() - self._paused_at < _BUSY_SECONDS
        leaves_one_out = is_busy or self._fetcher._records.keys() - paused
        self._fetcher._fetch_max_wait_ms = _BUSY_WAIT_MS if leaves_one_out else _IDLE_WAIT_MS
        return self._plan_requests(assignment)


REPLACEMENTS: Final = [(fetcher, "PartitionRecords", _LightRecords), (fetcher, "FetchResult", _BoundedResult)]
