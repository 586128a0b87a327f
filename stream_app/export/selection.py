"""Chooses the works to export: the filters, the works to leave out, and the order."""

import difflib
import hashlib
import heapq
import re
from collections.abc import AsyncIterator, Collection, Iterable, Set
from dataclasses import dataclass
from typing import Final

from stream_app.export.text import plain_text
from stream_app.kafka.snapshot import scratch
from stream_app.messages import KafkaRecord
from stream_app.pipeline.route import RoutedWork, read_routed
from stream_app.records.names import institution_names, venue_name
from stream_app.records.refusal import excerpt
from stream_app.records.spelling import folded
from stream_app.triage.rules import ROUTE_OF_REASON

_YEARS: Final = re.compile(r"(?=.*[0-9])(?P<first>[0-9]{4})?(?P<dash> *[-–] *(?P<last>[0-9]{4})?)?")
_LARGEST_YEAR: Final = 2**31


@dataclass
class Selection:
    """Chooses and orders the works of an export, and counts what became of each message."""

    filters: "Filters"
    excluded_ids: Set[str]
    top: int | None = None
    shuffle: bool = False

    foreign: int = 0  # Messages that no worker wrote.
    filtered_out: int = 0
    excluded: int = 0
    picked: int = 0  # Works that passed the filters and were not excluded, before `top` is applied.
    exported: int = 0
    without_abstract: int = 0
    abstract_not_harvested: int = 0

    async def of(self, records: AsyncIterator[KafkaRecord]) -> AsyncIterator[RoutedWork]:
        """Yield the works to export. With `top` or `shuffle`, none comes until all records are read."""
        works = self._pick(records)
        works = highest_priorities(works, self.top) if self.top else works
        async for work in shuffled(works) if self.shuffle else works:
            self.exported += 1
            if not plain_text(work.fields.abstract):
                self.without_abstract += 1
                self.abstract_not_harvested += bool(work.fields.has_abstract)
            yield work

    async def _pick(self, records: AsyncIterator[KafkaRecord]) -> AsyncIterator[RoutedWork]:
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


class Filters:
    """The filters of an export, parsed from the user's text. Raises ValueError for a mistyped value.

    A work must match one value of each filter that is given.
    """

    def __init__(
        self,
        reason: Iterable[str] = (),
        venue: Iterable[str] = (),
        institution: Iterable[str] = (),
        year: Iterable[str] = (),
    ) -> None:
        self.reasons = frozenset(map(_parse_reason, reason))
        self.years = list(map(_parse_years, year))
        self.venues = NameFilter(map(venue_name, venue))
        self.institutions = NameFilter(name for text in institution for name in _institutions_in(text))

    def __bool__(self) -> bool:
        return bool(self.reasons or self.years or self.venues.wanted or self.institutions.wanted)

    def admit(self, work: RoutedWork) -> bool:
        """Whether the work passes every filter."""
        fields, venues, institutions = work.fields, self.venues, self.institutions
        # All are evaluated: the name filters must see every work to know which names are not on the route.
        return all(
            [
                not self.reasons or not self.reasons.isdisjoint(fields.triage.reasons),
                not self.years
                or (fields.year is not None and any(int(fields.year) in years for years in self.years)),
                not venues.wanted or venues.matches([venue_name(fields.venue)]),
                not institutions.wanted or institutions.matches(_institutions_in(fields.ca_institutions)),
            ]
        )


class NameFilter:
    """A filter on cleaned names in any spelling, of which a work must have one. None stands for no name."""

    def __init__(self, names: Iterable[str | None]) -> None:
        self.wanted = {folded(name or ""): name for name in names}
        self._found: set[str] = set()

    def matches(self, names: Collection[str | None]) -> bool:
        """Whether any of a work's names is wanted. Also remembers them for `unmatched`."""
        shared = self.wanted.keys() & {folded(name or "") for name in names}
        self._found |= shared
        return bool(shared)

    def unmatched(self) -> list[str]:
        """Return the wanted names that no work had."""
        return sorted(name for common, name in self.wanted.items() if name and common not in self._found)


async def highest_priorities(works: AsyncIterator[RoutedWork], count: int) -> AsyncIterator[RoutedWork]:
    """Yield the `count` works of highest priority, highest first. Ties go by the number in the id."""
    kept: list[tuple[float, int, bytes]] = []
    async for work in works:
        entry = (work.fields.triage.priority or 0.0, -int(work.id[1:]), work.value)
        if len(kept) < count:
            heapq.heappush(kept, entry)
        else:
            heapq.heappushpop(kept, entry)
    for work in filter(None, (read_routed(value) for *_, value in sorted(kept, reverse=True))):
        yield work


async def shuffled(works: AsyncIterator[RoutedWork]) -> AsyncIterator[RoutedWork]:
    """Yield the works in an order that depends only on their ids, so it is repeatable and reveals nothing."""
    with scratch() as table:
        async for work in works:
            # Not the audit's hash, which would put the audit sample first.
            table.add(hashlib.blake2b(work.id.encode(), digest_size=8).digest(), work.value)
        for work in filter(None, map(read_routed, table.column("SELECT value FROM pairs ORDER BY key"))):
            yield work


def _institutions_in(joined: str | None) -> Collection[str | None]:
    return institution_names(joined) or [None]


def _parse_reason(text: str) -> str:
    if (name := text.strip().lower().replace("-", "_")) in ROUTE_OF_REASON:
        return name
    closest = difflib.get_close_matches(name, ROUTE_OF_REASON, n=1)
    hint = f"Did you mean {closest[0]}?" if closest else f"The reasons are {', '.join(ROUTE_OF_REASON)}."
    raise ValueError(f"--reason {excerpt(text)} is not a reason. {hint}")


def _parse_years(text: str) -> range:
    if not (found := _YEARS.fullmatch(text.strip())):
        raise ValueError(f"--year should be like 2020, 2015-2020, 2015- or -2020, not {excerpt(text)}")
    first = int(found["first"] or -_LARGEST_YEAR)
    last = int(found["last"] or _LARGEST_YEAR) if found["dash"] else first
    if first > last:
        raise ValueError(f"--year {text} ends before it starts. Did you mean {last}-{first}?")
    return range(first, last + 1)
