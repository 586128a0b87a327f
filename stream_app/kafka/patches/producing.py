"""Patches to aiokafka's producer: cheaper batches, lasting metadata, and why a transaction failed."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Final

import cramjam
from aiokafka import AIOKafkaProducer
from aiokafka.producer.message_accumulator import BatchBuilder
from aiokafka.record._crecords import default_records

from stream_app.messages import Message


def in_batches(
    producer: AIOKafkaProducer, messages: Iterable[Message], max_bytes: int, timestamps: int | Iterable[int]
) -> Iterator[BatchBuilder]:
    """Fill batches for this producer, each with at most `max_bytes` before compression.

    `timestamps` is one for all messages, or one for each.
    This calls aiokafka's C builder, because its Python wrapper doubles the cost of a small message.

    Test: `test_batches_are_filled_up_to_the_limit_and_kafka_takes_them`.
    """
    transactional = bool(producer._txn_manager.transactional_id)
    codec = producer._message_accumulator._compression_type
    batch = BatchBuilder(max_bytes, codec, is_transactional=transactional)
    count = 0
    times = itertools.repeat(timestamps) if isinstance(timestamps, int) else timestamps
    for each, timestamp_ms in zip(messages, times, strict=False):
        while batch._builder.append(count, timestamp_ms, each.key, each.value, list(each.headers)) is None:
            batch._relative_offset = count
            yield batch
            batch = BatchBuilder(max_bytes, codec, is_transactional=transactional)
            count = 0
        count += 1
    if count:
        batch._relative_offset = count
        yield batch


def keep_metadata_of(producer: AIOKafkaProducer, topic: str) -> None:
    """Have every later metadata request of this producer name the topic.

    aiokafka asks about all topics until it meets one that it does not know, and from then on about such
    topics alone. So it forgets the leaders of the others, and their waiting batches are never sent.

    Test: `test_a_topic_that_is_new_to_a_producer_holds_up_no_other`.
    """
    producer.client.add_topic(topic)


def transaction_error(producer: AIOKafkaProducer) -> BaseException | None:
    """Return the error that failed the open transaction. aiokafka's sends raise only "invalid state".

    Test: `test_a_failed_transaction_gives_its_real_cause`.
    """
    outcome = producer._txn_manager and producer._txn_manager._transaction_waiter
    return outcome.exception() if outcome and outcome.done() else None


def _snappy_encode(data: bytes) -> bytes:
    """Compress in one block, as librdkafka does. aiokafka takes the GIL back every 32 KiB.

    Test: `test_snappy_is_written_as_one_block`.
    """
    return bytes(cramjam.snappy.compress_raw(data))


REPLACEMENTS: Final = [(default_records, "snappy_encode", _snappy_encode)]
