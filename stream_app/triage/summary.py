"""Counting what a policy does to a set of works, and what changes from one policy to another."""

from collections import Counter

from stream_app.triage.result import Route, Triage
from stream_app.triage.rules import ROUTE_OF_REASON


class TriageCounts:
    """The number of works on each route, with each reason and in each lane, under one policy."""

    def __init__(self) -> None:
        self.routes: Counter[str] = Counter()
        self.reasons: Counter[str] = Counter()
        self.lanes: Counter[str] = Counter()
        self.on_review: Counter[str] = Counter()
        """Works on review, by reason. A work on insufficient_payload can have a reason for review too."""
        self.alone: Counter[str] = Counter()
        """Works on review that have this reason and no other."""

    def add(self, decision: Triage) -> None:
        """Count one work."""
        self.routes[decision.route] += 1
        self.reasons.update(decision.reasons)
        self.lanes.update(decision.lanes)
        if decision.route is Route.REVIEW:
            self.on_review.update(decision.reasons)
            self.alone[decision.reasons[0]] += len(decision.reasons) == 1


class Changes:
    """What becomes of the same works when one policy replaces another."""

    def __init__(self) -> None:
        self.before: Counter[str] = Counter()
        self.after: Counter[str] = Counter()
        """Works by route."""
        self.moves: Counter[tuple[Route, Route, str]] = Counter()
        """Works by their old route, their new one, and the cause."""
        self.stay: Counter[str] = Counter()
        self.join: Counter[str] = Counter()
        self.leave: Counter[str] = Counter()
        """Works by lane."""

    def add(self, before: Triage, after: Triage) -> None:
        """Count one work."""
        self.before[before.route] += 1
        self.after[after.route] += 1
        if before.route is not after.route:
            self.moves[before.route, after.route, _cause(before.reasons[0], after.reasons[0])] += 1
        for lane in after.lanes:
            (self.stay if lane in before.lanes else self.join)[lane] += 1
        self.leave.update(lane for lane in before.lanes if lane not in after.lanes)


def _cause(before: str, after: str) -> str:
    """Name the rule that started or stopped applying. It is the earlier of the two deciding reasons."""
    order = list(ROUTE_OF_REASON)
    is_new = before not in order or order.index(after) < order.index(before)  # A later release may have more.
    return f"now {after}" if is_new else f"no longer {before}"
