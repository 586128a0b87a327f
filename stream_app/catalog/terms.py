"""The dictionary encoding of the filters' columns: each value, or term, is stored once under a number.

Every spelling of a name is a term of its own. Spellings that a filter takes for equal have the same key.
"""

import json
import sqlite3
from collections.abc import Hashable, Iterable
from typing import Any, Final

from stream_app.catalog.store import CatalogDamaged
from stream_app.triage.filters import FILTERS

_MOST_CACHED: Final = 200_000


class TermNumbers(dict[Hashable, int]):
    """The numbers of one filter's terms. Asking for a new term stores it."""

    def __init__(self, database: sqlite3.Connection, name: str) -> None:
        self._database = database
        self._name = name
        self._key = FILTERS[name].kind.key

    def __missing__(self, value: Hashable) -> int:
        key = json.dumps(self._key(value) if self._key else value)
        spelling = str(value)
        query = "SELECT spelling, number FROM terms WHERE filter = ? AND key = ?"
        known: dict[str, int] = dict(self._database.execute(query, (self._name, key)))
        if spelling not in known:
            inserted = self._database.execute(
                "INSERT INTO terms VALUES (NULL, ?, ?, ?, ?)",
                (self._name, key, spelling, min(known.values(), default=None)),
            )
            assert inserted.lastrowid
            known[spelling] = inserted.lastrowid
        if len(self) == _MOST_CACHED:
            self.clear()
        self[value] = known[spelling]
        return known[spelling]


def numbers_of(database: sqlite3.Connection, name: str, keys: Iterable[Hashable]) -> list[int]:
    """Find the terms of a filter that have these keys."""
    query = "SELECT number FROM terms WHERE filter = ? AND key = ?"
    return [number for key in keys for (number,) in database.execute(query, (name, json.dumps(key)))]


def keys_of(database: sqlite3.Connection, name: str) -> dict[int, Any]:
    """Read the key of each term of a filter that has few."""
    rows = database.execute("SELECT number, key FROM terms WHERE filter = ?", [name])
    try:
        return {number: json.loads(key) for number, key in rows}
    except (ValueError, TypeError):
        raise CatalogDamaged("a term cannot be read") from None


def check(database: sqlite3.Connection) -> None:
    """Raise `CatalogDamaged` if the terms differ from their index. This can take 0.1 s or more."""
    if database.execute("PRAGMA integrity_check(terms)").fetchall() != [("ok",)]:
        raise CatalogDamaged("its terms differ from their index")


def spellings_of(database: sqlite3.Connection, numbers: list[int]) -> dict[int, str]:
    """Read how these terms are spelled."""
    query = "SELECT number, spelling FROM terms WHERE number IN (SELECT value FROM json_each(?))"
    return dict(database.execute(query, [json.dumps(numbers)]))


def first_spellings(database: sqlite3.Connection, name: str) -> dict[int, int]:
    """For each term that is another spelling of an earlier one, give the number of the first."""
    query = (
        "SELECT number, first_spelling FROM terms INDEXED BY other_spellings "
        "WHERE filter = ? AND first_spelling"
    )
    return dict(database.execute(query, [name]))
