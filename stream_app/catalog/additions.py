"""What the catalog adds to a work from other topics than its route: its resolution, and an abstract."""

import json
import sqlite3
from collections.abc import Mapping
from typing import Final

import numpy as np

from stream_app.abstracts.message import read_abstract
from stream_app.catalog.columns import STATUS, ColumnWriter, cells_of
from stream_app.catalog.terms import TermNumbers
from stream_app.records.vocabulary import ReviewStatus
from stream_app.review.resolution import read_resolution
from stream_app.topology import ABSTRACTS, REVIEWED

ADDITIONS: Final = (REVIEWED, ABSTRACTS)
"""The roles of those topics. A reader who has no right to them gets a catalog without them."""


class Additions:
    """Writes the tables of the additions, and keeps the column of the review status in step with them."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database, self._terms = database, TermNumbers(database, STATUS)
        self._column = ColumnWriter(database, STATUS)

    def store(self, role: str, values: Mapping[int, bytes | None]) -> None:
        """Store the latest message of each slot. A value that is not ours counts as a tombstone."""
        write = self._database.executemany
        if role == REVIEWED:
            write("DELETE FROM resolutions WHERE slot = ?", zip(values))
            found = ((slot, read_resolution(value), value) for slot, value in values.items())
            rows = [(slot, each.status, value) for slot, each, value in found if each]
            write("INSERT INTO resolutions VALUES (?, ?, ?)", rows)
            self.note_changed([*values])
        else:
            write("DELETE FROM abstracts WHERE slot = ?", zip(values))
            texts = [
                (s, each.abstract or "") for s, value in values.items() if (each := read_abstract(value))
            ]
            write("INSERT INTO abstracts VALUES (?, ?)", texts)

    def note_changed(self, slots: list[int]) -> None:
        """Read these works' statuses again. Only a work that is on a route has a cell."""
        query = (
            "SELECT slot, ifnull(status, ?) FROM records LEFT JOIN resolutions USING (slot) "
            "WHERE slot IN (SELECT value FROM json_each(?))"
        )
        statuses = dict(self._database.execute(query, (ReviewStatus.UNREVIEWED, json.dumps(slots))))
        cells = cells_of(STATUS, np.array([*statuses], np.intp), [self._terms[s] for s in statuses.values()])
        self._column.replace(slots, {STATUS: cells})

    def flush(self) -> None:
        """Write the changes to the column."""
        self._column.flush()
