"""`--compression`, as seen in the broker's own files."""

import struct
from random import Random

import pytest

from stream_app.kafka.cluster import connect
from stream_app.kafka.connection import Compression, Connection
from stream_app.kafka.reading import read_between
from stream_app.kafka.writing import publisher
from stream_app.messages import Message
from tests.support.records import SAMPLES, SAMPLES_FILE

CODECS = ("none", "gzip", "snappy", "lz4", "zstd")  # By Kafka's number.
CONTROL = 0x20


def codecs_on_disk(broker, site):
    found = set()
    for segment in (broker.node.folder / "data").glob(f"{site.prefix}.*/*.log"):
        log, at = segment.read_bytes(), 0
        while at < len(log):
            length, attributes = struct.unpack_from(">8xi9xh", log, at)
            if not attributes & CONTROL:
                found.add(CODECS[attributes & 7])
            at += 12 + length
    return found


@pytest.mark.parametrize("codec", [None, *Compression])
async def test_each_codec_is_written_and_read_back_up_to_a_topics_limit(broker, site, codec):
    site.admin.create(site.input, 1)
    connection = Connection((site.address,), **{"compression": codec} if codec else {})
    async with connect(connection) as cluster:
        topic = (await cluster.topics([site.input]))[site.input]
        values = [b"short " * 1000, Random(1).randbytes(topic.max_message_bytes)]
        async with publisher(connection, topic) as sender:
            await sender.publish([(None, Message(None, value)) for value in values])
    [tp] = topic.all_partitions
    assert [record.value async for record in read_between(connection, {tp: 0}, {tp: 2})] == values
    assert [message.value for message in await site.read_input()] == values
    assert codecs_on_disk(broker, site) == {codec or "snappy"}


async def test_the_variable_sets_the_codec_of_all_that_a_worker_writes(broker, site):
    await site.run_once(SAMPLES_FILE, env={"METACAN_COMPRESSION": "GZIP"})
    await site.assert_holds(list(SAMPLES.values()))
    assert codecs_on_disk(broker, site) == {"gzip"}
