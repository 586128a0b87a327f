"""Makes aiokafka's consumer hand out a lighter record, and a bounded number of bytes at a time.

Its own record, with eleven fields, costs more than unpacking a changelog row does. And it can only
count records, while a small fetch may decompress to gigabytes.
"""

# mypy: allow-untyped-calls

from collections.abc import Collection, Iterator, Sequence
from typing import Any, Final, cast

import msgspec
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.consumer import fetcher

from stream_app.kafka.unpacking import HEADER_OVERHEAD_BYTES

_HANDFUL_BYTES: Final = 2**20


class KafkaRecord(msgspec.Struct, gc=False):
    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes | None]]

    def size(self) -> int:
        size = len(self.key or b"") + len(self.value or b"")
        for name, value in self.headers:
            size += len(name) + len(value or b"") + HEADER_OVERHEAD_BYTES
        return size


async def fetch(
    consumer: AIOKafkaConsumer, partitions: Collection[TopicPartition], *, wait_ms: int, at_most: int
) -> dict[TopicPartition, list[KafkaRecord]]:
    """At most this many records, and of each partition about a MiB."""
    fetched = await consumer.getmany(*partitions, timeout_ms=wait_ms, max_records=at_most)
    return cast(dict[TopicPartition, list[KafkaRecord]], fetched)


def install() -> None:
    fetcher.PartitionRecords = _LightRecords  # type: ignore[misc]
    fetcher.FetchResult = _Handfuls  # type: ignore[misc]


class _Handfuls(fetcher.FetchResult):
    def getall(self, max_records: int | None = None) -> list[KafkaRecord]:
        if not self.has_more() or not self.check_assignment(self._topic_partition):
            return []
        records, room = [], _HANDFUL_BYTES
        for record in self._partition_records:
            records.append(record)
            if (room := room - record.size()) <= 0 or len(records) == max_records:
                self._update_position()
                return records
        self._update_position()
        self._partition_records = None
        return records


class _LightRecords(fetcher.PartitionRecords):
    def __iter__(self) -> Iterator[KafkaRecord]:
        return cast(Iterator[KafkaRecord], self._records_iterator)

    def _consumer_record(self, tp: TopicPartition, record: Any) -> KafkaRecord:
        topic, partition = tp
        return KafkaRecord(
            topic, partition, record.offset, record.timestamp, record.key, record.value, record.headers or ()
        )
