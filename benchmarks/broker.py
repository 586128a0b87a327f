"""The embedded Kafka in a scratch folder, and librdkafka's clients for it."""

import asyncio
import contextlib
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, Final

import confluent_kafka as kafka
from confluent_kafka import admin

from benchmarks.processes import Process, until
from stream_app.devkit.broker import is_serving
from stream_app.devkit.jars import class_path
from stream_app.devkit.node import HOST, Node, find_java, free_port, single_node_config
from stream_app.kafka.topics import TopicSpec
from stream_app.topology import DEFAULT_PARTITIONS
from tests.support.brokers import JARS
from tests.support.clients import QUIET

Offsets = dict[tuple[str, int], int]  # By topic and partition.

_SPARE_BYTES: Final = 10**9


class Broker:
    def __init__(self, scratch: Path, address: str, process: Process) -> None:
        self.scratch = scratch
        self.address = address
        self.process = process
        self.logs = scratch / "kafka" / "data"
        self._config = {"bootstrap.servers": address, **QUIET}
        self._admin = admin.AdminClient(self._config)

    def topics(self, containing: str) -> list[str]:
        return [name for name in self._admin.list_topics(timeout=30).topics if containing in name]

    def create(self, specs: Collection[TopicSpec]) -> None:
        new = [admin.NewTopic(spec.name, DEFAULT_PARTITIONS, config=dict(spec.config)) for spec in specs]
        for creation in self._admin.create_topics(new).values():
            creation.result()
        until(lambda: {spec.name for spec in specs} <= set(self.topics("")), "new topics", self.process)

    def delete(self, containing: str) -> None:
        """Delete a run's topics, so that Kafka does not compact them during the next run."""
        for deletion in self._admin.delete_topics(self.topics(containing)).values():
            deletion.result()

    def ends(self, topics: Collection[str]) -> Offsets:
        """The end offset of each partition, with the messages of open transactions."""
        wanted = {partition: admin.OffsetSpec.latest() for partition in _partitions_of(topics)}
        answers = self._admin.list_offsets(wanted) if wanted else {}
        return {(tp.topic, tp.partition): answer.result().offset for tp, answer in answers.items()}

    @contextlib.contextmanager
    def watching(self, group: str) -> Iterator[Callable[[Collection[str]], Offsets]]:
        """Yields a function from topics to the group's committed offsets. It never joins the group."""

        def committed(topics: Collection[str]) -> Offsets:
            found = consumer.committed(_partitions_of(topics), 60) if topics else []
            return {(tp.topic, tp.partition): tp.offset for tp in found if tp.offset >= 0}

        # Not the admin client, which crashes the process if the group's coordinator is not ready.
        # Uncommitted, or Kafka would hold back its answer while any transaction with offsets is open.
        config = {"group.id": group, "enable.auto.commit": False, "isolation.level": "read_uncommitted"}
        with contextlib.closing(kafka.Consumer(self._config | config)) as consumer:
            yield committed

    def members(self, group: str) -> int:
        """The number of the group's members, or 0 during a rebalance."""
        with contextlib.suppress(kafka.KafkaException):  # Nobody has joined yet.
            found = self._admin.describe_consumer_groups([group])[group].result()
            return len(found.members) if found.state == kafka.ConsumerGroupState.STABLE else 0
        return 0

    def producer(self, config: dict[str, Any] | None = None) -> kafka.Producer:
        """A producer that partitions and compresses as `publish` does."""
        defaults = {"partitioner": "murmur2_random", "compression.type": "snappy", "enable.idempotence": True}
        backlog = {"linger.ms": 100, "queue.buffering.max.kbytes": 128 * 1024}
        return kafka.Producer(self._config | defaults | backlog | (config or {}))

    @contextlib.contextmanager
    def reader(self, topics: Collection[str], config: dict[str, Any]) -> Iterator[kafka.Consumer]:
        """A consumer of the topics' committed messages, from the start."""
        defaults = {"group.id": "reader", "enable.auto.commit": False, "isolation.level": "read_committed"}
        with contextlib.closing(kafka.Consumer(self._config | defaults | config)) as consumer:
            consumer.assign(_partitions_of(topics, kafka.OFFSET_BEGINNING))
            yield consumer

    def read(self, topics: Collection[str]) -> Iterator[kafka.Message]:
        """Yield every committed message of the topics."""
        unread = {(tp.topic, tp.partition) for tp in _partitions_of(topics)}
        config = {"enable.partition.eof": True, "fetch.wait.max.ms": 10, "fetch.queue.backoff.ms": 10}
        with self.reader(topics, config) as consumer:
            while unread:
                self.process.check_alive()
                for message in consumer.consume(1000, 0.05):
                    if not message.error():
                        yield message
                    elif message.error().code() == kafka.KafkaError._PARTITION_EOF:
                        unread.discard((message.topic(), message.partition()))
                    else:
                        raise kafka.KafkaException(message.error())


def send(producer: kafka.Producer, topic: str, messages: Iterable[tuple[bytes | None, bytes]]) -> None:
    for key, value in messages:
        while True:
            try:
                producer.produce(topic, value, key)
                break
            except BufferError:
                producer.poll(0.01)
    if producer.flush(120):
        sys.exit("Kafka did not take the input.")


@contextlib.contextmanager
def scratch_broker(needed_bytes: int) -> Iterator[Broker]:
    """Run a broker in a temporary folder, which is deleted even after Ctrl-C or SIGTERM."""
    free = shutil.disk_usage(tempfile.gettempdir()).free
    needed = needed_bytes + _SPARE_BYTES
    if free < needed:
        sys.exit(
            f"This needs {needed / 1e9:.1f} GB of disk, and {tempfile.gettempdir()} has {free / 1e9:.1f}. "
            "Set TMPDIR to a larger one, or give fewer --records."
        )
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    with tempfile.TemporaryDirectory(prefix="metacan-bench-") as scratch:
        node = Node(Path(scratch, "kafka"), find_java(), class_path(JARS, lambda *_: None))
        port = free_port()
        node.folder.mkdir()
        node.prepare(single_node_config(port, free_port()))
        popen = node.start()
        try:
            process = Process(popen, node.log_file)
            until(lambda: asyncio.run(is_serving(port)), "Kafka", process)
            yield Broker(Path(scratch), f"{HOST}:{port}", process)
        finally:
            popen.kill()
            popen.wait()


def _interrupt(*_: object) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)  # A second one would cut the cleaning short.
    sys.exit("Interrupted.")


def _partitions_of(topics: Iterable[str], offset: int = kafka.OFFSET_INVALID) -> list[kafka.TopicPartition]:
    return [kafka.TopicPartition(name, each, offset) for name in topics for each in range(DEFAULT_PARTITIONS)]
