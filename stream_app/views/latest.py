"""Where each key was last seen, in memory that does not grow with the number of keys."""

import contextlib
import sqlite3
from collections.abc import Iterator
from typing import Final

from stream_app.errors import Failure

_BATCH: Final = 2000


class LatestPlaces:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._unwritten: list[tuple[bytes, int]] = []
        database.execute("CREATE TABLE seen (key BLOB, place INTEGER)")

    def note(self, key: bytes, place: int) -> None:
        self._unwritten.append((key, place))
        if len(self._unwritten) == _BATCH:
            self._write()

    def ascending(self) -> Iterator[int]:
        """The highest place of each key."""
        self._write()
        rows = self._database.execute("SELECT max(place) FROM seen GROUP BY key ORDER BY 1")
        return (place for (place,) in rows)

    def _write(self) -> None:
        self._database.executemany("INSERT INTO seen VALUES (?, ?)", self._unwritten)
        self._unwritten.clear()


@contextlib.contextmanager
def latest_places() -> Iterator[LatestPlaces]:
    """A nameless SQLite database spills to disk beyond 2 MB, and leaves no file even if we are killed."""
    try:
        with contextlib.closing(sqlite3.connect("")) as database:
            database.execute("PRAGMA temp_store = FILE")
            yield LatestPlaces(database)
    except sqlite3.OperationalError as error:
        raise Failure(f"Cannot keep a temporary index: {error}. Set TMPDIR to a folder with room.") from None
