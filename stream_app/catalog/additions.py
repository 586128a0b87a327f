"""What the catalog adds to a work from other topics: its resolution, an abstract, and its samples."""

import json
import sqlite3
from collections.abc import Hashable, Mapping, Sequence
from typing import Final

import msgspec
import numpy as np

from stream_app.accuracy.sample import Closing, Design, Extension, Stored
from stream_app.catalog.columns import ADDED, Cells, ColumnWriter, cells_of
from stream_app.catalog.store import CatalogDamaged
from stream_app.catalog.terms import TermNumbers
from stream_app.messages import KafkaRecord
from stream_app.records.abstracts import read_abstract
from stream_app.topology import ABSTRACTS, REVIEWED, SAMPLES
from stream_app.verdicts.judgements import NO_JUDGEMENT, Judgement, read_judgement

ADDITIONS: Final = (REVIEWED, ABSTRACTS, SAMPLES)
"""The roles of those topics. A reader who has no right to them gets a catalog without them."""

_JUDGEMENTS: Final = "SELECT slot, titles, judgement FROM records LEFT JOIN resolutions USING (slot)"
_SAMPLES: Final = (
    "SELECT slot, name FROM drawn CROSS JOIN samples USING (draw) CROSS JOIN records USING (slot)"
)
_SEAL: Final = "UPDATE samples SET is_extensible = 0 WHERE draw = ?"
_decode_judgement: Final = msgspec.json.Decoder(Judgement).decode

_Values = list[tuple[int, Hashable]]  # Each with its work's slot.


def stored_judgement(stored: bytes | None) -> Judgement:
    """Decode the judgement in a row of `resolutions`, or the lack of one. Raises `CatalogDamaged`."""
    try:
        return _decode_judgement(stored) if stored else NO_JUDGEMENT
    except (ValueError, TypeError):
        raise CatalogDamaged("a resolution cannot be read") from None


class Additions:
    """Writes the tables of the additions, and keeps the `ADDED` columns in step with them."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._columns = ColumnWriter(database, *ADDED)
        self._terms = {name: TermNumbers(database, name) for name in ADDED}

    def store(self, role: str, messages: Mapping[int, KafkaRecord]) -> None:
        """Store the latest message of each slot. A value that is not ours counts as a tombstone."""
        write = self._database.executemany
        if role == REVIEWED:
            write("DELETE FROM resolutions WHERE slot = ?", zip(messages))
            found = ((slot, read_judgement(message), message.value) for slot, message in messages.items())
            rows = [(slot, msgspec.json.encode(each), value) for slot, each, value in found if each]
            write("INSERT INTO resolutions VALUES (?, ?, ?)", rows)
            self.note_changed([*messages])
        else:
            write("DELETE FROM abstracts WHERE slot = ?", zip(messages))
            answers = ((slot, read_abstract(message.value)) for slot, message in messages.items())
            texts = [(slot, each.abstract or "") for slot, each in answers if each and each.is_conclusive]
            write("INSERT INTO abstracts VALUES (?, ?)", texts)

    def store_draws(self, drawn: Sequence[tuple[int, str]], messages: Sequence[Stored | None]) -> None:
        """Store the drawn works, and then the draws that these messages complete, as `SampleReader` does."""
        execute = self._database.execute
        self._database.executemany("INSERT OR IGNORE INTO drawn VALUES (?, ?)", drawn)
        for message in messages:
            if isinstance(message, Closing):
                execute(_SEAL, [message.draw])
            elif isinstance(message, Design | Extension):
                slots = [slot for (slot,) in execute("SELECT slot FROM drawn WHERE draw = ?", [message.draw])]
                held = dict(execute("SELECT draw, is_extensible FROM samples WHERE name = ?", [message.name]))
                is_next = held.get(message.after) if isinstance(message, Extension) else not held
                if is_next and len(slots) == message.size:
                    self._database.executemany(_SEAL, zip(held))
                    execute("INSERT OR IGNORE INTO samples VALUES (?, ?, 1)", (message.name, message.draw))
                    self.note_changed(slots)

    def note_changed(self, slots: list[int]) -> None:
        """Recompute the `ADDED` cells of these works."""
        values: dict[str, _Values] = {name: [] for name in ADDED}
        values["sample"] += self._rows(_SAMPLES, slots)
        for slot, titles, stored in self._rows(_JUDGEMENTS, slots):
            judgement = stored_judgement(stored)
            values["status"].append((slot, judgement.status))
            if stored:
                values["answer"] += [(slot, answer) for answer in judgement.answers]
                values["retitled"].append((slot, judgement.is_retitled(titles)))
        self._columns.replace(slots, {name: self._cells_of(name, values[name]) for name in ADDED})

    def flush(self) -> None:
        """Write the changes to the columns."""
        self._columns.flush()

    def _rows(self, query: str, slots: list[int]) -> sqlite3.Cursor:
        return self._database.execute(
            f"{query} WHERE slot IN (SELECT value FROM json_each(?))", [json.dumps(slots)]
        )

    def _cells_of(self, name: str, rows: _Values) -> Cells:
        numbers = self._terms[name]
        return cells_of(name, np.array([slot for slot, _ in rows], np.intp), [numbers[v] for _, v in rows])
