"""The rows of the stats tables: what one work adds to them, how they are stored, and what they show.

Each partition keeps its own share of a row, as one little-endian integer, and a row is the sum of its shares.
So no record is repartitioned for counting, and a name that is on a third of all works is no hot spot.
"""

import math
import struct
from collections.abc import Callable, Mapping
from enum import StrEnum
from operator import truediv
from typing import Any, Final, NamedTuple

import msgspec

from stream_app.records.parsing import Record
from stream_app.records.retractions import is_retracted
from stream_app.triage.result import Route, Triage

# Scores are summed as integers: floats would not return to zero when a work leaves.
SCALE: Final = 10**9

_Z_SQUARED: Final = 1.959963984540054**2  # For a 95% interval.
_ROUTE_COLUMNS: Final = {route: tuple(route is other for other in Route) for route in Route}

_Real = Any  # A float, or a numpy array of them.
Row = dict[str, Any]
LaneCopy = tuple[str, str]  # A lane that a work is in, and the short id of the topic that it was written to.
NO_TOPIC: Final = ""  # The id for a copy that was not written, because the lane's topic was deleted.


class Facts(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """Everything that one work adds to any count. The ledger keeps it, so that it can be subtracted exactly.

    Fields are stored by position, so a new one goes last and has a default.
    """

    route: Route
    reasons: tuple[str, ...]
    warnings: tuple[str, ...]
    venue: str | None
    institutions: tuple[str, ...]
    model_version: str | None
    labels: tuple[str, ...]  # Codex's, then Gemma's, for each axis in turn. Empty with no prediction.
    disagreement: int | None
    uncertainty: int | None
    spread: int | None
    retracted: bool
    citations: int
    lanes: tuple[LaneCopy, ...] = ()


class Sums(NamedTuple):
    """The integers that a row stores. They are stored by position, so their order is part of the format."""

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


# A row is handled as one integer with 64 bits for each sum, so adding two rows is one addition.
# No sum is negative or needs more bits, so none spills into the next.
_LAYOUT: Final = struct.Struct(f"<{len(Sums._fields)}Q")
ROW_BYTES: Final = _LAYOUT.size


class Kind(StrEnum):
    """What a row of the `totals` table counts. Its key is a kind, followed by the thing that is counted."""

    ALL_WORKS = "works"  # A row of `Sums`. Every other kind is a single count.
    REASON = "reason"
    WARNING = "warning"
    MODEL_VERSION = "model_version"
    CONFUSION = "confusion"  # Followed by the axis, Codex's label and Gemma's.
    LANE = "lane"  # Followed by a `LaneCopy`.
    DEAD_LETTER = "dead_letter"
    OUTCOME = "outcome"
    INCIDENT = "incident"
    STATUS = "status"  # Only in the totals of the verdicts.
    QUOTA = "quota"  # Followed by a group, and perhaps one of its names. Only `routing.quota` reads these.


def short_topic_id(topic_id: str) -> str:
    """Shorten a topic's id. What is left still tells it from an earlier topic of the same name."""
    return topic_id[:8]


def facts_of(record: Record, triage: Triage, lanes: tuple[LaneCopy, ...] = ()) -> Facts:
    """Collect the `Facts` of a triaged record."""
    work = record.work
    found = triage.disagreement
    labels: tuple[str, ...] = ()
    if found.axes:
        domain, design, genre = msgspec.structs.astuple(found.axes)
        labels = (domain.codex, domain.gemma, design.codex, design.gemma, genre.codex, genre.gemma)
    return Facts(
        route=triage.route,
        reasons=triage.reasons,
        warnings=triage.warnings,
        venue=record.venue,
        institutions=record.institutions,
        model_version=work.prediction.model_version if work.prediction else None,
        labels=labels,
        disagreement=None if found.score is None else round(found.score * SCALE),
        uncertainty=None if found.uncertainty is None else round(found.uncertainty * SCALE),
        spread=None if found.spread is None else round(found.spread * SCALE),
        retracted=is_retracted(work),
        citations=work.cited_by or 0,
        lanes=lanes,
    )


def contribution(facts: Facts) -> int:
    """Return what one work adds to a row: its `Sums`, packed into one integer without building the tuple."""
    domain_agrees = design_agrees = genre_agrees = False
    labels = facts.labels
    if labels:
        domain_codex, domain_gemma, design_codex, design_gemma, genre_codex, genre_gemma = labels
        domain_agrees = domain_codex == domain_gemma
        design_agrees = design_codex == design_gemma
        genre_agrees = genre_codex == genre_gemma
    review, auto_accept, insufficient_payload = _ROUTE_COLUMNS[facts.route]
    packed = _LAYOUT.pack(
        1,
        review,
        auto_accept,
        insufficient_payload,
        bool(labels),
        domain_agrees,
        design_agrees,
        genre_agrees,
        facts.disagreement or 0,
        facts.uncertainty is not None,
        facts.uncertainty or 0,
        facts.spread is not None,
        facts.spread or 0,
        facts.retracted,
        facts.citations,
    )
    return int.from_bytes(packed, "little")


def encode_share(share: int) -> bytes:
    """Encode a share as at least one byte. Raises OverflowError if more was subtracted than was added."""
    return share.to_bytes(share.bit_length() // 8 + 1, "little")


def decode_share(value: bytes | bytearray) -> int:
    """Decode what `encode_share` wrote."""
    return int.from_bytes(value, "little")


def sums_of(row: bytes | bytearray) -> Sums:
    """Unpack a row of `ROW_BYTES` bytes."""
    return Sums._make(_LAYOUT.unpack(row))


def name_key(name: str | None) -> bytes:
    """Return the key of a venue's or an institution's row. The empty key is for works that have none."""
    return name.encode() if name else b""


def totals_key(parts: tuple[str, ...]) -> bytes:
    """Return the key of a row of `totals`. `parts` is a `Kind`, followed by the thing that is counted."""
    return msgspec.json.encode(parts)


def wilson_low(part: _Real, whole: _Real, sqrt: Callable[[_Real], _Real] = math.sqrt) -> _Real:
    """Return the lower end of Wilson's 95% interval for `part` out of `whole`, which must not be 0."""
    # The usual form subtracts the root, and then misses 0 by a rounding error.
    root = sqrt(_Z_SQUARED * (part - part * part / whole + _Z_SQUARED / 4))
    return part * part / whole / (part + _Z_SQUARED / 2 + root)


def wilson_high(part: _Real, whole: _Real, sqrt: Callable[[_Real], _Real] = math.sqrt) -> _Real:
    """Return the upper end of the same interval."""
    return 1 - wilson_low(whole - part, whole, sqrt)


class Ratio(NamedTuple):
    """A column that shows a rate or a mean from 0 to 1, by dividing one of the `Sums` by another."""

    part: str
    whole: str
    scale: int = 1
    bound: Callable[..., _Real] | None = None
    """For a column that shows one end of the ratio's interval."""

    def of(self, sums: Sums) -> float | None:
        """Calculate the column for one row. Returns None if no work in the row has the value."""
        whole = getattr(sums, self.whole)
        estimate = self.bound or truediv
        return estimate(getattr(sums, self.part) / self.scale, whole) if whole else None


# A row's columns after `name`. A count is given by its name among the `Sums`.
FIGURES: Final[Mapping[str, str | Ratio]] = {
    "works": "works",
    "review": "review",
    "auto_accept": "auto_accept",
    "insufficient_payload": "insufficient_payload",
    "review_rate": Ratio("review", "works"),
    "review_rate_low": Ratio("review", "works", bound=wilson_low),
    "review_rate_high": Ratio("review", "works", bound=wilson_high),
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


def row_of(name: str | None, sums: Sums) -> Row:
    """Calculate every column of the row that has this name and these sums."""
    row: Row = {"name": name}
    for column, figure in FIGURES.items():
        row[column] = getattr(sums, figure) if isinstance(figure, str) else figure.of(sums)
    return row
