"""What the catalog adds to a work from other topics: its resolution, an abstract, and its samples."""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from typing import Final

import numpy as np

from stream_app.accuracy.sample import Design
from stream_app.catalog.columns import ADDED, Cells, ColumnWriter, cells_of
from stream_app.catalog.terms import TermNumbers
from stream_app.records.abstracts import read_abstract
from stream_app.records.vocabulary import ReviewStatus
from stream_app.topology import ABSTRACTS, REVIEWED, SAMPLES
from stream_app.verdicts.resolution import read_resolution

ADDITIONS: Final = (REVIEWED, ABSTRACTS, SAMPLES)
"""The roles of those topics. A reader who has no right to them gets a catalog without them."""

# For each of the `ADDED` columns, the query for the slots and values of the works that are on a route.
_VALUES: Final = {
    "status": f"SELECT slot, ifnull(status, '{ReviewStatus.UNREVIEWED}') "
    "FROM records LEFT JOIN resolutions USING (slot)",
    "sample": "SELECT slot, name FROM drawn CROSS JOIN samples USING (draw) CROSS JOIN records USING (slot)",
}


class Additions:
    """Writes the tables of the additions, and keeps the `ADDED` columns in step with them."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._columns = ColumnWriter(database, *ADDED)
        self._terms = {name: TermNumbers(database, name) for name in ADDED}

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
            answers = ((slot, read_abstract(value)) for slot, value in values.items())
            texts = [(slot, each.abstract or "") for slot, each in answers if each and each.is_conclusive]
            write("INSERT INTO abstracts VALUES (?, ?)", texts)

    def store_draws(self, drawn: Sequence[tuple[int, str]], designs: Sequence[Design]) -> None:
        """Store the drawn works, and then the samples that are complete. The first of a name is kept."""
        self._database.executemany("INSERT OR IGNORE INTO drawn VALUES (?, ?)", drawn)
        for design in designs:
            rows = self._database.execute("SELECT slot FROM drawn WHERE draw = ?", [design.draw])
            slots = [slot for (slot,) in rows]
            if len(slots) == design.size:
                self._database.execute(
                    "INSERT OR IGNORE INTO samples VALUES (?, ?)", (design.name, design.draw)
                )
                self.note_changed(slots)

    def note_changed(self, slots: list[int]) -> None:
        """Recompute the `ADDED` cells of these works."""
        self._columns.replace(slots, {name: self._cells_of(name, slots) for name in ADDED})

    def flush(self) -> None:
        """Write the changes to the columns."""
        self._columns.flush()

    def _cells_of(self, name: str, slots: list[int]) -> Cells:
        query = f"{_VALUES[name]} WHERE slot IN (SELECT value FROM json_each(?))"
        rows = self._database.execute(query, [json.dumps(slots)]).fetchall()
        numbers = self._terms[name]
        return cells_of(name, np.array([slot for slot, _ in rows], np.intp), [numbers[v] for _, v in rows])
