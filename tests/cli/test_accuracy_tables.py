import re

import pytest

from stream_app.cli.accuracy_tables import blocks_of
from stream_app.cli.report import show
from tests.accuracy.made_up import report_on, sample_of
from tests.support.records import ACCEPTED, SAMPLES
from tests.support.routed import routed

RIGHT = SAMPLES[ACCEPTED]["prediction"]["genre_gemma"]


@pytest.fixture(scope="module")
def report():
    works = [(routed(f"W{number}", like=ACCEPTED), "a") for number in range(50)]
    answers = {
        f"W{number}": {"r1": {"genre": genre}, "r2": {"genre": genre}}
        for number, genre in enumerate([RIGHT] * 47 + ["software"] * 3)
    }
    return report_on(sample_of(works, {"a": 10**6}), answers)


def test_the_report_has_no_confusion_tables_unless_asked(report, capsys):
    show(*blocks_of(report, confusion=False))
    printed = capsys.readouterr().out
    assert "The teachers against the people" in printed
    assert "People →" not in printed


def test_a_confusion_table_has_the_labels_in_use(report, capsys):
    show(*blocks_of(report, confusion=True))
    table = rf"Gemma ↓ People → +1 +2\n─+\n 1 {RIGHT} +94\.0 +6\.0\n 2 software +· +·\n"
    assert re.search(table, capsys.readouterr().out)
