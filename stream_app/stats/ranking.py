"""The order of a table's rows."""

import heapq
import math
import re
import unicodedata
from array import array
from collections.abc import Callable, Collection, Iterable, Sequence
from operator import truediv
from typing import Final

from stream_app.stats.intervals import wilson_high, wilson_low
from stream_app.stats.rows import FIGURES

ENOUGH_WORKS: Final = 5

# One of the `Sums`, of the rows in these slots or else of all.
ReadColumn = Callable[[str, Collection[int] | None], Iterable[int]]

_LEADERS: Final = 300
_ACCENTS: Final = re.compile("[\u0300-\u036f]")


def folded(name: str) -> str:
    """What names are sorted and searched by: neither letter case nor accents count."""
    return name.lower() if name.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFD", name.casefold()))


class Ranking:
    """One column's order. The first page is asked for again and again, and costs only what has changed.

    A rate or a mean ranks by the end of its interval that is further from the top, so that it takes
    evidence to get there. Where nearly all rows agree even one work is evidence of a kind, so a row with
    fewer than `ENOUGH_WORKS` also comes after every row with more than it has. Nulls come last.
    """

    def __init__(self, column: str, descending: bool, read: ReadColumn) -> None:
        self._figure, self._descending, self._read = FIGURES[column], descending, read
        self._ranks = array("d", self._ranks_of(None))  # By slot. The lowest comes first.
        self._bar, self._leaders = -math.inf, set[int]()  # Every row that ranks below the bar.
        self.outdated: set[int] = set()
        """The slots that have changed or were added since."""

    def first(self, count: int, slots: Sequence[int]) -> Sequence[int]:
        """At least that many of `slots`, in order. Ties stay as they came."""
        self._update()
        rank = self._ranks.__getitem__
        return heapq.nsmallest(count, slots, key=rank) if count <= _LEADERS else sorted(slots, key=rank)

    def first_of_all(
        self, count: int, slots: Sequence[int], tie_break: Callable[[int], str], empty: set[int]
    ) -> Sequence[int]:
        """`first`, of every row that is not `empty`. `slots` has all rows, in the order of `tie_break`."""
        self._update()
        leaders, rank = self._leaders - empty, self._ranks.__getitem__
        if count <= len(leaders) <= 4 * _LEADERS:
            return sorted(sorted(leaders, key=tie_break), key=rank)
        found = self.first(
            max(count, _LEADERS), [slot for slot in slots if slot not in empty] if empty else slots
        )
        self._bar = rank(found[_LEADERS - 1]) if len(found) >= _LEADERS else -math.inf
        self._leaders = {slot for slot in found[:_LEADERS] if rank(slot) < self._bar}
        return found

    def _update(self) -> None:
        changed, ranks = self.outdated, self._ranks
        ranks.extend([0.0] * (max(changed, default=-1) + 1 - len(ranks)))
        for slot, rank in zip(changed, self._ranks_of(changed), strict=True):
            ranks[slot] = rank
        self._leaders = (self._leaders - changed) | {slot for slot in changed if ranks[slot] < self._bar}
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
