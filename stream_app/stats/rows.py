"""A row of the venue or institution table: the integers that are stored, and the figures shown."""

from collections.abc import Sequence
from typing import Final, NamedTuple

import msgspec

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


_UNLABELLED: Final = (0, 0, 0, 0)


def contribution(facts: Facts) -> tuple[int, ...]:
    """What one work adds to a row, in the order of `Sums`."""
    route, labels = facts.route, facts.labels
    return (
        1,
        route is Route.REVIEW,
        route is Route.AUTO_ACCEPT,
        route is Route.INSUFFICIENT_PAYLOAD,
        *((1, labels[0] == labels[1], labels[2] == labels[3], labels[4] == labels[5]) if labels else _UNLABELLED),
        facts.disagreement or 0,
        facts.uncertainty is not None,
        facts.uncertainty or 0,
        facts.spread is not None,
        facts.spread or 0,
        facts.retracted,
        facts.citations,
    )


class Row(msgspec.Struct, frozen=True, gc=False):
    """A rate or a mean is null where no work of the row has the value."""

    name: str | None
    works: int
    review: int
    auto_accept: int
    insufficient_payload: int
    review_rate: float | None
    domain_agreement: float | None
    study_design_agreement: float | None
    genre_agreement: float | None
    mean_disagreement: float | None
    mean_uncertainty: float | None
    mean_spread: float | None
    retracted: int
    citations: int


COLUMNS: Final = Row.__struct_fields__


def row_of(name: str | None, numbers: Sequence[int]) -> Row:
    sums = Sums(*numbers)
    return Row(
        name=name,
        works=sums.works,
        review=sums.review,
        auto_accept=sums.auto_accept,
        insufficient_payload=sums.insufficient_payload,
        review_rate=_ratio(sums.review, sums.works),
        domain_agreement=_ratio(sums.domain_agrees, sums.predicted),
        study_design_agreement=_ratio(sums.study_design_agrees, sums.predicted),
        genre_agreement=_ratio(sums.genre_agrees, sums.predicted),
        mean_disagreement=_ratio(sums.disagreement, sums.predicted * SCALE),
        mean_uncertainty=_ratio(sums.uncertainty, sums.judged * SCALE),
        mean_spread=_ratio(sums.spread, sums.with_spread * SCALE),
        retracted=sums.retracted,
        citations=sums.citations,
    )


def _ratio(part: int, whole: int) -> float | None:
    return round(part / whole, 7) if whole else None
