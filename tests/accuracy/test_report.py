"""What counts towards a figure, when there is none, and what the report says beside them."""

import numpy as np
import pytest
from scipy.stats import binomtest

from stream_app.accuracy.answers import answers_of
from stream_app.accuracy.plan import Split
from stream_app.accuracy.progress import Stage, stage_of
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


def in_conflict(question, first, second, count, start):
    return {f"W{start + at}": {"r1": {question: first}, "r2": {question: second}} for at in range(count)}


def test_the_interval_covers_every_ruling_on_the_conflicts_and_the_report_says_what_ruling_gains():
    sample = sample_of(accepted(100), {"a": 10**6})
    settled = [RIGHT] * 78 + ["software"] * 2
    report = report_on(sample, agreed("genre", settled) | in_conflict("genre", RIGHT, "other", 20, 80))
    found = row(report, "auto_accept", "accuracy")
    assert (found.estimate, found.works, found.conflicts) == (pytest.approx(0.88), 100, 20)
    ruled = [
        row(
            report_on(sample, agreed("genre", settled + [RIGHT] * right + [other] * (20 - right))),
            "auto_accept",
            "accuracy",
        )
        for right, other in ((0, "other"), (10, "other"), (20, "other"), (0, "unsure"))
    ]
    assert (found.low, found.high) == pytest.approx((ruled[0].low, ruled[2].high))
    assert all(found.low <= each.low and each.high <= found.high + 1e-12 for each in ruled)
    assert found.width_if_ruled == pytest.approx(ruled[1].high - ruled[1].low, rel=0.25)
    assert report.headline == ["Of the accepted works, between 0% and 31% have the wrong genre."]
    assert (
        "20 works in conflict. Ruling would narrow the interval for genre from 31.1 points"
        in report.cautions[1]
    )


def test_works_that_people_could_not_judge_are_named_beside_the_figure():
    report = report_on(sample_of(accepted(30), {"a": 10**6}), agreed("genre", ["unsure"] * 24 + [RIGHT] * 6))
    assert report.headline == [
        "Of the accepted works, an estimated 0% (0% to 46%) have the wrong genre, "
        "leaving out the 24 of 30 that people could not judge."
    ]
    assert report.cautions[0].startswith("People could not judge 24 of the 30 answered works.")
    assert (report.sample.finished, report.sample.undecided) == (30, 24)
    assert [row(report, each, "unsure").estimate for each in ("auto_accept", "reviewers")] == pytest.approx(
        [0.8] * 2
    )
    assert row(report, "reviewers", "prevalence", label=RIGHT).estimate == pytest.approx(0.2)


def test_only_the_works_as_far_as_the_review_has_got_count():
    sample = sample_of(accepted(200), {"a": 10**6})
    in_order = agreed("genre", [RIGHT] * 45 + ["software"] * 5)
    from_a_queue = {f"W{at}": {"r1": {"genre": "software"}} for at in range(60, 200, 7)}
    alone, mixed = (report_on(sample, each) for each in (in_order, in_order | from_a_queue))
    assert mixed.rows == alone.rows
    assert row(mixed, "gemma", "accuracy").estimate == pytest.approx(0.9)
    assert "Of the answered works, 20 do not count" in mixed.cautions[1]


def test_answers_in_no_order_give_bounds_that_hold_whatever_the_rest_are():
    answers = {f"W{at}": {"r1": {"genre": RIGHT}} for at in range(0, 100, 2)}
    report = report_on(sample_of(accepted(100), {"a": 10**6}), answers)
    found = row(report, "gemma", "accuracy")
    assert (found.works, found.unanswered, found.high) == (50, 50, 1)
    assert found.low == pytest.approx(0.3983211, abs=1e-4)  # R's binom.test(50, 100).
    assert report.headline == ["Of the accepted works, between 0% and 60% have the wrong genre."]


def test_a_stratum_with_no_answer_is_named_and_could_be_anything():
    sample = sample_of(accepted(60) + accepted(2, "empty", 60), {"a": 6000, "empty": 3000})
    report = report_on(sample, agreed("genre", [RIGHT] * 60))
    assert row(report, "gemma", "accuracy").low < 2 / 3
    assert "no answer in the stratum “empty”" in report.cautions[-1]


def test_one_answer_gives_an_interval_and_none_gives_no_figure():
    sample = sample_of(accepted(1), {"a": 10**6})
    found = row(report_on(sample, agreed("genre", [RIGHT])), "gemma", "accuracy")
    assert (found.low, found.high) == (pytest.approx(0.025, abs=1e-4), 1)
    assert found.note == "It rests on only 1 answered work."
    report = report_on(sample, {})
    assert {(each.estimate, each.low, each.high) for each in report.rows} == {(None, None, None)}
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
    assert "these figures are optimistic" in report.cautions[-1]
    assert "optimistic" in row(report, "auto_accept", "accuracy", policy=lax.id).note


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


def test_a_heavy_stratum_in_which_no_error_was_seen_widens_the_interval_and_withholds_nothing():
    sample = sample_of(accepted(20) + accepted(20, "b", 20), {"a": 40, "b": 4000})
    found = row(report_on(sample, agreed("genre", ["software"] * 5 + [RIGHT] * 35)), "gemma", "accuracy")
    assert found.estimate == pytest.approx(1 - 10 / 4040)
    assert found.low == pytest.approx(0.025 ** (1 / 20), abs=0.01)


def test_a_stratum_that_cannot_have_a_domain_s_works_does_not_widen_its_interval():
    works = accepted(50, "funder:A", funders="A; B") + accepted(50, "not funder:A", 50, funders="C")
    sample = sample_of(works, {"funder:A": 5000, "not funder:A": 10**7}, by=["funder:A"])
    report = report_on(sample, agreed("genre", [RIGHT] * 100), by=Split("funder"))
    lows = {name: row(report, "gemma", "accuracy", name=name).low for name in "AB"}
    assert lows["A"] == pytest.approx(0.025 ** (1 / 50), abs=0.001)
    assert lows["B"] < 0.01, "The large stratum may have thousands of its works."


def test_a_share_is_exact_only_if_every_work_was_counted():
    works = accepted(10) + accepted(10, "b", 10)
    answers = agreed("genre", [RIGHT] * 10 + ["software"] * 10)
    whole, part = (
        row(report_on(sample_of(works, {"a": n, "b": n}), answers), "gemma", "accuracy") for n in (10, 99)
    )
    assert (whole.low, whole.se, whole.high) == pytest.approx((0.5, 0, 0.5))
    assert (part.se, part.low < 0.4, part.high > 0.6) == (pytest.approx(0), True, True)


@pytest.mark.parametrize(("right", "size"), [(0, 10), (3, 10), (47, 50), (50, 50)])
def test_a_plain_sample_has_clopper_and_pearson_s_interval(right, size):
    answers = agreed("genre", [RIGHT] * right + ["software"] * (size - right))
    found = row(report_on(sample_of(accepted(size), {"a": 10**12}), answers), "gemma", "accuracy")
    assert (found.low, found.high) == pytest.approx(tuple(binomtest(right, size).proportion_ci()), abs=1e-8)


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
