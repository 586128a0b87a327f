"""Makes aiokafka's consumer hand out a lighter record.

Its own, with eleven fields, costs more than unpacking a changelog row does.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, cast

import msgspec
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.consumer import fetcher


class KafkaRecord(msgspec.Struct, gc=False):
    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes | None]]


async def fetch(
    consumer: AIOKafkaConsumer, partitions: Collection[TopicPartition], *, wait_ms: int, at_most: int
) -> dict[TopicPartition, list[KafkaRecord]]:
    fetched = await consumer.getmany(*partitions, timeout_ms=wait_ms, max_records=at_most)
    return cast(dict[TopicPartition, list[KafkaRecord]], fetched)


def install() -> None:
    fetcher.PartitionRecords = _LightRecords  # type: ignore[misc]


class _LightRecords(fetcher.PartitionRecords):
    def __iter__(self) -> Iterator[KafkaRecord]:
        return cast(Iterator[KafkaRecord], self._records_iterator)

    def _consumer_record(self, tp: TopicPartition, record: Any) -> KafkaRecord:
        topic, partition = tp
        return KafkaRecord(
            topic, partition, record.offset, record.timestamp, record.key, record.value, record.headers or ()
        )
