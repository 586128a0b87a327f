"""The names of a stats table's rows: which stored spellings make a row, its order, and its title."""

import bisect
import sys
from array import array
from collections.abc import Callable, Collection, Sequence
from typing import Final

from stream_app.records.spelling import is_damaged
from stream_app.records.words import plain
from stream_app.stats import search
from stream_app.stats.rows import name_of

_FEW: Final = 1000  # Past this many rows, one sort beats placing each.
_NAMELESS: Final = chr(sys.maxunicode)  # It sorts last.


class RowNames:
    """The stored keys of a table, grouped into rows. A key keeps one index, and a row keeps one slot."""

    def __init__(self, fold: Callable[[str], str]) -> None:
        """The names that `fold` makes equal are one row."""
        self._fold = fold
        self.indexes: dict[bytes, int] = {}
        self.slots = array("I")
        """By index, the slot of the key's row."""
        self.works: list[int] = []
        """By index, the works that have this spelling. The table keeps it current."""
        self.sort_keys: list[str] = []
        """By slot, the folded name without accents, followed by the folded name to settle ties."""
        self._keys: list[bytes] = []
        self._texts: list[str] = []  # By index, for searching.
        self._damaged: set[int] = set()
        self._slot_of: dict[str, int] = {}  # By sort key.
        self._first = array("I")  # By slot, the index of its first key.
        self._several: dict[int, list[int]] = {}  # All the indexes of the few rows that have several.
        self._order = array("I")  # Not a list, whose objects would lie all over memory.

    def add(self, key: bytes) -> None:
        """Give a new key its index, and its place in a new row or in that of another spelling."""
        index, name = len(self._keys), key.decode()
        common, text = self._fold(name), search.searchable(name)
        if is_damaged(name):
            self._damaged.add(index)
            text += f" {search.searchable(common)}"
        sort_key = f"{plain(common)}\n{common}" if common else _NAMELESS
        slot = self._slot_of.setdefault(sort_key, len(self.sort_keys))
        if slot == len(self.sort_keys):
            self.sort_keys.append(sort_key)
            self._first.append(index)
        else:
            self._several.setdefault(slot, [self._first[slot]]).append(index)
        self.indexes[key] = index
        self.slots.append(slot)
        self.works.append(0)
        self._keys.append(key)
        self._texts.append(text)

    def title(self, slot: int) -> str | None:
        """Return a row's commonest spelling. A tie goes to an undamaged one, and then by code point."""
        if self.is_nameless(slot):
            return None
        index = self._first[slot]
        if several := self._several.get(slot):
            index = min(several, key=lambda at: (-self.works[at], at in self._damaged, self._keys[at]))
        return name_of(self._keys[index])

    def is_nameless(self, slot: int) -> bool:
        """Whether this is the row of the works with no name, or with one that is wholly invisible."""
        return self.sort_keys[slot] == _NAMELESS

    def in_order(self) -> Sequence[int]:
        """Return every slot, by name. New rows are placed only now, so loading a table sorts it once."""
        new, sort_key = range(len(self._order), len(self.sort_keys)), self.sort_keys.__getitem__
        if len(new) > _FEW:
            self._order = array("I", sorted([*self._order, *new], key=sort_key))
        else:
            for slot in new:
                bisect.insort(self._order, slot, key=sort_key)
        return self._order

    def matching(self, query: str) -> Collection[int]:
        """Return the slots of the rows with a spelling that a search finds."""
        found = search.find(query, self._texts)
        if found is None:  # Punctuation alone is looked for as it is.
            wanted = plain(query)
            found = {index for index, key in enumerate(self._keys) if wanted in plain(key.decode())}
        return {self.slots[index] for index in found}
