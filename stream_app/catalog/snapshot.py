"""Asking the catalog: which works pass some filters, in what order they come, and their records.

A filter keeps the same works here as `triage.filters` does one by one. A user's text reaches SQLite only as
a parameter.
"""

import contextlib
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
from stream_app.catalog.columns import PLACE, SAMPLE, STATUS, Cells, Mask, Slots, doi_hash, read_column
from stream_app.catalog.indexing import Standing, read_dictionary
from stream_app.catalog.store import Damaged, read_state
from stream_app.errors import Denied, Failure
from stream_app.records.text import plain_text
from stream_app.records.vocabulary import ReviewStatus
from stream_app.routing.route import RoutedWork, read_routed
from stream_app.topology import REVIEWED, SAMPLES
from stream_app.triage.filters import FILTERS, Filters, Wanted

# The column behind each way to sort. Ties always go by the number in the id.
SORTS: Final[Mapping[str, str | None]] = {
    "priority": "priority",
    "year": "published",
    "citations": "citations",
    "since": "since",
    "id": None,
}
_FLOORS: Final = {"min_priority": "priority", "since": "since"}
_BY_NAME: Final = ("venue", "institution", "funder", "lang", "type", "field", "model_version")
_ADDITIONS: Final = "since, status, message, abstract"
_JOINS: Final = "LEFT JOIN resolutions USING (slot) LEFT JOIN abstracts USING (slot)"
_STEPS_PER_CHECK: Final = 100_000
_ROWS_AT_ONCE: Final = 200

_Key = tuple[str, int, float]  # A column, 1 to ascend or -1 to descend, and what a missing value counts as.


class TooSlow(Failure):
    """A query was stopped at its time limit."""


class Snapshot:
    """The catalog as it was at one moment, however long it is read."""

    def __init__(self, database: sqlite3.Connection, denied: Mapping[str, Denied] | None = None) -> None:
        """`denied` has the additions that could not be followed, by role."""
        self.denied = denied or {}
        database.execute("BEGIN")
        self.database, self.state = database, read_state(database)
        [[self.size]] = database.execute("SELECT ifnull(max(slot) + 1, 0) FROM works")
        self._decompress = zstandard.ZstdDecompressor(read_dictionary(database)).decompress
        self._deadline, self._terms_are_sound = math.inf, False
        database.set_progress_handler(lambda: time.monotonic() > self._deadline, _STEPS_PER_CHECK)

    @contextlib.contextmanager
    def time_limit(self, seconds: float) -> Iterator[None]:
        """Raise `TooSlow` if the block's queries take longer than this."""
        self._deadline = time.monotonic() + seconds
        try:
            yield
        except sqlite3.OperationalError as error:
            if getattr(error, "sqlite_errorcode", None) != sqlite3.SQLITE_INTERRUPT:
                raise
        except TimeoutError:
            pass
        else:
            return
        finally:
            self._deadline = math.inf
        raise TooSlow(f"The query was stopped at its limit of {seconds:g} s. Try fewer filters or words.")

    def column(self, name: str) -> Cells:
        """Read a whole column."""
        if time.monotonic() > self._deadline:
            raise TimeoutError
        self.check_right_to(name)
        return read_column(self.database, name)

    def check_right_to(self, name: str) -> None:
        """Raise `Denied` for a column whose topic could not be followed."""
        if name == STATUS and REVIEWED in self.denied:
            raise Denied(f"The review status is unknown. {self.denied[REVIEWED]}")
        if name == SAMPLE and SAMPLES in self.denied:
            raise Denied(f"The samples are unknown. {self.denied[SAMPLES]}")

    def by_slot(self, name: str, missing: float) -> NDArray[np.float64]:
        """Read a column of numbers into an array that has one for every slot."""
        cells, values = self.column(name), np.full(self.size, missing, float)
        values[cells["slot"]] = cells["value"]
        return values

    def passing(self, filters: Filters) -> Mask:
        """Find the works that pass every filter."""
        masks = (self.having(name, keys) for name, keys in filters.wanted.items())
        found = next(masks, None)
        if found is None:
            return self._mask(self.column("route")["slot"])
        for mask in masks:
            found &= mask
        return found

    def wanted(self, wanted: Wanted) -> Mask:
        """Find the works that pass a command's filters, and that its lists of ids allow."""
        found = self.passing(wanted.filters) & ~self.named(wanted.excluded)
        return found if wanted.included is None else found & self.named(wanted.included)

    def unmatched(self, filters: Filters, among: Mask) -> list[tuple[str, str]]:
        """List each filter and name that none of these works has. It may well be misspelled."""
        found = []
        for name in filter(_BY_NAME.__contains__, filters.wanted):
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
        if name == "search":
            return self._mask(self._titles_with(keys))
        cells = self.column(_FLOORS.get(name, name))
        if name == SAMPLE:
            known = [sample for (sample,) in self.database.execute("SELECT name FROM samples")]
            if unknown := [key for key in keys if key not in known]:
                raise NoSuchSample(unknown[0], known)
        if name in _FLOORS:
            return self._mask(cells["slot"][cells["value"] >= min(keys)])
        if name == "year":
            test, years = FILTERS[name].test, terms.keys_of(self.database, name)
            numbers = [number for number, year in years.items() if test(frozenset(keys), [year])]
        else:
            numbers = terms.numbers_of(self.database, name, keys)
        if not numbers and not self._terms_are_sound:  # So that damage cannot pass for "no such work".
            terms.check(self.database)
            self._terms_are_sound = True
        return self._mask(cells["slot"][np.isin(cells["value"], numbers)])

    def named(self, ids: Iterable[str]) -> Mask:
        """Find the slots of these ids. Their works may be on no route."""
        query = "SELECT slot FROM works WHERE id IN (SELECT value FROM json_each(?))"
        return self._mask([slot for (slot,) in self.database.execute(query, [json.dumps([*ids])])])

    def slots_of(self, work_id: str) -> Slots:
        """Find one work's slot, if it is on a route."""
        query = "SELECT slot FROM works JOIN records USING (slot) WHERE id = ?"
        return np.array([slot for (slot,) in self.database.execute(query, [work_id])], np.intp)

    def with_doi(self, doi: str) -> Mask:
        """Find the works whose DOI has the same hash as this one."""
        cells = self.column("doi")
        return self._mask(cells["slot"][cells["value"] == doi_hash(doi)])

    def was_withdrawn(self, work_id: str) -> bool:
        """Whether the last that the catalog saw of a work was its withdrawal."""
        query = "SELECT 1 FROM works WHERE id = ? AND standing = ?"
        return bool(self.database.execute(query, (work_id, Standing.WITHDRAWN)).fetchall())

    def sorted(self, works: Mask, sort: str, *, descending: bool, limit: int | None = None) -> Slots:
        """Put works in the order of one of `SORTS`, and keep the first. Those with no value come last."""
        sign, column = -1 if descending else 1, SORTS[sort]
        first: list[_Key] = [(column, sign, sign * math.inf)] if column else []
        by_id = 1 if column else sign
        return self._first(
            np.flatnonzero(works), [*first, ("id_high", by_id, 0), ("id_low", by_id, 0)], limit
        )

    def in_topic_order(self, works: Mask) -> Slots:
        """Put works in the order of their topics, partitions and offsets."""
        return self._first(np.flatnonzero(works), [(PLACE, 1, 0)], None)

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
            yield self._with(work, *additions)

    def completed(self, work: RoutedWork) -> RoutedWork:
        """Add what `works` would to a record from elsewhere, such as a sample's, on a route or not."""
        query = f"SELECT {_ADDITIONS} FROM works LEFT JOIN records USING (slot) {_JOINS} WHERE id = ?"
        return self._with(work, *(self.database.execute(query, [work.id]).fetchone() or [None] * 4))

    def check(self, slots: Slots) -> None:
        """Raise as `works` would if any of these records is damaged. Each has a checksum."""
        for (record,) in self._rows("records", "t.record", slots):
            self._decompress(record)

    def _with(
        self,
        work: RoutedWork,
        since: int | None,
        status: str | None,
        resolution: bytes | None,
        abstract: str | None,
    ) -> RoutedWork:
        work.since, work.fetched_abstract = since, abstract
        if REVIEWED not in self.denied:
            work.status, work.resolution = status or ReviewStatus.UNREVIEWED, resolution
        if abstract and not plain_text(work.fields.abstract):
            work.fields.abstract = abstract
        return work

    def _rows(self, table: str, columns: str, slots: Slots, joins: str = "") -> Iterator[tuple[Any, ...]]:
        query = f"SELECT {columns} FROM json_each(?) AS w CROSS JOIN {table} AS t ON t.slot = w.value {joins}"
        for start in range(0, len(slots), _ROWS_AT_ONCE):
            wanted = slots[start : start + _ROWS_AT_ONCE].tolist()
            rows = self.database.execute(query, [json.dumps(wanted)]).fetchall()
            if len(rows) != len(wanted):
                raise Damaged(f"its table {table} lacks a row")
            yield from rows

    def _titles_with(self, searches: Collection[frozenset[str]]) -> Slots:
        # A word has only letters and digits, so within quotation marks it is no operator of FTS5's.
        each = [" AND ".join(f'"{word}"' for word in words) for words in searches if words]
        query = "SELECT group_concat(rowid) FROM titles WHERE titles MATCH ?"  # A row for each is far slower.
        [[slots]] = self.database.execute(query, [" OR ".join(each)]) if each else [[None]]
        return np.fromstring(slots or "", np.intp, sep=",")

    def _first(self, slots: Slots, keys: Sequence[_Key], limit: int | None) -> Slots:
        """Sort by these keys. Each key first drops the works that cannot be within the limit."""
        if len(slots) < 2 or limit == 0:
            return slots[:limit]
        ranks: list[NDArray[np.float64]] = []
        is_tied = np.ones(len(slots), bool)  # With the last work that is within the limit, so far.
        for name, sign, missing in keys:
            ranks.append(rank := sign * self.by_slot(name, missing)[slots])
            if limit is not None and limit < len(slots):
                places = limit - np.count_nonzero(~is_tied)
                bar = np.partition(rank[is_tied], places - 1)[places - 1]
                kept = np.flatnonzero(~is_tied | (rank <= bar))
                slots, ranks, is_tied = (
                    slots[kept],
                    [each[kept] for each in ranks],
                    (is_tied & (rank == bar))[kept],
                )
        return slots[np.lexsort(ranks[::-1])][:limit]

    def _mask(self, slots: NDArray[Any] | list[int]) -> Mask:
        mask = np.zeros(self.size, bool)
        mask[slots] = True
        return mask


def blind_rank(work_id: str) -> int:
    """A work's place in an order that depends only on the ids, so it is repeatable and reveals nothing."""
    # Not a hash by which works are drawn, which would put those of an audit first.
    return int.from_bytes(hashlib.blake2b(work_id.encode(), digest_size=8).digest())
