import contextlib

from aiokafka import TopicPartition

from stream_app.errors import Unavailable
from stream_app.kafka import clients
from stream_app.kafka import cluster as cluster_module
from stream_app.kafka.cluster import connect
from stream_app.kafka.connection import Connection
from tests.support.waiting import until


async def test_metadata_has_topic_ids_and_creates_no_topic(site):
    async with connect(Connection((site.address,))) as cluster:
        assert await cluster.topics([site.topic("never")]) == {}
        ids = []
        for _ in range(2):
            site.admin.create(site.input, 1)
            ids.append((await until(lambda: cluster.topics([site.input]), "the topic"))[site.input].id)
            await site.admin_deletes(site.input)
    assert len({*ids, "0" * 32}) == 3
    assert site.admin.topics(site.prefix) == {}


async def test_no_client_creates_a_topic_by_asking_for_it(site, monkeypatch):
    monkeypatch.setattr(cluster_module, "ANSWER_SECONDS", 0.5)
    connection = Connection((site.address,))
    async with clients.consumer(connection) as consumer:
        consumer.assign([TopicPartition(site.topic("read"), 0)])
        await consumer._client.force_metadata_update()
    async with clients.producer(connection) as producer:
        await producer.client.add_topic(site.topic("written"))
    async with connect(connection) as cluster:
        with contextlib.suppress(Unavailable):
            await cluster.trim({TopicPartition(site.topic("trimmed"), 0): 0})
    site.admin.create(site.input, 1)  # The controller creates topics in turn, so this one comes last.
    assert [*site.admin.topics(site.prefix)] == [site.input]
