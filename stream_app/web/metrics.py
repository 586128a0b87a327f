"""The Prometheus metrics. A label's values are a fixed list, the lanes, or a few harvests' names."""

import heapq
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from itertools import takewhile
from typing import Any, Final, NamedTuple

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.metrics_core import Metric as Family
from prometheus_client.registry import Collector

from stream_app.catalog.live import LiveCatalog
from stream_app.clock import Clock
from stream_app.harvests.reader import Harvests
from stream_app.harvests.report import Flag
from stream_app.records.refusal import Code
from stream_app.records.vocabulary import AXES
from stream_app.routing.changes import Outcome
from stream_app.stats.reader import ChangelogReader
from stream_app.stats.totals import UNORDERED, Incident, LaneIds
from stream_app.triage.result import Route, WarningCode
from stream_app.triage.rules import ROUTE_OF_REASON
from stream_app.verdicts.progress import STATUSES, LiveProgress, ReviewProgress
from stream_app.verdicts.stages import OUTCOMES
from stream_app.verdicts.verdict import CODES
from stream_app.web.health import Health
from stream_app.web.live_stats import LiveStats

# Older totals are left out, or the stale values of a disconnected server could win a `max` over servers.
_STALE_SECONDS: Final = 30
# How to combine the values of a command's processes, where a sum would be wrong.
_COMBINED: Final[Mapping[str, Callable[[Iterable[float]], float]]] = {
    "process_start_time_seconds": min,
    "process_open_fds": max,
    "process_max_fds": min,
}
_CPU: Final = "process_cpu_seconds"
_FLAGGED_HOURS: Final = 24
_MOST_NAMED: Final = 10

_Labels = str | tuple[str, ...]  # The name or the value of one label, or those of several.


class Metric(NamedTuple):
    """One metric and its present value. It is a counter if its name ends in `_total`, and else a gauge."""

    name: str
    meaning: str
    value: float | Mapping[Any, float | None] | None  # A mapping if there is a label. None if not known.
    label: _Labels = ()
    label_values: Iterable[_Labels] = ()

    @property
    def labels(self) -> tuple[str, ...]:
        """The names of its labels, apart from `prefix`."""
        return _as_tuple(self.label)


def deployment_metrics(stats: ChangelogReader, lane_ids: LaneIds, *, is_half_applied: bool) -> list[Metric]:
    """List the `metacan_deployment_*` metrics. They are totals, so every server reports the same values."""
    totals = stats.totals()
    agreement = {axis: found.agreement for axis, found in totals.agreement().items()}
    lanes = totals.lanes(lane_ids)
    missing = totals.missing_from_lanes(lane_ids)
    return [
        Metric("works", "Works now on each route.", totals.all_works._asdict(), "route", Route),
        Metric("lane_works", "Works now in each lane.", lanes, "lane", lanes),
        Metric("lane_works_missing", "Works that a lane's deleted topic has lost.", missing, "lane", lanes),
        Metric("policy_unfinished", "1 until a new policy has reached every work.", is_half_applied),
        Metric(
            "works_with_reason",
            "Works to which each rule applies.",
            totals.reasons,
            "reason",
            ROUTE_OF_REASON,
        ),
        Metric("works_with_warning", "Works with each warning.", totals.warnings, "warning", WarningCode),
        Metric(
            "agreement_ratio",
            "The share of predictions in which the teachers agree.",
            agreement,
            "axis",
            AXES,
        ),
        Metric(
            "messages_total",
            "Input messages handled, by what became of them.",
            totals.outcomes,
            "outcome",
            Outcome,
        ),
        Metric("dead_letters_total", "Messages refused, by cause.", totals.dead_letter_codes, "code", Code),
        Metric(
            "predictions_lost_total",
            "Times that a version with no prediction took the place of one that had it.",
            totals.incidents[Incident.PREDICTION_LOST],
        ),
        Metric(
            "unordered_total",
            "Versions that replaced another from another partition, though their order was unknown.",
            totals.incidents,
            "cause",
            UNORDERED,
        ),
        Metric("lag", "Offsets of input and forwarding not yet handled.", stats.lag),
    ]


def harvest_metrics(harvests: Harvests, now: datetime) -> list[Metric]:
    """List the `metacan_deployment_*` metrics of the harvests. Only the recent ones are looked at."""
    start = now - timedelta(hours=_FLAGGED_HOURS)
    flagged = [row for row in takewhile(lambda row: row.last > start, harvests.rows()) if row.flags]
    # The largest and not the newest, so that a flood of small harvests cannot displace a real one.
    largest = heapq.nlargest(_MOST_NAMED, flagged, key=lambda row: (row.messages, row.name))
    named = {(row.name, flag): 1 for row in largest for flag in row.flags}
    last_input = harvests.last_input
    return [
        Metric(
            "flagged_harvests",
            f"Harvests with each flag whose last message is less than {_FLAGGED_HOURS} hours old.",
            Counter(flag for row in flagged for flag in row.flags),
            "flag",
            Flag,
        ),
        Metric(
            "harvest_flag",
            f"1 for each flag of the {_MOST_NAMED} largest harvests that `flagged_harvests` counts.",
            named,
            ("harvest", "flag"),
            named,
        ),
        Metric(
            "last_input_timestamp_seconds",
            "The Unix time of the latest input that was handled. Missing until there is any.",
            last_input.timestamp() if last_input else None,
        ),
    ]


def review_metrics(progress: ReviewProgress) -> list[Metric]:
    """List the `metacan_deployment_*` metrics of the verdicts."""
    refused = progress.dead_letter_codes
    return [
        Metric("reviewed_works", "Works with an answer, by status.", progress.works, "status", STATUSES),
        Metric("verdicts_total", "Verdicts, by what became of them.", progress.messages, "outcome", OUTCOMES),
        Metric("verdict_dead_letters_total", "Verdicts refused, by cause.", refused, "code", CODES),
        Metric("verdict_lag", "Offsets of verdicts and their forwarding not yet handled.", progress.lag),
    ]


def worker_metrics(health: Health, stats: ChangelogReader | None, catalog_age: float | None) -> list[Metric]:
    """List the `metacan_worker_*` metrics, which describe the workers of this command alone."""
    ages = [
        Metric(
            "figures_age_seconds",
            "The age of this server's copy of the totals. Take the max across servers.",
            stats.age_seconds if stats else None,
        ),
        Metric("catalog_age_seconds", "The age of its catalog, once that is built.", catalog_age),
    ]
    if not health.workers:
        return ages  # Or `serve` would pass for a worker, and silence the alerts about having none.
    lag = sum(stats.lags[partition] for partition in health.partitions) if stats else None
    own = [
        Metric("ready", "1 if /readyz passes.", bool(stats) and not health.not_ready),
        Metric("stuck", "1 if /healthz fails.", bool(health.unhealthy)),
        Metric("processes", "Workers that this command runs.", health.workers),
        Metric("partitions", "Partitions that they own.", len(health.partitions)),
        Metric("lag", "The lag of those partitions.", lag),
        Metric("retries_total", "Faults after which a worker joined its group again.", health.retries),
        Metric("restarts_total", "Times that a worker's process was started again.", health.restarts),
    ]
    return [*(each._replace(meaning=f"{each.meaning} Adds up across commands.") for each in own), *ages]


class Metrics(Collector):
    """All that `/metrics` reports: our own metrics, and those of the command's processes taken together."""

    def __init__(
        self, live: LiveStats, progress: LiveProgress, catalog: LiveCatalog | None, clock: Clock
    ) -> None:
        self._live = live
        self._progress = progress
        self._catalog = catalog
        self._clock = clock
        self._families: list[Family] = []
        self._cpu_seconds: dict[int, float] = {}
        self._cpu_seconds_of_ended = 0.0

    def text(self, health: Health) -> bytes:
        """Write the metrics in Prometheus's text format."""
        live = self._live
        stats = live.reader
        progress = self._progress.current
        catalog_age = self._catalog.age_seconds if self._catalog and self._catalog.is_loaded else None
        families = [self._family("worker", metric) for metric in worker_metrics(health, stats, catalog_age)]
        totals = []
        if stats and stats.age_seconds < _STALE_SECONDS:
            totals = deployment_metrics(stats, live.lane_ids, is_half_applied=live.policy.is_half_applied)
            if not live.harvests_problem:
                totals += harvest_metrics(live.harvests, self._clock.now())
        totals += review_metrics(progress) if progress else []
        families += [
            self._family("deployment", each, " A total: take the max across servers.") for each in totals
        ]
        pids = {os.getpid(), os.getppid(), *health.pids} if health.workers else {os.getpid()}
        self._families = [*families, *self._of_processes(pids)]
        return generate_latest(self)

    def collect(self) -> list[Family]:
        """Give Prometheus's library the metrics that `text` has gathered."""
        return self._families

    def _of_processes(self, pids: Collection[int]) -> Iterator[Family]:
        by_name: dict[str, dict[int, Family]] = {}
        for pid in pids:
            for family in ProcessCollector(pid=pid.__index__, registry=None).collect():
                by_name.setdefault(family.name, {})[pid] = family
        for name, families in by_name.items():
            values = {pid: family.samples[0].value for pid, family in families.items()}
            value = self._all_cpu(values) if name == _CPU else _COMBINED.get(name, sum)(values.values())
            family = next(iter(families.values()))
            family.samples = [family.samples[0]._replace(value=value)]
            yield family

    def _all_cpu(self, seconds: dict[int, float]) -> float:
        """Add up CPU time. A counter must not fall, so the time of processes that have died is kept."""
        self._cpu_seconds_of_ended += sum(
            used for pid, used in self._cpu_seconds.items() if pid not in seconds
        )
        self._cpu_seconds = seconds
        return self._cpu_seconds_of_ended + sum(seconds.values())

    def _family(self, scope: str, metric: Metric, note: str = "") -> Family:
        kind = CounterMetricFamily if metric.name.endswith("_total") else GaugeMetricFamily
        labels = ["prefix", *metric.labels]
        family = kind(f"metacan_{scope}_{metric.name}", metric.meaning + note, labels=labels)
        if isinstance(metric.value, Mapping):
            series = [(_as_tuple(each), metric.value.get(each, 0)) for each in metric.label_values]
        else:
            series = [((), metric.value)]
        for values, number in series:
            if number is not None:
                family.add_metric([self._live.prefix, *values], number)
        return family


def _as_tuple(labels: _Labels) -> tuple[str, ...]:
    return (labels,) if isinstance(labels, str) else labels
