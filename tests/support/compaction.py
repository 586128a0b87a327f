"""Making Kafka compact within seconds, and seeing on its disk what that left."""

import contextlib
import struct

import confluent_kafka as kafka

from tests.support.clients import QUIET

EAGER = {
    "cleanup_policy": "compact",
    "segment_ms": 100,
    "min_compaction_lag_ms": 0,
    "max_compaction_lag_ms": 100,
    "delete_retention_ms": 0,
}

_BATCH_HEADER = struct.Struct(">8xi9xh34xi")  # The length, the attributes and the number of records.
_BEFORE_LENGTH = 12
_CONTROL = 0b100000


def transactional(address, name):
    """A new producer, which has fenced the last one of its name."""
    producer = kafka.Producer({"bootstrap.servers": address, "transactional.id": name, **QUIET})
    producer.init_transactions(60)
    return producer


def write(producer, messages):
    """Begin a transaction and leave it open. Each message is (topic, key, value), for partition 0."""
    producer.begin_transaction()
    for topic, key, value in messages:
        producer.produce(topic, value, key, partition=0)
    assert producer.flush(60) == 0


def empty_batches(broker, topic):
    """The kind, "marker" or "data", of each batch that compaction has left with no record."""
    found = []
    for segment in (broker.node.folder / "data").glob(f"{topic}-*/*.log"):
        with contextlib.suppress(FileNotFoundError):  # The cleaner has just replaced it.
            content, at = segment.read_bytes(), 0
            while at + _BATCH_HEADER.size <= len(content):
                length, attributes, count = _BATCH_HEADER.unpack_from(content, at)
                if count == 0:
                    found.append("marker" if attributes & _CONTROL else "data")
                at += _BEFORE_LENGTH + length
    return found
