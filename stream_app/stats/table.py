"""A whole stats table in memory, summed from every partition's shares, with sorting, search and paging.

A server sorts these tables on its event loop, perhaps every second. So the sums lie side by side in one
buffer, where numpy can rank them without building rows.
"""

import sys
from array import array
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Final

from stream_app.records.spelling import folded, is_damaged
from stream_app.records.words import plain
from stream_app.stats.rows import ROW_BYTES, Row, decode_share, row_of, sums_of
from stream_app.stats.search import find, searchable

ENOUGH_WORKS: Final = 5  # A row with fewer works ranks last by a rate or a mean.

_NAMELESS: Final = chr(sys.maxunicode)  # The sort key of no name, or an invisible one. It sorts last.
_WORKS: Final = 2**64 - 1  # The bits of a share that hold its first sum.


class SummedTable:
    """One stats table, summed over all partitions. In a `page`, the spellings of one name are one row.

    An index numbers a stored key, which is one spelling. A slot numbers a row. Neither number ever changes.
    """

    def __init__(self, *, joins_spellings: bool = True) -> None:
        self._fold = folded if joins_spellings else str
        self._index_of: dict[bytes, int] = {}
        self._slot_of: dict[str, int] = {}  # By sort key.
        self._order = array("I")  # The slots, by sort key.
        # By index:
        self._shares: defaultdict[int, list[bytes]] = defaultdict(list)  # For each partition.
        self._slots = array("I")
        self._texts: list[str] = []  # For searching.
        # By slot:
        self._spellings: list[list[bytes]] = []
        self._sums = bytearray()

    def update(self, partition: int, changed: Mapping[bytes, bytes]) -> None:
        """Replace some of one partition's shares."""
        for key in changed:
            if key not in self._index_of:
                self._add(key)
        held = self._shares[partition]
        held += [b""] * (len(self._index_of) - len(held))
        for key, share in changed.items():
            index = self._index_of[key]
            place = _place_of(self._slots[index])
            row = decode_share(self._sums[place]) + decode_share(share) - decode_share(held[index])
            self._sums[place] = row.to_bytes(ROW_BYTES, "little")
            held[index] = share

    def items(self) -> Iterator[tuple[bytes, int]]:
        """Yield each key as it is stored, with the sum of its shares unless that is zero."""
        return ((key, total) for key in self._index_of if (total := self._total_of(key)))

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
        from stream_app.stats.ranking import first_rows  # It imports numpy.

        slots = self._by_name(descending=sort == "name" and bool(descending))
        if search:
            found = {self._slots[index] for index in find(search, self._texts, self._index_of)}
            slots = [slot for slot in slots if slot in found]
        end = len(slots) if limit is None else offset + limit
        total, first = first_rows(self._sums, slots, sort, end, descending=descending is not False)
        rows = [(self._title(slot), self._sums[_place_of(slot)]) for slot in first[offset:]]
        return total, (row_of(name, sums_of(row)) for name, row in rows)

    def _add(self, key: bytes) -> None:
        """Give a new key its index, and its place in a new row or in that of another spelling."""
        name = key.decode()
        common = self._fold(name)
        sort_key = f"{plain(common)}\n{common}" if common else _NAMELESS  # Accents only settle ties.
        if sort_key not in self._slot_of:
            self._slot_of[sort_key] = len(self._spellings)
            self._spellings.append([])
            self._sums += bytes(ROW_BYTES)
        slot = self._slot_of[sort_key]
        self._spellings[slot].append(key)
        self._index_of[key] = len(self._slots)
        self._slots.append(slot)
        self._texts.append(searchable(f"{name} {common}" if is_damaged(name) else name))

    def _total_of(self, key: bytes) -> int:
        index = self._index_of[key]
        return sum(decode_share(held[index]) for held in self._shares.values() if index < len(held))

    def _by_name(self, *, descending: bool) -> Sequence[int]:
        """List every slot, with the nameless row last. New rows are placed only now, so a load sorts once."""
        if new := range(len(self._order), len(self._slot_of)):
            self._order = array("I", sorted([*self._order, *new], key=[*self._slot_of].__getitem__))
        if not descending:
            return self._order
        named = len(self._order) - (_NAMELESS in self._slot_of)
        return self._order[:named][::-1] + self._order[named:]

    def _title(self, slot: int) -> str | None:
        """Return a row's commonest spelling. A tie goes to an undamaged one, and then by code point."""
        if slot == self._slot_of.get(_NAMELESS):
            return None
        keys = self._spellings[slot]
        if len(keys) > 1:
            keys.sort(key=lambda key: (-(self._total_of(key) & _WORKS), is_damaged(key.decode()), key))
        return keys[0].decode()


def _place_of(slot: int) -> slice:
    return slice(slot * ROW_BYTES, (slot + 1) * ROW_BYTES)
