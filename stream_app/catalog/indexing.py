"""Applying routed messages to the catalog, in whatever order the topics deliver them.

A work that moves has a record on one topic and a tombstone on another, both with the same revision number.
If the tombstone is read first, the work stays where it was until the record is read. So a work is never
listed twice, and never missing.
"""

import json
import sqlite3
from collections import Counter
from collections.abc import Mapping, Sequence
from enum import StrEnum
from itertools import chain
from typing import Final

import msgspec
import numpy as np
import zstandard

from stream_app.accuracy.sample import SampledWork, Stored, read_message
from stream_app.catalog.additions import ADDITIONS, Additions
from stream_app.catalog.columns import FROM_ROUTES, MINIMUMS, NUMBERS, PLACE, Cells, ColumnWriter, cells_of
from stream_app.catalog.store import State, write_state
from stream_app.catalog.terms import TermNumbers
from stream_app.messages import KafkaRecord
from stream_app.records.names import canonical_id
from stream_app.records.words import words_of
from stream_app.routing.changes import WITHDRAWN
from stream_app.routing.routed import Departure, RoutedWork, read_arrival, read_departure
from stream_app.topology import ABSTRACTS, REVIEWED, SAMPLES
from stream_app.triage.filters import FILTERS, Origin
from stream_app.triage.likelihood import SCORES, axis_scores, head_scores

_CACHE_KIB: Final = 64_000  # For the index of ids, whose pages are written in no order.
_DICTIONARY_BYTES: Final = 2**14
_PARTITION_BITS: Final = 11
_OFFSET_BITS: Final = 40
_REVISIONS: Final = range(2**63)


class Presence(StrEnum):
    """What the newest message about a work says of it."""

    LISTED = "listed"
    MOVING = "moving"  # It is still listed, on the route that it has left.
    WITHDRAWN = "withdrawn"
    GONE = "gone"  # To a topic that this catalog does not follow.


class _WorkRow(msgspec.Struct, gc=False):
    """A row of `works`."""

    slot: int
    id: str
    source: str = ""
    revision: int = 0
    presence: str = Presence.GONE
    words: str = ""


_Version = tuple[RoutedWork, int]  # With its `PLACE`.


class Indexer:
    """Writes to a catalog. Nothing shows to its readers until `commit`."""

    def __init__(self, database: sqlite3.Connection, sources: Mapping[str, str]) -> None:
        """`sources` maps each followed topic to its role: a route, a lane or one of `ADDITIONS`."""
        self._database = database
        self._sources = sources
        database.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
        self._ranks = {topic: rank for rank, topic in enumerate(sources)}
        self._columns = ColumnWriter(database, *FROM_ROUTES, *NUMBERS, *SCORES, PLACE)
        self._additions = Additions(database)
        self._terms = {name: TermNumbers(database, name) for name in FROM_ROUTES if name not in MINIMUMS}
        self._foreign = Counter[str]()
        self._compressor: zstandard.ZstdCompressor | None = None

    def apply(self, messages: Sequence[KafkaRecord]) -> None:
        """Apply messages. Those of one partition must come in their order."""
        self._begin()
        self._apply_routed([each for each in messages if self._sources[each.topic] not in ADDITIONS])
        for role in (REVIEWED, ABSTRACTS):
            keyed = ((_id_in_key(each), each) for each in messages if self._sources[each.topic] == role)
            if latest := {work_id: each for work_id, each in keyed if work_id}:
                rows = self._rows_of([*latest])
                self._store([*rows.values()], {})
                self._additions.store(role, {rows[work_id].slot: each for work_id, each in latest.items()})
        if drawn := [read_message(each.value) for each in messages if self._sources[each.topic] == SAMPLES]:
            self._apply_samples(drawn)

    def _apply_samples(self, messages: Sequence[Stored | None]) -> None:
        works = [each for each in messages if isinstance(each, SampledWork)]
        rows = self._rows_of([work.id for work in works])
        self._store([*rows.values()], {})
        self._additions.store_draws([(rows[work.id].slot, work.draw) for work in works], messages)

    def _apply_routed(self, messages: Sequence[KafkaRecord]) -> None:
        events = [(message, event) for message in messages if (event := self._decode(message))]
        rows = self._rows_of([event.id for _, event in events])
        changed: dict[str, _Version | None] = {}
        for message, event in events:
            row = rows[event.id]
            source = self._sources[message.topic]
            revision = _revision_of(event)
            is_record = isinstance(event, RoutedWork)
            # Within a topic the later message is the newer. Between topics the higher revision is, and of
            # a move's two messages the record wins.
            is_newer = revision > row.revision or (revision == row.revision and is_record)
            if source != row.source and not is_newer:
                continue
            row.source = source
            row.revision = revision or row.revision
            if isinstance(event, RoutedWork):
                row.presence = Presence.LISTED
                changed[row.id] = (event, self._place_of(message))
            elif event.moved_to in self._sources.values():
                row.presence = Presence.MOVING
            else:
                row.presence = Presence.WITHDRAWN if event.moved_to == WITHDRAWN else Presence.GONE
                changed[row.id] = None
        self._store(sorted(rows.values(), key=lambda row: row.slot), changed)

    def moves(self) -> set[tuple[str, int]]:
        """List the id and the revision of each work that has left one route, and not yet come to another."""
        return set(self._database.execute("SELECT id, revision FROM works WHERE presence = 'moving'"))

    def give_up_on(self, moves: set[tuple[str, int]]) -> None:
        """Drop the works that have still not finished these moves: the new route has lost their record."""
        self._begin()
        rows = self._rows_of([work_id for work_id, _ in moves & self.moves()])
        for row in rows.values():
            row.presence = Presence.GONE
        self._store([*rows.values()], dict.fromkeys(rows))

    def forget_abstracts(self) -> None:
        """Drop every fetched abstract, so that their topic can be read again from its start."""
        self._begin()
        self._database.execute("DELETE FROM abstracts")

    def commit(self, state: State) -> None:
        """Commit what was applied, together with the state that it brings the catalog to."""
        self._begin()
        self._columns.flush()
        self._additions.flush()
        for topic, source in state.sources.items():
            source.foreign += self._foreign.pop(topic, 0)
        query = "SELECT 1 FROM works WHERE presence = 'moving' LIMIT 1"
        state.has_moves = bool(self._database.execute(query).fetchall())
        write_state(self._database, state)
        self._database.commit()

    def _begin(self) -> None:
        if not self._database.in_transaction:
            self._database.execute("BEGIN IMMEDIATE")

    def _decode(self, message: KafkaRecord) -> RoutedWork | Departure | None:
        key = _id_in_key(message)
        event: RoutedWork | Departure | None = None
        if message.value:
            event = read_arrival(message)
        elif key:  # An operator's own tombstone has no revision.
            event = read_departure(message.message()) or Departure(key, 0, "")
        if event and event.id == key and _revision_of(event) in _REVISIONS:
            return event
        self._foreign[message.topic] += 1
        return None

    def _place_of(self, message: KafkaRecord) -> int:
        partition = self._ranks[message.topic] << _PARTITION_BITS | message.partition
        return partition << _OFFSET_BITS | message.offset

    def _rows_of(self, ids: list[str]) -> dict[str, _WorkRow]:
        """Read the rows of these works, and give a slot to each that is new."""
        query = "SELECT * FROM works WHERE id IN (SELECT value FROM json_each(?))"
        rows = {found[1]: _WorkRow(*found) for found in self._database.execute(query, [json.dumps(ids)])}
        [[free]] = self._database.execute("SELECT ifnull(max(slot) + 1, 0) FROM works")
        new = [work_id for work_id in dict.fromkeys(ids) if work_id not in rows]
        return rows | {work_id: _WorkRow(slot, work_id) for slot, work_id in enumerate(new, free)}

    def _store(self, rows: list[_WorkRow], changed: Mapping[str, _Version | None]) -> None:
        write = self._database.executemany
        versions = {}
        old_titles = []
        new_titles = []
        dropped = []
        for row in rows:
            if row.id not in changed:
                continue
            if version := changed[row.id]:
                versions[row.slot] = version
            else:
                dropped.append(row.slot)
            words = " ".join(words_of(version[0].fields.title)) if version else ""
            if words != row.words:
                old_titles += [(row.slot, row.words)] if row.words else []
                new_titles += [(row.slot, words)] if words else []
                row.words = words
        write(
            "INSERT INTO works VALUES (?1, ?2, ?3, ?4, ?5, ?6) "
            "ON CONFLICT (slot) DO UPDATE SET source = ?3, revision = ?4, presence = ?5, words = ?6",
            map(msgspec.structs.astuple, rows),
        )
        write("INSERT INTO titles (titles, rowid, words) VALUES ('delete', ?, ?)", old_titles)
        write("INSERT INTO titles (rowid, words) VALUES (?, ?)", new_titles)
        write("DELETE FROM records WHERE slot = ?", zip(dropped))
        works = [work for work, _ in versions.values()]
        compress = self._compressor_for(works).compress
        write(
            "REPLACE INTO records VALUES (?, ?, ?, ?, ?, ?)",
            [
                (slot, work.since, work.harvest, work.change, work.titles, compress(work.value))
                for slot, work in zip(versions, works, strict=True)
            ],
        )
        self._columns.replace([*versions, *dropped], self._cells_of(versions))
        self._additions.note_changed([*versions, *dropped])

    def _cells_of(self, versions: Mapping[int, _Version]) -> dict[str, Cells]:
        slots = np.array([*versions], np.intp)
        works = [work for work, _ in versions.values()]
        fields = [work.fields for work in works]
        triages = [work.fields.triage for work in works]
        cells = {PLACE: cells_of(PLACE, slots, [place for _, place in versions.values()])}
        for name in FROM_ROUTES:
            if FILTERS[name].origin is Origin.RECORD:
                by_work = list(map(FILTERS[name].read, fields, triages))  # Just as a lane reads them.
            else:
                by_work = [() if (value := getattr(work, name)) is None else (value,) for work in works]
            values = chain.from_iterable(by_work)
            stored = list(values if name in MINIMUMS else map(self._terms[name].__getitem__, values))
            cells[name] = cells_of(name, slots.repeat(list(map(len, by_work))), stored)
        for name, read in NUMBERS.items():
            figures = np.array(list(map(read, works)), float)
            cells[name] = cells_of(name, slots, figures).compress(~np.isnan(figures))
        predictions = [(each.prediction, each.triage) for each in fields if each.prediction]
        scores = (head_scores(*each) + axis_scores(*each) for each in predictions)
        by_question = np.fromiter(chain.from_iterable(scores), float).reshape(-1, len(SCORES)).T
        predicted = slots.compress([each.prediction is not None for each in fields])
        for name, figures in zip(SCORES, by_question, strict=True):
            cells[name] = cells_of(name, predicted, figures)
        return cells

    def _compressor_for(self, works: Sequence[RoutedWork]) -> zstandard.ZstdCompressor:
        """Return a compressor whose dictionary is the first records with a prediction. It halves the size."""
        if self._compressor is None:
            sample = b"".join(work.value for work in works if work.fields.prediction)[:_DICTIONARY_BYTES]
            self._database.execute("UPDATE state SET dictionary = ? WHERE NOT length(dictionary)", [sample])
            dictionary = read_dictionary(self._database)
            if dictionary is None:
                return zstandard.ZstdCompressor(1, write_checksum=True)
            dictionary.precompute_compress(level=1)
            self._compressor = zstandard.ZstdCompressor(1, dictionary, write_checksum=True)
        return self._compressor


def _id_in_key(message: KafkaRecord) -> str | None:
    key = (message.key or b"").decode(errors="replace")
    return key if canonical_id(key) == key else None


def _revision_of(event: RoutedWork | Departure) -> int:
    return event.fields.triage.revision if isinstance(event, RoutedWork) else event.revision


def read_dictionary(database: sqlite3.Connection) -> zstandard.ZstdCompressionDict | None:
    """Read the records' zstd dictionary. It also decompresses those that were stored before it existed."""
    [[sample]] = database.execute("SELECT dictionary FROM state")
    return zstandard.ZstdCompressionDict(sample, zstandard.DICT_TYPE_RAWCONTENT) if sample else None
