import asyncio
import contextlib

import pytest
from aiokafka import AIOKafkaConsumer, TopicPartition, errors

from stream_app.errors import Unavailable
from stream_app.kafka import clients
from stream_app.kafka.cluster import connect
from stream_app.kafka.connection import Connection
from stream_app.kafka.patches.clients import look_for_leaders, raise_background_error
from tests.support.clients import Administrator
from tests.support.ports import free_port
from tests.support.waiting import until


async def test_a_failed_first_contact_gives_its_cause():
    with pytest.raises(Unavailable, match="connection refused"):
        await clients.first_to_answer(Connection((f"127.0.0.1:{free_port()}",)))


async def test_a_group_error_reaches_a_consumer_that_never_polls(site):
    site.admin.create(site.input, 1)
    too_short = {"session_timeout_ms": 10, "heartbeat_interval_ms": 1}
    async with clients.consumer(Connection((site.address,)), group_id=site.prefix, **too_short) as consumer:
        consumer.subscribe([site.input])
        with pytest.raises(errors.InvalidSessionTimeoutError):
            await until(lambda: raise_background_error(consumer), "the group's error", 20)


async def test_the_offsets_of_unknown_topics_take_no_retry(site):
    partitions = [TopicPartition(f"{site.prefix}.{name}", 0) for name in "ab"]
    async with AIOKafkaConsumer(
        bootstrap_servers=site.address, retry_backoff_ms=10**6, request_timeout_ms=20_000
    ) as consumer:
        for tp in partitions:
            site.admin.create(tp.topic, 1)
        async with connect(Connection((site.address,))) as cluster:
            await cluster.committed_ends(partitions)  # The broker now leads them.
        look_for_leaders(consumer, partitions)
        assert await consumer.end_offsets(partitions) == dict.fromkeys(partitions, 0)


async def test_a_client_finds_a_broker_that_came_back_elsewhere(own_broker):
    broker, later_port = own_broker(), free_port()
    await broker.start()
    async with connect(Connection((broker.address, f"127.0.0.1:{later_port}"))) as cluster:
        broker.kill()
        broker.move_to(later_port)
        await broker.start()

        async def answers():
            with contextlib.suppress(Unavailable):
                return await cluster.broker_count()

        assert await until(answers, "the client to find the broker", 40) == 1


async def test_a_producer_leaves_no_task_behind_when_its_broker_is_gone(own_broker):
    broker = own_broker()
    await broker.start()
    Administrator(broker.address).create("any", 1)
    before = asyncio.all_tasks()
    async with clients.producer(Connection((broker.address,))) as producer:
        await producer.send_and_wait("any", b"delivered")
        broker.kill()
        await producer.send("any", b"never delivered")
    await until(
        lambda: asyncio.all_tasks() <= before, lambda: f"the end of {asyncio.all_tasks() - before}", 10
    )
