"""A temporary database, for sorting or joining more rows than memory should hold."""

import contextlib
import sqlite3
from collections.abc import Iterator

from stream_app.errors import Failure


@contextlib.contextmanager
def scratch_database() -> Iterator[sqlite3.Connection]:
    """Open a database that spills to disk beyond 2 MB, and leaves no file even if the process is killed."""
    try:
        with contextlib.closing(sqlite3.connect("")) as database:
            database.execute("PRAGMA temp_store = FILE")
            yield database
    except sqlite3.OperationalError as error:
        raise Failure(f"Cannot keep a temporary file: {error}. Set TMPDIR to a folder with room.") from None
