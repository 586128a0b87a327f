"""Our reader of record batches, against batches that aiokafka built, and behind a real consumer."""

import struct
import tracemalloc

import pytest
from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.producer.message_accumulator import BatchBuilder
from aiokafka.record.default_records import DefaultRecordBatchBuilder, _DefaultRecordBatchBuilderPy
from hypothesis import given
from hypothesis import strategies as st

from stream_app.kafka.connection import Connection
from stream_app.kafka.patches.batches import MAX_HELD_BYTES, Codec, unpack
from stream_app.kafka.reading import read_between

PARTS = st.none() | st.binary(max_size=200)
RECORDS = st.tuples(
    st.integers(0, 2**42), PARTS, PARTS, st.lists(st.tuples(st.text(max_size=5), PARTS), max_size=3)
)


def batch_of(codec, records, first_offset=0):
    builder = DefaultRecordBatchBuilder(2, codec, 0, -1, -1, 0, 2**30)
    for index, record in enumerate(records):
        builder.append(3 * index, *record)  # With gaps, as after compaction.
    batch = builder.build()
    struct.pack_into(">q", batch, 0, first_offset)
    return memoryview(batch)


@given(st.sampled_from(Codec), st.lists(RECORDS, min_size=1, max_size=5), st.integers(0, 2**40))
def test_every_record_comes_back_under_every_codec(codec, records, first_offset):
    expected = [(first_offset + 3 * index, *record) for index, record in enumerate(records)]
    assert list(unpack(batch_of(codec, records, first_offset))) == expected


def test_the_brokers_time_replaces_the_producers():
    batch = batch_of(Codec.NONE, [(5, None, b"a", []), (9, None, b"b", [])])
    batch[22] |= 0b1000
    assert [record.timestamp for record in unpack(batch)] == [9, 9]


@pytest.mark.parametrize("codec", [Codec.GZIP, Codec.LZ4, Codec.ZSTD], ids=lambda codec: codec.name)
def test_a_huge_value_is_measured_and_never_held(codec):
    size = MAX_HELD_BYTES + 1
    batch = batch_of(codec, [(1, b"k", bytes(size), [("h", b"x")]), (2, None, b"next", [])])
    tracemalloc.start()
    try:
        huge, following = unpack(batch)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (huge.key, len(huge.value), huge.headers, following.value) == (b"k", size, [("h", b"x")], b"next")
    assert peak < size / 2


def test_a_flood_of_empty_headers_is_too_large_to_hold():
    flooded, following = unpack(
        batch_of(Codec.ZSTD, [(1, None, b"v", [("", None)] * 200_000), (2, None, b"next", [])])
    )
    [(_, skipped)] = flooded.headers
    assert (len(skipped), following.value) == (200_000 * 102, b"next")


async def read_input(site, count):
    tp = TopicPartition(site.input, 0)
    return [record async for record in read_between(Connection((site.address,)), {tp: 0}, {tp: count})]


async def test_a_batch_that_unpacks_to_far_more_is_read_in_bounded_memory(site):
    size = 4 * MAX_HELD_BYTES
    compressed = {"message.max.bytes": 10**8, "compression.type": "zstd"}
    await site.send({"value": bytes(size), "partition": 0}, **compressed)
    [record] = await read_input(site, 1)
    assert (len(record.value), bytes(memoryview(record.value))) == (size, b"")


async def test_a_header_name_that_is_not_utf8_is_read(site):
    class Latin1(str):
        def encode(self, *_):
            return super().encode("latin-1")

    site.admin.create(site.input, 1)
    batch = BatchBuilder(2**20, 0)
    batch._builder = _DefaultRecordBatchBuilderPy(2, 0, 0, -1, -1, 0, 2**20)
    batch.append(timestamp=None, key=None, value=b"v", headers=[(Latin1("clé"), b"x")])
    async with AIOKafkaProducer(bootstrap_servers=site.address) as harvester:
        await (await harvester.send_batch(batch, site.input, partition=0))
    assert [record.headers for record in await read_input(site, 1)] == [[("cl\ufffd", b"x")]]
