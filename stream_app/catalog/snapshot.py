"""Querying the catalog: which works pass some filters, in what order they come, and their records.

A filter keeps the same works here as `triage.filters` does one by one. A user's text reaches SQLite only as
a parameter.
"""

import contextlib
import functools
import hashlib
import json
import math
import sqlite3
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, Final

import numpy as np
import zstandard
from numpy.typing import NDArray

from stream_app.accuracy.sample import NoSuchSample
from stream_app.catalog import terms
from stream_app.catalog.additions import stored_judgement
from stream_app.catalog.columns import MINIMUMS, PLACE, Cells, Mask, Slots, doi_hash, read_column
from stream_app.catalog.indexing import Presence, read_dictionary
from stream_app.catalog.store import CatalogDamaged, read_state
from stream_app.errors import Denied, Failure
from stream_app.records.references import Doi, Reference, doi_key
from stream_app.records.text import plain_text
from stream_app.routing.routed import RoutedWork, read_routed
from stream_app.topology import REVIEWED, SAMPLES
from stream_app.triage.filters import FILTERS, FROM_VERDICTS, Filters, Wanted, kinds
from stream_app.triage.likelihood import SCORE_SORTS

# The column behind each way to sort. Ties always go by the number in the id.
SORTS: Final[Mapping[str, str | None]] = {
    "priority": "min_priority",
    "year": "published",
    "citations": "citations",
    "since": "since",
    "id": None,
    **{name: name for name in SCORE_SORTS},
}
_ADDITIONS: Final = "since, harvest, change, titles, judgement, message, abstract"
_JOINS: Final = "LEFT JOIN resolutions USING (slot) LEFT JOIN abstracts USING (slot)"
_STEPS_PER_CHECK: Final = 100_000
_ROWS_AT_ONCE: Final = 200

# A column, 1 to ascend or -1 to descend, and what a missing value counts as.
_SortKey = tuple[str, int, float]


class TooSlow(Failure):
    """A query was stopped at its time limit."""


class Snapshot:
    """The catalog as it was at one moment, however long it is read."""

    def __init__(self, database: sqlite3.Connection, denied: Mapping[str, Denied] | None = None) -> None:
        """`denied` has the error for each of the `ADDITIONS` that this process has no right to read."""
        self.denied = denied or {}
        database.execute("BEGIN")
        self.database = database
        self.state = read_state(database)
        [[self.size]] = database.execute("SELECT ifnull(max(slot) + 1, 0) FROM works")
        self._decompress = zstandard.ZstdDecompressor(read_dictionary(database)).decompress
        self._deadline = math.inf
        self._terms_are_sound = False
        database.set_progress_handler(lambda: time.monotonic() > self._deadline, _STEPS_PER_CHECK)

    @contextlib.contextmanager
    def time_limit(self, seconds: float) -> Iterator[None]:
        """Raise `TooSlow` if the block's queries take longer than this."""
        self._deadline = time.monotonic() + seconds
        try:
            yield
        except (sqlite3.OperationalError, TimeoutError):
            if time.monotonic() <= self._deadline:
                raise
            advice = "Try fewer filters or words."
            raise TooSlow(f"The query was stopped at its limit of {seconds:g} s. {advice}") from None
        finally:
            self._deadline = math.inf

    def column(self, name: str) -> Cells:
        """Read a whole column."""
        self._check_deadline()
        self.check_right_to(name)
        return read_column(self.database, name)

    def check_right_to(self, name: str) -> None:
        """Raise `Denied` for a column whose topic could not be followed."""
        if name in FROM_VERDICTS and REVIEWED in self.denied:
            raise Denied(f"The review status is unknown. {self.denied[REVIEWED]}")
        if name == "sample" and SAMPLES in self.denied:
            raise Denied(f"The samples are unknown. {self.denied[SAMPLES]}")

    def by_slot(self, name: str, missing: float) -> NDArray[np.float64]:
        """Read a column of numbers into an array that is indexed by slot. Slots with none get `missing`."""
        cells = self.column(name)
        values = np.full(self.size, missing, float)
        values[cells["slot"]] = cells["value"]
        return values

    def passing(self, filters: Filters) -> Mask:
        """Find the works that pass every filter."""
        masks = [self.having(name, keys) for name, keys in filters.wanted.items()]
        return functools.reduce(np.logical_and, masks) if masks else self._mask(self.column("route")["slot"])

    def wanted(self, wanted: Wanted) -> Mask:
        """Find the works that pass a command's filters, and that its lists of ids allow."""
        found = self.passing(wanted.filters) & ~self.with_ids(wanted.excluded)
        return found if wanted.included is None else found & self.with_ids(wanted.included)

    def unmatched(self, filters: Filters, among: Mask) -> list[tuple[str, str]]:
        """List each filter and name that none of these works has. It may well be misspelled."""
        found = []
        for name in (name for name in filters.wanted if FILTERS[name].kind.is_free_text):
            cells = self.column(name)
            held = set(np.flatnonzero(np.bincount(cells["value"][among[cells["slot"]]])).tolist())
            for key, spelling in filters.wanted[name].items():
                if spelling and held.isdisjoint(terms.numbers_of(self.database, name, [key])):
                    found.append((name, spelling))
        return found

    def lanes(self) -> list[str]:
        """Name the lanes that have works."""
        names = terms.keys_of(self.database, "lane")
        return [names[int(number)] for number in np.flatnonzero(np.bincount(self.column("lane")["value"]))]

    def having(self, name: str, keys: Collection[Any]) -> Mask:
        """Find the works that match one of these values of a filter. Raises `NoSuchSample`."""
        matches = FILTERS[name].kind.matches
        if matches is kinds.has_words:
            return functools.reduce(np.logical_or, map(self._titles_with, keys))
        cells = self.column(name)
        if name == "sample":
            known = [sample for (sample,) in self.database.execute("SELECT DISTINCT name FROM samples")]
            if unknown := [key for key in keys if key not in known]:
                raise NoSuchSample(unknown[0], known)
        if name in MINIMUMS:
            return self._mask(cells["slot"][cells["value"] >= min(keys)])
        if matches is kinds.equals:
            numbers = terms.numbers_of(self.database, name, keys)
        else:
            held = terms.keys_of(self.database, name)
            wanted = frozenset(keys)
            numbers = [number for number, key in held.items() if matches(wanted, [key])]
        if not numbers and not self._terms_are_sound:  # So that damage cannot pass for "no such work".
            terms.check(self.database)
            self._terms_are_sound = True
        return self._mask(cells["slot"][np.isin(cells["value"], numbers)])

    def answered(self, questions: Collection[str]) -> Mask:
        """Find the works that have an answer to each of these questions, even one that is in conflict."""
        self.check_right_to("answer")
        query = (
            "SELECT slot FROM resolutions, json_each(CAST(message AS TEXT), '$.answers') "
            "WHERE key IN (SELECT value FROM json_each(?)) GROUP BY slot HAVING count(*) = ?"
        )
        rows = self.database.execute(query, [json.dumps([*questions]), len(questions)])
        return self._mask([slot for (slot,) in rows])

    def with_ids(self, references: Collection[Reference]) -> Mask:
        """Find the slots of these ids and DOIs. The work of an id may be on no route."""
        query = "SELECT slot FROM works WHERE id IN (SELECT value FROM json_each(?))"
        ids = json.dumps([*self.ids_of(references)])
        return self._mask([slot for (slot,) in self.database.execute(query, [ids])])

    def ids_of(self, references: Collection[Reference]) -> set[str]:
        """Replace each DOI with the ids of the works that have it now."""
        by_doi = self.ids_by_doi([each for each in references if isinstance(each, Doi)])
        return {each for each in references if isinstance(each, str)}.union(*by_doi.values())

    def ids_by_doi(self, dois: Collection[Doi]) -> dict[Doi, list[str]]:
        """List the ids of the works that have each of these DOIs."""
        held: dict[str, list[str]] = {}
        if dois:
            for work in self.works(np.flatnonzero(self.with_dois(each for doi in dois for each in doi))):
                held.setdefault(doi_key(work.fields.doi), []).append(work.id)
        return {doi: next(filter(None, map(held.get, doi)), []) for doi in dois}

    def unknown(self, references: Collection[Reference]) -> list[str]:
        """List the ids that no work ever had, and then the DOIs that none has now."""
        query = "SELECT value FROM json_each(?) WHERE value NOT IN (SELECT id FROM works) ORDER BY value"
        ids = json.dumps([each for each in references if isinstance(each, str)])
        by_doi = self.ids_by_doi([each for each in references if isinstance(each, Doi)])
        dois = sorted(doi[0] for doi, works in by_doi.items() if not works)
        return [*(work_id for (work_id,) in self.database.execute(query, [ids])), *dois]

    def slots_of(self, work_id: str) -> Slots:
        """Find one work's slot, if it is on a route."""
        query = "SELECT slot FROM works JOIN records USING (slot) WHERE id = ?"
        return np.array([slot for (slot,) in self.database.execute(query, [work_id])], np.intp)

    def with_dois(self, dois: Iterable[str]) -> Mask:
        """Find the works whose DOI has the same hash as one of these."""
        cells = self.column("doi")
        return self._mask(cells["slot"][np.isin(cells["value"], [doi_hash(doi) or 0 for doi in dois])])

    def was_withdrawn(self, work_id: str) -> bool:
        """Whether the last that the catalog saw of a work was its withdrawal."""
        query = "SELECT 1 FROM works WHERE id = ? AND presence = ?"
        return bool(self.database.execute(query, (work_id, Presence.WITHDRAWN)).fetchall())

    def sorted(self, works: Mask, sort: str, *, descending: bool, limit: int | None = None) -> Slots:
        """Sort works by one of `SORTS`, and keep the first `limit`. Those with no value come last."""
        sign = -1 if descending else 1
        column = SORTS[sort]
        first: list[_SortKey] = [(column, sign, sign * math.inf)] if column else []
        by_id = 1 if column else sign
        return self._first(
            np.flatnonzero(works), [*first, ("id_high", by_id, 0), ("id_low", by_id, 0)], limit
        )

    def in_topic_order(self, works: Mask) -> Slots:
        """Put works in the order of their topics, partitions and offsets."""
        return self._first(np.flatnonzero(works), [(PLACE, 1, 0)], None)

    def in_id_order(self, works: Mask) -> Iterator[Slots]:
        """Yield works in parts, with their ids in alphabetical order. An index gives it, so none is held."""
        rows = self.database.execute("SELECT slot FROM works ORDER BY id")
        while part := rows.fetchmany(_ROWS_AT_ONCE):
            slots = np.array(part, np.intp)[:, 0]
            yield slots[works[slots]]

    def shuffled(self, slots: Slots) -> Slots:
        """Put works in the order of `blind_rank`."""
        return slots[np.argsort(np.fromiter(map(blind_rank, self.ids(slots)), np.uint64, len(slots)))]

    def ids(self, slots: Slots) -> Iterator[str]:
        """Yield the ids of these works."""
        return (work_id for (work_id,) in self._rows("works", "t.id", slots))

    def works(self, slots: Slots) -> Iterator[RoutedWork]:
        """Yield these works, each with its routed record byte for byte."""
        for record, *additions in self._rows("records", f"record, {_ADDITIONS}", slots, _JOINS):
            work = read_routed(self._decompress(record))
            assert work, "It was decoded before it was stored."
            yield self._add_to(work, *additions)

    def with_additions(self, work: RoutedWork) -> RoutedWork:
        """Add what the catalog knows of a work beside its record to a record from outside the catalog."""
        query = f"SELECT {_ADDITIONS} FROM works LEFT JOIN records USING (slot) {_JOINS} WHERE id = ?"
        return self._add_to(work, *(self.database.execute(query, [work.id]).fetchone() or [None] * 7))

    def check(self, slots: Slots) -> None:
        """Verify the checksums of these records, so that damage shows before any is printed."""
        for (record,) in self._rows("records", "t.record", slots):
            self._decompress(record)

    def _add_to(
        self,
        work: RoutedWork,
        since: int | None,
        harvest: str | None,
        change: str | None,
        titles: bytes | None,
        judgement: bytes | None,
        resolution: bytes | None,
        abstract: str | None,
    ) -> RoutedWork:
        work.since = since
        work.harvest = harvest or ""
        work.change = change
        work.titles = titles
        work.fetched_abstract = abstract
        if REVIEWED not in self.denied:
            stored_judgement(judgement).add_to(work)
            work.resolution = resolution
        if abstract and not plain_text(work.fields.abstract):
            work.fields.abstract = abstract
        return work

    def _rows(self, table: str, columns: str, slots: Slots, joins: str = "") -> Iterator[tuple[Any, ...]]:
        query = f"SELECT {columns} FROM json_each(?) AS w CROSS JOIN {table} AS t ON t.slot = w.value {joins}"
        for start in range(0, len(slots), _ROWS_AT_ONCE):
            wanted = slots[start : start + _ROWS_AT_ONCE].tolist()
            rows = self.database.execute(query, [json.dumps(wanted)]).fetchall()
            if len(rows) != len(wanted):
                raise CatalogDamaged(f"its table {table} lacks a row")
            yield from rows

    def _titles_with(self, words: frozenset[str]) -> Mask:
        self._check_deadline()  # SQLite cannot be stopped while it gathers the words that have a prefix.
        # A word has only letters and digits, so within quotation marks it is no operator of FTS5's.
        search = " AND ".join(f'"{word[:-1]}"*' if word.endswith("*") else f'"{word}"' for word in words)
        query = "SELECT group_concat(rowid) FROM titles WHERE titles MATCH ?"  # A row for each is far slower.
        [[slots]] = self.database.execute(query, [search]) if words else [[None]]
        return self._mask(np.fromstring(slots or "", np.intp, sep=","))

    def _check_deadline(self) -> None:
        if time.monotonic() > self._deadline:
            raise TimeoutError

    def _first(self, slots: Slots, keys: Sequence[_SortKey], limit: int | None) -> Slots:
        """Sort by these keys. Each key first drops the works that cannot be within the limit."""
        if len(slots) < 2 or limit == 0:
            return slots[:limit]
        ranks: list[NDArray[np.float64]] = []
        is_tied = np.ones(len(slots), bool)  # With the last work that is within the limit, so far.
        for name, sign, missing in keys:
            rank = sign * self.by_slot(name, missing)[slots]
            ranks.append(rank)
            if limit is not None and limit < len(slots):
                places = limit - np.count_nonzero(~is_tied)
                cutoff = np.partition(rank[is_tied], places - 1)[places - 1]
                kept = np.flatnonzero(~is_tied | (rank <= cutoff))
                slots = slots[kept]
                ranks = [each[kept] for each in ranks]
                is_tied = (is_tied & (rank == cutoff))[kept]
        return slots[np.lexsort(ranks[::-1])][:limit]

    def _mask(self, slots: NDArray[Any] | list[int]) -> Mask:
        mask = np.zeros(self.size, bool)
        mask[slots] = True
        return mask


def blind_rank(work_id: str) -> int:
    """Return a work's sort key for a blind export. It is a hash of the id, so it reveals no label."""
    # Not the hash by which a sample or the `audit_sample` rule draws, which would put their works first.
    return int.from_bytes(hashlib.blake2b(work_id.encode(), digest_size=8).digest())
