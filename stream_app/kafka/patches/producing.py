"""Patches to aiokafka's producer: cheaper batches, and the real cause of a failed transaction."""

# mypy: allow-untyped-calls

import asyncio
import struct
from collections.abc import Iterable, Iterator
from typing import Final

import cramjam
from aiokafka import AIOKafkaProducer
from aiokafka.producer.message_accumulator import BatchBuilder
from aiokafka.record._crecords import default_records
from aiokafka.record.util import calc_crc32c

from stream_app.messages import Message

_SNAPPY: Final = 2  # The cheapest codec that every client reads. aiokafka's lz4 costs seven times as much.
_WORTH_A_THREAD_BYTES: Final = 2**17

# Positions in the header of Kafka's record batch.
_CHECKSUM_AT: Final = 17
_CHECKED_FROM: Final = 21
_PRODUCER_AT: Final = 43


class CompressedBatch(BatchBuilder):
    """A record batch that is compressed before it is sent. aiokafka would do that on the event loop.

    The producer's id and sequence number are known only later, so they are written into the finished batch.

    Test: `test_a_large_batch_is_compressed_off_the_event_loop_and_still_valid`.
    """

    async def compress(self) -> None:
        """Close and compress the batch, in a thread if it is large."""
        if self.size() < _WORTH_A_THREAD_BYTES:
            self._build()
        else:
            await asyncio.to_thread(self._build)

    def _set_producer_state(self, producer_id: int, producer_epoch: int, base_sequence: int) -> None:
        built = self._build()
        struct.pack_into(">qhi", built, _PRODUCER_AT, producer_id, producer_epoch, base_sequence)
        struct.pack_into(">I", built, _CHECKSUM_AT, calc_crc32c(built[_CHECKED_FROM:]))


def in_batches(
    producer: AIOKafkaProducer, messages: Iterable[Message], max_bytes: int, timestamp_ms: int
) -> Iterator[CompressedBatch]:
    """Fill batches for this producer, each with at most `max_bytes` before compression."""
    transactional = bool(producer._txn_manager.transactional_id)
    batch, count = CompressedBatch(max_bytes, _SNAPPY, is_transactional=transactional), 0
    for each in messages:
        # Straight to the C builder: aiokafka's Python wrapper doubles the cost of a small message.
        while batch._builder.append(count, timestamp_ms, each.key, each.value, list(each.headers)) is None:
            batch._relative_offset = count
            yield batch
            batch, count = CompressedBatch(max_bytes, _SNAPPY, is_transactional=transactional), 0
        count += 1
    if count:
        batch._relative_offset = count
        yield batch


def transaction_error(producer: AIOKafkaProducer) -> BaseException | None:
    """Why the open transaction has failed. Once a topic is denied, each send says only "invalid state".

    Test: `test_a_failed_transaction_gives_its_real_cause`.
    """
    outcome = producer._txn_manager and producer._txn_manager._transaction_waiter
    return outcome.exception() if outcome and outcome.done() else None


def _snappy_encode(data: bytes) -> bytes:
    """Compress in one block, as librdkafka does. aiokafka takes the interpreter's lock back every 32 KiB.

    Test: `test_snappy_is_written_as_one_block`.
    """
    return bytes(cramjam.snappy.compress_raw(data))


REPLACEMENTS: Final = [(default_records, "snappy_encode", _snappy_encode)]
