"""The order of a table's rows."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from operator import truediv
from typing import Final

from stream_app.stats.intervals import wilson_high, wilson_low
from stream_app.stats.rows import FIGURES

ENOUGH_WORKS: Final = 5

_ACCENTS: Final = re.compile("[\u0300-\u036f]")


def folded(name: str) -> str:
    """What names are sorted and searched by: neither letter case nor accents count."""
    return name.lower() if name.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFD", name.casefold()))


def ranks_of(column: str, descending: bool, read: Callable[[str], Iterable[int]]) -> list[float]:
    """A number for each row, lowest for the one that comes first. `read` gives one of the rows' `Sums`.

    A rate or a mean ranks by the end of its interval that is further from the top, so that it takes
    evidence to get there. Where nearly all rows agree even one work is evidence of a kind, so a row with
    fewer than `ENOUGH_WORKS` also comes after every row with more than it has. Nulls come last.
    """
    figure, sign = FIGURES[column], -1 if descending else 1
    if isinstance(figure, str):
        return [sign * count for count in read(figure)]
    scale, bound = figure.scale, figure.estimate
    if bound is truediv:
        bound = wilson_low if descending else wilson_high
    return [
        sign * bound(part / scale, whole) + (2 * (ENOUGH_WORKS - whole) if whole < ENOUGH_WORKS else 0)
        if whole
        else math.inf
        for part, whole in zip(read(figure.part), read(figure.whole), strict=True)
    ]
