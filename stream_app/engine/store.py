"""One partition's rows on disk. It is a cache: deleting it costs a restore and nothing else."""

import contextlib
import functools
import logging
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Final, cast

import msgspec
import rocksdict

from stream_app.kafka.checkpoint import STORED_FORMAT

log = logging.getLogger(__name__)

_MIB: Final = 2**20
_CONTENTS_KEY: Final = b"\0contents"

# The changelogs are our write-ahead log. A crash loses the newest writes, each together with its positions.
_WITHOUT_LOG: Final = rocksdict.WriteOptions()
_WITHOUT_LOG.disable_wal = True  # type: ignore[method-assign,assignment]  # The stub is wrong.

Rows = Iterable[tuple[bytes, bytes]]


class StoreFault(Exception):
    """The folder failed. The store has closed itself, and opening it again is the remedy."""


class Position(msgspec.Struct, frozen=True):
    """The store holds every row that this changelog has before `offset`."""

    topic_id: str
    offset: int


class _Contents(msgspec.Struct):
    format: int = STORED_FORMAT
    positions: dict[str, Position] = {}


class Store:
    """All tables in one RocksDB, so that rows and changelog positions change in one atomic write."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._db: rocksdict.Rdict | None = None
        self.positions: Mapping[str, Position] = {}

    def open(self) -> None:
        if self._db is not None:
            return
        try:
            self._open()
        except StoreFault as fault:
            if self.path.exists():
                raise
            log.warning("%s", fault)
            self._open()

    def get(self, table: str, key: bytes) -> bytes | None:
        return self.get_many(table, [key])[0]

    def get_many(self, table: str, keys: list[bytes]) -> list[bytes | None]:
        try:
            return cast(list[bytes | None], self._opened.get(list(map(_prefix(table).__add__, keys))))
        except Exception as error:
            raise self._fault(error) from None

    def keys(self, table: str) -> Iterator[bytes]:
        prefix = _prefix(table)
        for key in self._opened.keys(from_key=prefix):
            if not (isinstance(key, bytes) and key.startswith(prefix)):
                return
            yield key[len(prefix) :]

    def write(self, rows: Mapping[str, Rows], positions: Mapping[str, Position]) -> None:
        contents = _Contents(positions={**self.positions, **positions})
        batch = rocksdict.WriteBatch(raw_mode=True)
        for table, pairs in rows.items():
            prefix = _prefix(table)
            for key, value in pairs:
                batch.put(prefix + key, value)
        batch.put(_CONTENTS_KEY, msgspec.json.encode(contents))
        try:
            self._opened.write(batch, _WITHOUT_LOG)
        except Exception as error:
            raise self._fault(error) from None
        self.positions = contents.positions

    def clear(self) -> None:
        self.close()
        shutil.rmtree(self.path, ignore_errors=True)
        self._open()

    def close(self) -> None:
        db, self._db = self._db, None
        if db is not None:
            with contextlib.suppress(Exception):  # Whatever it failed to flush is in Kafka.
                db.close()

    @property
    def _opened(self) -> rocksdict.Rdict:
        if self._db is None:
            raise StoreFault(f"{self.path} is closed")
        return self._db

    def _open(self) -> None:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._db = rocksdict.Rdict(str(self.path), _options())
            stored = self._db.get(_CONTENTS_KEY)
            contents = msgspec.json.decode(stored, type=_Contents) if stored else _Contents()
            if contents.format != STORED_FORMAT:
                raise ValueError(f"it is in format {contents.format}")
        except Exception as error:
            raise self._fault(error) from None
        self.positions = contents.positions

    def _fault(self, error: Exception) -> StoreFault:
        if isinstance(error, StoreFault):
            return error
        self.close()
        if any(sign in str(error) for sign in ("No space left", "quota exceeded", "File too large")):
            return StoreFault(f"The disk of {self.path} is full. Free some space.")
        shutil.rmtree(self.path, ignore_errors=True)
        return StoreFault(f"{self.path} is unusable ({error}), so it is restored from Kafka.")


@functools.cache
def _prefix(table: str) -> bytes:
    return table.encode() + b"\0"


@functools.cache
def _shared_memory() -> tuple[rocksdict.Cache, rocksdict.WriteBufferManager]:
    """One budget for the process, however many partitions it owns."""
    return rocksdict.Cache(32 * _MIB), rocksdict.WriteBufferManager(64 * _MIB, False)


def _options() -> rocksdict.Options:
    cache, write_buffers = _shared_memory()
    blocks = rocksdict.BlockBasedOptions()
    blocks.set_block_cache(cache)
    blocks.set_bloom_filter(10, False)  # Most look-ups are for works that we have never seen.
    options = rocksdict.Options(raw_mode=True)
    options.set_block_based_table_factory(blocks)
    options.set_write_buffer_manager(write_buffers)
    options.set_write_buffer_size(8 * _MIB)
    options.set_compression_type(rocksdict.DBCompressionType.lz4())
    options.set_keep_log_file_num(1)
    return options
