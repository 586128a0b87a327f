"""Kafka as a harvester, a consumer and an administrator see it, through librdkafka and not our own client."""

import time
from dataclasses import dataclass

import confluent_kafka as kafka
from confluent_kafka import admin

QUIET = {"log_level": 0, "error_cb": lambda error: None}


@dataclass(frozen=True)
class Seen:
    """A message as a consumer reads it."""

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
    """Send messages and wait until Kafka has them. Each is a dict of `Producer.produce`'s arguments."""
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
        seen = {topic: [] for topic in topics}
        deadline = time.monotonic() + 300
        while unread:
            assert time.monotonic() < deadline, f"never reached the end of {unread}"
            for message in consumer.consume(1000, 0.01):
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
    """An admin client whose calls wait for their results. A setting is named with `_` in place of `.`."""

    def __init__(self, address, **config):
        self.client = admin.AdminClient({"bootstrap.servers": address, **QUIET, **config})

    def topics(self, prefix):
        """The metadata of each topic under the prefix, by name."""
        return {
            name: topic
            for name, topic in self.client.list_topics(timeout=30).topics.items()
            if name.startswith(f"{prefix}.")
        }

    def create(self, name, partitions, **config):
        self.create_all({name: (partitions, config)})

    def create_all(self, topics):
        """Create topics in one request. `topics` maps a name to its number of partitions and its settings."""
        new = [
            admin.NewTopic(name, count, config=_settings(config)) for name, (count, config) in topics.items()
        ]
        for creation in self.client.create_topics(new).values():
            creation.result()
        deadline = time.monotonic() + 30  # The controller has them; the broker hears a moment later.
        while not topics.keys() <= self.client.list_topics(timeout=30).topics.keys():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    def delete(self, *names):
        for deletion in self.client.delete_topics(list(names)).values() if names else ():
            deletion.result()

    def config(self, name):
        [answer] = self.client.describe_configs([admin.ConfigResource("topic", name)]).values()
        return {key: entry.value for key, entry in answer.result().items()}

    def alter(self, name, **config):
        changes = [
            admin.ConfigEntry(key, value, incremental_operation=admin.AlterConfigOpType.SET)
            for key, value in _settings(config).items()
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
        """Delete the messages before an offset, as retention would."""
        [answer] = self.client.delete_records([kafka.TopicPartition(name, partition, before)]).values()
        answer.result()


def _settings(config):
    return {key.replace("_", "."): str(value) for key, value in config.items()}


def current(feed):
    """What compaction would leave of a topic's messages, by key."""
    latest = {message.key: message for message in feed}
    return {key: message for key, message in latest.items() if message.value is not None}
