"""What counts towards a figure, when there is none, and what the report says beside them."""

import numpy as np
import pytest

from stream_app.accuracy.answers import answers_of
from stream_app.accuracy.plan import Split
from stream_app.accuracy.progress import Stage, stage_of
from stream_app.accuracy.survey import Respondents, TooLittleData
from stream_app.devkit.synthetic import synthetic_works
from stream_app.devkit.synthetic_verdicts import SyntheticReview, parse_error_rates
from stream_app.policy.model import Policy
from stream_app.verdicts.resolution import Resolution, Resolved
from tests.accuracy.made_up import design_of, report_on, sample_of, with_triage
from tests.support.records import ACCEPTED, GENRE_DIFFERS, SAMPLES, encoded
from tests.support.routed import routed, routed_bytes

RIGHT = SAMPLES[ACCEPTED]["prediction"]["genre_gemma"]


def accepted(count, stratum="a", start=0, **fields):
    return [(routed(f"W{start + at}", like=ACCEPTED, **fields), stratum) for at in range(count)]


def agreed(question, answers, start=0):
    return {
        f"W{start + at}": {"r1": {question: each}, "r2": {question: each}} for at, each in enumerate(answers)
    }


def row(report, subject, measure, **more):
    wanted = {"subject": subject, "measure": measure, **more}
    [found] = [each for each in report.rows if all(getattr(each, k) == v for k, v in wanted.items())]
    return found


def test_the_headline_is_the_error_of_the_accepted_works():
    report = report_on(
        sample_of(accepted(50), {"a": 10**6}), agreed("genre", [RIGHT] * 47 + ["software"] * 3)
    )
    assert report.headline == ["Of the accepted works, an estimated 6% (1% to 17%) have the wrong genre."]
    assert "the 1,000,000 works that were on a route on 2027-01-12" in report.scope
    assert (report.cautions, report.provisional) == ([], False)


def test_no_answer_a_conflict_and_unsure_are_nonresponse_but_a_conflict_counts_against_agreement():
    answers = agreed("genre", [RIGHT] * 5 + ["unsure"]) | {
        "W6": {"r1": {"genre": RIGHT}, "r2": {"genre": "other"}}
    }
    report = report_on(sample_of(accepted(8), {"a": 100}), answers)
    found = row(report, "auto_accept", "accuracy")
    assert (found.estimate, found.se, found.works, found.provisional) == (1, 0, 5, True)
    assert (found.low, found.high) == (pytest.approx(0.025 ** (1 / 5)), 1)
    assert row(report, "reviewers", "ac1").works == 6
    assert report.cautions[0].startswith("Provisional: 6 of 8 works are finished. Conflicts (1)")


def test_strata_with_no_answer_or_one_are_named():
    works = accepted(6) + accepted(2, "lonely", 6) + accepted(2, "empty", 8)
    sample = sample_of(works, {"a": 60, "lonely": 20, "empty": 30})
    report = report_on(sample, agreed("genre", [RIGHT] * 7))
    assert (
        row(report, "gemma", "accuracy").note == "Left out, with no answers: empty. With one answer: lonely."
    )
    assert "no answer in the stratum “empty” (30 in the population)" in report.cautions[1]
    assert "only one answer in the stratum “lonely”" in report.cautions[2]
    assert "except for strata that have no answers" in report.scope
    for answers, why in (([], "No answered work"), ([RIGHT], "Only one answered work")):
        report = report_on(sample, agreed("genre", answers))
        assert all(each.estimate is None and each.note.startswith(why) for each in report.rows)
        assert report.headline[0].startswith("There is no figure")


def test_codex_counts_only_where_it_has_a_vote():
    unjudged = accepted(3, start=4, prediction={"threshold_uncertainty_score": 0})
    old = [(with_triage(work, lambda triage: triage.pop("votes")), name) for work, name in accepted(4)]
    works = old + unjudged + accepted(2, start=7, prediction=None)
    questions = {"metaresearch": True, "open_science": False, "genre": RIGHT}
    answers = {work.id: {"r1": questions} for work, _ in works}
    report = report_on(sample_of(works, {"a": 100}, questions, reviewers=1), answers)
    counted = {
        (each.question, each.subject): each.works for each in report.rows if each.measure == "accuracy"
    }
    assert {key: works for key, works in counted.items() if key[1] != "auto_accept"} == {
        ("metaresearch", "codex"): 4,
        ("metaresearch", "gemma"): 7,
        ("open_science", "gemma"): 7,
        ("genre", "codex"): 7,
        ("genre", "gemma"): 7,
    }
    assert row(report, "reviewers", "prevalence", question="metaresearch").works == 9


def test_a_vote_that_the_record_does_not_give_is_left_out_and_said_to_be():
    earlier = {"model_version": "metacan-v2-x", "candidate_categories": ["sts"]}
    works = accepted(3) + accepted(1, start=3, prediction=earlier)
    report = report_on(sample_of(works, {"a": 100}, ["sts"]), agreed("sts", [False] * 4))
    assert row(report, "gemma", "accuracy").works == 3
    assert "but not which said yes" in report.cautions[0]


def test_without_the_ballots_only_agreement_is_missing():
    sample = sample_of(accepted(9), {"a": 90})
    answers = agreed("genre", [RIGHT, "other", RIGHT] * 3)
    full, bare = (report_on(sample, answers, may_read_ballots=may).rows for may in (True, False))
    differing = [(a.measure, a.estimate, b.estimate) for a, b in zip(full, bare, strict=True) if a != b]
    assert differing == [("kappa", 1, None), ("ac1", 1, None)]
    assert 0 < next(each.low for each in full if each.measure == "kappa") < 0.5, "Nine works prove little."


def test_another_policy_is_judged_by_the_same_answers():
    disputed = [(routed(f"W{at}", like=GENRE_DIFFERS), "review") for at in range(10, 20)]
    gemmas = SAMPLES[GENRE_DIFFERS]["prediction"]["genre_gemma"]
    sample = sample_of(
        accepted(10, "auto_accept") + disputed, {"auto_accept": 300, "review": 100}, by=["route"]
    )
    answers = agreed("genre", [RIGHT] * 9 + ["software"] + [gemmas, "software"] * 5)
    lax = Policy(rules={"genre_differs": False})
    report = report_on(sample, answers, policy=lax)
    before = row(report, "auto_accept", "share", policy=Policy().id)
    assert [before.low, before.estimate, before.high] == pytest.approx([0.75] * 3)
    assert row(report, "auto_accept", "share", policy=lax.id).estimate == 1
    assert row(report, "auto_accept", "accuracy", policy=Policy().id).estimate == pytest.approx(0.9)
    assert row(report, "auto_accept", "accuracy", policy=lax.id).estimate == pytest.approx(0.8)
    assert row(report, "newly_accepted", "accuracy").estimate == pytest.approx(0.5)
    assert "tuned on this sample" in report.cautions[-1]


def test_a_work_is_in_the_domain_of_each_name_that_it_has_however_spelled():
    works = accepted(3, funders="A; B") + accepted(2, start=3, funders="a") + accepted(2, start=5, funders="")
    sample = sample_of(works, {"a": 70})
    answers = agreed("genre", [RIGHT] * 7)
    for by, domains in (
        (Split("funder"), [("A", 5), ("B", 3), (None, 2)]),
        (Split("funder", "b"), [("not funder:b", 4), ("funder:b", 3)]),
    ):
        rows = report_on(sample, answers, by=by).rows
        assert [(each.name, each.works) for each in rows if each.subject == "gemma"] == domains


def test_a_variance_of_zero_is_exact_only_if_every_work_was_counted():
    strata = np.repeat([0, 1], 10)
    works = np.arange(20)
    whole, part = (
        Respondents(np.array([n, n]), strata, strata >= 0).checked(works, strata == 0) for n in (10, 99)
    )
    assert whole == pytest.approx((0.5, 0, 0.5, 0.5))
    assert part == pytest.approx((0.5, 0, 0.2719578, 0.7280422))  # R's binom.test(10, 20).


def test_an_interval_that_one_answer_would_overturn_is_not_given():
    strata = np.repeat([0, 1], 50)
    works = np.arange(100)
    respondents = Respondents(np.array([100, 10_000]), strata, strata >= 0)
    assert respondents.proportion(works, works >= 10).low > 0.996
    with pytest.raises(TooLittleData, match="One other answer"):
        respondents.checked(works, works >= 10)
    with pytest.raises(
        TooLittleData, match="One other answer"
    ):  # A recall of 100%, from the small stratum alone.
        respondents.checked(works[:50], works[:50] >= 0, outside=works[50:])
    assert respondents.checked(works, works % 50 >= 10).estimate == pytest.approx(0.8)
    nearly_all = Respondents(np.array([51, 56]), strata, strata >= 0)  # Like weights, and a narrow interval.
    assert nearly_all.checked(works, works >= 1) == nearly_all.proportion(works, works >= 1)


def test_a_figure_that_is_withheld_is_named_in_the_headline_and_the_method():
    sample = sample_of(accepted(20) + accepted(20, "b", 20), {"a": 40, "b": 4000}, ["genre", "sts"])
    answers = {f"W{at}": {"r1": {"genre": RIGHT if at > 4 else "software", "sts": False}} for at in range(40)}
    report = report_on(sample, answers)
    assert report.headline[1:] == ["There is no such figure for genre."]
    assert "An estimate was withheld" in report.method


@pytest.mark.parametrize(
    ("genre", "sts", "stage"),
    [
        (None, None, Stage.UNREVIEWED),
        (("agreed", 2), None, Stage.STARTED),
        (("agreed", 2), ("single", 1), Stage.STARTED),
        (("agreed", 2), ("unresolved", 1), Stage.STARTED),
        (("conflict", 2), None, Stage.CONFLICT),
        (("adjudicated", 1), ("unresolved", 2), Stage.FINISHED),
    ],
)
def test_stages(genre, sts, stage):
    given = {"genre": genre, "sts": sts, "domain": ("conflict", 2)}
    answers = {question: Resolved(None, *each) for question, each in given.items() if each}
    design = design_of([], ["genre", "sts"])
    works = answers_of(design.questions, {"W1": Resolution("W1", 1, "conflict", answers)}, {}, {}).works
    assert stage_of(works["W1"], design) is stage


def test_synthetic_verdicts_have_their_stated_rates():
    works = [(routed_bytes(encoded(record)), "a") for record in synthetic_works(1500)]
    review = SyntheticReview(["genre", "sts"], 2, parse_error_rates(["0.3", "genre=0.1"]), 0.05, seed=1)
    answers = {
        work.id: {"judge" if "final" in v else v["reviewer"]: v["answers"] for v in review.verdicts(work)}
        for work, _ in works
    }
    report = report_on(sample_of(works, {"a": 10**6}, review.questions), answers)
    assert not report.provisional
    for question, rate in (("genre", 0.1), ("sts", 0.3)):
        found = row(report, "auto_accept", "accuracy", question=question)
        assert found.estimate == pytest.approx(1 - rate, abs=3 * found.se)
    differing = np.mean(
        [each["synthetic-r1"]["sts"] != each["synthetic-r2"]["sts"] for each in answers.values()]
    )
    assert differing == pytest.approx(2 * 0.05 * 0.95, abs=0.025)
