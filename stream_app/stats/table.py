"""A whole stats table, summed from every partition's shares."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Mapping

from stream_app.stats.rows import FIGURES, Row, row_of, sums_of
from stream_app.stats.shares import decode_share, name_of


class SummedTable:
    def __init__(self) -> None:
        self._shares: defaultdict[int, dict[bytes, bytes]] = defaultdict(dict)
        self.rows: dict[bytes, int] = {}
        """Without those that are zero."""

    def update(self, partition: int, changed: Mapping[bytes, bytes]) -> None:
        """Replace some of one partition's shares."""
        held, rows = self._shares[partition], self.rows
        for key, share in changed.items():
            if row := rows.get(key, 0) + decode_share(share) - decode_share(held.get(key, b"")):
                rows[key] = row
            else:
                rows.pop(key, None)
            held[key] = share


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
    keys = list(table.rows)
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
    return len(keys), [row_of(name_of(key), sums_of(table.rows[key])) for key in ranked[offset:end]]


def _rank(table: SummedTable, column: str, direction: int) -> Callable[[bytes], tuple[float, bool, bytes]]:
    figure = FIGURES[column]

    def rank(key: bytes) -> tuple[float, bool, bytes]:
        value = figure(sums_of(table.rows[key]))
        return float("inf") if value is None else direction * value, not key, key

    return rank
