"""The state folder: a copy of each partition's rows on the local disk. Deleting it only costs a restore."""

import contextlib
import errno
import fcntl
import functools
import itertools
import logging
import os
import shutil
import struct
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Final, cast

import msgspec
import rocksdict

from stream_app.engine.folders import create_folder, make_private, try_lock
from stream_app.errors import too_many_open_files

log = logging.getLogger(__name__)

_MIB: Final = 2**20
_FOLDER_FORMAT: Final = 1  # How rows and positions are laid out in RocksDB, whatever the rows hold.
_CONTENTS_KEY: Final = b"\0contents"

_MANIFEST_BLOCK_BYTES: Final = 2**15
_RECORD_HEADER: Final = struct.Struct("<4xHB")  # A checksum, a length and a type.
_LAST_RECORD_TYPE: Final = 4

# The changelogs are our write-ahead log. A crash loses the newest rows together with their positions.
_WITHOUT_LOG: Final = rocksdict.WriteOptions()
_WITHOUT_LOG.disable_wal = True  # type: ignore[method-assign,assignment]  # The stub is wrong.

# RocksDB reports an OS error only as text, and may call it corruption. Only these mean a damaged folder.
_FOLDER_ERRORS: Final = (errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.EEXIST, errno.EINVAL)
_MACHINE_ERRORS: Final = {os.strerror(code): code for code in errno.errorcode if code not in _FOLDER_ERRORS}

Rows = Iterable[tuple[bytes, bytes]]


class StoreFault(Exception):
    """A failure of the disk or of RocksDB. The store has closed itself, and must be opened again."""


class OutOfFiles(StoreFault):
    """The process has reached its limit on open files. Only a worker that has run before retries."""


class Position(msgspec.Struct, frozen=True):
    """A place in a changelog. The store holds every row that the changelog has before `offset`."""

    topic_id: str
    offset: int


class _Contents(msgspec.Struct):
    """The store's format and changelog positions, which are written with every batch of rows."""

    format: int = _FOLDER_FORMAT
    positions: dict[str, Position] = {}


class PartitionStore:
    """One partition of all an agent's tables, in one RocksDB so that rows and positions change atomically."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._db: rocksdict.Rdict | None = None
        self.positions: Mapping[str, Position] = {}

    def open(self) -> None:
        """Open the database if it is closed. One that is corrupt is replaced by an empty one."""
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
        """The value of one key, or None if there is no such row."""
        return self.get_many(table, [key])[0]

    def get_many(self, table: str, keys: list[bytes]) -> list[bytes | None]:
        """The value of each key, or None where there is no row."""
        try:
            return cast(list[bytes | None], self._opened.get(list(map(_prefix(table).__add__, keys))))
        except Exception as error:
            raise self._fault(error) from None

    def keys(self, table: str) -> Iterator[bytes]:
        """Every key of a table."""
        prefix = _prefix(table)
        for key in self._opened.keys(from_key=prefix):
            if not (isinstance(key, bytes) and key.startswith(prefix)):
                return
            yield key[len(prefix) :]

    def write(self, rows: Mapping[str, Rows], positions: Mapping[str, Position]) -> None:
        """Write rows, given by table, together with the changelog positions that they bring the store to."""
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
        """Delete every row and position."""
        self.close()
        shutil.rmtree(self.path, ignore_errors=True)
        self._open()

    def close(self) -> None:
        """Close the database if it is open."""
        db = self._db
        self._db = None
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
            create_folder(self.path)
            _check_manifests(self.path)
            self._db = rocksdict.Rdict(str(self.path), _options())
            stored = self._db.get(_CONTENTS_KEY)
            contents = msgspec.json.decode(stored, type=_Contents) if stored else _Contents()
            if contents.format != _FOLDER_FORMAT:
                raise ValueError(f"it is in format {contents.format}")
        except Exception as error:
            raise self._fault(error) from None
        self.positions = contents.positions

    def _fault(self, error: Exception) -> StoreFault:
        if isinstance(error, StoreFault):
            return error
        self.close()
        cause = str(error).replace(str(self.path), "")
        codes = {code for text, code in _MACHINE_ERRORS.items() if text in cause}
        if codes & {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}:
            return StoreFault(f"The disk of {self.path} is full. Free some space.")
        if errno.EMFILE in codes:
            return OutOfFiles(too_many_open_files())
        if codes or isinstance(error, MemoryError):
            return StoreFault(f"{self.path} cannot be used just now: {error}")
        shutil.rmtree(self.path, ignore_errors=True)
        return StoreFault(f"{self.path} is unusable ({error}), so it is restored from Kafka.")


class StateFolder:
    """The stores of one agent in this worker. Workers on one machine each claim a subfolder of `parent`."""

    def __init__(self, parent: Path) -> None:
        self._parent = self._path = parent
        self.stores: dict[int, PartitionStore] = {}

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the first `worker-N` that no live worker holds, so that a restart finds its own files."""
        create_folder(self._parent)
        make_private(self._parent)
        for number in itertools.count(1):
            with (self._parent / f"worker-{number}.lock").open("ab") as lock:
                if not try_lock(lock, fcntl.LOCK_EX):
                    continue
                self._path = self._parent / f"worker-{number}"
                try:
                    yield
                finally:
                    self.keep_only(())
                return

    def keep_only(self, partitions: Collection[int]) -> None:
        """Have a store for each of these partitions, and close the others without deleting them."""
        for number in self.stores.keys() - partitions:
            self.stores.pop(number).close()
        for number in partitions:
            self.stores.setdefault(number, PartitionStore(self._path / f"partition-{number}"))


def _check_manifests(folder: Path) -> None:
    """Raise `ValueError` at a record whose type is damaged. RocksDB 9.8 loops for ever on some of those."""
    for manifest in folder.glob("MANIFEST-*"):
        with manifest.open("rb") as file:
            while block := file.read(_MANIFEST_BLOCK_BYTES):
                at = 0
                while at + _RECORD_HEADER.size <= len(block):
                    length, record_type = _RECORD_HEADER.unpack_from(block, at)
                    if record_type > _LAST_RECORD_TYPE:
                        raise ValueError(f"{manifest.name} is damaged")
                    at += _RECORD_HEADER.size + length


@functools.cache
def _prefix(table: str) -> bytes:
    return table.encode() + b"\0"


@functools.cache
def _shared_memory() -> tuple[rocksdict.Cache, rocksdict.WriteBufferManager]:
    """The read cache and the write buffers, which are one budget however many partitions a worker owns."""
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
    options.set_memtable_whole_key_filtering(True)  # The same filter, for rows that are not flushed yet.
    options.set_memtable_prefix_bloom_ratio(0.02)
    options.set_compression_type(rocksdict.DBCompressionType.lz4())
    options.set_keep_log_file_num(1)
    return options
