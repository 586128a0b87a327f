"""Sending many messages to one partition, in whole batches."""

import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Final

from aiokafka import AIOKafkaProducer
from aiokafka.producer.message_accumulator import BatchBuilder

from stream_app.kafka.cluster import Topic

Outgoing = tuple[bytes | None, bytes | None, Sequence[tuple[str, bytes | None]]]  # Key, value, headers.

_SNAPPY: Final = 2  # The cheapest codec that every client reads. aiokafka's lz4 costs seven times as much.
_BATCH_BYTES: Final = 2**20


async def send(producer: AIOKafkaProducer, topic: Topic, partition: int, messages: Iterable[Outgoing]) -> int:
    """Returns the offset after the last message, once Kafka has acknowledged them all.

    Each batch is awaited here because aiokafka would commit a transaction in which one had failed.
    """
    end = 0
    for batch in _batches(messages, topic, transactional=bool(producer._txn_manager.transactional_id)):
        acknowledged = await producer.send_batch(batch, topic.name, partition=partition)
        end = (await acknowledged).offset + batch.record_count()
    return end


def _batches(messages: Iterable[Outgoing], topic: Topic, *, transactional: bool) -> Iterator[BatchBuilder]:
    """Sized before compression from the topic's own limit: aiokafka never splits a refused batch."""
    size = min(topic.room, _BATCH_BYTES)
    now_ms = int(time.time() * 1000)  # A broker refuses a timestamp from a harvester's fast clock.
    batch, count = BatchBuilder(size, _SNAPPY, is_transactional=transactional), 0
    for key, value, headers in messages:
        # Straight to the C builder: aiokafka's Python wrapper doubles the cost of a small message.
        while batch._builder.append(count, now_ms, key, value, list(headers)) is None:
            batch._relative_offset = count
            yield batch
            batch, count = BatchBuilder(size, _SNAPPY, is_transactional=transactional), 0
        count += 1
    if count:
        batch._relative_offset = count
        yield batch
