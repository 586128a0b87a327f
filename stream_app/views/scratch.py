"""A table on disk, for sorting more rows than memory should hold."""

import contextlib
import sqlite3
from collections.abc import Iterator
from typing import Any, Final

from stream_app.errors import Failure

_BATCH: Final = 200


class Scratch:
    """Its one table is `pairs (key, value)`."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._unwritten: list[tuple[bytes, bytes | int]] = []
        database.execute("PRAGMA temp_store = FILE")
        database.execute("CREATE TABLE pairs (key, value)")

    def add(self, key: bytes, value: bytes | int) -> None:
        self._unwritten.append((key, value))
        if len(self._unwritten) == _BATCH:
            self._write()

    def column(self, query: str) -> Iterator[Any]:
        self._write()
        return (value for (value,) in self._database.execute(query))

    def _write(self) -> None:
        self._database.executemany("INSERT INTO pairs VALUES (?, ?)", self._unwritten)
        self._unwritten.clear()


@contextlib.contextmanager
def scratch() -> Iterator[Scratch]:
    """A nameless SQLite database spills to disk beyond 2 MB, and leaves no file even if we are killed."""
    try:
        with contextlib.closing(sqlite3.connect("")) as database:
            yield Scratch(database)
    except sqlite3.OperationalError as error:
        raise Failure(f"Cannot keep a temporary file: {error}. Set TMPDIR to a folder with room.") from None
