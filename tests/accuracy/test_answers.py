"""A team's own questions, exclusions and closing, in reports on answers that never saw Kafka."""

import dataclasses

import msgspec
import pytest

from stream_app.accuracy.plan import Split
from stream_app.accuracy.report import report_of
from stream_app.accuracy.sample import Closing
from stream_app.accuracy.topic import check_can_close
from stream_app.cli.accuracy_tables import blocks_of
from stream_app.cli.report import show
from stream_app.errors import Failure
from stream_app.policy.model import Policy
from tests.accuracy.made_up import NOW, answered, ballots_of, sample_of
from tests.support.records import ACCEPTED
from tests.support.routed import routed

WORKS = [(routed(f"W{n}", like=ACCEPTED, lang="fr" if n % 3 else "en"), "a") for n in range(40)]
TEACHERS = ["genre", "sts"]
OWN = ["replication", "setting"]


def given(number):
    own = {"replication": number < 10, "setting": "lab" if number < 30 else "field_site"}
    return {"genre": "empirical", "sts": number < 4, **(own if number < 36 else {})}


ANSWERS = {f"W{number}": {"r1": given(number), "r2": given(number)} for number in range(40)}


def asking(questions, ballots=None, **options):
    return answered(sample_of(WORKS, {"a": 1000}, questions), ballots or ballots_of(ANSWERS), **options)


def estimates(report, keep=lambda row: True):
    return {(r.question, r.subject, r.measure, r.label): r.estimate for r in report.rows if keep(r)}


def test_an_own_question_has_only_prevalence_and_agreement():
    report = report_of(asking(OWN))
    assert estimates(report) == pytest.approx(
        {
            ("replication", "reviewers", "prevalence", None): 10 / 36,
            ("setting", "reviewers", "prevalence", "lab"): 30 / 36,
            ("setting", "reviewers", "prevalence", "field_site"): 6 / 36,
            **{(question, "reviewers", each, None): 1 for question in OWN for each in ("kappa", "ac1")},
        }
    )
    assert [sentence.partition(") ")[2] for sentence in report.headline] == [
        "have the answer “yes” for replication.",
        "have the answer “lab” for setting.",
    ]
    assert "Codex" not in report.method


def test_an_own_question_changes_no_figure_of_the_teachers_questions():
    alone, mixed = (report_of(asking(each), policy=Policy()) for each in (TEACHERS, TEACHERS + OWN))
    assert ("all", "auto_accept", "accuracy", None) in estimates(alone)
    assert estimates(mixed, lambda row: row.question not in OWN) == estimates(alone)


@pytest.mark.parametrize(
    "options", [{}, {"by": Split("lang")}, {"by": Split("funder")}, {"policy": Policy()}]
)
def test_the_tables_of_own_questions_alone_have_no_teacher(options, capsys):
    show(*blocks_of(report_of(asking(OWN), **options), confusion=True))
    printed = capsys.readouterr().out
    assert "Setting: field site" in printed
    assert "teachers" not in printed
    assert "wrong" not in printed


@pytest.mark.parametrize(
    ("answers", "labels"), [(ANSWERS, ["field_site", "lab"]), ({"W0": ANSWERS["W0"]}, ["lab"])]
)
def test_without_the_guide_the_labels_are_those_that_people_chose(answers, labels):
    report = report_of(asking(["setting"], ballots_of(answers), choices={}, lacks_guide=True))
    assert [row.label for row in report.rows if row.measure == "prevalence"] == labels
    assert "no right to the guide" in report.cautions[-1]


def test_excluded_answers_count_nowhere_and_the_method_says_so():
    careless = {"W0": {"r3": {"sts": False}}, "W1": {"r3": {"sts": False}, "r4": {"domain": "methods"}}}
    ballots = ballots_of({key: each | careless.get(key, {}) for key, each in ANSWERS.items()}, ["r3", "r4"])
    report = report_of(asking(TEACHERS, ballots))
    assert report.rows == report_of(asking(TEACHERS)).rows
    assert "The answers of one reviewer were excluded, on 2 of the sample's works." in report.method
    assert "excluded" not in report_of(asking(["genre"], ballots)).method
    nameless = report_of(asking(TEACHERS, ballots, lacks_ballots=True, has_exclusions=True))
    assert "at least one reviewer were excluded in this review" in nameless.method


def test_the_method_names_a_guide_other_than_the_default():
    first, second = (report_of(asking(OWN, ballots_of(ANSWERS, guide=each))).method for each in (1, 2))
    assert "guide" not in first
    assert "followed version 2 of the coding guide" in second


def test_the_reviewers_numbers_tell_nothing_of_their_names():
    def stored(one, other):
        ballots = ballots_of({"W0": {one: {"sts": True}, other: {"sts": False}}})
        return msgspec.json.encode(asking(["sts"], ballots).answers)

    assert stored("r1", "r2") == stored("r2", "r1")


def test_a_report_says_that_its_sample_was_closed_unfinished():
    sample, answers, *_ = still_open = asking(OWN)
    closed = dataclasses.replace(sample, closed=Closing("c1", "d1", "pilot", NOW, 40, answers))
    report = report_of(still_open._replace(sample=closed))
    assert report.cautions == ["Closed unfinished: 36 of 40 works were finished."]
    assert "closed unfinished on 2027-01-12, with 36 of its 40 works finished" in report.method


@pytest.mark.parametrize("lack", [{"left_out": "Some wait."}, {"lacks_ballots": True}, {"lacks_guide": True}])
def test_answers_that_may_lack_something_close_no_sample(lack):
    with pytest.raises(Failure, match="pilot stays open"):
        check_can_close(asking(OWN, **lack))
