"""The catalog's file: its schema, how processes share it, and what becomes of one that is damaged.

Any number of processes read it, each from a snapshot of its own. One at a time writes, and each of its
transactions stores the offsets that it has reached. A new catalog gets a new file name, so that a process
that still has the old one open cannot mix up their write-ahead logs.
"""

import asyncio
import contextlib
import fcntl
import logging
import math
import os
import re
import sqlite3
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Final, TypeVar

import msgspec
import zstandard

from stream_app.engine.folders import create_folder, make_private, try_lock
from stream_app.errors import Failure
from stream_app.triage.filters import FILTERS

log = logging.getLogger(__name__)

# Raise this whenever the same messages would be indexed differently, as when the rules for names change.
FORMAT: Final = 11
_FILTER_NAMES: Final = " ".join(FILTERS)  # A catalog of other filters is built again too.

_SCHEMA: Final = f"""
    PRAGMA page_size = 8192;
    PRAGMA journal_mode = WAL;
    PRAGMA user_version = {FORMAT};
    BEGIN;
    CREATE TABLE state (filters TEXT DEFAULT '{_FILTER_NAMES}', json BLOB, dictionary BLOB DEFAULT x'');

    -- Every work that was ever seen. It keeps its slot, by which all the other tables know it.
    CREATE TABLE works (
        slot INTEGER PRIMARY KEY, id TEXT UNIQUE, source TEXT, revision INTEGER, presence TEXT, words TEXT
    );
    CREATE INDEX moving ON works (slot) WHERE presence = 'moving';

    -- What other topics say of a work, whether or not it is on a route.
    CREATE TABLE resolutions (slot INTEGER PRIMARY KEY, judgement BLOB, message BLOB);
    CREATE TABLE abstracts (slot INTEGER PRIMARY KEY, abstract TEXT);
    CREATE TABLE drawn (slot INTEGER, draw TEXT, PRIMARY KEY (slot, draw)) WITHOUT ROWID;
    -- The complete draws and extensions. Only the latest of a sample that is open can be extended.
    CREATE TABLE samples (name TEXT, draw TEXT UNIQUE, is_extensible INTEGER);

    -- The rest is about the works that are on a route now.
    CREATE TABLE records (
        slot INTEGER PRIMARY KEY, since INTEGER, harvest TEXT, change TEXT, titles BLOB, record BLOB
    );
    CREATE VIRTUAL TABLE titles USING fts5 (words, content='', tokenize=ascii, detail=none, columnsize=0);
    CREATE TABLE terms (
        number INTEGER PRIMARY KEY, filter TEXT, key TEXT, spelling TEXT, first_spelling INTEGER,
        UNIQUE (filter, key, spelling)
    );
    CREATE INDEX other_spellings ON terms (filter) WHERE first_spelling;
    CREATE TABLE columns (name TEXT, block INTEGER, checksum INTEGER, cells BLOB, UNIQUE (name, block));
    COMMIT;
"""
_TABLES: Final = frozenset(re.findall(r"TABLE (\w+)", _SCHEMA))
_SETTINGS: Final = """
    PRAGMA synchronous = NORMAL;  -- A power cut may cost the last transactions, but never the file.
    PRAGMA journal_size_limit = 67108864;
"""
_BUSY_SECONDS: Final = 60
_LOCK_POLL_SECONDS: Final = 0.05
_SILENT_SECONDS: Final = 15
_HELD_UP: Final = (
    "Waiting for another process, which has the catalog in %s and has stopped writing to it. "
    "If that command is suspended, resume it or end it."
)
_OLDEST_SQLITE: Final = (3, 33)  # The first that can check the integrity of a single table.
_EXTENSIONS: Final = {
    "FTS5": "CREATE VIRTUAL TABLE probe USING fts5 (words)",
    "JSON": "SELECT value FROM json_each('[]')",
}

_T = TypeVar("_T")


class Missing(Failure):
    """There is no whole catalog to read. The next catch-up builds one."""


class CatalogDamaged(sqlite3.DatabaseError):
    """The file holds something that this release did not write, although SQLite can read it."""


class _Outdated(CatalogDamaged):
    """Another release wrote the file, as is expected after an upgrade."""


class TopicOffsets(msgspec.Struct):
    """How far the catalog has read one topic. The offsets are listed by partition."""

    topic_id: str
    starts: list[int]
    positions: list[int]
    foreign: int = 0
    """The number of its messages that no worker wrote."""


class State(msgspec.Struct):
    """The catalog's own metadata: how far it has read each topic, and whether it is complete."""

    sources: dict[str, TopicOffsets]
    read_at: float
    """The catalog has every message that was committed before this time."""
    is_built: bool = False
    has_moves: bool = False
    """Whether a work has left one route, and was not yet seen to come to the other."""


class CatalogFolder:
    """The folder of one catalog, and the thread on which this process uses it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._thread = ThreadPoolExecutor(1, "catalog")

    def is_writable(self) -> bool:
        """Make the folder if it is missing, and say whether this process may change what is in it."""
        with contextlib.suppress(OSError):
            create_folder(self.folder)
        return all(os.access(path, os.W_OK) for path in (self.folder, *self.folder.glob("*.sqlite")))

    async def run(self, work: Callable[..., _T], *arguments: object) -> _T:
        """Call a function on the catalog's only thread. Calls run in order, so a close follows any use."""
        return await asyncio.get_running_loop().run_in_executor(self._thread, work, *arguments)

    @contextlib.asynccontextmanager
    async def opened(self) -> AsyncIterator[sqlite3.Connection]:
        """Connect for the length of the block. Raises `Missing`, also if the block finds damage."""
        path = next(self.folder.glob("*.sqlite"), None)
        if path is None:
            raise Missing(f"There is no catalog in {self.folder}.")
        with self._explained(path):
            database = _connect(path, "rw")
            try:
                await self.run(_prepare, database)
                yield database
            finally:
                await asyncio.shield(self.run(database.close))

    @contextlib.asynccontextmanager
    async def locked(self, on_wait: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
        """Be the only writer for the length of the block. The lock ends with the process, however it ends."""
        create_folder(self.folder)
        folder = os.open(self.folder, os.O_RDONLY)
        try:
            written_before = None
            warn_at = math.inf
            while not try_lock(folder, fcntl.LOCK_EX):
                written_at = _last_written(self.folder)
                if written_at != written_before:
                    written_before = written_at
                    warn_at = time.monotonic() + _SILENT_SECONDS
                elif time.monotonic() > warn_at:
                    log.warning(_HELD_UP, self.folder)
                    warn_at = math.inf
                await on_wait()
                await asyncio.sleep(_LOCK_POLL_SECONDS)
            yield
        finally:
            os.close(folder)

    def start_anew(self, state: State) -> None:
        """Replace whatever is in the folder with an empty catalog. This needs the lock."""
        make_private(self.folder)
        for old in self.folder.glob("works-*"):
            old.unlink(missing_ok=True)
        path = self.folder / f"works-{uuid.uuid4().hex[:8]}.new"
        with self._explained(path), contextlib.closing(_connect(path, "rwc")) as database:
            database.executescript(_SCHEMA)
            database.execute("INSERT INTO state (json) VALUES (?)", [msgspec.json.encode(state)])
        path.rename(path.with_suffix(".sqlite"))

    @contextlib.contextmanager
    def _explained(self, path: Path) -> Iterator[None]:
        """Turn SQLite's errors into a `Failure`. A damaged file is deleted, and raises `Missing`."""
        try:
            yield
        except (sqlite3.DatabaseError, zstandard.ZstdError) as error:
            if _code_of(error) == sqlite3.SQLITE_FULL:
                raise Failure(f"The disk of {self.folder} is full. Free some space.") from None
            if not _shows_damage(error) and path.exists():
                raise Failure(
                    f"The catalog in {self.folder} cannot be used: {error}. It is kept. If that lasts, check "
                    "the disk, or delete the folder to have the catalog built again."
                ) from None
            problem = f"The catalog in {self.folder} is unusable ({error})"
            with contextlib.suppress(FileNotFoundError):  # Another process has replaced it.
                path.unlink()
                if isinstance(error, _Outdated):
                    log.info("The catalog is built again, because %s.", error)
                else:
                    log.warning("%s, so it is built again.", problem)
            raise Missing(f"{problem}.") from None


def check_sqlite() -> None:
    """Raise `Failure` unless Python's SQLite is new enough for the catalog, and has its extensions."""
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        lacking = [name for name, statement in _EXTENSIONS.items() if not _can_run(database, statement)]
    if lacking or sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        without = f" without {' and '.join(lacking)}" if lacking else ""
        raise Failure(
            f"The catalog needs SQLite {'.'.join(map(str, _OLDEST_SQLITE))} or later with "
            f"{' and '.join(_EXTENSIONS)}, and this Python has {sqlite3.sqlite_version}{without}. "
            "Install metacan-stream with another Python, such as one from `uv python install` or conda."
        )


def read_state(database: sqlite3.Connection) -> State:
    """Read the catalog's `State`."""
    try:
        [[json]] = database.execute("SELECT json FROM state")
        return msgspec.json.decode(json, type=State)
    except (ValueError, TypeError):
        raise CatalogDamaged("its state cannot be read") from None


def write_state(database: sqlite3.Connection, state: State) -> None:
    """Store the catalog's `State`, as part of the open transaction."""
    database.execute("UPDATE state SET json = ?", [msgspec.json.encode(state)])


def _can_run(database: sqlite3.Connection, statement: str) -> bool:
    try:
        database.execute(statement)
    except sqlite3.OperationalError:
        return False
    return True


def _code_of(error: Exception) -> int:
    """SQLite's primary result code, or 0 for an error that did not come from SQLite."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _shows_damage(error: Exception) -> bool:
    """Whether the file is at fault. Building it again would not cure any other error."""
    return (
        isinstance(error, CatalogDamaged | zstandard.ZstdError)
        or _code_of(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
        or str(error).startswith("Could not decode to UTF-8")  # Python's own error, which has no code.
    )


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    uri = f"{path.absolute().as_uri()}?mode={mode}"
    return sqlite3.connect(uri, _BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True)


def _prepare(database: sqlite3.Connection) -> None:
    [[found]] = database.execute("PRAGMA user_version")
    if 0 < found < FORMAT:
        raise _Outdated("an earlier release wrote it")
    if found != FORMAT:
        raise CatalogDamaged(f"it is in format {found}")
    if missing := _TABLES - {name for (name,) in database.execute("SELECT name FROM sqlite_master")}:
        raise CatalogDamaged(f"it has no table {min(missing)}")
    if database.execute("SELECT 1 FROM state WHERE filters != ?", [_FILTER_NAMES]).fetchall():
        raise _Outdated("a release with other filters wrote it")
    database.executescript(_SETTINGS)


def _last_written(folder: Path) -> float:
    with contextlib.suppress(FileNotFoundError):
        return max((path.stat().st_mtime for path in folder.glob("*-wal")), default=0)
    return 0
