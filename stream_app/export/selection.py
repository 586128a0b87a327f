"""Chooses the works to export: the filters, the works to leave out, and the order."""

import hashlib
import heapq
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Final

from stream_app.export.text import plain_text
from stream_app.kafka.snapshot import scratch
from stream_app.messages import KafkaRecord
from stream_app.pipeline.route import RoutedWork, read_routed
from stream_app.triage.filters import Wanted, values_of

_BY_NAME: Final = ("venue", "institution", "funder", "lang", "type", "field")


@dataclass
class Selection:
    """Chooses and orders the works of an export, and counts what became of each message."""

    wanted: Wanted
    top: int | None = None
    shuffle: bool = False

    foreign: int = 0  # Messages that no worker wrote.
    filtered_out: int = 0
    excluded: int = 0
    picked: int = 0  # Works that passed the filters and were not excluded, before `top` is applied.
    exported: int = 0
    without_abstract: int = 0
    abstract_not_harvested: int = 0
    unmatched: dict[str, dict[str, str]] = field(init=False)
    """For each filter on names, the wanted names that no work has had so far."""

    def __post_init__(self) -> None:
        self.unmatched = {
            name: dict(keys) for name, keys in self.wanted.filters.wanted.items() if name in _BY_NAME
        }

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
        wanted = self.wanted
        async for record in records:
            if (work := read_routed(record.value or b"")) is None:
                self.foreign += 1
                continue
            values = values_of(work.fields, work.fields.triage, wanted.filters.wanted)
            for name, keys in self.unmatched.items():
                for key in values[name]:
                    keys.pop(key, None)
            if not (wanted.includes(work.id) and wanted.filters.accept(values)):
                self.filtered_out += 1
            elif work.id in wanted.excluded:
                self.excluded += 1
            else:
                self.picked += 1
                yield work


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
