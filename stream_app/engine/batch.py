"""What an agent receives: a batch of messages from one partition, and the transaction for its results."""

import asyncio
import contextlib
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Final

from stream_app.engine.faults import FaultPoint, reach
from stream_app.engine.late_topics import LateTopics
from stream_app.engine.store import PartitionStore
from stream_app.kafka.cluster import Offsets, TopicInfo
from stream_app.kafka.topics import TopicSpec
from stream_app.messages import KafkaRecord, Message

_SLICE_RECORDS: Final = 64
_SLICE_KEYS: Final = 500
_SLICE_BYTES: Final = 2**20  # A MiB can take a second to handle, and heartbeats wait meanwhile.


@dataclass
class Transaction:
    """The messages, rows and offsets that one batch commits. Either all of them take effect, or none."""

    partition: int
    store: PartitionStore
    topics: Mapping[str, TopicInfo]
    """The agent's own topics, and the late ones that have been found."""
    next_offsets: Offsets
    """Where each source is read next, once this is committed."""
    rows: dict[str, dict[bytes, bytes]]
    """The new values, for each of the agent's tables."""
    messages: defaultdict[tuple[str, int], list[Message]] = field(default_factory=lambda: defaultdict(list))
    """The messages to send, by topic and partition."""

    def topic(self, name: str) -> TopicInfo:
        """Kafka's description of one of the agent's topics."""
        if name not in self.topics:
            raise TypeError(f"{name} is not among the topics that this agent declares")
        return self.topics[name]


_current: Final = ContextVar[Transaction]("transaction")


def current_transaction() -> Transaction:
    """The transaction that the calling agent has open. Each agent is a task, and so sees only its own."""
    try:
        return _current.get()
    except LookupError:
        raise TypeError("topics and tables can be used only inside `with batch.transaction()`") from None


@contextlib.contextmanager
def using(transaction: Transaction) -> Iterator[None]:
    """Have topics and tables use a transaction during the block."""
    token = _current.set(transaction)
    try:
        yield
    finally:
        _current.reset(token)


class Batch:
    """The messages that have arrived on one partition of an agent's sources."""

    def __init__(
        self, group: str, records: Sequence[KafkaRecord], transaction: Transaction, late: LateTopics
    ) -> None:
        self.group = group
        self.partition = transaction.partition
        self._records = records
        self._transaction = transaction
        self._late = late
        self._looked_for = set[str]()
        self.fetched_at = time.monotonic()
        self.handled: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        """Done when the agent leaves the transaction. The engine cancels it if the partition is revoked."""

    @property
    def is_wanted(self) -> bool:
        """Whether the engine is still waiting for the agent to handle this batch."""
        return not self.handled.done()

    async def slices(self) -> AsyncIterator[Sequence[KafkaRecord]]:
        """The messages, a few at a time and in each topic's order. Ends early if the partition is revoked.

        Between two slices the event loop runs heartbeats and other partitions' commits.
        """
        for records in _sliced(self._records):
            if not self.is_wanted:
                return
            reach(FaultPoint.IN_AGENT, records)
            yield records
            await asyncio.sleep(0)

    async def keys_of(self, table: Iterable[bytes]) -> AsyncIterator[Sequence[bytes]]:
        """Every key that a table has now, a few at a time. Like `slices`, it lets the event loop run."""
        keys = list(iter(table))  # Without `iter`, the table would be read twice, first for its length.
        for start in range(0, len(keys), _SLICE_KEYS):
            if not self.is_wanted:
                return
            yield keys[start : start + _SLICE_KEYS]
            await asyncio.sleep(0)

    async def late_topics(self, specs: Sequence[TopicSpec]) -> Collection[str]:
        """Let the transaction write to topics that the agent did not declare. Returns those that exist."""
        new = [spec for spec in specs if spec.name not in self._looked_for]
        if new:
            await self._late.look_for(new)
            self._looked_for.update(spec.name for spec in new)
        return self._late.found

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """Collect all that the block writes to topics and tables. When it ends, the engine commits that.

        An exception goes to the engine, which commits nothing. Faust would skip the batch and go on.
        """
        try:
            with using(self._transaction):
                yield
        except Exception as error:
            if self.is_wanted:
                self.handled.set_exception(error)
        else:
            if self.is_wanted:
                self.handled.set_result(None)
        finally:
            self._records = ()  # Faust keeps its latest event, which would keep them in memory.


def _sliced(records: Sequence[KafkaRecord]) -> Iterator[Sequence[KafkaRecord]]:
    for start in range(0, len(records), _SLICE_RECORDS):
        some = records[start : start + _SLICE_RECORDS]
        if sum([len(record.value or b"") for record in some]) <= _SLICE_BYTES:
            yield some
        else:
            yield from ([record] for record in some)
