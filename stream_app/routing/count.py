"""The fourth stage: add a batch's changes to the stats tables. `stats.rows` says how rows are stored."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from operator import attrgetter
from typing import Final, Self, TypeVar

from stream_app.messages import TableLike
from stream_app.records.vocabulary import AXES
from stream_app.routing.changes import Decision, Outcome
from stream_app.routing.dead_letters import Refused
from stream_app.routing.harvests import HarvestTally
from stream_app.stats.harvest_rows import CHANGE, MOVE, REFUSAL, RELABELLED, HarvestOutcome
from stream_app.stats.rows import Facts, Kind, contribution, decode_share, encode_share, name_key, totals_key

_NO_INSTITUTION: Final = (None,)
_HARVEST_OUTCOMES: Final[Mapping[Outcome, str]] = {
    Outcome.NEW: HarvestOutcome.NEW.value,
    Outcome.KNOWN: HarvestOutcome.UNCHANGED.value,
    Outcome.REVISED: HarvestOutcome.REVISED.value,
    Outcome.REROUTED: HarvestOutcome.UNCHANGED.value,  # The policy moved the work, and not the harvest.
    Outcome.WITHDRAWN: HarvestOutcome.WITHDRAWN.value,
    Outcome.STALE: HarvestOutcome.STALE.value,
}
_membership: Final = attrgetter("membership")

_Key = TypeVar("_Key")
# A work's reasons, warnings, model version and labels. Many works share one, so each is expanded once.
_Profile = tuple[tuple[str, ...], tuple[str, ...], str | None, tuple[str, ...]]


def count(decisions: Iterable[Decision], tally: "Tally") -> None:
    """Count each message's outcome, take each replaced version out of the counts, and put each new one in."""
    totals = tally.totals
    for decision in decisions:
        if isinstance(decision, Refused):
            totals[Kind.DEAD_LETTER, decision.code] += 1
            totals[Kind.OUTCOME, Outcome.REFUSED] += 1
            continue
        totals[Kind.OUTCOME, decision.outcome] += 1
        for incident in decision.incidents:
            totals[Kind.INCIDENT, incident] += 1
        if decision.old:
            tally.add(decision.old, -1)
        if decision.new:
            tally.add(decision.new, 1)


def count_harvests(decisions: Iterable[Decision], harvests: HarvestTally) -> None:
    """Count each message in its harvest, with what a revision changed or why it was refused."""
    for member, alike in itertools.groupby(decisions, _membership):
        if member and member.is_counted:
            counts = harvests.share_of(member).counts
            models = {_count_in_harvest(decision, counts) for decision in alike}
        elif member and member.harvest is None:  # No later harvest is the first to bring such a work's model.
            models = {_count_in_harvest(decision, defaultdict(int)) for decision in alike}
        else:
            continue
        for model in filter(None, models):
            harvests.note_model(member, model)


def _count_in_harvest(decision: Decision, counts: dict[str, int]) -> str | None:
    """Count one message, and return the model version of any new version that it brought."""
    if isinstance(decision, Refused):
        counts[HarvestOutcome.REFUSED.value] += 1
        counts[f"{REFUSAL} {decision.code}"] += 1
        return None
    counts[_HARVEST_OUTCOMES[decision.outcome]] += 1
    new = decision.new
    if new and decision.old:
        if decision.outcome is Outcome.REROUTED:
            return None
        if decision.old.route is not new.route:
            counts[f"{MOVE} {decision.old.route} {new.route}"] += 1
        if decision.relabelled:
            counts[RELABELLED] += 1
        for question in decision.relabelled:
            counts[f"{CHANGE} {question}"] += 1
    return new.model_version if new else None


class Tally:
    """The amounts by which a batch changes the stats tables. They are written when the `with` block ends.

    Collecting them first means that a row is read and written once for the batch, and not once for each work.
    """

    def __init__(self, venues: TableLike, institutions: TableLike, totals: TableLike) -> None:
        self._tables = venues, institutions, totals
        self._venues: defaultdict[str | None, int] = defaultdict(int)
        self._institutions: defaultdict[str | None, int] = defaultdict(int)
        self._profiles: defaultdict[_Profile, int] = defaultdict(int)
        self.totals: defaultdict[tuple[str, ...], int] = defaultdict(int)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None:
            self._add_works_to_totals()
            venues, institutions, totals = self._tables
            add_to(venues, self._venues, name_key)
            add_to(institutions, self._institutions, name_key)
            add_to(totals, self.totals, totals_key)

    def add(self, facts: Facts, sign: int) -> None:
        """Count a work in or, with a sign of -1, take it out."""
        amount = contribution(facts) if sign > 0 else -contribution(facts)
        self._venues[facts.venue] += amount
        for name in facts.institutions or _NO_INSTITUTION:
            self._institutions[name] += amount
        self._profiles[facts.reasons, facts.warnings, facts.model_version, facts.labels] += sign
        for copy in facts.lanes:
            self.totals[Kind.LANE, *copy] += sign

    def _add_works_to_totals(self) -> None:
        totals = self.totals
        totals[Kind.ALL_WORKS,] = sum(self._venues.values())  # Each work is in exactly one venue's row.
        for (reasons, warnings, model_version, labels), works in self._profiles.items():
            for reason in reasons:
                totals[Kind.REASON, reason] += works
            for warning in warnings:
                totals[Kind.WARNING, warning] += works
            if model_version is not None:
                totals[Kind.MODEL_VERSION, model_version] += works
                for axis, codex, gemma in zip(AXES, labels[::2], labels[1::2], strict=True):
                    totals[Kind.CONFUSION, axis, codex, gemma] += works


def add_to(table: TableLike, amounts: Mapping[_Key, int], encode_key: Callable[[_Key], bytes]) -> None:
    """Add each amount to its row. A row that becomes empty is stored as zero, and is not deleted."""
    keys = [encode_key(key) for key, amount in amounts.items() if amount]
    rows = zip(keys, table.get_many(keys), filter(None, amounts.values()), strict=True)
    table.update(
        {key: encode_share(decode_share(old) + amount if old else amount) for key, old, amount in rows}
    )
