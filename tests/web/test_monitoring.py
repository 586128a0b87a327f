"""The harvests' metrics, and the alerts and the Grafana dashboard in `monitoring/`."""

import json
import re
from datetime import UTC, datetime, timedelta

import pytest

from stream_app.harvests.reader import Harvests
from stream_app.runtime.health import STARTING
from stream_app.stats.harvest_rows import Share, day_of, encode_share, share_key
from stream_app.stats.reader import ChangelogReader
from stream_app.topology import TOTALS, Deployment, Topology
from stream_app.verdicts.progress import ReviewProgress
from stream_app.web.metrics import deployment_metrics, harvest_metrics, review_metrics, worker_metrics
from tests.support.monitoring import promtool
from tests.support.records import ROOT

NOW = datetime(2027, 3, 1, 9, tzinfo=UTC)
TOPOLOGY = Topology("metacan")
NO_STATS = ChangelogReader(Deployment(None, TOPOLOGY, {}), None, [TOTALS])
TOTAL_METRICS = [
    *deployment_metrics(NO_STATS, {}, is_half_applied=False),
    *harvest_metrics(Harvests(TOPOLOGY), NOW),
    *review_metrics(ReviewProgress.of(NO_STATS)),
]
METRICS = {f"metacan_deployment_{metric.name}": metric for metric in TOTAL_METRICS} | {
    f"metacan_worker_{metric.name}": metric for metric in worker_metrics(STARTING, NO_STATS, None)
}
ALERTS = (ROOT / "monitoring" / "alerts.yml").read_text().split("- alert: ")[1:]
DASHBOARD = json.loads((ROOT / "monitoring" / "grafana.json").read_text())
CHARTS = [panel for panel in DASHBOARD["panels"] if panel["type"] != "row"]
QUERIES = [target for panel in CHARTS for target in panel["targets"]]


def metrics_of(**harvests):
    """The values of the metrics of some harvests, each given as its age in hours and its counts."""
    rows = {}
    for name, (hours, counts) in harvests.items():
        time = round(1000 * (NOW - timedelta(hours=hours)).timestamp())
        rows[share_key(name, day_of(time))] = encode_share(Share(time, time, counts))
    found = Harvests(TOPOLOGY)
    found.imagine(rows, [])
    return {metric.name: metric.value for metric in harvest_metrics(found, NOW)}


def assert_names_are_real(text):
    """The metrics in a query and its legend exist, and have the labels and the values that it names."""
    metrics = [METRICS[name] for name in re.findall(r"\bmetacan_\w+", text)]
    assert metrics, text
    lists = re.findall(r"\b(?:by|on) \((.*?)\)", text)
    labels = {*re.findall(r"\w+", " ".join(lists)), *re.findall(r"{{ ?(?:\$labels\.)?(\w+)", text)}
    assert labels <= {"prefix", "instance"}.union(*(metric.labels for metric in metrics)), text
    for name, matchers in re.findall(r"(metacan_\w+){(.*?)}", text):
        for label, value in re.findall(r'(\w+)[=!~]+"(.*?)"', matchers):
            metric = METRICS[name]
            assert label == "prefix" or (label in metric.labels and value in [*metric.label_values]), text


def test_a_harvest_s_flags_are_reported_for_a_day():
    values = metrics_of(
        fine=(1, {"new": 500}),
        recent=(23.9, {"refused": 50, "revised": 50, "move review auto_accept": 50}),
        old=(24, {"refused": 50}),
    )
    assert values == {
        "flagged_harvests": {"many_refused": 1, "many_moved": 1},
        "harvest_flag": {("recent", "many_refused"): 1, ("recent", "many_moved"): 1},
        "last_input_timestamp_seconds": NOW.timestamp() - 3600,
    }


def test_a_flood_of_flagged_names_is_counted_and_does_not_displace_a_large_harvest():
    flood = {f"flood-{number}": (0, {"refused": 10}) for number in range(10_000)}
    values = metrics_of(march=(5, {"refused": 900}), **flood)
    assert values["flagged_harvests"] == {"many_refused": 10_001}
    assert len(values["harvest_flag"]) == 10
    assert ("march", "many_refused") in values["harvest_flag"]


def test_the_alerts_fire_when_they_should_and_only_then():
    promtool("test", "rules", ROOT / "monitoring" / "alerts.test.yml")


@pytest.mark.parametrize("alert", ALERTS, ids=lambda alert: alert.split()[0])
def test_an_alert_names_real_metrics_and_labels(alert):
    assert_names_are_real(alert)


def test_the_dashboard_s_queries_parse(tmp_path):
    queries = (query["expr"].replace("$__rate_interval", "1m") for query in QUERIES)
    rules = [{"record": f"query_{number}", "expr": query} for number, query in enumerate(queries)]
    (tmp_path / "rules.yml").write_text(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
    promtool("check", "rules", tmp_path / "rules.yml")


def test_the_dashboard_names_real_metrics_and_labels():
    for query in QUERIES:
        assert_names_are_real(f"{query['expr']} {query.get('legendFormat', '')}")
    _, prefix = DASHBOARD["templating"]["list"]
    assert re.fullmatch(r"label_values\((\w+), prefix\)", prefix["query"])[1] in METRICS


def test_the_dashboard_shows_one_deployment_and_counts_its_totals_once():
    assert {panel["datasource"]["uid"] for panel in CHARTS} == {"${datasource}"}
    for query in (each["expr"] for each in QUERIES):
        assert query.count("metacan_") == query.count('{prefix="$prefix"'), query
        within_max = re.findall(r"max(?: by \([\w, ]+\) )?\((?:rate\()?metacan_deployment_", query)
        assert len(within_max) == query.count("metacan_deployment_"), query
