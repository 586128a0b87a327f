"""What the catalog needs of SQLite, and of its own file."""

import sqlite3

import pytest

from stream_app.catalog import store
from stream_app.catalog.store import CatalogFolder, State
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


async def test_a_catalog_that_was_built_for_other_filters_is_discarded(tmp_path, monkeypatch):
    folder = CatalogFolder(tmp_path)
    folder.start_anew(State({}, 0))
    async with folder.opened() as database:
        assert store.read_state(database) == State({}, 0)
    monkeypatch.setattr(store, "_FILTER_NAMES", f"{store._FILTER_NAMES} new")
    with pytest.raises(store.Missing, match="other filters"):
        async with folder.opened():
            pass
    assert not [*tmp_path.glob("*.sqlite")]
