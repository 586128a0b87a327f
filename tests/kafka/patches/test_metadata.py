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
