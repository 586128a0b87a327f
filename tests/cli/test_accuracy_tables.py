import re

import pytest

from stream_app.accuracy.figures import with_errors
from stream_app.accuracy.plan import Split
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
    table = rf"Gemma ↓ People → +1 +2\n─+\n 1 {RIGHT.title()} +94\.0 +6\.0\n 2 Software +· +·\n"
    assert re.search(table, capsys.readouterr().out)


def test_the_table_has_the_figure_of_the_row_for_the_error(report, capsys):
    show(*blocks_of(report, confusion=False))
    printed = capsys.readouterr().out
    [error] = [row for row in with_errors(report.rows) if row.measure == "error"]
    assert error.estimate == pytest.approx(0.06)
    assert re.search(rf"Genre: wrong +6\.0 +\({100 * error.low:.1f}–{100 * error.high:.1f}\)", printed)
    assert "The sample is finished." in printed


def test_years_are_shown_in_their_order(capsys):
    years = [*range(2000, 2015), *range(2003, 2015)]
    works = [(routed(f"W{at}", like=ACCEPTED, year=year), "a") for at, year in enumerate([*years, 2010])]
    answers = {work.id: {"r1": {"genre": RIGHT}} for work, _ in works}
    show(*blocks_of(report_on(sample_of(works, {"a": 99}), answers, by=Split("year")), confusion=False))
    printed = capsys.readouterr().out
    table = printed.partition("The accepted works, in %")[2].partition("The teachers")[0]
    assert re.findall(r"20\d\d", table) == [*map(str, range(2000, 2015))]
    assert "is finished" not in printed
