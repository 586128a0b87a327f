"""A report's sentences have words where its rows have codes, and a breakdown has sentences of its own."""

import re

import pytest

from stream_app.accuracy.descriptions import conditions_of, stratum_title
from stream_app.accuracy.plan import Split, parse_strata, stratum_name
from stream_app.policy.model import Policy
from stream_app.triage.filters import FILTERS
from tests.accuracy.made_up import report_on, sample_of
from tests.accuracy.test_report import RIGHT, accepted, agreed

CONDITIONS = [
    ("route", ["auto-accept", "Review"], "the route auto-accept or the route review"),
    ("reason", ["head_contested"], "the reason “head contested”"),
    ("category", ["metaepi_narrow"], "the category “meta-epidemiology, narrow”"),
    ("warning", ["unknown_label"], "the warning “unknown label”"),
    ("status", ["single"], "the review status “one reviewer”"),
    ("year", ["2020", "2015-2018", "none"], "the year 2020, a year from 2015 to 2018 or no year"),
    ("year", ["2020-", "-1999"], "a year from 2020 on or a year up to 1999"),
    ("lang", ["fr", "x_y", ""], "the language French (fr), the language x_y or no language"),
    *((name, ["A_b"], f"the {name} “A_b”") for name in ("venue", "institution", "funder", "type", "field")),
    ("model_version", ["v_9"], "the model version “v_9”"),
    ("pair", ["genre:review:other"], "the genre review from Codex and other from Gemma"),
    ("label", ["sts=true"], "the label “yes” from both teachers on “science and technology studies”"),
    ("answer", ["own_blinding=single"], "the answer “single” from people on “own blinding”"),
    ("retitled", ["yes"], "a title that changed after people judged it"),
    ("min_priority", ["0.50"], "a priority of 0.5 or more"),
    ("has", ["prediction"], "a prediction"),
    ("search", ["owl pellets"], "the words “owl pellets” in the title"),
    ("since", ["2027-01-12"], "their route since 2027-01-12 or later"),
    ("harvest", ["march", ""], "the harvest “march” or no harvest"),
    ("change", ["Relabelled"], "a latest change of the kind relabelled"),
    ("moved_from", ["auto_accept"], "a latest change that was a move from auto-accept"),
    ("lane", ["recent"], "a place in the lane recent"),
    ("sample", ["a1"], "a place in the sample a1"),
    ("reason", ["of_a_later_release"], "the reason of_a_later_release"),
]


@pytest.mark.parametrize(("name", "typed", "text"), CONDITIONS)
def test_a_filter_is_described_in_words(name, typed, text):
    assert conditions_of({name: typed, "exclude": ["5"]}) == text


def test_no_filter_lacks_a_case():
    assert {name for name, *_ in CONDITIONS} == FILTERS.keys()


@pytest.mark.parametrize(
    ("by", "values", "title"),
    [
        ("route,lang", ["auto_accept", "fr"], "Auto-accept / French (fr)"),
        ("venue,lang", ['(A) / "b_c"', None], '(A) / "b_c" / No language'),
        ("venue:A / B,year", ["not venue:A / B", "2020"], "Without the venue “A / B” / 2020"),
        ("category:open_science", ["category:open_science"], "With the category “open science”"),
    ],
)
def test_a_stratum_is_named_in_words(by, values, title):
    splits = parse_strata([by])
    assert stratum_title(stratum_name(splits, values), [*map(str, splits)]) == title


@pytest.mark.parametrize(
    "options", [{}, {"by": Split("route")}, {"by": Split("stratum")}, {"policy": Policy()}]
)
def test_no_sentence_of_a_report_has_a_code_or_a_flag(options):
    works = accepted(9, "auto_accept") + accepted(2, "insufficient_payload", 9)
    sample = sample_of(
        works,
        {"auto_accept": 90, "insufficient_payload": 20},
        ["metaepi_narrow", "study_design", "about_ca_topic"],
        by=["route"],
        filters={"include": ["1200"], "exclude": ["5"], "min_priority": ["0"], "lang": []},
    )
    report = report_on(sample, agreed("metaepi_narrow", [False] * 9), **options)
    text = " ".join([*report.headline, *report.cautions, report.scope, report.method])
    assert not re.search("_|--|metaepi", re.sub("`.*?`", "a command", text)), text
    assert "wrong label for “meta-epidemiology, narrow”" in text
    for part in (report.scope, report.method):
        assert "Only a list of 1,200 works was eligible. 5 works were excluded by a list." in part
        assert "and had a priority of 0 or more" in part


def test_a_breakdown_leads_with_its_own_figures_and_names_the_values_that_have_none():
    works = accepted(20, lang="fr") + accepted(10, start=20, lang="en") + accepted(1, start=30, lang="de")
    sample = sample_of(works, {"a": 10**6})
    answers = agreed("genre", ["software"] * 2 + [RIGHT] * 28 + ["unsure"])
    french, english, missing = report_on(sample, answers, by=Split("lang")).headline
    assert french.startswith("French (fr): of the accepted works, an estimated 10% (")
    assert english.startswith("English (en): of the accepted works, an estimated 0% (")
    assert missing.startswith("There is no such figure for “German (de)”, where no work is both")
    assert report_on(sample, answers, by=Split("lane")).headline == [
        "There is no figure for the accepted works by lane, since no work of the sample has one."
    ]


def test_a_breakdown_says_that_it_leads_with_only_some_values():
    works = [work for at in range(4) for work in accepted(5 + at, start=10 * at, year=2020 + at)]
    answers = agreed("genre", [RIGHT] * 40)
    *years, rest = report_on(sample_of(works, {"a": 10**6}), answers, by=Split("year")).headline
    assert [each[:4] for each in years] == ["2021", "2022", "2023"]
    assert rest == "These are the 3 commonest of 4 values with such a figure."


def test_years_come_in_their_order():
    works = accepted(1, year=999) + accepted(3, start=1, year=None) + accepted(2, start=4, year=2020)
    report = report_on(sample_of(works, {"a": 60}), {}, by=Split("year"))
    assert [*dict.fromkeys(row.name for row in report.rows)] == ["999", "2020", None]
    assert [each.title for each in report.domains] == ["999", "2020", "No year"]
