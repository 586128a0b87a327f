"""The rules, in the order in which they are listed as reasons."""

from collections.abc import Mapping
from typing import Final

import xxhash

from stream_app.records.parsing import Record
from stream_app.records.vocabulary import INSUFFICIENT_PAYLOAD
from stream_app.records.work import Work
from stream_app.triage.policy import Audit, Policy, Rules
from stream_app.triage.result import Disagreement, Route

NO_OBJECTION: Final = "no_objection"

ROUTE_OF_REASON: Final[Mapping[str, Route]] = {
    **dict.fromkeys(Rules.model_fields, Route.REVIEW),
    **dict.fromkeys(("no_prediction", "title_too_short", "flagged_insufficient"), Route.INSUFFICIENT_PAYLOAD),
    NO_OBJECTION: Route.AUTO_ACCEPT,
}

_GRAVE_NOTICES: Final = frozenset({"retraction", "expression of concern"})


def find_reasons(record: Record, found: Disagreement, policy: Policy) -> tuple[str, ...]:
    """Every rule that applies and is on. There is always one, and the first decides the route."""
    work, axes, thresholds = record.work, found.axes, policy.thresholds
    applies = {
        "no_prediction": work.prediction is None,
        "title_too_short": len((work.title or "").strip()) <= thresholds.title_too_short,
        "flagged_insufficient": _flagged_insufficient(work),
        "head_contested": found.contested,
        "head_unconfirmed": found.unconfirmed,
        "domain_differs": axes and not axes.domain.agree,
        "study_design_differs": axes and not axes.study_design.agree,
        "genre_differs": axes and not axes.genre.agree,
        "high_disagreement": found.score is not None and found.score >= thresholds.high_disagreement,
        "near_threshold": found.uncertainty is not None and found.uncertainty >= thresholds.near_threshold,
        "screeners_split": found.screeners == "split",
        "direct_labels_split": found.direct_labels == "split",
        "retracted": is_retracted(work),
    }
    if reasons := [reason for reason, holds in applies.items() if holds and getattr(policy.rules, reason)]:
        return tuple(reasons)
    if policy.rules.audit_sample and _drawn(record.id, policy.audit):
        return ("audit_sample",)
    return (NO_OBJECTION,)


def is_retracted(work: Work) -> bool:
    if work.is_retracted:
        return True
    return work.retraction is not None and (work.retraction.nature or "").strip().lower() in _GRAVE_NOTICES


def _flagged_insufficient(work: Work) -> bool:
    prediction = work.prediction
    if prediction is None or INSUFFICIENT_PAYLOAD not in prediction.candidate_categories:
        return False
    return (
        INSUFFICIENT_PAYLOAD in prediction.consensus_categories
        or len(set(prediction.candidate_categories)) == 1
    )


def _drawn(work_id: str, audit: Audit) -> bool:
    return audit.rate > 0 and xxhash.xxh64_intdigest(work_id.encode(), audit.seed) < audit.rate * 2**64
