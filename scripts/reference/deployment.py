"""The pages of what a deployment has: its policy, its topics and its metrics."""

from collections.abc import Iterable, Iterator
from typing import Any

from scripts.reference.markdown import code, listing, table
from stream_app.clock import Clock
from stream_app.harvests.reader import Harvests
from stream_app.policy.file import as_toml
from stream_app.policy.model import Policy
from stream_app.runtime.health import STARTING
from stream_app.stats.reader import ChangelogReader
from stream_app.topology import (
    COMMAND_TOPICS,
    DEFAULT_PREFIX,
    TOTALS,
    TRIAGE_TOPICS,
    VERDICT_TOPICS,
    Deployment,
    Topology,
)
from stream_app.triage.meanings import REASONS
from stream_app.triage.rules import ROUTE_OF_REASON
from stream_app.verdicts.progress import ReviewProgress
from stream_app.web.metrics import Metric, deployment_metrics, harvest_metrics, review_metrics, worker_metrics


def policy_page() -> Iterator[str]:
    """List the rules, and print the default policy."""
    yield "# Rules and defaults"
    yield "Reasons come in this order, and the first decides the route. See [The policy](../policy.md)."
    yield table(
        ["reason", "route", "when it applies"],
        ([code(reason), code(ROUTE_OF_REASON[reason]), meaning] for reason, meaning in REASONS.items()),
    )
    yield "## The default policy"
    yield f"Its id is `{Policy().id}`."
    yield listing("toml", as_toml(Policy()))


def topics_page() -> Iterator[str]:
    """List every topic with the settings that it is created with."""
    topology = Topology(DEFAULT_PREFIX)
    groups = {
        "Routing": [*(topology[role] for role in TRIAGE_TOPICS), topology.lane("LANE")],
        "Verdicts": [topology[role] for role in VERDICT_TOPICS],
        "Written by commands": [topology[role] for role in COMMAND_TOPICS],
    }
    yield "# Topics"
    yield "The service creates its topics with these settings. See [Your own cluster](../clusters.md#topics)."
    for title, specs in groups.items():
        yield f"## {title}"
        yield table(
            ["topic", "settings"],
            ([code(spec.name), code(*map("=".join, spec.config.items()))] for spec in specs),
        )


def metrics_page() -> Iterator[str]:
    """List the metrics that a server reports for a deployment that has no works yet."""
    no_kafka: Any = None  # Nothing is read.
    stats = ChangelogReader(Deployment(no_kafka, Topology(DEFAULT_PREFIX), {}), no_kafka, [TOTALS])
    totals = deployment_metrics(stats, {}, is_half_applied=False)
    totals += harvest_metrics(Harvests(Topology(DEFAULT_PREFIX)), Clock().now())
    totals += review_metrics(ReviewProgress.of(stats))
    yield "# Metrics"
    yield "Each metric also has the label `prefix`. See [Monitoring](../operations.md#monitoring)."
    yield "## Of the whole deployment"
    yield _metric_table("deployment", totals)
    yield "## Of one command's workers"
    yield _metric_table("worker", worker_metrics(STARTING, stats, None))


def _metric_table(scope: str, metrics: Iterable[Metric]) -> str:
    rows = []
    for metric in metrics:
        values = code(*map(str, metric.label_values))
        rows.append([code(f"metacan_{scope}_{metric.name}"), metric.meaning, code(*metric.labels), values])
    return table(["metric", "meaning", "label", "its values"], rows)
