"""The reviewers' report, from ballots that never saw Kafka."""

from collections import defaultdict
from datetime import timedelta
from pathlib import Path
from random import Random

import pytest

from stream_app.cli.options import Embedded, Target
from stream_app.cli.report import show
from stream_app.cli.reviewers_report import blocks_of
from stream_app.review.page.practice import PracticeScore
from stream_app.review.page.reviewers import Reviewer
from stream_app.review.report import Pair, report_of
from stream_app.topology import Topology
from stream_app.verdicts.ballots import Ballots
from stream_app.verdicts.exclusions import Exclusion, Exclusions
from stream_app.verdicts.verdict import Verdict
from tests.accuracy.made_up import NOW, ballots_of, sample_of
from tests.review.simulated_teams import TEAMS, rates
from tests.support.routed import routed

ANSWERS = {
    "W1": {
        "r1": {"sts": True, "genre": "review"},
        "r2": {"sts": True, "genre": "other"},
        "r3": {"sts": False},
        "judge": {"sts": True, "genre": "other"},
    },
    "W2": {"R1": {"sts": "unsure", "genre": None}, "r2": {"sts": False}},
    "W3": {"r3": {"sts": True}},
}


def report_on(answers, excluded=(), linked=(), practice=None, sample=None):
    exclusions = Exclusions()
    for name in excluded:
        exclusions.add(Exclusion(name, True, NOW, "Too fast."))
    return report_of(ballots_of(answers, excluded).items(), linked, exclusions, practice or {}, sample)


def figures(report, *columns):
    return {row.reviewer: tuple(getattr(row, column) for column in columns) for row in report.rows}


def test_each_reviewer_s_figures():
    report = report_on(ANSWERS)
    assert figures(report, "answers", "agreement", "overruled", "ruled", "unsure", "works", "rulings") == {
        "judge": (0, None, 0, 0, None, 0, 2),
        "R1": (3, 1 / 4, 1, 2, 1 / 3, 2, 0),
        "r2": (3, 1 / 4, 0, 2, 0, 2, 0),
        "r3": (2, 0, 1, 1, 0, 2, 0),
    }
    assert report.rows[1].pairs == [Pair("r2", 1 / 3, 2), Pair("r3", 0, 1)]


def test_the_excluded_keep_their_rows_and_count_in_no_other():
    report = report_on(ANSWERS, excluded=["r3", "judge"])
    assert figures(report, "answers", "agreement", "overruled", "excluded", "why_excluded") == {
        "judge": (0, None, 0, True, "Too fast."),
        "R1": (3, 1 / 3, 0, False, None),
        "r2": (3, 1 / 3, 0, False, None),
        "r3": (2, 0, 0, True, "Too fast."),
    }


def test_a_sample_keeps_to_its_works_and_questions():
    sample = sample_of([(routed(each), "a") for each in ("W1", "W3")], {"a": 9}, ["genre"])
    assert figures(report_on(ANSWERS, sample=sample), "answers", "agreement", "overruled", "rulings") == {
        "judge": (0, None, 0, 1),
        "r1": (1, 0, 1, 0),
        "r2": (1, 0, 0, 0),
    }


def test_a_link_or_practice_gives_a_row_but_a_viewer_has_none():
    linked = [Reviewer("R4", False, NOW, "hash"), Reviewer("v1", False, NOW, "hash", viewer=True)]
    report = report_on({}, linked=linked, practice={"r5": PracticeScore("R5", 4, 3)})
    assert figures(report, "answers", "agreement", "practice_answers", "practice_score") == {
        "R4": (0, None, 0, None),
        "R5": (0, None, 4, 0.75),
    }


def test_the_pace_is_by_work_without_breaks_and_sheets_have_none():
    ballots = defaultdict(Ballots)
    for number, seconds in enumerate([0, 20, 50, 4000, 9000, 15000, 15040]):
        work_id = f"W{number}"
        time = NOW + timedelta(seconds=seconds)
        ballots[work_id].cast(Verdict(work_id, "page", {"sts": True}, time - timedelta(seconds=2)))
        ballots[work_id].cast(Verdict(work_id, "page", {"genre": "review"}, time))
        ballots[work_id].cast(Verdict(work_id, "sheet", {"sts": True}, time, not_before=NOW))
        ballots[work_id].cast(Verdict(work_id, "older sheet", {"sts": True}, NOW))

    def paces(sample=None):
        return figures(report_of(ballots.items(), (), Exclusions(), {}, sample), "median_seconds")

    assert paces() == {"page": (30,), "sheet": (None,), "older sheet": (None,)}
    assert paces(sample_of([(routed("W6"), "a")], {"a": 9}))["page"] == (40,)


@pytest.mark.parametrize("team", TEAMS)
def test_only_the_careless_are_pointed_out(team):
    power, false_alarms = rates(*TEAMS[team], runs=20)
    assert power >= 0.95
    assert false_alarms <= 0.05


def test_twenty_reviewers_fit_80_columns_and_the_careless_one_is_pointed_out(capsys, monkeypatch):
    random = Random(1)
    slips = {f"r{number}": 0.02 for number in range(19)} | {"-r 19": 0.5}
    answers = {
        f"W{number}": {name: {"sts": random.random() > slips[name]} for name in random.sample([*slips], 3)}
        for number in range(600)
    }
    answers["W0"]["judge"] = {"sts": True}
    monkeypatch.setenv("COLUMNS", "80")
    target = Target(None, Topology("metacan"), Embedded(Path("d"), None))

    def printed(**options):
        show(*blocks_of(report_on(answers, practice={"r1": PracticeScore("r1", 5, 0)}, **options), target))
        return capsys.readouterr().out

    text = printed()
    assert max(map(len, text.splitlines())) <= 80
    assert len(text.splitlines()) < 100
    assert "Practice" in text
    assert "-r 19 stands clearly apart." in text
    assert "metacan-stream reviewers exclude --data-dir d -- '-r 19'" in text
    text = printed(excluded=["-r 19"])
    assert "-r 19 is excluded: Too fast." in text
    assert "Nobody else stands clearly apart." in text
