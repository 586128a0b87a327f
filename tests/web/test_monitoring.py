import re

from stream_app.runtime.health import STARTING
from stream_app.stats.reader import ChangelogReader
from stream_app.topology import TOTALS, Deployment, Topology
from stream_app.verdicts.progress import ReviewProgress
from stream_app.web.metrics import deployment_metrics, review_metrics, worker_metrics
from tests.support.monitoring import promtool
from tests.support.records import ROOT

NO_STATS = ChangelogReader(Deployment(None, Topology("metacan"), {}), None, [TOTALS])
TOTAL_METRICS = [
    *deployment_metrics(NO_STATS, {}, is_half_applied=False),
    *review_metrics(ReviewProgress.of(NO_STATS)),
]
METRICS = {f"metacan_deployment_{metric.name}" for metric in TOTAL_METRICS} | {
    f"metacan_worker_{metric.name}" for metric in worker_metrics(STARTING, NO_STATS, None)
}


def test_the_alerts_fire_when_they_should_and_only_then():
    promtool("test", "rules", ROOT / "monitoring" / "alerts.test.yml")


def test_the_alerts_name_the_metrics_that_exist():
    alerts = (ROOT / "monitoring" / "alerts.yml").read_text()
    assert set() < set(re.findall(r"metacan_(?:deployment|worker)_\w+", alerts)) <= METRICS
