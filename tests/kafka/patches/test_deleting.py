from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition

from stream_app.kafka.cluster import connect
from stream_app.kafka.connection import Connection


async def test_a_group_is_deleted_with_its_offsets(site):
    def is_listed():
        return site.prefix in {each.group_id for each in admin.list_consumer_groups().result().valid}

    admin = site.admin.client
    site.admin.create(site.input, 1)
    offsets = ConsumerGroupTopicPartitions(site.prefix, [TopicPartition(site.input, 0, 0)])
    admin.alter_consumer_group_offsets([offsets])[site.prefix].result()
    assert is_listed()
    async with connect(Connection((site.address,))) as cluster:
        for _ in range(2):  # One that is gone is no error.
            await cluster.delete_group(site.prefix)
    assert not is_listed()
