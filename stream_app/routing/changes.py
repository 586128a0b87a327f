"""What the `decide` stage is given, and what it hands to the stages after it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Final

import msgspec

from stream_app.messages import Headers, Message, TopicTraits
from stream_app.policy.model import Policy
from stream_app.routing.dead_letters import Refused
from stream_app.routing.harvests import Membership, membership_of
from stream_app.routing.stamps import Stamp
from stream_app.stats.rows import Facts
from stream_app.stats.totals import Incident
from stream_app.triage.result import Route

WITHDRAWN: Final = "withdrawn"  # The value of `MOVED_TO_HEADER` when a work leaves every route.

Inputs = Mapping[Stamp, Message | None]
"""Messages that were read back from the input. None stands for one that Kafka no longer has."""


class Outcome(StrEnum):
    """What became of a message. Every input message has exactly one outcome."""

    NEW = "new"
    KNOWN = "known"  # It repeats what the ledger already holds.
    REVISED = "revised"
    REROUTED = "rerouted"  # The same record, triaged again under a new policy or for a lane's new topic.
    WITHDRAWN = "withdrawn"
    STALE = "stale"  # The ledger holds something newer.
    REFUSED = "refused"


class Change(msgspec.Struct, gc=False):
    """What one valid message changes. A known or a stale message moves nothing."""

    outcome: Outcome
    membership: Membership
    old: Facts | None = None
    """The facts of the version that leaves the counts."""
    new: Facts | None = None
    """The facts of the version that enters them."""
    routed: Message | None = None
    """The enriched record, for the new version's route and lanes."""
    tombstone: Message | None = None
    """For the route and the lanes that the work leaves, if it leaves any."""
    incidents: tuple[Incident, ...] = ()
    relabelled: Sequence[str] = ()
    """The questions on which a revision has another label or vote."""
    history: Message | None = None
    """For the history topic."""


Decision = Change | Refused


@dataclass(frozen=True)
class DecisionContext:
    """All that a decision depends on, besides the message and the work's ledger row."""

    policy: Policy
    now: int
    """In milliseconds since 1970. It dates a work's move, and is the reference for future timestamps."""
    max_row_bytes: int
    max_routed_bytes: Mapping[Route, int]
    bounded: Callable[[Facts], Facts] = lambda facts: facts
    """`Quota.bounded`, which replaces model versions and labels that are over the quota."""
    lanes: Mapping[str, TopicTraits] = field(default_factory=dict)
    """The topics of the policy's lanes. A lane whose topic was deleted is left out."""
    membership: Callable[[Headers, Stamp, bool, int], Membership] = membership_of
    """A worker gives `HarvestTally.membership`, which also keeps to the limit on names."""
    inputs: Inputs = field(default_factory=dict)


class InputNeeded(Exception):
    """A decision needs the current version's own message, and `DecisionContext.inputs` lacks it.

    The ledger does not hold records. One is read back only to give it the members of a fuller version that
    it has overtaken.
    """

    def __init__(self, stamp: Stamp) -> None:
        self.stamp = stamp
