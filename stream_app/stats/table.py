"""A whole stats table in memory, summed from every partition's shares, with sorting, search and paging.

A server sorts these tables on its event loop, perhaps every second. So the sums lie side by side in one
buffer, where a column can be read without building rows, and each sort is kept for the next request.
"""

import heapq
import math
import sys
from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest
from operator import truediv
from typing import Final

from stream_app.records.spelling import folded
from stream_app.stats.row_names import RowNames
from stream_app.stats.rows import (
    FIGURES,
    ROW_BYTES,
    Row,
    Sums,
    decode_share,
    row_of,
    sums_of,
    wilson_high,
    wilson_low,
)

ENOUGH_WORKS: Final = 5  # A row with fewer works ranks last by a rate or a mean.

# Reads one of the `Sums` from the rows in these slots, or from all rows if given None.
ReadColumn = Callable[[str, Collection[int] | None], Iterable[int]]

_TOP_ROWS: Final = 300  # How many of the top rows a ranking keeps track of.
_KEPT_RANKINGS: Final = 4
_WORKS: Final = 2**64 - 1  # The bits of a share that hold its first sum.


class SummedTable:
    """One stats table, summed over all partitions. In a `page`, the spellings of one name are one row."""

    def __init__(self, *, joins_spellings: bool = True) -> None:
        self._names = RowNames(folded if joins_spellings else str)
        self._shares: defaultdict[int, list[bytes]] = defaultdict(list)  # By partition and key's index.
        self._sums = bytearray()  # By slot.
        self._empty: set[int] = set()
        self._rankings: dict[tuple[str, bool], _Ranking] = {}  # By column and direction.

    def update(self, partition: int, changed: Mapping[bytes, bytes]) -> None:
        """Replace some of one partition's shares."""
        names = self._names
        held = self._shares[partition]
        sums = self._sums
        for key in changed:
            if key not in names.indexes:
                names.add(key)
        held += [b""] * (len(names.indexes) - len(held))
        sums += bytes(ROW_BYTES * len(names.sort_keys) - len(sums))
        indexes = [names.indexes[key] for key in changed]
        slots = [names.slots[index] for index in indexes]
        for index, slot, share in zip(indexes, slots, changed.values(), strict=True):
            new = int.from_bytes(share, "little")
            old = int.from_bytes(held[index], "little")
            place = slice(slot * ROW_BYTES, (slot + 1) * ROW_BYTES)
            row = int.from_bytes(sums[place], "little") + new - old
            sums[place], held[index] = row.to_bytes(ROW_BYTES, "little"), share
            names.works[index] += (new & _WORKS) - (old & _WORKS)
            if row:
                self._empty.discard(slot)
            else:
                self._empty.add(slot)
        for ranking in self._rankings.values():
            ranking.outdated.update(slots)

    def items(self) -> Iterator[tuple[bytes, bytearray]]:
        """Yield each key as it is stored, with the sum of its shares unless that is zero."""
        for key, *shares in zip_longest(self._names.indexes, *self._shares.values(), fillvalue=b""):
            if total := sum(map(decode_share, shares)):
                yield key, bytearray(total.to_bytes(ROW_BYTES, "little"))

    def page(
        self,
        *,
        sort: str = "works",
        descending: bool | None = None,
        search: str = "",
        offset: int = 0,
        limit: int | None = None,
    ) -> tuple[int, Iterator[Row]]:
        """Return the number of rows whose name matches `search`, and a snapshot of one page of them.

        Names ascend and figures descend unless told otherwise. Nulls come last, and ties go by name.
        """
        names, empty = self._names, self._empty
        slots = names.in_order()
        end = len(slots) if limit is None else offset + limit
        ranking = None if sort == "name" else self._ranking(sort, descending is not False)
        if ranking and not search:
            total = len(slots) - len(empty)
            slots = ranking.first_of_all(end, slots, names.sort_keys.__getitem__, empty)
        else:
            found = names.matching(search) if search else range(len(slots))
            slots = [slot for slot in slots if slot in found and slot not in empty]
            total = len(slots)
            if ranking:
                slots = ranking.first(end, slots)
            elif descending:
                slots = [*slots[-2::-1], slots[-1]] if slots and names.is_nameless(slots[-1]) else slots[::-1]
        rows = [(names.title(slot), self._row(slot)) for slot in slots[offset:end]]
        return total, (row_of(name, sums_of(row)) for name, row in rows)

    def _row(self, slot: int) -> bytearray:
        return self._sums[slot * ROW_BYTES : (slot + 1) * ROW_BYTES]

    def _ranking(self, column: str, descending: bool) -> "_Ranking":
        ranking = self._rankings.pop((column, descending), None)
        if ranking is None or 2 * len(ranking.outdated) > len(self._names.sort_keys):
            ranking = _Ranking(column, descending, self._column)
        if len(self._rankings) == _KEPT_RANKINGS:
            del self._rankings[next(iter(self._rankings))]
        self._rankings[column, descending] = ranking
        return ranking

    def _column(self, field: str, slots: Collection[int] | None) -> Sequence[int]:
        with memoryview(self._sums).cast("Q")[Sums._fields.index(field) :: len(Sums._fields)] as cells:
            column = array("Q", cells.tobytes() if slots is None else [cells[slot] for slot in slots])
        if sys.byteorder == "big":
            column.byteswap()
        return column


class _Ranking:
    """The order of the rows by one column. Asking for the first page again costs only what has changed.

    A rate or a mean ranks by the end of its 95% interval that is further from the top, so that it takes
    evidence to get there. Where nearly all rows agree, one contrary work would still win that way, so a row
    with fewer than `ENOUGH_WORKS` also comes after every row that has more works than it. Nulls come last.
    """

    def __init__(self, column: str, descending: bool, read: ReadColumn) -> None:
        self._figure, self._descending, self._read = FIGURES[column], descending, read
        self._ranks = array("d", self._ranks_of(None))  # By slot. The lowest comes first.
        self._cutoff, self._top = -math.inf, set[int]()  # Every row that ranks below the cutoff.
        self.outdated: set[int] = set()
        """The slots that were changed or added since their ranks were calculated."""

    def first(self, count: int, slots: Sequence[int]) -> Sequence[int]:
        """Return at least the first `count` of `slots`, in order. Ties keep the order of `slots`."""
        self._update()
        rank = self._ranks.__getitem__
        return heapq.nsmallest(count, slots, key=rank) if count <= _TOP_ROWS else sorted(slots, key=rank)

    def first_of_all(
        self, count: int, slots: Sequence[int], tie_break: Callable[[int], str], empty: set[int]
    ) -> Sequence[int]:
        """Do as `first` for all rows that are not `empty`. `slots` has every row, sorted by `tie_break`."""
        self._update()
        top, rank = self._top - empty, self._ranks.__getitem__
        if count <= len(top) <= 4 * _TOP_ROWS:
            return sorted(sorted(top, key=tie_break), key=rank)
        found = self.first(
            max(count, _TOP_ROWS), [slot for slot in slots if slot not in empty] if empty else slots
        )
        self._cutoff = rank(found[_TOP_ROWS - 1]) if len(found) >= _TOP_ROWS else -math.inf
        self._top = {slot for slot in found[:_TOP_ROWS] if rank(slot) < self._cutoff}
        return found

    def _update(self) -> None:
        changed, ranks = self.outdated, self._ranks
        ranks.extend([0.0] * (max(changed, default=-1) + 1 - len(ranks)))
        for slot, rank in zip(changed, self._ranks_of(changed), strict=True):
            ranks[slot] = rank
        self._top = (self._top - changed) | {slot for slot in changed if ranks[slot] < self._cutoff}
        changed.clear()

    def _ranks_of(self, slots: Collection[int] | None) -> list[float]:
        figure, sign = self._figure, -1 if self._descending else 1
        if isinstance(figure, str):
            return [sign * count for count in self._read(figure, slots)]
        scale, bound = figure.scale, figure.estimate
        if bound is truediv:
            bound = wilson_low if self._descending else wilson_high
        return [
            sign * bound(part / scale, whole) + (2 * (ENOUGH_WORKS - whole) if whole < ENOUGH_WORKS else 0)
            if whole
            else math.inf
            for part, whole in zip(
                self._read(figure.part, slots), self._read(figure.whole, slots), strict=True
            )
        ]
