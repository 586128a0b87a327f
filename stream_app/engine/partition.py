"""One partition that this worker owns: how it is opened, and how its transactions are committed."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Iterable, Mapping
from dataclasses import dataclass
from itertools import starmap
from typing import Final

import msgspec
from aiokafka import AIOKafkaProducer, TopicPartition, errors

from stream_app.engine.agent import BatchAgent
from stream_app.engine.batch import Transaction, using
from stream_app.engine.checkpoint import CHECKPOINT_KEY, STORED_FORMAT, Checkpoint
from stream_app.engine.faults import FaultPoint, reach
from stream_app.engine.recovery import restore, resume_from, stored_checkpoint
from stream_app.engine.store import PartitionStore, Position
from stream_app.errors import Unavailable
from stream_app.kafka import clients
from stream_app.kafka.cluster import Offsets, TopicInfo
from stream_app.kafka.tasks import Tasks
from stream_app.kafka.writing import send, transaction_of
from stream_app.messages import Message

log = logging.getLogger(__name__)

_SEND_SECONDS: Final = 22
_COMMIT_SECONDS: Final = 25
# For this long, a transaction that a dead worker left open holds back every reader of its partitions.
_TRANSACTION_TIMEOUT_SECONDS: Final = 30
_REFUSED_BY_TOPIC: Final = (
    errors.InvalidTimestampError,
    errors.MessageSizeTooLargeError,
    errors.RecordListTooLargeError,
    errors.PolicyViolationError,
)


@dataclass
class Partition:
    """An open partition: its transactional producer, its restored store and its latest checkpoint."""

    agent: BatchAgent
    number: int
    topics: Mapping[str, TopicInfo]
    producer: AIOKafkaProducer
    store: PartitionStore
    checkpoint: Checkpoint

    @property
    def next_offsets(self) -> Offsets:
        """The offset at which each source is read next."""
        return {
            TopicPartition(name, self.number): self.checkpoint.offsets[name] for name in self.agent.sources
        }

    def new_transaction(self, next_offsets: Offsets) -> Transaction:
        """An empty transaction that will move the partition to these offsets."""
        rows: dict[str, dict[bytes, bytes]] = {table: {} for table in self.agent.changelogs}
        return Transaction(self.number, self.store, self.topics, next_offsets, rows)

    async def commit(self, transaction: Transaction) -> None:
        """Make a transaction durable. After an exception it may have committed, so reopen the partition."""
        reach(FaultPoint.BEFORE_TRANSACTION, transaction)
        # 1. The checkpoint is one more row, so the offsets cannot be committed apart from the tables.
        offsets = {tp.topic: at for tp, at in transaction.next_offsets.items()}
        checkpoint = msgspec.structs.replace(self.checkpoint, offsets=offsets)
        transaction.rows[self.agent.checkpoint_table][CHECKPOINT_KEY] = msgspec.json.encode(checkpoint)
        rows = {table: changed.items() for table, changed in transaction.rows.items() if changed}

        # 2. Send the messages and the rows in one Kafka transaction.
        changelogs = {table: self.topics[self.agent.changelogs[table]] for table in rows}
        async with asyncio.timeout(_COMMIT_SECONDS), transaction_of(self.producer), Tasks() as sends:
            for (name, number), messages in transaction.messages.items():
                sends.start(self._send(self.topics[name], number, messages))
            ends = {
                table: sends.start(self._send(topic, self.number, starmap(Message, rows[table])))
                for table, topic in changelogs.items()
            }
        reach(FaultPoint.AFTER_COMMIT, transaction)

        # 3. Only now write the disk. If the worker dies first, the next restore brings these rows.
        positions = {table: Position(changelogs[table].id, end.result()) for table, end in ends.items()}
        self.store.write(rows, positions)
        self.checkpoint = checkpoint
        self.agent.next_offsets.update(transaction.next_offsets)

    async def migrate(self) -> None:
        """Bring the rows up to today's format. The checkpoint names the old one until all of them are."""

        @contextlib.asynccontextmanager
        async def transaction() -> AsyncIterator[None]:
            with using(opened := self.new_transaction(self.next_offsets)):
                yield
            if any(opened.rows.values()):
                await self.commit(opened)

        if self.agent.migrate:
            log.info("Migrating partition %d to format %d. This happens once.", self.number, STORED_FORMAT)
            await self.agent.migrate(self.number, transaction)
        self.checkpoint = msgspec.structs.replace(self.checkpoint, format=STORED_FORMAT)

    async def _send(self, topic: TopicInfo, partition: int, messages: Iterable[Message]) -> int:
        reach(FaultPoint.BEFORE_SEND, topic.name)
        try:
            async with asyncio.timeout(_SEND_SECONDS):
                end = await send(self.producer, topic, partition, messages)
        except _REFUSED_BY_TOPIC as refusal:
            raise Unavailable(
                f"{topic.name} refused a write: {refusal}. Mend its settings with kafka-configs.sh."
            ) from None
        except TimeoutError:
            raise Unavailable(
                f"Kafka did not answer in time for a write to {topic.name}. Check the brokers, and that the "
                "topic has as many replicas in sync as its min.insync.replicas."
            ) from None
        reach(FaultPoint.AFTER_SEND, topic.name)
        return end


@contextlib.asynccontextmanager
async def open_partition(
    agent: BatchAgent, number: int, topics: Mapping[str, TopicInfo]
) -> AsyncIterator[Partition]:
    """Fence the partition's last owner, restore what it committed, and then find where to resume."""
    # Starting a producer under the partition's fixed id is the fence. Kafka ends the last owner's
    # transaction, and refuses its writes from then on.
    async with clients.producer(
        agent.cluster.connection,
        transactional_id=f"{agent.group}.partition-{number}",
        transaction_timeout_ms=_TRANSACTION_TIMEOUT_SECONDS * 1000,
    ) as producer:
        store = agent.folder.stores[number]
        await restore(agent, number, topics, store)
        stored = stored_checkpoint(agent, store)
        checkpoint = await resume_from(agent, number, topics, stored)
        partition = Partition(agent, number, topics, producer, store, checkpoint)
        if checkpoint.format < STORED_FORMAT:
            await partition.migrate()
        if partition.checkpoint != stored:
            await partition.commit(partition.new_transaction(partition.next_offsets))
        agent.next_offsets.update(partition.next_offsets)
        yield partition
