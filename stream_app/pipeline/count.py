"""The fourth stage: add a batch's changes to the stats tables. `stats.rows` says how rows are stored."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Final

from stream_app.messages import TableLike
from stream_app.pipeline.dead_letters import Refused
from stream_app.pipeline.decide import Decision, Outcome
from stream_app.records.vocabulary import AXES
from stream_app.stats.rows import Facts, Kind, contribution, decode_share, encode_share, name_key, totals_key

_NO_INSTITUTION: Final = (None,)

# A work's reasons, warnings, model version and labels. Many works share one, so each is expanded once.
_Profile = tuple[tuple[str, ...], tuple[str, ...], str | None, tuple[str, ...]]


def count(
    decisions: Iterable[Decision], venues: TableLike, institutions: TableLike, totals: TableLike
) -> None:
    """Take each replaced version out of the counts, and put each new one in. A row is written only once."""
    tally = _Tally()
    for decision in decisions:
        if isinstance(decision, Refused):
            tally.totals[Kind.DEAD_LETTER, decision.code] += 1
            tally.totals[Kind.OUTCOME, Outcome.REFUSED] += 1
            continue
        tally.totals[Kind.OUTCOME, decision.outcome] += 1
        if decision.old:
            tally.add(decision.old, -1)
        if decision.new:
            tally.add(decision.new, 1)
    tally.complete_totals()
    _add_to(venues, {name_key(name): amount for name, amount in tally.venues.items() if amount})
    _add_to(institutions, {name_key(name): amount for name, amount in tally.institutions.items() if amount})
    _add_to(totals, {totals_key(parts): amount for parts, amount in tally.totals.items() if amount})


class _Tally:
    """The amounts by which one batch changes each row."""

    def __init__(self) -> None:
        self.venues: defaultdict[str | None, int] = defaultdict(int)
        self.institutions: defaultdict[str | None, int] = defaultdict(int)
        self.totals: defaultdict[tuple[str, ...], int] = defaultdict(int)
        self._profiles: defaultdict[_Profile, int] = defaultdict(int)

    def add(self, facts: Facts, sign: int) -> None:
        """Count a work in or, with a sign of -1, take it out."""
        amount = contribution(facts) if sign > 0 else -contribution(facts)
        self.venues[facts.venue] += amount
        for name in facts.institutions or _NO_INSTITUTION:
            self.institutions[name] += amount
        self._profiles[facts.reasons, facts.warnings, facts.model_version, facts.labels] += sign

    def complete_totals(self) -> None:
        """Add the works to `totals`. Call this once, after the last `add`."""
        totals = self.totals
        totals[Kind.ALL_WORKS,] = sum(self.venues.values())  # Each work is in exactly one venue's row.
        for (reasons, warnings, model_version, labels), works in self._profiles.items():
            for reason in reasons:
                totals[Kind.REASON, reason] += works
            for warning in warnings:
                totals[Kind.WARNING, warning] += works
            if model_version is not None:
                totals[Kind.MODEL_VERSION, model_version] += works
                for axis, codex, gemma in zip(AXES, labels[::2], labels[1::2], strict=True):
                    totals[Kind.CONFUSION, axis, codex, gemma] += works


def _add_to(table: TableLike, amounts: Mapping[bytes, int]) -> None:
    """Add each amount to its row. A row that becomes empty is stored as zero, and is not deleted."""
    stored = table.get_many(list(amounts))
    table.update(
        {
            key: encode_share(decode_share(share) + amount if share else amount)
            for (key, amount), share in zip(amounts.items(), stored, strict=True)
        }
    )
