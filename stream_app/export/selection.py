"""Which works of a route are wanted."""

import hashlib
import heapq
from collections.abc import AsyncGenerator, AsyncIterator, Collection, Iterable, Set
from dataclasses import dataclass, field

from stream_app.kafka.snapshot import scratch
from stream_app.messages import KafkaRecord
from stream_app.pipeline.route import RoutedWork, read_routed
from stream_app.records.names import institution_names, venue_name


class NameFilter:
    """Some cleaned names, of which a work must have one. None stands for having no name."""

    def __init__(self, names: Iterable[str | None] = ()) -> None:
        self.wanted = frozenset(names)
        self._found: set[str | None] = set()
        self._spellings = {name.casefold(): name for name in self.wanted if name}

    def matches(self, names: Collection[str | None]) -> bool:
        shared = self.wanted.intersection(names)
        self._found |= shared
        for name in names:
            if name and name.casefold() in self._spellings:
                self._spellings[name.casefold()] = name
        return bool(shared)

    def unmatched(self) -> dict[str, str | None]:
        """The names that no work has had so far, each with a spelling in other letter case that one had."""
        missing = sorted(filter(None, self.wanted - self._found))
        spellings = {name: self._spellings[name.casefold()] for name in missing}
        return {name: None if other in missing else other for name, other in spellings.items()}


@dataclass(frozen=True)
class Filters:
    """A work must pass each one that is given, with any of its values."""

    reasons: Set[str] = frozenset()
    years: Collection[range] = ()
    venues: NameFilter = field(default_factory=NameFilter)
    institutions: NameFilter = field(default_factory=NameFilter)

    def __bool__(self) -> bool:
        return bool(self.reasons or self.years or self.venues.wanted or self.institutions.wanted)

    def admit(self, work: RoutedWork) -> bool:
        fields, venues, institutions = work.fields, self.venues, self.institutions
        # No short cut: the name filters must see every work to know which names are not on the route.
        return all(
            [
                not self.reasons or not self.reasons.isdisjoint(fields.triage.reasons),
                not self.years
                or (fields.year is not None and any(int(fields.year) in years for years in self.years)),
                not venues.wanted or venues.matches([venue_name(fields.venue)]),
                not institutions.wanted
                or institutions.matches(institution_names(fields.ca_institutions) or [None]),
            ]
        )


@dataclass
class Selection:
    """Picks works, and counts what it passed over."""

    filters: Filters
    excluded_ids: Set[str]
    picked: int = 0
    filtered_out: int = 0
    excluded: int = 0
    foreign: int = 0

    async def of(self, records: AsyncIterator[KafkaRecord]) -> AsyncGenerator[RoutedWork, None]:
        async for record in records:
            work = read_routed(record.value or b"")
            if work is None:
                self.foreign += 1
            elif not self.filters.admit(work):
                self.filtered_out += 1
            elif work.id in self.excluded_ids:
                self.excluded += 1
            else:
                self.picked += 1
                yield work


# The orders in which works are exported.


async def highest_priorities(
    works: AsyncIterator[RoutedWork], count: int
) -> AsyncGenerator[RoutedWork, None]:
    """Highest first. Ties, and works without a priority, go by the number in their id."""
    kept: list[tuple[float, int, bytes]] = []
    async for work in works:
        entry = (work.fields.triage.priority or 0.0, -int(work.id[1:]), work.value)
        if len(kept) < count:
            heapq.heappush(kept, entry)
        else:
            heapq.heappushpop(kept, entry)
    for work in filter(None, (read_routed(value) for *_, value in sorted(kept, reverse=True))):
        yield work


async def shuffled(works: AsyncIterator[RoutedWork]) -> AsyncGenerator[RoutedWork, None]:
    """In an order that depends on the ids alone, so that it repeats and tells nothing."""
    with scratch() as table:
        async for work in works:
            # Not the audit's hash, which would put the audit sample first.
            table.add(hashlib.blake2b(work.id.encode(), digest_size=8).digest(), work.value)
        for work in filter(None, map(read_routed, table.column("SELECT value FROM pairs ORDER BY key"))):
            yield work
