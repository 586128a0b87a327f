"""Faust tables whose rows are in the engine's stores."""

import logging
from collections.abc import Iterator
from typing import Any, NoReturn

import faust
from faust.stores.base import Store
from faust.tables.manager import TableManager

from stream_app.engine.folder import StateFolder

RowKey = tuple[int, bytes]  # Partition and key: each partition has its own row under a key.


class Table(faust.Table[RowKey, bytes]):
    """The committed rows of the partitions that this worker owns. Only a transaction changes them."""

    def _new_store(self) -> "_Rows":
        return _Rows("rocksdb://", self.app, self, options=self.options)

    def on_key_set(self, key: RowKey, value: bytes) -> NoReturn:
        raise TypeError(f"change {self.name} through a batch's transaction")

    def on_key_del(self, key: RowKey) -> NoReturn:
        raise TypeError(f"rows of {self.name} are never deleted")


class _Rows(Store[RowKey, bytes]):
    @property
    def _folder(self) -> StateFolder:
        assert self.options
        folder: StateFolder = self.options["folder"]
        return folder

    def __getitem__(self, key: RowKey) -> bytes:
        store = self._folder.stores.get(key[0])
        value = store.get(self.table_name, key[1]) if store else None
        if value is None:
            raise KeyError(key)
        return value

    def __contains__(self, key: Any) -> bool:
        store = self._folder.stores.get(key[0])
        return store is not None and store.get(self.table_name, key[1]) is not None

    def __iter__(self) -> Iterator[RowKey]:
        for number, store in self._folder.stores.items():
            yield from ((number, key) for key in store.keys(self.table_name))

    def __len__(self) -> int:
        return sum(1 for _ in self)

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
