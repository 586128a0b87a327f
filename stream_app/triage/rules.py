"""The rules that give a work its reasons, its route and its priority. Workers and `triage` both use them.

A new rule needs a switch and a weight in `policy/model.py`, its condition in `find_reasons`, and a sentence
in `meanings.py`. The tests fail until it has them all. `explanation.py` can give it a more exact sentence.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Final

import msgspec
import xxhash

from stream_app.policy.model import INSUFFICIENT_PAYLOAD_RULES, Audit, Policy, Rules, Weights
from stream_app.records.models import Prediction
from stream_app.records.parsing import Record, with_member
from stream_app.records.retractions import is_retracted
from stream_app.records.spreadsheets import spoiled_fields
from stream_app.records.vocabulary import AXES, INSUFFICIENT_PAYLOAD, METARESEARCH
from stream_app.triage.disagreement import Votes, compare_votes, find_disagreement
from stream_app.triage.filters.matching import values_of
from stream_app.triage.heads import votes_by_head
from stream_app.triage.result import (
    NO_VOTES,
    SCHEMA_VERSION,
    Disagreement,
    Route,
    Triage,
    WarningCode,
    rounded,
)
from stream_app.triage.scores import closeness, codex_vote, find_warnings

_encode: Final = msgspec.json.Encoder().encode

NO_OBJECTION: Final = "no_objection"

# Every reason, in the order in which a work's reasons are listed.
ROUTE_OF_REASON: Final[Mapping[str, Route]] = {
    **dict.fromkeys(Rules.model_fields, Route.REVIEW),
    **dict.fromkeys(INSUFFICIENT_PAYLOAD_RULES, Route.INSUFFICIENT_PAYLOAD),
    NO_OBJECTION: Route.AUTO_ACCEPT,
}

_ONLY_INSUFFICIENT: Final = frozenset({INSUFFICIENT_PAYLOAD})

_UNKNOWN_WIDTH: Final = 0.5  # The width of a dispute that has no scores to measure it by.
_AXIS_OF_REASON: Final = {f"{axis}_differs": axis for axis in AXES}
_HEAD_REASONS: Final = frozenset({"head_contested", "head_unconfirmed"})


def triage_record(
    record: Record, policy: Policy, revision: int = 1, previous_route: Route | None = None
) -> Triage:
    """Decide a work's route, and return the `triage` member that describes the decision."""
    prediction = record.work.prediction
    votes = compare_votes(prediction) if prediction else None
    disagreement = find_disagreement(record.work, votes)
    reasons = find_reasons(record, votes, disagreement, policy)
    route = ROUTE_OF_REASON[reasons[0]]
    priority = None
    if route is Route.REVIEW:
        priority = find_priority(reasons, prediction, disagreement, policy.weights)
    warnings: tuple[str, ...] = ()
    by_head = NO_VOTES
    if prediction and votes:
        warnings = find_warnings(prediction, votes)
        by_head = votes_by_head(prediction, votes)
    if spoiled_fields(record.work):
        warnings += (WarningCode.SPREADSHEET_ERROR,)
    triage = Triage(
        schema_version=SCHEMA_VERSION,
        route=route,
        reasons=reasons,
        priority=priority,
        policy=policy.id,
        revision=revision,
        previous_route=previous_route,
        consensus=votes.consensus if votes else None,
        disagreement=disagreement,
        warnings=warnings,
        votes=by_head,
    )
    if reasons[0] == "audit_sample":
        triage.audit_rate = policy.audit.rate
    if priority is not None and policy.lanes:
        values = values_of(record.work, triage, policy.filters_in_use)  # Read once, for all lanes.
        triage.lanes = tuple(
            [name for name, lane in policy.lane_filters.items() if lane.admit_values(values)]
        )
    return triage


def enrich(record: Record, triage: Triage) -> bytes:
    """Return the record's own bytes plus `triage`, so that unknown fields and number spellings survive."""
    return with_member(record.body, b"triage", _encode(triage))


def find_reasons(record: Record, votes: Votes | None, found: Disagreement, policy: Policy) -> tuple[str, ...]:
    """List the rules that are on and apply to the work. There is always a reason, and the first decides.

    Conditions are in the order of `Rules`. They are inline because a call for each rule would cost CPU.
    """
    work = record.work
    thresholds = policy.thresholds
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

    off = policy.rules_off
    if off:
        reasons = [reason for reason in reasons if reason not in off]
    if reasons:
        return tuple(reasons)
    if "audit_sample" not in off and _is_drawn(record.id, policy.audit):
        return ("audit_sample",)
    return (NO_OBJECTION,)


def find_priority(
    reasons: Sequence[str], prediction: Prediction | None, found: Disagreement, weights: Weights
) -> float:
    """Rank a work on review from 0 to 1.

    Each dispute closes a part of the gap to 1: half its weight for a near tie, and up to all its weight for a
    flat contradiction. So a further dispute never lowers the priority.
    """
    gap = 1.0
    for weight, width in _disputes(reasons, prediction, found, weights):
        gap *= 1 - weight * (1 + width) / 2
    return rounded(1 - gap)


def _is_drawn(work_id: str, audit: Audit) -> bool:
    return audit.rate > 0 and xxhash.xxh64_intdigest(work_id.encode(), audit.seed) < audit.rate * 2**64


def _disputes(
    reasons: Sequence[str], prediction: Prediction | None, found: Disagreement, weights: Weights
) -> Iterator[tuple[float, float]]:
    """Yield each dispute's weight and its width, which is 0 for a near tie and 1 for a flat contradiction."""
    for reason in reasons:
        weight: float = getattr(weights, reason)
        if reason in _AXIS_OF_REASON:
            margin = getattr(found.axes, _AXIS_OF_REASON[reason]).margin
            yield weight, _UNKNOWN_WIDTH if margin is None else max(margin, 0)
        elif reason == "head_contested":
            for head in found.contested or ():
                vote = codex_vote(prediction, head)
                width = 1 - closeness(*vote) if vote else _UNKNOWN_WIDTH
                yield weights.metaresearch if head == METARESEARCH else weight, width
        elif reason == "head_unconfirmed":
            for head in found.unconfirmed or ():
                yield weights.metaresearch if head == METARESEARCH else weight, _UNKNOWN_WIDTH
        elif reason not in ("high_disagreement", "near_threshold") or _HEAD_REASONS.isdisjoint(reasons):
            # Those two reasons only restate a disputed head, and would rank a near tie above a wide one.
            yield weight, 1.0
