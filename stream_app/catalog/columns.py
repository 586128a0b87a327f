"""The columns by which works are filtered, sorted and counted, and what one work puts in each.

A work's slot is its row number in the catalog. A column is an array of cells, each a slot and a value. A work
has as many cells as it has values, so none if it has no priority and three for three institutions. Columns
are stored in blocks and scanned by numpy, because SQLite takes seconds to group a million rows.
"""

import sqlite3
from collections.abc import Callable, Mapping
from typing import Final

import numpy as np
import xxhash
from numpy.typing import NDArray

from stream_app.catalog.store import CatalogDamaged
from stream_app.records.references import doi_key
from stream_app.routing.routed import RoutedWork
from stream_app.stats.rows import SCALE
from stream_app.triage.filters import FILTERS, Origin, kinds
from stream_app.triage.likelihood import SCORES

Cells = NDArray[np.void]
Mask = NDArray[np.bool_]  # By slot.
Slots = NDArray[np.intp]

_BLOCK_SLOTS: Final = 4096
_ID_SPLIT: Final = 10**15  # An id has up to 30 digits, and a float holds 15 exactly.


def doi_hash(doi: str | None) -> int | None:
    """Hash a DOI, however it is spelled, to a number that a float holds exactly."""
    bare = doi_key(doi)
    return xxhash.xxh3_64_intdigest(bare.encode(errors="replace")) >> 12 if bare else None


def _scaled(score: float | None) -> int | None:
    return None if score is None else round(score * SCALE)


def _agreements(work: RoutedWork) -> int | None:
    axes = work.fields.triage.disagreement.axes
    return axes.domain.agree | axes.study_design.agree << 1 | axes.genre.agree << 2 if axes else None


# Each filter has a column of its name, except `search`, which uses the full-text index of the titles.
ADDED: Final = tuple(name for name, each in FILTERS.items() if each.origin is Origin.TOPIC)
"""The filters whose values change without the record. Their columns hold the numbers of `terms`."""
FROM_ROUTES: Final = tuple(
    name for name, each in FILTERS.items() if name not in ADDED and each.kind.matches is not kinds.has_words
)
MINIMUMS: Final = tuple(name for name in FROM_ROUTES if FILTERS[name].kind.matches is kinds.at_least)
"""Those of `FROM_ROUTES` whose columns hold the values themselves, and not the numbers of `terms`."""

# The further columns, by which works are sorted, summed and found. Each of `SCORES` has one too.
NUMBERS: Final[Mapping[str, Callable[[RoutedWork], float | None]]] = {
    "published": lambda work: work.fields.year,
    "labelled": lambda work: work.labelled,
    "citations": lambda work: work.fields.cited_by,
    "agreements": _agreements,  # A bit for each axis.
    "disagreement": lambda work: _scaled(work.fields.triage.disagreement.score),
    "uncertainty": lambda work: _scaled(work.fields.triage.disagreement.uncertainty),
    "spread": lambda work: _scaled(work.fields.triage.disagreement.spread),
    "doi": lambda work: doi_hash(work.fields.doi),
    "id_high": lambda work: int(work.id[1:]) // _ID_SPLIT or None,
    "id_low": lambda work: int(work.id[1:]) % _ID_SPLIT,
}
PLACE: Final = "place"  # A number that rises with the record's topic, partition and offset.

_CELL_TYPES: Final = {
    **dict.fromkeys(FILTERS, np.dtype([("slot", "<u4"), ("value", "<u4")])),
    **dict.fromkeys(SCORES, np.dtype([("slot", "<u4"), ("value", "<f4")])),
    **dict.fromkeys([*MINIMUMS, *NUMBERS, PLACE], np.dtype([("slot", "<u4"), ("value", "<f8")])),
}


def cells_of(name: str, slots: Slots, values: NDArray[np.float64] | list[int]) -> Cells:
    """Pair slots with their values."""
    cells = np.empty(len(slots), _CELL_TYPES[name])
    cells["slot"] = slots
    cells["value"] = values
    return cells


def read_column(database: sqlite3.Connection, name: str, block: int | None = None) -> Cells:
    """Read a column, or one block of it. Raises `CatalogDamaged`."""
    first, last = (0, 2**32) if block is None else (block, block)
    cells = bytearray()
    for checksum, stored in database.execute(
        "SELECT checksum, cells FROM columns WHERE name = ? AND block BETWEEN ? AND ?", (name, first, last)
    ):
        if not isinstance(stored, bytes) or checksum != _checksum(stored):
            raise CatalogDamaged(f"its column {name} fails its checksum")
        cells += stored
    return np.frombuffer(cells, _CELL_TYPES[name])


class ColumnWriter:
    """Collects changes to some columns, so that a transaction writes each block once."""

    def __init__(self, database: sqlite3.Connection, *names: str) -> None:
        self._database = database
        self._changed: set[int] = set()
        self._parts = {name: [np.empty(0, _CELL_TYPES[name])] for name in names}

    def replace(self, slots: list[int], new: Mapping[str, Cells]) -> None:
        """Replace all the cells of these works with the new ones."""
        repeated = [*self._changed.intersection(slots)]
        self._changed.update(slots)
        for name, parts in self._parts.items():
            if repeated:
                held = np.concatenate(parts)
                parts[:] = [held[~np.isin(held["slot"], repeated)]]
            parts.append(new[name])

    def flush(self) -> None:
        """Write the changes."""
        changed = np.array([*self._changed], np.intp)
        blocks = np.unique(changed // _BLOCK_SLOTS)
        stays = np.ones(_BLOCK_SLOTS * (blocks.max(initial=0) + 1), bool)
        stays[changed] = False
        for name, held in self._parts.items():
            new = _by_slot(np.concatenate(held))
            parts = np.split(new, np.searchsorted(new["slot"], _BLOCK_SLOTS * (blocks + 1)))
            for block, part in zip(blocks.tolist(), parts, strict=False):
                self._write(name, block, stays, part)
            held[:] = [new[:0].copy()]
        self._changed.clear()

    def _write(self, name: str, block: int, stays: Mask, new: Cells) -> None:
        old = read_column(self._database, name, block)
        kept = stays[old["slot"]]
        if old.compress(~kept).tobytes() != new.tobytes():  # A revision leaves most columns as they were.
            stored = _by_slot(np.concatenate([old.compress(kept), new])).tobytes()
            self._database.execute(
                "INSERT INTO columns VALUES (?, ?, ?, ?) ON CONFLICT (name, block) "
                "DO UPDATE SET checksum = excluded.checksum, cells = excluded.cells",
                (name, block, _checksum(stored), stored),
            )


def _by_slot(cells: Cells) -> Cells:
    return cells.take(np.argsort(cells["slot"], kind="stable"))


def _checksum(stored: bytes) -> int:
    """Hash a block of cells. SQLite checks the structure of its file, but not what a blob holds."""
    return xxhash.xxh3_64_intdigest(stored) >> 1
