"""A row of the venue or institution table: the integers that are stored, and the figures shown."""

import struct
from collections.abc import Callable, Mapping
from typing import Any, Final, NamedTuple

from stream_app.stats.facts import SCALE, Facts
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


def sums_of(row: int) -> Sums:
    return Sums._make(_LAYOUT.unpack(row.to_bytes(_LAYOUT.size, "little")))


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None


# A row's columns after `name`. A rate or a mean is null where no work of the row has the value.
FIGURES: Final[Mapping[str, Callable[[Sums], float | None]]] = {
    "works": lambda sums: sums.works,
    "review": lambda sums: sums.review,
    "auto_accept": lambda sums: sums.auto_accept,
    "insufficient_payload": lambda sums: sums.insufficient_payload,
    "review_rate": lambda sums: _ratio(sums.review, sums.works),
    "domain_agreement": lambda sums: _ratio(sums.domain_agrees, sums.predicted),
    "study_design_agreement": lambda sums: _ratio(sums.study_design_agrees, sums.predicted),
    "genre_agreement": lambda sums: _ratio(sums.genre_agrees, sums.predicted),
    "mean_disagreement": lambda sums: _ratio(sums.disagreement, sums.predicted * SCALE),
    "mean_uncertainty": lambda sums: _ratio(sums.uncertainty, sums.judged * SCALE),
    "mean_spread": lambda sums: _ratio(sums.spread, sums.with_spread * SCALE),
    "retracted": lambda sums: sums.retracted,
    "citations": lambda sums: sums.citations,
}
COLUMNS: Final = ("name", *FIGURES)

Row = dict[str, Any]


def row_of(name: str | None, sums: Sums) -> Row:
    return {"name": name} | {column: figure(sums) for column, figure in FIGURES.items()}
