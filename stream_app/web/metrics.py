"""Every metric, with its meaning. Each label's values come from a fixed list, never from a record."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Final, Generic, TypeVar

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.metrics_core import Metric as Family
from prometheus_client.registry import Collector

from stream_app.engine.status import Status
from stream_app.pipeline.decide import Outcome
from stream_app.records.refusal import Code
from stream_app.records.vocabulary import AXES
from stream_app.stats.live import LiveView, age_of
from stream_app.stats.reader import ChangelogReader
from stream_app.triage.result import Oddity, Route
from stream_app.triage.rules import ROUTE_OF_REASON

_Source = TypeVar("_Source")

_STALE_SECONDS: Final = 30  # Or a worker that is cut off would hold a `max` over all workers up.


@dataclass(frozen=True)
class Worker:
    status: Status
    figures: ChangelogReader | None


@dataclass(frozen=True)
class Metric(Generic[_Source]):
    name: str
    kind: type[Counter] | type[Gauge]
    meaning: str
    read: Callable[[_Source], float | Mapping[str, float | None] | None]
    """A mapping if there is a label. None where the value is not known."""
    label: tuple[str, Sequence[str]] | None = None


# `metacan_deployment_*`: totals already, and the same from every worker.
OF_DEPLOYMENT: Final[Sequence[Metric[ChangelogReader]]] = (
    Metric(
        "works",
        Gauge,
        "Works now on each route.",
        lambda figures: figures.totals().all_works._asdict(),
        ("route", [*Route]),
    ),
    Metric(
        "works_with_reason",
        Gauge,
        "Works to which each rule applies.",
        lambda figures: figures.totals().reasons,
        ("reason", [*ROUTE_OF_REASON]),
    ),
    Metric(
        "works_with_warning",
        Gauge,
        "Works with each warning.",
        lambda figures: figures.totals().warnings,
        ("warning", [*Oddity]),
    ),
    Metric(
        "agreement_ratio",
        Gauge,
        "The share of predictions in which the teachers agree.",
        lambda figures: {axis: found.agreement for axis, found in figures.totals().agreement().items()},
        ("axis", [*AXES]),
    ),
    Metric(
        "messages_total",
        Counter,
        "Input messages handled, by what became of them.",
        lambda figures: figures.totals().outcomes,
        ("outcome", [*Outcome]),
    ),
    Metric(
        "dead_letters_total",
        Counter,
        "Messages refused, by cause.",
        lambda figures: figures.totals().dead_letter_codes,
        ("code", [*Code]),
    ),
    Metric("lag", Gauge, "Offsets of input and forwarding not yet handled.", lambda figures: figures.lag),
)

# `metacan_worker_*`: each worker's own.
OF_WORKER: Final[Sequence[Metric[Worker]]] = (
    Metric(
        "ready",
        Gauge,
        "1 if /readyz passes. Adds up across workers.",
        lambda worker: bool(worker.figures) and not worker.status.why_not_ready(),
    ),
    Metric(
        "stuck",
        Gauge,
        "1 if /healthz fails. Adds up across workers.",
        lambda worker: bool(worker.status.why_unhealthy()),
    ),
    Metric(
        "partitions",
        Gauge,
        "Partitions that this worker owns. Adds up across workers.",
        lambda worker: len(worker.status.partitions),
    ),
    Metric(
        "lag",
        Gauge,
        "The lag of this worker's partitions. Adds up across workers.",
        lambda worker: (
            sum(worker.figures.lags[n] for n in worker.status.partitions) if worker.figures else None
        ),
    ),
    Metric(
        "retries_total",
        Counter,
        "Faults after which this worker joined its group again. Adds up across workers.",
        lambda worker: worker.status.retries,
    ),
    Metric(
        "figures_age_seconds",
        Gauge,
        "The age of this worker's copy of the totals. Take the max across workers.",
        lambda worker: age_of(worker.figures) if worker.figures else None,
    ),
)


class _Metrics(Collector):
    def __init__(self, prefix: str, status: Status, view: LiveView) -> None:
        self._prefix, self._status, self._view = prefix, status, view

    def collect(self) -> Iterator[Family]:
        figures = self._view.figures
        for own in OF_WORKER:
            yield self._family("worker", own, Worker(self._status, figures))
        if figures and age_of(figures) < _STALE_SECONDS:
            for total in OF_DEPLOYMENT:
                yield self._family("deployment", total, figures, " A total: take the max across workers.")

    def _family(self, scope: str, metric: Metric[_Source], source: _Source, note: str = "") -> Family:
        labels = ["prefix", metric.label[0]] if metric.label else ["prefix"]
        family = metric.kind(f"metacan_{scope}_{metric.name}", metric.meaning + note, labels=labels)
        read = metric.read(source)
        if isinstance(read, Mapping):
            assert metric.label
            series = [([self._prefix, name], read.get(name, 0)) for name in metric.label[1]]
        else:
            series = [([self._prefix], read)]
        for values, number in series:
            if number is not None:
                family.add_metric(values, number)
        return family


def registry_of(prefix: str, status: Status, view: LiveView) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_Metrics(prefix, status, view))
    ProcessCollector(registry=registry)
    return registry
