"""Faust tables whose rows are in the engine's stores."""

import logging
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn, cast

import faust
from faust.stores.base import Store
from faust.tables.manager import TableManager

from stream_app.engine.folder import StateFolder

RowKey = tuple[int, bytes]  # Partition and key: each partition has its own row under a key.


class Table(faust.Table[RowKey, bytes]):
    """The committed rows of the partitions that this worker owns. Only a transaction changes them."""

    def _new_store(self) -> "_Store":
        assert self.options
        store = _Store("rocksdb://", self.app, self)
        store.data = cast(Any, _OwnedRows(self.options["folder"], self.name))
        return store

    def on_key_set(self, key: RowKey, value: bytes) -> NoReturn:
        raise TypeError(f"change {self.name} through a batch's transaction")

    def on_key_del(self, key: RowKey) -> NoReturn:
        raise TypeError(f"rows of {self.name} are never deleted")


class _OwnedRows(Mapping[RowKey, bytes]):
    def __init__(self, folder: StateFolder, table: str) -> None:
        self._stores, self._table = folder.stores, table

    def __getitem__(self, key: RowKey) -> bytes:
        if (value := self._stores[key[0]].get(self._table, key[1])) is None:
            raise KeyError(key)
        return value

    def __iter__(self) -> Iterator[RowKey]:
        return ((number, key) for number, store in self._stores.items() for key in store.keys(self._table))

    def __len__(self) -> int:
        return sum(1 for _ in self)


class _Store(Store[RowKey, bytes]):
    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("the engine writes and restores these rows")

    apply_changelog_batch = reset_state = backup_partition = restore_backup = _refuse


class Tables(TableManager):
    """Faust's recovery never starts: a partition is restored when it is opened, after its fence."""

    logger = logging.getLogger("faust")

    async def on_start(self) -> None:
        self._tables_finalized.set()
        self._tables_registered.set()

    async def on_stop(self) -> None:
        pass

    async def wait_until_recovery_completed(self) -> bool:
        return False
