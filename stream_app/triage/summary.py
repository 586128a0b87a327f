"""Counting what a policy does to a set of works, and what changes from one policy to another."""

from collections import Counter
from collections.abc import Sequence

from stream_app.policy.model import Policy
from stream_app.records.parsing import Record
from stream_app.triage.result import Route, Triage
from stream_app.triage.rules import ROUTE_OF_REASON, triage_record


class Counts:
    """The number of works on each route and with each reason, under one policy."""

    def __init__(self) -> None:
        self.routes: Counter[str] = Counter()
        self.reasons: Counter[str] = Counter()
        self.on_review: Counter[str] = Counter()
        """Works on review, by reason. A work on insufficient_payload can have a reason for review too."""
        self.alone: Counter[str] = Counter()
        """Works on review that have this reason and no other."""

    def add(self, decision: Triage) -> None:
        """Count one work."""
        self.routes[decision.route] += 1
        self.reasons.update(decision.reasons)
        if decision.route is Route.REVIEW:
            self.on_review.update(decision.reasons)
            self.alone[decision.reasons[0]] += len(decision.reasons) == 1


class Summary:
    """The `Counts` of each of several policies over the same works, and the works that change route."""

    def __init__(self, policies: Sequence[Policy]) -> None:
        self._policies = policies
        self.counts = [Counts() for _ in policies]
        self.moves: Counter[tuple[Route, Route, str]] = Counter()
        """Works by their route under the first policy, their route under the last, and the cause."""

    def add(self, record: Record) -> None:
        """Triage one record under each policy, and count the results."""
        decisions = [triage_record(record, policy) for policy in self._policies]
        for counts, decision in zip(self.counts, decisions, strict=True):
            counts.add(decision)
        before, after = decisions[0], decisions[-1]
        if before.route is not after.route:
            self.moves[before.route, after.route, _cause(before.reasons[0], after.reasons[0])] += 1


def _cause(before: str, after: str) -> str:
    """Say why a route changed. Of the two deciding reasons, the earlier rule is the one that came or went."""
    order = list(ROUTE_OF_REASON)
    return f"now {after}" if order.index(after) < order.index(before) else f"no longer {before}"
