"""Splitting a routed message into the original record and its `triage`, and triaging that record again."""

from typing import Final

import msgspec

from stream_app.messages import Headers, Message
from stream_app.policy.model import Policy
from stream_app.records.parsing import Record, parse_stored
from stream_app.records.refusal import Refusal
from stream_app.routing.headers import (
    CHANGE_HEADER,
    LABELLED_HEADER,
    REVISION_HEADER,
    SINCE_HEADER,
    TITLES_HEADER,
)
from stream_app.routing.routed import RoutedWork, body_of, triage_of
from stream_app.routing.stamps import LOWEST_STAMP, stamped
from stream_app.triage.result import AxisComparison, HeadVotes, Route, Triage
from stream_app.triage.rules import triage_record


class Routing(msgspec.Struct, gc=False):
    """The part of `triage` that says where a policy put the work."""

    policy: str
    route: Route
    previous_route: Route | None
    reasons: tuple[str, ...]
    lanes: tuple[str, ...] = ()


_decode: Final = msgspec.json.Decoder(Routing).decode
_decode_votes: Final = msgspec.json.Decoder(dict[str, HeadVotes] | None).decode


def routing_of(routed: bytes) -> Routing | None:
    """Read the `Routing` of a routed message's value. Returns None for a value that no worker wrote."""
    try:
        return _decode(triage_of(routed))
    except ValueError:
        return None


def resubmission(routed: bytes, headers: Headers) -> Message:
    """Turn a routed message back into input, for the forwarding topic.

    It has the lowest stamp, so it can reroute the version in the ledger but cannot replace another. It is
    never larger than the original, which may have had no key and been at the size limit.
    """
    ours = REVISION_HEADER, SINCE_HEADER, CHANGE_HEADER, TITLES_HEADER, LABELLED_HEADER
    theirs = [(name, value) for name, value in headers if name not in ours]
    return stamped(Message(None, body_of(routed), theirs), LOWEST_STAMP)


def record_of(work: RoutedWork) -> Record | None:
    """Parse a routed work's record. Returns None for one that only another release accepts."""
    try:
        return parse_stored(body_of(work.value))
    except (Refusal, ValueError):
        return None


def triage_under(policy: Policy, work: RoutedWork) -> Triage:
    """Triage a routed work under a policy. If its record is refused it keeps its triage, as in a worker."""
    record = record_of(work)
    return triage_record(record, policy) if record else work.fields.triage


def votes_of(work: RoutedWork) -> dict[str, HeadVotes]:
    """Return the teachers' votes by head. Empty with no prediction."""
    votes: dict[str, HeadVotes] | None = _decode_votes(work.fields.triage.votes)
    if votes is None and work.fields.prediction:  # Release 0.1.0 wrote none.
        votes = _decode_votes(triage_under(Policy(), work).votes)
    return votes or {}


def opinions_of(work: RoutedWork) -> dict[str, HeadVotes | AxisComparison]:
    """Return what `codex` and `gemma` each said, by head and by axis. Empty with no prediction."""
    axes = work.fields.triage.disagreement.axes
    return {**votes_of(work), **msgspec.structs.asdict(axes)} if axes else {}
