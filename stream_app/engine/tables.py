"""Faust's topics and tables, changed to read and write through the current batch's transaction."""

import logging
from collections.abc import Iterator, MutableMapping
from typing import Any, NoReturn, cast

import faust
from faust.tables import manager

from stream_app.engine.batch import Transaction, current_transaction
from stream_app.kafka.topics import TopicSpec
from stream_app.messages import Message


class _InTransaction:
    """What an agent can do with a topic. All of it works only inside `batch.transaction()`."""

    name: str

    @property
    def id(self) -> str:
        """Kafka's id for the topic. One that is deleted and created again gets another."""
        return current_transaction().topic(self.name).id

    @property
    def partition_count(self) -> int:
        """The number of partitions."""
        return current_transaction().topic(self.name).partitions

    @property
    def max_message_bytes(self) -> int:
        """The size of the largest message that can be written. An administrator can change it at any time."""
        return current_transaction().topic(self.name).max_message_bytes

    def write(self, message: Message, partition: int | None = None) -> None:
        """Add a message to the transaction. By default it goes to the batch's own partition."""
        transaction = current_transaction()
        number = transaction.partition if partition is None else partition
        if (self.name, number) not in transaction.messages:
            transaction.topic(self.name)  # This refuses one that the agent has not declared.
        transaction.messages[self.name, number].append(message)


class LateTopic(_InTransaction):
    """A topic that `batch.late_topics` has found."""

    def __init__(self, name: str) -> None:
        self.name = name


class Topic(_InTransaction, faust.Topic):
    """A topic that the app declares."""

    spec: TopicSpec

    async def publish_message(self, *_: Any, **__: Any) -> NoReturn:
        """Refuse Faust's `send`, which would write outside the transaction."""
        raise TypeError(f"use `write` to send to {self.get_topic_name()} inside the batch's transaction")


class Table(faust.Table[bytes, bytes]):
    """A table of bytes. Inside `batch.transaction()` it is a mapping of the rows of the batch's partition.

    A read sees what the transaction has written so far. The changelog and the disk get it at the commit.
    """

    @property
    def changelog(self) -> Topic:
        """The topic that holds the rows."""
        return cast(Topic, self.changelog_topic)

    @property
    def max_message_bytes(self) -> int:
        """The size of the largest row, key included, that the changelog takes."""
        return self.changelog.max_message_bytes

    @property
    def data(self) -> "_Rows":  # type: ignore[override]
        """The mapping to which Faust passes every read and write."""
        return _Rows(self.name, current_transaction())

    def get_many(self, keys: list[bytes]) -> list[bytes | None]:
        """The value of each key, or None where there is no row. This is much quicker than one at a time."""
        return self.data.get_many(keys)

    def update(self, rows: Any = (), /) -> None:
        """Write many rows, without the callback that Faust would run for each."""
        self.data.written.update(rows)

    def on_key_set(self, key: bytes, value: bytes) -> None:
        """Do nothing. Faust would send the row to the changelog here, outside the transaction."""

    def on_key_del(self, key: bytes) -> None:
        """Do nothing. Faust would send a tombstone to the changelog here, outside the transaction."""


class _Rows(MutableMapping[bytes, bytes]):
    """One partition of a table: the transaction's writes, on top of the committed rows."""

    def __init__(self, table: str, transaction: Transaction) -> None:
        if table not in transaction.rows:
            raise TypeError(f"{table} is not among the tables that this agent declares")
        self._table = table
        self._store = transaction.store
        self.written = transaction.rows[table]

    def get_many(self, keys: list[bytes]) -> list[bytes | None]:
        committed = self._store.get_many(self._table, keys)
        return list(map(self.written.get, keys, committed)) if self.written else committed

    def __getitem__(self, key: bytes) -> bytes:
        [value] = self.get_many([key])
        if value is None:
            raise KeyError(key)
        return value

    def __setitem__(self, key: bytes, value: bytes) -> None:
        self.written[key] = value

    def __delitem__(self, key: bytes) -> NoReturn:
        # Compaction drops tombstones in the end, and a state folder that missed one would keep the row.
        raise TypeError(f"rows of {self._table} are never deleted: write a value that stands for none")

    def __iter__(self) -> Iterator[bytes]:
        yield from self.written
        yield from (key for key in self._store.keys(self._table) if key not in self.written)

    def __len__(self) -> int:
        return sum(1 for _ in self)


class TableManager(manager.TableManager):
    """Faust's registry of tables, without its recovery. `engine.recovery` restores each partition."""

    logger = logging.getLogger("faust")

    async def on_start(self) -> None:
        """Tell Faust that all tables are declared."""
        self._tables_finalized.set()
        self._tables_registered.set()

    async def on_stop(self) -> None:
        """Do nothing, since nothing was started."""

    async def wait_until_recovery_completed(self) -> bool:
        """Return at once. False tells Faust that the app was not stopped meanwhile."""
        return False
