"""The changes that a batch of works makes to the stats tables."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Final, Literal

from stream_app.records.vocabulary import AXES
from stream_app.stats import shares
from stream_app.stats.facts import Facts
from stream_app.stats.rows import contribution

ReadRow = Callable[[str, bytes], bytes | None]  # The stored row of a table, by key.
_Changes = list[Sequence[int]]
_Profile = tuple[tuple[str, ...], tuple[str, ...], str | None, tuple[str, ...]]

_NO_INSTITUTION: Final = (None,)


class Tally:
    """Collects changes by row, so that a row is read and written once for the whole batch."""

    def __init__(self) -> None:
        self._venues: defaultdict[str | None, _Changes] = defaultdict(list)
        self._institutions: defaultdict[str | None, _Changes] = defaultdict(list)
        self._all_works: _Changes = []
        self._profiles: defaultdict[_Profile, int] = defaultdict(int)  # Many works share one.
        self._events: defaultdict[tuple[str, ...], int] = defaultdict(int)

    def add(self, facts: Facts, sign: Literal[1, -1] = 1) -> None:
        """Count a work in, or with a sign of -1 take it out again."""
        change = contribution(facts)
        if sign < 0:
            change = tuple(-number for number in change)
        self._all_works.append(change)
        self._venues[facts.venue].append(change)
        for name in facts.institutions or _NO_INSTITUTION:
            self._institutions[name].append(change)
        self._profiles[facts.reasons, facts.warnings, facts.model_version, facts.labels] += sign

    def count(self, kind: str, what: str) -> None:
        """Count something that happened and is never taken back."""
        self._events[kind, what] += 1

    def updated_rows(self, read: ReadRow) -> dict[str, dict[bytes, bytes]]:
        """Each changed row's new value, by table. A row that became empty is zeros, not a tombstone."""
        changes = {
            shares.VENUES: ((shares.name_key(name), row) for name, row in self._venues.items()),
            shares.INSTITUTIONS: ((shares.name_key(name), row) for name, row in self._institutions.items()),
            shares.TOTALS: self._totals(),
        }
        return {table: _apply(table, rows, read) for table, rows in changes.items()}

    def _totals(self) -> Iterator[tuple[bytes, _Changes]]:
        counts = Counter(self._events)
        for (reasons, warnings, model_version, labels), works in self._profiles.items():
            for reason in reasons:
                counts[shares.REASON, reason] += works
            for warning in warnings:
                counts[shares.WARNING, warning] += works
            if model_version is not None:
                counts[shares.MODEL_VERSION, model_version] += works
                for axis, codex, gemma in zip(AXES, labels[::2], labels[1::2], strict=True):
                    counts[shares.CONFUSION, axis, codex, gemma] += works
        if self._all_works:
            yield shares.totals_key((shares.ALL_WORKS,)), self._all_works
        for parts, count in counts.items():
            if count:
                yield shares.totals_key(parts), [(count,)]


def _apply(table: str, rows: Iterable[tuple[bytes, _Changes]], read: ReadRow) -> dict[bytes, bytes]:
    updated = {}
    for key, changes in rows:
        stored = read(table, key)
        parts = [shares.decode_share(stored), *changes] if stored else changes
        updated[key] = shares.encode_share(shares.add_up(parts))
    return updated
