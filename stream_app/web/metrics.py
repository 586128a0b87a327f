"""The Prometheus metrics. Each label's values come from a fixed list, and never from a record."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Final, NamedTuple

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.metrics_core import Metric as Family
from prometheus_client.registry import Collector

from stream_app.engine.status import Status
from stream_app.pipeline.decide import Outcome
from stream_app.records.refusal import Code
from stream_app.records.vocabulary import AXES
from stream_app.stats.reader import ChangelogReader, LiveStats
from stream_app.stats.totals import UNORDERED, Incident
from stream_app.triage.result import Route, WarningCode
from stream_app.triage.rules import ROUTE_OF_REASON

# Older totals are left out, or a worker that is cut off would hold up a `max` over all workers.
_STALE_SECONDS: Final = 30


class Metric(NamedTuple):
    """One metric and its present value. It is a counter if its name ends in `_total`, and else a gauge."""

    name: str
    meaning: str
    value: float | Mapping[str, float | None] | None  # A mapping if there is a label. None if not known.
    label: str = ""
    label_values: Iterable[str] = ()


def deployment_metrics(stats: ChangelogReader) -> list[Metric]:
    """List the `metacan_deployment_*` metrics. They are totals, so every worker reports the same values."""
    totals = stats.totals()
    agreement = {axis: found.agreement for axis, found in totals.agreement().items()}
    return [
        Metric("works", "Works now on each route.", totals.all_works._asdict(), "route", Route),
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


def worker_metrics(status: Status, stats: ChangelogReader | None) -> list[Metric]:
    """List the `metacan_worker_*` metrics, which describe this worker alone."""
    is_ready = bool(stats) and not status.why_not_ready()
    lag = sum(stats.lags[partition] for partition in status.partitions) if stats else None
    return [
        Metric("ready", "1 if /readyz passes. Adds up across workers.", is_ready),
        Metric("stuck", "1 if /healthz fails. Adds up across workers.", bool(status.why_unhealthy())),
        Metric(
            "partitions", "Partitions that this worker owns. Adds up across workers.", len(status.partitions)
        ),
        Metric("lag", "The lag of this worker's partitions. Adds up across workers.", lag),
        Metric(
            "retries_total",
            "Faults after which this worker joined its group again. Adds up across workers.",
            status.retries,
        ),
        Metric(
            "figures_age_seconds",
            "The age of this worker's copy of the totals. Take the max across workers.",
            stats.age_seconds if stats else None,
        ),
    ]


def registry_of(prefix: str, status: Status, live: LiveStats) -> CollectorRegistry:
    """Build a registry that reports our metrics and those of the process."""
    registry = CollectorRegistry()
    registry.register(_Collector(prefix, status, live))
    ProcessCollector(registry=registry)
    return registry


class _Collector(Collector):
    """The source of our metrics, which Prometheus's registry asks at each scrape."""

    def __init__(self, prefix: str, status: Status, live: LiveStats) -> None:
        self._prefix, self._status, self._live = prefix, status, live

    def collect(self) -> Iterator[Family]:
        stats = self._live.reader
        for metric in worker_metrics(self._status, stats):
            yield self._family("worker", metric)
        if stats and stats.age_seconds < _STALE_SECONDS:
            for metric in deployment_metrics(stats):
                yield self._family("deployment", metric, " A total: take the max across workers.")

    def _family(self, scope: str, metric: Metric, note: str = "") -> Family:
        kind = CounterMetricFamily if metric.name.endswith("_total") else GaugeMetricFamily
        labels = ["prefix", metric.label] if metric.label else ["prefix"]
        family = kind(f"metacan_{scope}_{metric.name}", metric.meaning + note, labels=labels)
        if isinstance(metric.value, Mapping):
            series = [([self._prefix, name], metric.value.get(name, 0)) for name in metric.label_values]
        else:
            series = [([self._prefix], metric.value)]
        for values, number in series:
            if number is not None:
                family.add_metric(values, number)
        return family
