import asyncio

import cramjam
import pytest
from aiokafka import errors
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from confluent_kafka.admin import AclBinding, AclBindingFilter

from stream_app.kafka import clients
from stream_app.kafka.cluster import connect
from stream_app.kafka.connection import Connection
from stream_app.kafka.patches.producing import in_batches
from stream_app.kafka.writing import send, transaction_of
from stream_app.messages import Message
from tests.support.waiting import until

HEADER_BYTES, SNAPPY = 61, 2
ANY_ACL = AclBindingFilter("any", None, "any", None, None, "any", "any")


def test_snappy_is_written_as_one_block():
    def records_of(codec):
        builder = DefaultRecordBatchBuilder(2, codec, 0, -1, -1, 0, 2**20)
        builder.append(0, 1, None, b"value " * 20_000, [])
        return bytes(builder.build()[HEADER_BYTES:])

    assert bytes(cramjam.snappy.decompress_raw(records_of(SNAPPY))) == records_of(0)


async def test_batches_are_filled_up_to_the_limit_and_kafka_takes_them(site):
    site.admin.create(site.input, 1, max_message_bytes=10_000, compression_type="uncompressed")
    values = [b"%d" % number * 3000 for number in range(7)]
    messages = [Message(None, value) for value in values]
    async with connect(Connection((site.address,))) as cluster:
        topic = (await cluster.topics([site.input]))[site.input]
        writer = clients.producer(cluster.connection, transactional_id=site.prefix)
        async with writer as producer, transaction_of(producer):
            sizes = [
                batch.record_count() for batch in in_batches(producer, messages, topic.max_message_bytes, 0)
            ]
            end = await send(producer, topic, 0, messages)
    assert (sizes, end, [message.value for message in await site.read_input()]) == ([3, 3, 1], 7, values)


async def test_a_topic_that_is_new_to_a_producer_holds_up_no_other(site):
    old, new = site.input, site.topic("review")
    site.admin.create(old, 1)
    async with connect(Connection((site.address,))) as cluster:
        writer = clients.producer(cluster.connection, transactional_id=site.prefix)
        async with writer as producer, transaction_of(producer), asyncio.timeout(15):
            await producer.client.force_metadata_update()  # As every five minutes, for all topics.
            site.admin.create(new, 1)
            topics = await cluster.topics([old, new])
            sends = (send(producer, topics[name], 0, [Message(None, b"1")]) for name in (old, new))
            assert await asyncio.gather(*sends) == [1, 1]


async def test_a_failed_transaction_gives_its_real_cause(own_broker, site_on):
    broker = own_broker(
        {
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "allow.everyone.if.no.acl.found": "true",
        }
    )
    await broker.start()
    site = site_on(broker)
    site.admin.create(site.input, 1)
    async with connect(Connection((site.address,))) as cluster:
        topic = (await cluster.topics([site.input]))[site.input]
        # Once a topic has an ACL, whatever is not allowed on it is denied.
        may_describe = AclBinding("topic", site.input, "literal", "User:*", "*", "describe", "allow")
        site.admin.client.create_acls([may_describe])[may_describe].result()
        await until(lambda: site.admin.client.describe_acls(ANY_ACL).result(), "the ACL")
        async with clients.producer(cluster.connection, transactional_id=site.prefix) as producer:

            async def send_after_a_denial():
                async with transaction_of(producer):
                    with pytest.raises(errors.KafkaError):
                        await send(producer, topic, 0, [Message(None, b"first")])
                    await send(producer, topic, 0, [Message(None, b"second")])

            with pytest.raises(errors.TopicAuthorizationFailedError):
                await send_after_a_denial()
