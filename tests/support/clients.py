"""Kafka as a harvester, a consumer and an administrator see it, through librdkafka and not our own client."""

import time
from dataclasses import dataclass

import confluent_kafka as kafka
from confluent_kafka import admin

QUIET = {"log_level": 0, "error_cb": lambda error: None}


@dataclass(frozen=True)
class Seen:
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: list

    def header(self, name):
        values = [value for key, value in self.headers if key == name]
        return values[-1].decode() if values else None


def produce(address, topic, messages, **config):
    """Each message is a dict of `Producer.produce`'s arguments."""
    failures = []
    producer = kafka.Producer({"bootstrap.servers": address, "enable.idempotence": True, **QUIET, **config})
    for message in messages:
        producer.produce(topic, **message, on_delivery=lambda error, _: error and failures.append(error))
    assert producer.flush(120) == 0
    assert not failures


def read_committed(address, topics):
    """Everything committed to each topic, in each partition's order."""
    consumer = kafka.Consumer(
        {
            "bootstrap.servers": address,
            "group.id": "test-reader",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "isolation.level": "read_committed",
            "fetch.wait.max.ms": 10,
            **QUIET,
        }
    )
    try:
        unread = {
            (topic, number)
            for topic in topics
            for number in consumer.list_topics(topic, 30).topics[topic].partitions
        }
        consumer.assign([kafka.TopicPartition(*each, kafka.OFFSET_BEGINNING) for each in unread])
        seen, deadline = {topic: [] for topic in topics}, time.monotonic() + 300
        while unread:
            assert time.monotonic() < deadline, f"never reached the end of {unread}"
            for message in consumer.consume(1000, 0.05):
                if not message.error():
                    seen[message.topic()].append(_seen(message))
                elif message.error().code() == kafka.KafkaError._PARTITION_EOF:
                    unread.discard((message.topic(), message.partition()))
        # Partitions answer in any order, so two reads of the same log would differ.
        return {topic: sorted(found, key=lambda each: each.partition) for topic, found in seen.items()}
    finally:
        consumer.close()


def _seen(message):
    return Seen(
        message.partition(),
        message.offset(),
        message.timestamp()[1],
        message.key(),
        message.value(),
        message.headers() or [],
    )


class Administrator:
    def __init__(self, address, **config):
        self.client = admin.AdminClient({"bootstrap.servers": address, **QUIET, **config})

    def topics(self, prefix):
        """Metadata by name."""
        return {
            name: topic
            for name, topic in self.client.list_topics(timeout=30).topics.items()
            if name.startswith(f"{prefix}.")
        }

    def create(self, name, partitions, **config):
        settings = {key.replace("_", "."): str(value) for key, value in config.items()}
        self.client.create_topics([admin.NewTopic(name, partitions, config=settings)])[name].result()
        deadline = time.monotonic() + 30  # The controller has it; the broker hears a moment later.
        while name not in self.client.list_topics(timeout=30).topics:
            assert time.monotonic() < deadline

    def delete(self, *names):
        for deletion in self.client.delete_topics(list(names)).values() if names else ():
            deletion.result()

    def config(self, name):
        [answer] = self.client.describe_configs([admin.ConfigResource("topic", name)]).values()
        return {key: entry.value for key, entry in answer.result().items()}

    def alter(self, name, **config):
        changes = [
            admin.ConfigEntry(
                key.replace("_", "."), str(value), incremental_operation=admin.AlterConfigOpType.SET
            )
            for key, value in config.items()
        ]
        [answer] = self.client.incremental_alter_configs(
            [admin.ConfigResource("topic", name, incremental_configs=changes)]
        ).values()
        answer.result()

    def offsets(self, name, partitions, which):
        """The "earliest" or "latest" offset of each partition."""
        wanted = {
            kafka.TopicPartition(name, number): getattr(admin.OffsetSpec, which)()
            for number in range(partitions)
        }
        return {
            tp.partition: answer.result().offset for tp, answer in self.client.list_offsets(wanted).items()
        }

    def expire(self, name, partition, before):
        [answer] = self.client.delete_records([kafka.TopicPartition(name, partition, before)]).values()
        answer.result()


def current(feed):
    """What compaction would leave of a topic's messages, by key."""
    latest = {message.key: message for message in feed}
    return {key: message for key, message in latest.items() if message.value is not None}
