"""Operations that aiokafka's clients lack: probing a broker, bootstrapping again, and stopping by force."""

import asyncio
from collections.abc import Collection
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.conn import create_conn
from aiokafka.protocol.metadata import MetadataRequest


async def count_brokers(host: str, port: int, **options: Any) -> int:
    """Ask one broker how many it knows, and let any error through. aiokafka's bootstrap hides the cause.

    Test: `test_a_failed_first_contact_gives_its_cause`.
    """
    connection = await create_conn(host, port, **options)
    try:
        return len((await connection.send(MetadataRequest([]))).brokers)
    finally:
        connection.close()


async def bootstrap_from(client: AIOKafkaConsumer | AIOKafkaAdminClient, brokers: list[str]) -> None:
    """Make a running client start over from these addresses.

    aiokafka knows only the brokers in its latest metadata, and those may never come back.

    Test: `test_a_client_finds_a_broker_that_came_back_elsewhere`.
    """
    client._client._bootstrap_servers = brokers
    await client._client.bootstrap()
    client._client.force_metadata_update()


def look_for_leaders(consumer: AIOKafkaConsumer, partitions: Collection[TopicPartition]) -> None:
    """Start to fetch the metadata that a request for these partitions' offsets needs, if any is missing.

    aiokafka would find the unknown topics one by one, and wait out its retry backoff after each.

    Test: `test_the_offsets_of_unknown_topics_take_no_retry`.
    """
    client = consumer._client
    if any(client.cluster.leader_for_partition(tp) is None for tp in partitions):
        for tp in partitions:
            client.add_topic(tp.topic)


def raise_background_error(consumer: AIOKafkaConsumer) -> None:
    """Raise the error that has stopped the group's coordinator or the fetcher, if there is one.

    aiokafka raises these only from a poll, and a worker that has no partition never polls.

    Test: `test_a_group_error_reaches_a_consumer_that_never_polls`.
    """
    coordinator = consumer._coordinator
    fetcher = consumer._fetcher
    assert coordinator
    assert fetcher
    coordinator.check_errors()
    if fetcher.error_future.done():
        fetcher.error_future.result()


async def tear_down(client: AIOKafkaConsumer | AIOKafkaProducer) -> None:
    """End a client's tasks and connections by force. With the broker down, its `stop` retries for ever.

    Test: `test_a_producer_leaves_no_task_behind_when_its_broker_is_gone`.
    """
    parts = [
        getattr(client, name, None)
        for name in ("_sender", "_message_accumulator", "_coordinator", "_fetcher")
    ]
    owners = {id(part) for part in parts if part is not None}
    # A cancelled sender waits for its requests. aiokafka keeps no handle on those, so we go by their owner.
    for _ in range(3):
        if tasks := [task for task in asyncio.all_tasks() if _owner_id(task) in owners]:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=0.05)
    network = client.client if isinstance(client, AIOKafkaProducer) else client._client
    # Not awaited directly, because `close` raises the cancellations that cutting `stop` short has left.
    closing = asyncio.gather(network.close(), return_exceptions=True)
    await asyncio.wait([closing], timeout=0.2)


def _owner_id(task: asyncio.Task[Any]) -> int | None:
    """The `id` of the object whose method the task runs."""
    frame = getattr(task.get_coro(), "cr_frame", None)
    return id(frame.f_locals.get("self")) if frame else None
