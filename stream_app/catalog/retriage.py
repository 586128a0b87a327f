"""Triaging a routed work again from its own record, to learn what its stored `triage` does not say."""

from typing import Final

import msgspec

from stream_app.policy.model import Policy
from stream_app.policy.routed import body_of
from stream_app.records.parsing import Record, parse_stored
from stream_app.records.refusal import Refusal
from stream_app.routing.routed import RoutedWork
from stream_app.triage.result import HeadVotes, Triage
from stream_app.triage.rules import triage_record

_decode_votes: Final = msgspec.json.Decoder(dict[str, HeadVotes] | None).decode


def record_of(work: RoutedWork) -> Record | None:
    """Parse a routed work's record. Returns None for one that only another release accepts."""
    try:
        return parse_stored(body_of(work.value))
    except (Refusal, ValueError):
        return None


def triage_under(policy: Policy, work: RoutedWork) -> Triage:
    """Decide a work by a policy. One whose record is refused stays where it is, as it would with a worker."""
    record = record_of(work)
    return triage_record(record, policy) if record else work.fields.triage


def votes_of(work: RoutedWork) -> dict[str, HeadVotes]:
    """Return the teachers' votes by head. Empty with no prediction."""
    votes: dict[str, HeadVotes] | None = _decode_votes(work.fields.triage.votes)
    if votes is None and work.fields.prediction:  # Release 0.1.0 wrote none.
        votes = _decode_votes(triage_under(Policy(), work).votes)
    return votes or {}
