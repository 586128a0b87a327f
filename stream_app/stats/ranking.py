"""Ranking the rows of a stats table by a column. This imports numpy, which most commands start without."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stream_app.stats.rows import FIGURES, Sums, wilson_high, wilson_low
from stream_app.stats.table import ENOUGH_WORKS


def ranks_of(sums: NDArray[np.uint64], column: str, *, descending: bool) -> NDArray[np.float64]:
    """Give each row of `Sums` a number, of which the lowest comes first. Nulls come last.

    A rate or a mean ranks by the lower end of its 95% interval when descending, and else by the upper end.
    A row with a single work could still come first that way. So a row with fewer than `ENOUGH_WORKS` also
    comes after every row that has more works.
    """
    figure = FIGURES[column]
    sign = -1 if descending else 1
    if isinstance(figure, str):
        return sums[:, Sums._fields.index(figure)].astype(np.float64) * sign
    part, whole = (sums[:, Sums._fields.index(name)].astype(float) for name in (figure.part, figure.whole))
    bound = figure.bound or (wilson_low if descending else wilson_high)
    ranks = sign * bound(part / figure.scale, whole.clip(1), np.sqrt)
    return np.where(whole > 0, ranks + 2 * (ENOUGH_WORKS - whole).clip(0), np.inf)


def among_first(ranks: NDArray[np.float64], count: int) -> NDArray[np.bool_]:
    """Return a mask of at least the `count` lowest ranks, and all that tie with one of them."""
    cutoff = np.partition(ranks, count)[count] if count < len(ranks) else np.inf
    return ranks <= cutoff


def first_rows(
    buffer: bytearray, slots: Sequence[int], column: str, count: int, *, descending: bool
) -> tuple[int, list[int]]:
    """Count the rows in `slots` that have works, and list the first `count`. Ties keep their order."""
    sums = np.frombuffer(buffer, "<u8").reshape(-1, len(Sums._fields))
    rows = np.asarray(slots, np.intp)
    rows = rows[(sums[:, Sums._fields.index("works")] > 0)[rows]]
    total = len(rows)
    if column != "name":
        ranks = ranks_of(sums, column, descending=descending)[rows]
        kept = among_first(ranks, count)
        rows = rows[kept][np.argsort(ranks[kept], kind="stable")]
    return total, rows[:count].tolist()
