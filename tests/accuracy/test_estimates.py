"""What `estimate` counts, how it divides the works, and what it says."""

import msgspec
import pytest

from stream_app.accuracy.estimates import estimates_of
from stream_app.accuracy.figures import Figure, numbers_of
from stream_app.accuracy.plan import YEAR, Split
from stream_app.accuracy.request import BadRequest, Request, parse_request
from stream_app.accuracy.sample import Intake, NoAnswers, Sample
from stream_app.cli.estimate import blocks_of
from stream_app.cli.report import show
from tests.accuracy.made_up import answered, ballots_of, estimates_on, sample_of
from tests.accuracy.test_report import accepted, agreed, in_conflict

HEAD = "metaresearch"
# A tenth are yeses in 2000-2004, and half in 2020-2024. Two works have no year, and three are of 1999.
WORKS = [
    *accepted(100, year=2023, venue="New"),
    *accepted(60, start=100, year=2001, venue="Old"),
    *accepted(2, start=160, year=None, venue=None),
    *accepted(3, start=162, year=1999, venue="\x1b[31m=Older"),
]
SAMPLE = sample_of(WORKS, {"a": 165_000}, [HEAD, "genre"])
ANSWERS = agreed(HEAD, [True, False] * 50 + [True] * 6 + [False] * 59)


def figures(found, measure, label=True):
    return {row.name: row for row in found.rows if (row.measure, row.label) == (measure, label)}


def test_it_leads_with_the_count_and_is_final_for_a_question_that_is_finished():
    found = estimates_on(SAMPLE, ANSWERS, ask=(HEAD,))
    assert found.headline == [
        "An estimated 56,000 (44,000 to 69,000) of the 165,000 works have the answer “yes” for metaresearch, "
        "which is 34% (27% to 42%)."
    ]
    assert [(row.measure, row.label, row.works, row.provisional) for row in found.rows] == [
        ("count", True, 165, False),
        ("share", True, 165, False),
    ]
    assert found.cautions == []
    assert estimates_on(SAMPLE, ANSWERS).cautions == ["Nobody has answered on genre."]


def test_periods_come_in_their_order_and_their_counts_add_up():
    found = estimates_on(SAMPLE, ANSWERS, by=YEAR)
    counts = figures(found, "count")
    assert [*counts] == ["1995-1999", "2000-2004", "2020-2024", None]
    assert [each.title for each in found.domains] == ["1995–1999", "2000–2004", "2020–2024", "No year"]
    assert [each.estimate for each in counts.values()] == pytest.approx([0, 6000, 50_000, 0])
    few = figures(found, "share")["1995-1999"]
    assert (few.note, few.high) == ("It rests on only 3 answered works.", pytest.approx(0.7076, abs=1e-3))
    assert [*figures(estimates_on(SAMPLE, ANSWERS, by=YEAR, years=1), "count")] == [
        "1999",
        "2001",
        "2023",
        None,
    ]


@pytest.mark.parametrize("against", ["2000-2004", " 2000–2004"])
def test_a_difference_says_whether_the_share_has_grown(against):
    found = estimates_on(SAMPLE, ANSWERS, by=YEAR, against=against)
    differences = figures(found, "difference")
    assert [*differences] == ["1995-1999", "2020-2024", None]
    grown = differences["2020-2024"]
    assert (grown.low, grown.estimate, grown.high) == pytest.approx((0.254, 0.4, 0.519), abs=2e-3)
    assert found.headline[:2] == [
        "In “2020–2024”, the share of “yes” for metaresearch is higher than in “2000–2004”.",
        "The difference is +40.0 points (+25.4 to +51.9).",
    ]


def test_a_difference_that_may_be_zero_is_not_called_one():
    found = estimates_on(SAMPLE, ANSWERS, by=Split("venue"), against="none")
    assert found.headline[0].startswith("The sample does not show that")
    assert found.against.title == "No venue"
    assert found.cautions[-1] == "Every difference rests on only 2 answered works in “No venue”."


def test_unsure_is_an_answer_of_its_own_and_a_conflict_is_divided():
    answers = agreed("genre", ["review"] * 100 + ["unsure"] * 55) | in_conflict(
        "genre", "review", "other", 10, 155
    )
    found = estimates_on(SAMPLE, answers, ask=("genre",))
    counts = {row.label: row.estimate for row in found.rows if row.measure == "count" and row.estimate}
    assert counts == pytest.approx({"review": 105_000, "other": 5000, "unsure": 55_000})
    assert figures(found, "count", "software")[None].high > 10_000, "A ruling may give any label."
    assert found.headline[0].endswith("People could not judge 55 of the 165 that they read.")
    assert msgspec.structs.astuple(found.flow)[4:9] == (165_000, 165, 165, 10, 55)


def test_a_conflict_with_unsure_counts_for_the_answer_that_was_given():
    answers = agreed(HEAD, [False] * 155) | in_conflict(HEAD, False, "unsure", 10, 155)
    count = figures(estimates_on(SAMPLE, answers), "count")[None]
    assert (count.estimate, count.conflicts, count.high > 10_000) == (0, 10, True)


def test_a_first_reviewer_s_answers_count_with_a_caution():
    found = estimates_on(SAMPLE, {key: {"r1": each["r1"]} for key, each in ANSWERS.items()}, ask=(HEAD,))
    assert found.provisional
    assert found.cautions[1].startswith("Too few reviewers have answered about 165 works.")


def test_a_period_on_both_sides_of_a_split_may_have_works_that_were_not_drawn():
    works = accepted(4, "year:-1970", year=1970) + accepted(20, "not year:-1970", 4, year=2020)
    sample = sample_of(works, {"year:-1970": 4, "not year:-1970": 2000}, [HEAD], by=["year:-1970"])
    answers = agreed(HEAD, [True] + [False] * 23)
    assert figures(estimates_on(sample, answers, by=YEAR), "count")["1970-1974"].high > 100
    assert figures(estimates_on(sample, answers, by=YEAR, years=1), "count")["1970"].high == pytest.approx(1)


def test_a_stray_late_year_does_not_lead_the_trend():
    sample = sample_of([*WORKS, *accepted(1, start=165, year=2030)], {"a": 10**6}, [HEAD])
    found = estimates_on(sample, ANSWERS | agreed(HEAD, [False], 165), by=YEAR, against="2000-2004")
    assert found.headline[0].startswith("In “2020–2024”")


def test_a_period_at_the_end_has_the_frame_s_years_and_does_not_lead():
    sample = Sample(msgspec.structs.replace(SAMPLE.design, years=(1999, 2023)), SAMPLE.works)
    found = estimates_on(sample, ANSWERS, by=YEAR, against="1999")
    assert [each.title for each in found.domains] == ["1999", "2000–2004", "2020–2023", "No year"]
    assert "between “1999” and “2000–2004”" in found.headline[0]


def test_a_small_count_with_a_wide_interval_keeps_its_digits():
    assert numbers_of(Figure(HEAD, "reviewers", "count", 48.2, 9, 19.4, 2964)) == ["48", "19", "3,000"]


def test_the_flow_is_that_of_the_draw_or_else_says_that_it_is_today_s():
    stored = Sample(msgspec.structs.replace(SAMPLE.design, intake=Intake(170_000, 12, 3)), SAMPLE.works)
    then, now = (
        estimates_of(answered(each, ballots_of(ANSWERS)), Request(), Intake(180_000, 20, 5)).flow
        for each in (stored, SAMPLE)
    )
    assert (then.received, then.refused, then.withdrawn, then.filtered_out) == (170_015, 12, 3, 5000)
    assert (then.is_of_today, now.is_of_today, now.received, now.filtered_out) == (False, True, 180_025, None)


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ((["metareserch"], None, None, None), "ask: .* Did you mean metaresearch"),
        ((["sts"], None, None, None), "not a question of the sample pilot. Choose from metaresearch, genre"),
        (([], "yaer", None, None), "by: .* Did you mean year"),
        (([], "lang", 5, None), "bin: it groups years"),
        (([], None, None, "fr"), "against: it compares"),
        (([], "year", None, "2001"), "against: .* Choose from 1995-1999, 2000-2004, 2020-2024, none"),
        (([], "venue", None, "Nev"), "against: .* Did you mean New"),
    ],
)
def test_a_mistaken_request_is_told_its_cause(options, problem):
    with pytest.raises(BadRequest, match=problem):
        estimates_on(SAMPLE, ANSWERS, parse_request(*options))


def test_no_answers():
    with pytest.raises(NoAnswers, match="pilot has no answers, so"):
        estimates_on(SAMPLE, {})
    with pytest.raises(NoAnswers, match="no answers on genre"):
        estimates_on(SAMPLE, ANSWERS, ask=("genre",))


def test_the_table_has_each_domain_as_text_and_ends_with_the_method_and_the_flow(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    show(*blocks_of(estimates_on(SAMPLE, ANSWERS, ask=(HEAD,), by=Split("venue"), against="old")))
    printed = " ".join(capsys.readouterr().out.split())
    assert "New 50,000 (39,000–63,000) 50.0 (39.8–60.2) 100" in printed
    assert "New +40.0 +25.4 +51.9" in printed
    assert "\x1b" not in printed
    assert printed.index("Horvitz–Thompson") < printed.index(
        "Works in the frame 165,000 Drawn 165 Answered 165"
    )
