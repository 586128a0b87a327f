import asyncio
import base64
from random import Random

import cramjam
import pytest
from aiokafka import TopicPartition

from stream_app.kafka import clients
from stream_app.kafka.cluster import connect
from stream_app.kafka.connection import Connection
from stream_app.kafka.reading import read_between
from stream_app.kafka.writing import publisher
from stream_app.messages import Message
from tests.support.waiting import until


async def test_a_client_that_is_cut_short_while_closing_never_cancels_its_caller(site, monkeypatch):
    """On a busy machine the deadline can pass at any turn of the event loop, so each is tried."""
    await site.send({"value": b"only", "partition": 0})
    tp, real_wait = TopicPartition(site.input, 0), asyncio.wait

    async def read():
        return [record.value async for record in read_between(Connection((site.address,)), {tp: 0}, {tp: 1})]

    for turns in range(20):

        async def wait(futures, timeout=None, turns=turns, **options):
            if timeout != clients._STOP_SECONDS:
                return await real_wait(futures, timeout=timeout, **options)
            for _ in range(turns):
                await asyncio.sleep(0)
            return None

        monkeypatch.setattr(asyncio, "wait", wait)
        assert await asyncio.gather(read(), return_exceptions=True) == [[b"only"]]


async def test_a_message_that_fills_a_topics_room_and_grows_when_compressed_is_taken(site):
    site.admin.create(site.input, 1)
    random = Random(2)
    noise = b'", "'.join(base64.b64encode(random.randbytes(75)) for _ in range(11_000))
    async with connect(Connection((site.address,))) as cluster:
        topic = (await cluster.topics([site.input]))[site.input]
        value = noise[: topic.max_message_bytes]
        assert len(cramjam.snappy.compress_raw(value)) > len(value) * 1.0022
        async with publisher(cluster.connection, topic) as sender:
            await sender.publish([(None, Message(None, value))])
    assert [message.value for message in await site.read_input()] == [value]


@pytest.mark.parametrize("in_bulk", [False, True])
async def test_batches_keep_their_order_and_only_in_bulk_are_they_held_back(site, in_bulk):
    site.admin.create(site.input, 1)
    values = [b"%d" % number for number in range(200)]
    sent_after_each = []

    async def batches():
        for value in values:
            yield [(None, Message(None, value))]
            if not in_bulk and value == values[0]:
                await until(lambda: sender.sent == 1, "the first batch, which no other follows yet")

    async def note():
        sent_after_each.append(sender.sent)

    async with connect(Connection((site.address,))) as cluster:
        topic = (await cluster.topics([site.input]))[site.input]
        async with publisher(cluster.connection, topic) as sender:
            await sender.publish_all(batches(), note, in_bulk=in_bulk)
    assert [message.value for message in await site.read_input()] == values
    assert sent_after_each[0] == (5 if in_bulk else 1)
