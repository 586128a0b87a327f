"""The rules, in the order in which they are listed as reasons."""

from collections.abc import Mapping
from typing import Final

import xxhash

from stream_app.records.parsing import Record
from stream_app.records.vocabulary import INSUFFICIENT_PAYLOAD
from stream_app.records.work import Work
from stream_app.triage.consensus import Votes
from stream_app.triage.policy import Audit, Policy, Rules
from stream_app.triage.result import Disagreement, Route

NO_OBJECTION: Final = "no_objection"

ROUTE_OF_REASON: Final[Mapping[str, Route]] = {
    **dict.fromkeys(Rules.model_fields, Route.REVIEW),
    **dict.fromkeys(("no_prediction", "title_too_short", "flagged_insufficient"), Route.INSUFFICIENT_PAYLOAD),
    NO_OBJECTION: Route.AUTO_ACCEPT,
}

_ONLY_INSUFFICIENT: Final = frozenset({INSUFFICIENT_PAYLOAD})
_GRAVE_NOTICES: Final = frozenset({"retraction", "expression of concern"})


def find_reasons(record: Record, votes: Votes | None, found: Disagreement, policy: Policy) -> tuple[str, ...]:
    """Every rule that applies and is on. There is always one, and the first decides the route."""
    work, thresholds = record.work, policy.thresholds
    reasons = []
    if votes is None:
        reasons.append("no_prediction")
    if len((work.title or "").strip()) <= thresholds.title_too_short:
        reasons.append("title_too_short")
    if votes and (INSUFFICIENT_PAYLOAD in votes.agreed or votes.candidate_categories == _ONLY_INSUFFICIENT):
        reasons.append("flagged_insufficient")
    if found.contested:
        reasons.append("head_contested")
    if found.unconfirmed:
        reasons.append("head_unconfirmed")
    if found.axes and not found.axes.domain.agree:
        reasons.append("domain_differs")
    if found.axes and not found.axes.study_design.agree:
        reasons.append("study_design_differs")
    if found.axes and not found.axes.genre.agree:
        reasons.append("genre_differs")
    if found.score is not None and found.score >= thresholds.high_disagreement:
        reasons.append("high_disagreement")
    if found.uncertainty is not None and found.uncertainty >= thresholds.near_threshold:
        reasons.append("near_threshold")
    if found.screeners == "split":
        reasons.append("screeners_split")
    if found.direct_labels == "split":
        reasons.append("direct_labels_split")
    if is_retracted(work):
        reasons.append("retracted")

    if off := policy.rules_off:
        reasons = [reason for reason in reasons if reason not in off]
    if reasons:
        return tuple(reasons)
    return (
        ("audit_sample",)
        if "audit_sample" not in off and _drawn(record.id, policy.audit)
        else (NO_OBJECTION,)
    )


def is_retracted(work: Work) -> bool:
    if work.is_retracted:
        return True
    return work.retraction is not None and (work.retraction.nature or "").strip().lower() in _GRAVE_NOTICES


def _drawn(work_id: str, audit: Audit) -> bool:
    return audit.rate > 0 and xxhash.xxh64_intdigest(work_id.encode(), audit.seed) < audit.rate * 2**64
