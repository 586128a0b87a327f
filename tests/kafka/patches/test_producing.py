import threading

import cramjam
import pytest
from aiokafka import errors
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from confluent_kafka.admin import AclBinding, AclBindingFilter

from stream_app.kafka import clients
from stream_app.kafka.cluster import connect
from stream_app.kafka.connection import Connection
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


async def test_a_large_batch_is_compressed_off_the_event_loop_and_still_valid(site, monkeypatch):
    site.admin.create(site.input, 1)
    threads, compress = [], cramjam.snappy.compress_raw
    monkeypatch.setattr(
        cramjam.snappy,
        "compress_raw",
        lambda data: threads.append(threading.current_thread()) or compress(data),
    )
    values = [b"%d" % number * 200_000 for number in range(2)]
    async with connect(Connection((site.address,))) as cluster:
        topic = (await cluster.topics([site.input]))[site.input]
        writer = clients.producer(cluster.connection, transactional_id=site.prefix)
        async with writer as producer, transaction_of(producer):
            ends = [await send(producer, topic, 0, [Message(None, value)]) for value in values]
    assert (ends, [message.value for message in await site.read_input()]) == ([1, 2], values)
    assert [thread is threading.main_thread() for thread in threads] == [False, False]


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
