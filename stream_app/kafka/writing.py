"""Sending many messages to one partition, in whole batches."""

# mypy: allow-untyped-calls

import asyncio
import struct
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Final

import cramjam
from aiokafka import AIOKafkaProducer
from aiokafka.producer.message_accumulator import BatchBuilder
from aiokafka.record._crecords import default_records
from aiokafka.record.util import calc_crc32c

from stream_app.kafka.cluster import Topic

Outgoing = tuple[bytes | None, bytes | None, Sequence[tuple[str, bytes | None]]]  # Key, value, headers.

_SNAPPY: Final = 2  # The cheapest codec that every client reads. aiokafka's lz4 costs seven times as much.
_BATCH_BYTES: Final = 2**20
_WORTH_A_THREAD_BYTES: Final = 2**17

# Where these are in the header of Kafka's record batch.
_CHECKSUM_AT: Final = 17
_CHECKED_FROM: Final = 21
_PRODUCER_AT: Final = 43

# One block, as librdkafka writes it. aiokafka's own takes the interpreter's lock back for every 32 KiB.
default_records.snappy_encode = lambda data: bytes(cramjam.snappy.compress_raw(data))  # type: ignore[attr-defined]


class _Batch(BatchBuilder):
    """aiokafka compresses a batch on the event loop, as it sends it. This one is compressed beforehand."""

    def __init__(self, size: int, *, transactional: bool) -> None:
        super().__init__(size, _SNAPPY, is_transactional=transactional)

    async def compress(self) -> None:
        if self.size() < _WORTH_A_THREAD_BYTES:
            self._build()
        else:
            await asyncio.to_thread(self._build)

    def _set_producer_state(self, producer_id: int, producer_epoch: int, base_sequence: int) -> None:
        built = self._build()
        struct.pack_into(">qhi", built, _PRODUCER_AT, producer_id, producer_epoch, base_sequence)
        struct.pack_into(">I", built, _CHECKSUM_AT, calc_crc32c(built[_CHECKED_FROM:]))


async def send(producer: AIOKafkaProducer, topic: Topic, partition: int, messages: Iterable[Outgoing]) -> int:
    """Returns the offset after the last message, once Kafka has acknowledged them all.

    Each batch is awaited here because aiokafka would commit a transaction in which one had failed.
    """
    end = 0
    for batch in _batches(messages, topic, transactional=bool(producer._txn_manager.transactional_id)):
        await batch.compress()
        acknowledged = await producer.send_batch(batch, topic.name, partition=partition)
        end = (await acknowledged).offset + batch.record_count()
    return end


def _batches(messages: Iterable[Outgoing], topic: Topic, *, transactional: bool) -> Iterator[_Batch]:
    """Sized before compression from the topic's own limit: aiokafka never splits a refused batch."""
    size = min(topic.room, _BATCH_BYTES)
    now_ms = int(time.time() * 1000)  # A broker refuses a timestamp from a harvester's fast clock.
    batch, count = _Batch(size, transactional=transactional), 0
    for key, value, headers in messages:
        # Straight to the C builder: aiokafka's Python wrapper doubles the cost of a small message.
        while batch._builder.append(count, now_ms, key, value, list(headers)) is None:
            batch._relative_offset = count
            yield batch
            batch, count = _Batch(size, transactional=transactional), 0
        count += 1
    if count:
        batch._relative_offset = count
        yield batch
