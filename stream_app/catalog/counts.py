"""Counting works by a field. The rows are those of the stats tables, and are named and sorted as they are."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from stream_app.catalog import terms
from stream_app.catalog.columns import Mask
from stream_app.catalog.snapshot import Snapshot
from stream_app.records.vocabulary import AXES
from stream_app.stats.ranking import among_first, ranks_of
from stream_app.stats.rows import Row, Sums, name_key
from stream_app.stats.table import SummedTable
from stream_app.triage.filters import FILTERS
from stream_app.triage.result import Route


def count_by(
    snapshot: Snapshot,
    field: str,
    works: Mask,
    *,
    sort: str = "works",
    descending: bool | None = None,
    offset: int = 0,
    limit: int | None = None,
) -> tuple[int, Iterator[Row]]:
    """Return the number of values that these works have for a field, and one page of their rows."""
    cells = snapshot.column(field)
    cells = cells.compress(works[cells["slot"]])
    slots = cells["slot"].astype(np.intp)
    values = cells["value"].astype(np.intp)
    numbers = np.flatnonzero(np.bincount(values))
    sums = np.zeros((len(numbers), len(Sums._fields)), "<u8")
    for name, amounts in _amounts(snapshot):
        sums[:, Sums._fields.index(name)] = np.bincount(values, amounts[slots])[numbers]

    firsts = terms.first_spellings(snapshot.database, field)  # The spellings of one name make one row.
    rows, row_of_each = np.unique([firsts.get(n, n) for n in numbers.tolist()], return_inverse=True)
    if sort != "name" and limit is not None:  # This spares reading most of the names.
        by_row = np.zeros((len(rows), len(Sums._fields)), "<u8")
        np.add.at(by_row, row_of_each, sums)
        kept = among_first(ranks_of(by_row, sort, descending=descending is not False), offset + limit)
        numbers = numbers[kept[row_of_each]]
        sums = sums[kept[row_of_each]]

    spellings = terms.spellings_of(snapshot.database, numbers.tolist())
    kind = FILTERS[field].kind
    names = (None if spellings[n] == str(kind.missing) else spellings[n] for n in numbers.tolist())
    table = SummedTable(joins_spellings=kind.key is not None)
    table.update(0, dict(zip(map(name_key, names), map(bytes, sums), strict=True)))
    return len(rows), table.page(sort=sort, descending=descending, offset=offset, limit=limit)[1]


def _amounts(snapshot: Snapshot) -> Iterator[tuple[str, NDArray[np.float64] | Mask]]:
    """Yield each of the `Sums`, with what the work in each slot adds to it."""
    yield "works", np.ones(snapshot.size, bool)
    for route in Route:
        yield route, snapshot.having("route", [route])
    agreements = snapshot.by_slot("agreements", -1).astype(np.int8)
    yield "predicted", agreements >= 0
    for bit, axis in enumerate(AXES):
        yield f"{axis}_agrees", (agreements.clip(0) >> bit & 1).astype(bool)
    yield "disagreement", snapshot.by_slot("disagreement", 0)
    for name, having_one in (("uncertainty", "judged"), ("spread", "with_spread")):
        scores = snapshot.by_slot(name, -1)
        yield having_one, scores >= 0
        yield name, scores.clip(0)
    yield "retracted", snapshot.having("has", ["retraction"])
    yield "citations", snapshot.by_slot("citations", 0)
