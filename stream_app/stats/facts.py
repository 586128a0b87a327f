"""Everything that one work adds to any count, kept so that it can be taken back exactly."""

from typing import Final

import msgspec

from stream_app.records.parsing import Record
from stream_app.triage.result import Route, Triage
from stream_app.triage.rules import is_retracted

# Scores are summed as integers: floats would not return to zero when a work leaves.
SCALE: Final = 10**9


class Facts(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """Stored in the ledger by position, so a change of fields is a change of the stored format."""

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


def facts_of(record: Record, triage: Triage) -> Facts:
    work, found = record.work, triage.disagreement
    labels: tuple[str, ...] = ()
    if found.axes:
        domain, design, genre = found.axes.domain, found.axes.study_design, found.axes.genre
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
    )
