"""One partition that this worker owns: its producer, its store and its checkpoint."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping
from typing import Final

import msgspec
from aiokafka import AIOKafkaProducer, TopicPartition

from stream_app.engine.batch import Transaction
from stream_app.engine.layout import Layout
from stream_app.engine.restore import restore
from stream_app.engine.resuming import resume_from, stored_checkpoint
from stream_app.engine.store import Position, Store
from stream_app.kafka import clients
from stream_app.kafka.checkpoint import CHECKPOINT_KEY, Checkpoint
from stream_app.kafka.cluster import Cluster, Offsets, Topic
from stream_app.kafka.tasks import Tasks
from stream_app.kafka.writing import Outgoing, send

_COMMIT_SECONDS: Final = 25
# Until then, the open transaction of a worker that died holds back every reader of its partitions.
_TRANSACTION_TIMEOUT_SECONDS: Final = 30


class Partition:
    def __init__(
        self,
        number: int,
        layout: Layout,
        topics: Mapping[str, Topic],
        producer: AIOKafkaProducer,
        store: Store,
        checkpoint: Checkpoint,
    ) -> None:
        self.number, self.topics, self.store = number, topics, store
        self._layout, self._producer, self._checkpoint = layout, producer, checkpoint

    @property
    def next_offsets(self) -> Offsets:
        return {
            TopicPartition(topic, self.number): offset for topic, offset in self._checkpoint.offsets.items()
        }

    async def commit(self, transaction: Transaction, next_offsets: Offsets) -> None:
        """Kafka first, then the disk: a crash between the two is mended by the next restore.

        After any exception the outcome is unknown, and the partition must be opened again.
        """
        offsets = {tp.topic: offset for tp, offset in next_offsets.items()}
        checkpoint = msgspec.structs.replace(self._checkpoint, offsets=offsets)
        rows = {table: changed for table, changed in transaction.rows.items() if changed}
        rows.setdefault(self._layout.checkpoint_table, {})[CHECKPOINT_KEY] = msgspec.json.encode(checkpoint)
        changelogs = {table: self.topics[self._layout.changelogs[table]] for table in rows}

        async with asyncio.timeout(_COMMIT_SECONDS), _transaction(self._producer), Tasks() as sends:
            for (topic, number), messages in transaction.messages.items():
                sends.start(send(self._producer, self.topics[topic], number, messages))
            ends = {
                table: sends.start(send(self._producer, topic, self.number, _as_messages(rows[table])))
                for table, topic in changelogs.items()
            }

        positions = {table: Position(changelogs[table].id, end.result()) for table, end in ends.items()}
        self.store.write({table: changed.items() for table, changed in rows.items()}, positions)
        self._checkpoint = checkpoint


@contextlib.asynccontextmanager
async def open_partition(
    number: int,
    cluster: Cluster,
    layout: Layout,
    topics: Mapping[str, Topic],
    store: Store,
    *,
    skip_expired: bool,
) -> AsyncIterator[Partition]:
    """Fence the last owner, restore what it committed, and find the next offsets, in that order."""
    # Starting a producer under the partition's id is the fence: Kafka ends the last owner's
    # transaction and refuses its writes from then on.
    async with clients.producer(
        cluster.connection,
        transactional_id=f"{layout.group}.partition-{number}",
        transaction_timeout_ms=_TRANSACTION_TIMEOUT_SECONDS * 1000,
    ) as producer:
        await restore(
            cluster, store, {table: topics[name] for table, name in layout.changelogs.items()}, number
        )
        stored = stored_checkpoint(store, layout)
        checkpoint = await resume_from(stored, cluster, layout, topics, number, skip_expired=skip_expired)
        partition = Partition(number, layout, topics, producer, store, checkpoint)
        if checkpoint != stored:
            await partition.commit(Transaction(), partition.next_offsets)
        yield partition


@contextlib.asynccontextmanager
async def _transaction(producer: AIOKafkaProducer) -> AsyncIterator[None]:
    """It never aborts: after an error the producer is dropped, and the next fence does that."""
    await producer.begin_transaction()
    try:
        yield
    except Exception:
        # Once a topic is denied, every send fails as "invalid state". The cause is kept here.
        outcome = producer._txn_manager and producer._txn_manager._transaction_waiter
        if outcome and outcome.done() and (cause := outcome.exception()):
            raise cause from cause.__cause__
        raise
    await producer.commit_transaction()


def _as_messages(rows: Mapping[bytes, bytes]) -> list[Outgoing]:
    return [(key, value, ()) for key, value in rows.items()]
