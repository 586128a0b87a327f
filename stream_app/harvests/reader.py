"""Reading the harvests back from Kafka, from the table's changelog and the log. No worker need be running."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Final

from stream_app.errors import Failure
from stream_app.harvests.log import HarvestLog, LogEntry, RestoredCounts
from stream_app.harvests.report import (
    DayRow,
    HarvestReport,
    HarvestRow,
    outcomes_in,
    report_of,
    row_of,
    to_the_second,
)
from stream_app.kafka.cluster import Cluster
from stream_app.kafka.following import Follower
from stream_app.stats.harvest_rows import BEFORE_HARVESTS, Share, day_of, decode_share, harvest_and_day
from stream_app.topology import HARVESTS, Topology
from stream_app.triage.filters import suggestion

_FEW_NAMES: Final = 8
_IMAGINED: Final = -1  # In place of a partition, for the shares of a dry run.


class UnknownHarvest(Failure):
    """No harvest has the name."""


@dataclass(frozen=True)
class _Summary:
    """Each harvest's total, newest first, and the model versions that each was the first to bring."""

    totals: Mapping[str, Share]
    new_models: Mapping[str, list[str]]
    last_input: int | None


class Harvests:
    """Every harvest of a deployment, as of the last `refresh`. Topics that are missing hold none."""

    def __init__(self, topology: Topology) -> None:
        self.log = HarvestLog(topology)
        self._name = topology.name(HARVESTS)
        self._follower = Follower(self._name, self._clear)
        self._clear()

    def _clear(self) -> None:
        self._shares: defaultdict[bytes, dict[int, bytes]] = defaultdict(dict)  # By key and partition.
        self._changed: set[bytes] = set()
        self._sums: dict[tuple[str, str], Share] = {}
        self._cached: _Summary | None = None

    async def refresh(self, cluster: Cluster) -> "Harvests":
        """Read what is new. Raises `Failure` if the table's changelog was trimmed."""
        await self.refresh_log(cluster)
        async for record in self._follower.read(cluster):
            if record.key and record.value:
                self._shares[record.key][record.partition] = record.value
                self._changed.add(record.key)
        if any(self._follower.starts.values()):
            raise Failure(f"Kafka has deleted the oldest messages of {self._name}, so counts may be missing.")
        return self

    async def refresh_log(self, cluster: Cluster) -> None:
        """Read only the log, which can change while no worker commits anything."""
        if await self.log.refresh(cluster):
            self._cached = None

    def imagine(self, rows: Mapping[bytes, bytes], entries: Iterable[LogEntry]) -> None:
        """Add the rows and the log's entries that a dry run would have written."""
        for key, row in rows.items():
            self._shares[key][_IMAGINED] = row
        self._changed.update(rows)
        for entry in entries:
            self.log.add(entry)
        self._cached = None

    def __contains__(self, name: str) -> bool:
        return name in self._summary().totals

    def rows(self) -> Iterator[HarvestRow]:
        """Yield a row for each harvest, newest first."""
        summary = self._summary()
        return (
            row_of(name, total, summary.new_models.get(name, ())) for name, total in summary.totals.items()
        )

    def report(self, name: str) -> HarvestReport:
        """Make one harvest's report. Raises `UnknownHarvest`."""
        summary = self._summary()
        if name not in summary.totals:
            names = [*summary.totals]
            hint = suggestion(name, names) if 0 < len(names) <= _FEW_NAMES else "See `harvests list`."
            raise UnknownHarvest(f"There is no harvest named {name}. {hint}")
        files = self.log.files.get(name, {}).values()
        return report_of(name, summary.totals[name], summary.new_models.get(name, ()), files)

    def report_or_empty(self, name: str, time: int) -> HarvestReport:
        """Like `report`, for a command's own harvest, which may have had nothing to send at that time."""
        return self.report(name) if name in self else report_of(name, Share(time, time), (), ())

    def days(self) -> list[DayRow]:
        """List the outcomes of each day that had messages, oldest first."""
        by_day = _summed((day, share) for (_, day), share in self._daily() if share.counts)
        return [DayRow(day, *outcomes_in(by_day[day])) for day in sorted(by_day)]

    @property
    def last_input(self) -> datetime | None:
        """The latest timestamp of any message that a worker has handled."""
        last = self._summary().last_input
        return None if last is None else to_the_second(last)

    def counts_to_save(self) -> Iterator[RestoredCounts]:
        """Yield the counts that a backup must add to the log.

        A harvest whose messages are all waiting gets empty ones, by which an undo knows it after a restore.
        """
        for (name, day), share in sorted(self._counted_here().items()):
            yield RestoredCounts(name, day, share)
        totals = self._summary().totals
        for name in sorted(totals.keys() - {name for (name, _), _ in self._daily()}):
            yield RestoredCounts(name, day_of(totals[name].first), totals[name])

    def _counted_here(self) -> Mapping[tuple[str, str], Share]:
        """Sum the table's rows by harvest and day. This leaves out what a restore has brought."""
        while self._changed:
            key = self._changed.pop()
            self._cached = None
            if named := harvest_and_day(key):
                total, *others = map(decode_share, self._shares[key].values())
                for share in others:
                    total.add(share)
                self._sums[named] = total
        return self._sums

    def _daily(self) -> Iterator[tuple[tuple[str, str], Share]]:
        yield from self._counted_here().items()
        yield from (((each.harvest, each.day), each.share) for each in self.log.restored)

    def _summary(self) -> _Summary:
        if self._changed or self._cached is None:
            totals = _summed((name, share) for (name, _), share in self._daily())
            new_models = _first_to_bring(totals)
            last_input = max((total.last for total in totals.values()), default=None)
            totals.pop(BEFORE_HARVESTS, None)
            for name, files in self.log.files.items():  # Their messages may all be waiting.
                times = [file.time for file in files.values()]
                totals.setdefault(name, Share(min(times), max(times)))
            order = sorted(
                totals, key=lambda name: (totals[name].last, totals[name].first, name), reverse=True
            )
            self._cached = _Summary({name: totals[name] for name in order}, new_models, last_input)
        return self._cached


def _summed(shares: Iterable[tuple[str, Share]]) -> dict[str, Share]:
    totals: dict[str, Share] = {}
    for name, share in shares:
        if name in totals:
            totals[name].add(share)
        else:
            totals[name] = Share(share.first, share.last, dict(share.counts), dict(share.models))
    return totals


def _first_to_bring(totals: Mapping[str, Share]) -> dict[str, list[str]]:
    """Find the harvest that first brought each model version. The first harvest's versions are no news."""
    sightings = sorted(
        (name != BEFORE_HARVESTS, time, name, model)
        for name, total in totals.items()
        for model, time in total.models.items()
    )
    seen = set[str]()
    seen_from = set[str]()
    new = defaultdict[str, list[str]](list)
    for _, _, name, model in sightings:
        if model not in seen and not seen_from <= {name}:
            new[name].append(model)
        seen.add(model)
        seen_from.add(name)
    return new
