import json
import re
import sys

from stream_app.web.metrics import OF_DEPLOYMENT, OF_WORKER
from tests.support import commands
from tests.support.monitoring import promtool
from tests.support.records import ROOT

METRICS = {f"metacan_deployment_{metric.name}" for metric in OF_DEPLOYMENT} | {
    f"metacan_worker_{metric.name}" for metric in OF_WORKER
}


def metrics_in(path):
    return set(re.findall(r"metacan_(?:deployment|worker)_\w+", (ROOT / path).read_text()))


def test_the_alerts_fire_when_they_should_and_only_then():
    promtool("test", "rules", ROOT / "monitoring" / "alerts.test.yml")


def test_the_alerts_and_the_manual_name_the_metrics_that_exist():
    assert set() < metrics_in("monitoring/alerts.yml") <= METRICS
    assert metrics_in("docs/monitoring.md") == METRICS


def test_json_logs_cover_what_python_itself_would_print():
    script = """if True:
        import logging, threading, warnings
        from stream_app.cli.terminal import LogFormat, LogLevel, choose_format, set_up_logging
        choose_format(LogFormat.JSON)
        set_up_logging(LogLevel.INFO)
        logging.getLogger("stream_app.x").info("two\\nlines \\x1b[2J \\ud800")
        logging.getLogger("faust").error("failed", exc_info=KeyError("k"))
        warnings.warn("odd")
        thread = threading.Thread(target=lambda: 1 / 0)
        thread.start(), thread.join()
        type("Dying", (), {"__del__": lambda self: 1 / 0})()
        raise RuntimeError("the end")
    """
    result = commands.run(program=(sys.executable, "-c", script), status=1)
    lines = [json.loads(line) for line in result.err.splitlines()]
    assert [line["level"] for line in lines] == ["info", "error", "warning", "error", "error", "error"]
    assert lines[0]["message"] == "two\nlines \x1b[2J \ud800"
    assert (lines[1]["logger"], lines[1]["exception"]) == ("faust", "KeyError: 'k'")
    assert lines[-1]["exception"].startswith("Traceback")
