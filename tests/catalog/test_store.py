"""What the catalog needs of SQLite."""

import sqlite3

import pytest

from stream_app.catalog import store
from stream_app.errors import Failure


def test_an_old_sqlite_or_a_missing_extension_is_named(monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 33, 0))
    store.check_sqlite()
    with monkeypatch.context() as patch:
        patch.setitem(store._EXTENSIONS, "FTS5", "CREATE VIRTUAL TABLE probe USING absent")
        with pytest.raises(Failure, match=r"this Python has [\d.]+ without FTS5\. Install"):
            store.check_sqlite()
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 32, 3))
    with pytest.raises(Failure, match=r"needs SQLite 3\.33 or later with FTS5 and JSON"):
        store.check_sqlite()
