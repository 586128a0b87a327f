"""A whole stats table, summed from every partition's shares.

A worker sorts these on its event loop, perhaps every second. So the sums lie side by side in one buffer,
where a column can be read without making a row, and a sort is kept for the next time.
"""

import bisect
import sys
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Final

from stream_app.stats.ranking import Ranking, folded
from stream_app.stats.rows import ROW_BYTES, Row, Sums, row_of, sums_of
from stream_app.stats.shares import name_of

_KEPT_RANKINGS: Final = 4
_FEW: Final = 1000  # Past this many rows, one sort beats placing each.
_NAMELESS: Final = chr(sys.maxunicode)  # It sorts last.


class SummedTable:
    """A row has a slot for good, which is its index in each list."""

    def __init__(self) -> None:
        self._slots: dict[bytes, int] = {}
        self._keys: list[bytes] = []
        self._names: list[str] = []  # Folded, and then as it is, to settle ties.
        self._shares: defaultdict[int, list[bytes]] = defaultdict(list)
        self._sums = bytearray()
        self._by_name = array("I")  # Not a list, whose objects would lie all over memory.
        self._empty: set[int] = set()
        self._rankings: dict[tuple[str, bool], Ranking] = {}  # By column and direction.

    def update(self, partition: int, changed: Mapping[bytes, bytes]) -> None:
        """Replace some of one partition's shares."""
        self._add([key for key in changed if key not in self._slots])
        held, sums, empty, number = self._shares[partition], self._sums, self._empty, int.from_bytes
        held += [b""] * (len(self._keys) - len(held))
        slots = [self._slots[key] for key in changed]
        empty.difference_update(slots)
        for slot, share in zip(slots, changed.values(), strict=True):
            place = slice(slot * ROW_BYTES, (slot + 1) * ROW_BYTES)
            row = number(sums[place], "little") + number(share, "little") - number(held[slot], "little")
            sums[place], held[slot] = row.to_bytes(ROW_BYTES, "little"), share
            if not row:
                empty.add(slot)
        for ranking in self._rankings.values():
            ranking.outdated.update(slots)

    def items(self) -> Iterator[tuple[bytes, bytearray]]:
        """Each row that is not zero, encoded like a share."""
        return ((key, self._row(slot)) for key, slot in self._slots.items() if slot not in self._empty)

    def page(
        self,
        *,
        sort: str = "works",
        descending: bool | None = None,
        search: str = "",
        offset: int = 0,
        limit: int | None = None,
    ) -> tuple[int, Iterator[Row]]:
        """How many venues or institutions have `search` in their name, and one page of them as it is now.

        Names ascend and figures descend unless told otherwise. Nulls come last, and ties go by name.
        """
        wanted, end = folded(search), len(self._keys) if limit is None else offset + limit
        ranking = None if sort == "name" else self._ranking(sort, descending is not False)
        if ranking and not wanted:
            total = len(self._keys) - len(self._empty)
            slots = ranking.first_of_all(end, self._by_name, self._names.__getitem__, self._empty)
        else:
            slots = self._matching(wanted)
            total = len(slots)
            if ranking:
                slots = ranking.first(end, slots)
            elif descending:
                slots = [*slots[-2::-1], slots[-1]] if slots and not self._keys[slots[-1]] else slots[::-1]
        slots = slots[offset:end]
        rows = zip(slots, list(map(self._row, slots)), strict=True)
        return total, (row_of(name_of(self._keys[slot]), sums_of(row)) for slot, row in rows)

    def _matching(self, wanted: str) -> Sequence[int]:
        """In the order of their names."""
        matches = [wanted in name for name in self._names]
        for slot in self._empty:
            matches[slot] = False
        return [slot for slot in self._by_name if matches[slot]]

    def _row(self, slot: int) -> bytearray:
        return self._sums[slot * ROW_BYTES : (slot + 1) * ROW_BYTES]

    def _add(self, keys: Sequence[bytes]) -> None:
        slots = list(range(len(self._keys), len(self._keys) + len(keys)))
        self._slots.update(zip(keys, slots, strict=True))
        self._keys += keys
        self._names += [f"{folded(name)}\n{name}" if name else _NAMELESS for name in map(name_of, keys)]
        self._sums += bytes(ROW_BYTES * len(keys))
        if len(slots) > _FEW:
            self._by_name = array("I", sorted([*self._by_name, *slots], key=self._names.__getitem__))
        else:
            for slot in slots:
                bisect.insort(self._by_name, slot, key=self._names.__getitem__)

    def _ranking(self, column: str, descending: bool) -> Ranking:
        ranking = self._rankings.pop((column, descending), None)
        if ranking is None or 2 * len(ranking.outdated) > len(self._keys):
            ranking = Ranking(column, descending, self._column)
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
