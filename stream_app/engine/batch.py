"""What an agent receives: some records of one partition, and the transaction that they belong to."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Final

from stream_app.engine.store import Store
from stream_app.kafka.cluster import Topic
from stream_app.kafka.reading import KafkaRecord
from stream_app.kafka.writing import Outgoing

# Between two slices the event loop runs heartbeats, other partitions' commits and HTTP.
_SLICE_RECORDS: Final = 16


@dataclass
class Transaction:
    """All of it is committed together with the batch's offsets, or none of it is."""

    messages: dict[tuple[str, int], Sequence[Outgoing]] = field(default_factory=dict)
    """By topic and partition."""
    rows: dict[str, dict[bytes, bytes]] = field(default_factory=dict)
    """New values by table. A row is never deleted, so a stale folder can always catch up."""


class Batch:
    def __init__(
        self, partition: int, records: Sequence[KafkaRecord], store: Store, topics: Mapping[str, Topic]
    ) -> None:
        self.partition, self.topics = partition, topics
        self._records = records
        self.fetched_at = time.monotonic()
        self.read = store.get_many
        """A table's committed rows, by key."""
        self.result: asyncio.Future[Transaction] = asyncio.get_running_loop().create_future()
        """Cancelled if the partition is taken from us first."""

    async def slices(self) -> AsyncIterator[Sequence[KafkaRecord]]:
        """The records, in each topic's order. Ends early if the partition is taken from us."""
        for start in range(0, len(self._records), _SLICE_RECORDS):
            if self.result.done():
                return
            yield self._records[start : start + _SLICE_RECORDS]
            await asyncio.sleep(0)

    @contextlib.contextmanager
    def transaction(self) -> Iterator[Transaction]:
        """Leaving the block hands the transaction over to be committed.

        An exception goes to the engine, which commits nothing. Faust would restart the agent and go on.
        """
        transaction = Transaction()
        try:
            yield transaction
        except Exception as error:
            if not self.result.done():
                self.result.set_exception(error)
        else:
            if not self.result.done():
                self.result.set_result(transaction)
        finally:
            self._records = ()  # Faust holds on to its latest event.
