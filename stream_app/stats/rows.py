"""A row of the venue or institution table: the integers that are stored, and the figures shown."""

import struct
from collections.abc import Callable, Mapping
from operator import truediv
from typing import Any, Final, NamedTuple

from stream_app.stats.facts import SCALE, Facts
from stream_app.stats.intervals import wilson_high, wilson_low
from stream_app.triage.result import Route


class Sums(NamedTuple):
    """Stored by position, so a change of fields is a change of the stored format."""

    works: int = 0
    review: int = 0
    auto_accept: int = 0
    insufficient_payload: int = 0
    predicted: int = 0
    domain_agrees: int = 0
    study_design_agrees: int = 0
    genre_agrees: int = 0
    disagreement: int = 0
    judged: int = 0
    uncertainty: int = 0
    with_spread: int = 0
    spread: int = 0
    retracted: int = 0
    citations: int = 0


# A row travels as one integer with 64 bits for each sum, so adding two rows is one addition.
# No sum is negative or needs more bits, so none spills into the next.
_LAYOUT: Final = struct.Struct(f"<{len(Sums._fields)}Q")
ROW_BYTES: Final = _LAYOUT.size
_ROUTE_COLUMNS: Final = {route: tuple(route is other for other in Route) for route in Route}


def contribution(facts: Facts) -> int:
    """What one work adds to a row, in the order of `Sums`."""
    labels = facts.labels
    review, auto_accept, insufficient_payload = _ROUTE_COLUMNS[facts.route]
    packed = _LAYOUT.pack(
        1,
        review,
        auto_accept,
        insufficient_payload,
        bool(labels),
        labels[0] == labels[1] if labels else 0,
        labels[2] == labels[3] if labels else 0,
        labels[4] == labels[5] if labels else 0,
        facts.disagreement or 0,
        facts.uncertainty is not None,
        facts.uncertainty or 0,
        facts.spread is not None,
        facts.spread or 0,
        facts.retracted,
        facts.citations,
    )
    return int.from_bytes(packed, "little")


def sums_of(row: bytearray) -> Sums:
    return Sums._make(_LAYOUT.unpack(row))


class Ratio(NamedTuple):
    """A rate or a mean, from 0 to 1: one of the `Sums` over another. Null where no work has the value."""

    part: str
    whole: str
    scale: int = 1
    estimate: Callable[[float, float], float] = truediv

    def of(self, sums: Sums) -> float | None:
        whole = getattr(sums, self.whole)
        return self.estimate(getattr(sums, self.part) / self.scale, whole) if whole else None


# A row's columns after `name`. A count is given by its name among the `Sums`.
FIGURES: Final[Mapping[str, str | Ratio]] = {
    "works": "works",
    "review": "review",
    "auto_accept": "auto_accept",
    "insufficient_payload": "insufficient_payload",
    "review_rate": Ratio("review", "works"),
    "review_rate_low": Ratio("review", "works", estimate=wilson_low),
    "review_rate_high": Ratio("review", "works", estimate=wilson_high),
    "domain_agreement": Ratio("domain_agrees", "predicted"),
    "study_design_agreement": Ratio("study_design_agrees", "predicted"),
    "genre_agreement": Ratio("genre_agrees", "predicted"),
    "mean_disagreement": Ratio("disagreement", "predicted", SCALE),
    "mean_uncertainty": Ratio("uncertainty", "judged", SCALE),
    "mean_spread": Ratio("spread", "with_spread", SCALE),
    "retracted": "retracted",
    "citations": "citations",
}
COLUMNS: Final = ("name", *FIGURES)

Row = dict[str, Any]


def row_of(name: str | None, sums: Sums) -> Row:
    row: Row = {"name": name}
    for column, figure in FIGURES.items():
        row[column] = getattr(sums, figure) if isinstance(figure, str) else figure.of(sums)
    return row
