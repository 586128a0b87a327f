"""The whole decision about one record. The worker and the `triage` command both call this."""

from typing import Final

import msgspec

from stream_app.records.framing import with_member
from stream_app.records.parsing import Record
from stream_app.triage.consensus import compare_votes
from stream_app.triage.disagreement import find_disagreement
from stream_app.triage.oddities import find_oddities
from stream_app.triage.policy import Policy
from stream_app.triage.priority import find_priority
from stream_app.triage.result import SCHEMA_VERSION, Route, Triage
from stream_app.triage.rules import ROUTE_OF_REASON, find_reasons

_encode: Final = msgspec.json.Encoder().encode


def decide(record: Record, policy: Policy, revision: int = 1, previous_route: Route | None = None) -> Triage:
    prediction = record.work.prediction
    votes = compare_votes(prediction) if prediction else None
    disagreement = find_disagreement(record.work, votes)
    reasons = find_reasons(record, votes, disagreement, policy)
    route = ROUTE_OF_REASON[reasons[0]]
    priority = None
    if route is Route.REVIEW:
        priority = find_priority(reasons, prediction, disagreement, policy.weights)
    return Triage(
        schema_version=SCHEMA_VERSION,
        route=route,
        reasons=reasons,
        priority=priority,
        policy=policy.id,
        revision=revision,
        previous_route=previous_route,
        consensus=votes.consensus if votes else None,
        disagreement=disagreement,
        warnings=find_oddities(prediction, votes) if prediction and votes else (),
        audit_rate=policy.audit.rate if reasons[0] == "audit_sample" else None,
    )


def enrich(record: Record, triage: Triage) -> bytes:
    """The record's own bytes plus `triage`, so that unknown fields and number spellings survive."""
    return with_member(record.body, b"triage", _encode(triage))
