"""A whole stats table, summed from every partition's shares."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Mapping
from operator import add, sub

from stream_app.stats import shares
from stream_app.stats.rows import FIGURES, Row, Sums, row_of


class SummedTable:
    def __init__(self) -> None:
        self._shares: defaultdict[int, dict[bytes, bytes]] = defaultdict(dict)
        self.sums: dict[bytes, tuple[int, ...]] = {}
        """Without the rows that are all zeros."""

    def update(self, partition: int, changed: Mapping[bytes, bytes]) -> None:
        """Replace some of one partition's shares."""
        held = self._shares[partition]
        for key, share in changed.items():
            change = shares.decode_share(share)
            if before := held.get(key):
                change = list(map(sub, change, shares.decode_share(before)))
            held[key] = share
            total = tuple(map(add, self.sums[key], change) if key in self.sums else change)
            if any(total):
                self.sums[key] = total
            else:
                self.sums.pop(key, None)


def page_of(
    table: SummedTable,
    *,
    sort: str = "works",
    descending: bool | None = None,
    search: str = "",
    offset: int = 0,
    limit: int | None = None,
) -> tuple[int, list[Row]]:
    """How many venues or institutions have `search` in their name, and one page of them.

    Names ascend and figures descend unless told otherwise. Nulls come last, and ties go by name.
    """
    keys = list(table.sums)
    if search:
        wanted = search.casefold()
        keys = [key for key in keys if wanted in key.decode().casefold()]
    end = len(keys) if limit is None else offset + limit
    if sort == "name":
        named = sorted(
            filter(None, keys), key=lambda key: (key.decode().casefold(), key), reverse=bool(descending)
        )
        ranked = named + [b""] * (len(keys) - len(named))
    else:
        ranked = heapq.nsmallest(end, keys, key=_rank(table, sort, -1 if descending is not False else 1))
    return len(keys), [row_of(shares.name_of(key), Sums(*table.sums[key])) for key in ranked[offset:end]]


def _rank(table: SummedTable, column: str, direction: int) -> Callable[[bytes], tuple[float, bool, bytes]]:
    figure = FIGURES[column]

    def rank(key: bytes) -> tuple[float, bool, bytes]:
        value = figure(Sums._make(table.sums[key]))
        return float("inf") if value is None else direction * value, not key, key

    return rank
