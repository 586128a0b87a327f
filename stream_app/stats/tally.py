"""The changes that a batch of works makes to the stats tables."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Final, Literal

from stream_app.records.vocabulary import AXES
from stream_app.stats import shares
from stream_app.stats.facts import Facts
from stream_app.stats.rows import contribution
from stream_app.stats.shares import decode_share, encode_share, name_key

ReadRows = Callable[[str, list[bytes]], list[bytes | None]]  # A table's stored rows, by key.
_Profile = tuple[tuple[str, ...], tuple[str, ...], str | None, tuple[str, ...]]

_NO_INSTITUTION: Final = (None,)


class Tally:
    """Collects changes by row, so that a row is read and written once for the whole batch."""

    def __init__(self) -> None:
        self._venues: defaultdict[str | None, int] = defaultdict(int)
        self._institutions: defaultdict[str | None, int] = defaultdict(int)
        self._profiles: defaultdict[_Profile, int] = defaultdict(int)  # Many works share one.
        self.events: defaultdict[tuple[str, ...], int] = defaultdict(int)
        """Counts of things that happened and are never taken back, by kind and name."""

    def add(self, facts: Facts, sign: Literal[1, -1] = 1) -> None:
        """Count a work in, or with a sign of -1 take it out again."""
        change = contribution(facts) if sign > 0 else -contribution(facts)
        self._venues[facts.venue] += change
        for name in facts.institutions or _NO_INSTITUTION:
            self._institutions[name] += change
        self._profiles[facts.reasons, facts.warnings, facts.model_version, facts.labels] += sign

    def updated_rows(self, read: ReadRows) -> dict[str, dict[bytes, bytes]]:
        """Each changed row's new value, by table. A row that became empty is zero, not a tombstone."""
        totals = self._totals()
        return {
            table: _apply(table, list(keys), changes.values(), read)
            for table, keys, changes in (
                (shares.VENUES, map(name_key, self._venues), self._venues),
                (shares.INSTITUTIONS, map(name_key, self._institutions), self._institutions),
                (shares.TOTALS, map(shares.totals_key, totals), totals),
            )
        }

    def _totals(self) -> dict[tuple[str, ...], int]:
        counts = self.events.copy()
        counts[shares.ALL_WORKS,] = sum(self._venues.values())  # Every work is in exactly one of these.
        for (reasons, warnings, model_version, labels), works in self._profiles.items():
            for reason in reasons:
                counts[shares.REASON, reason] += works
            for warning in warnings:
                counts[shares.WARNING, warning] += works
            if model_version is not None:
                counts[shares.MODEL_VERSION, model_version] += works
                for axis, codex, gemma in zip(AXES, labels[::2], labels[1::2], strict=True):
                    counts[shares.CONFUSION, axis, codex, gemma] += works
        return counts


def _apply(table: str, keys: list[bytes], changes: Iterable[int], read: ReadRows) -> dict[bytes, bytes]:
    return {
        key: encode_share(decode_share(stored) + change if stored else change)
        for key, stored, change in zip(keys, read(table, keys), changes, strict=True)
        if change
    }
