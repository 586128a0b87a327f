"""Every kind of figure, from records and verdicts, against what R's survey package gave. See r/make.R."""

from functools import partial
from pathlib import Path

import pytest

from stream_app.accuracy.plan import Split
from stream_app.accuracy.request import Request
from tests.accuracy.made_up import estimates_on, report_on, sample_of, with_triage
from tests.support.routed import csv_rows, routed

WORKS, FIGURES = (
    csv_rows((Path(__file__).parent / "r" / f"{name}.csv").read_text()) for name in ("works", "figures")
)
QUESTIONS = ("metaresearch", "genre")
KEY = ("name", "question", "subject", "measure", "label", "answer")
NUMBERS = ("estimate", "se", "works")


def said(row, question, who):
    text = row.get(f"{question}_{who}", "")
    return {"yes": True, "no": False, "": None}.get(text, text)


def label(row, triage):
    triage["route"] = "auto_accept" if row["accepted"] == "TRUE" else "review"
    for teacher in ("codex", "gemma"):
        triage["votes"]["metaresearch"][teacher] = said(row, "metaresearch", teacher)
        triage["disagreement"]["axes"]["genre"][teacher] = said(row, "genre", teacher)


@pytest.mark.parametrize("design", ["unequal", "nonresponse", "gaps"])
def test_estimates_and_standard_errors_are_those_of_r(design):
    rows = {f"W{number}": row for number, row in enumerate(WORKS) if row["design"] == design}
    works = [
        (
            with_triage(routed(key, lang=row["lang"], funders=row["funders"]), partial(label, row)),
            row["stratum"],
        )
        for key, row in rows.items()
    ]
    sample = sample_of(works, {row["stratum"]: int(row["population"]) for row in rows.values()}, QUESTIONS)
    people = {"r1": "r1", "r2": "r2", "r3": "r3", "judge": "people"}
    answers = {
        key: {
            name: {question: said(row, question, who) for question in QUESTIONS}
            for name, who in people.items()
        }
        for key, row in rows.items()
    }
    requests = Request(), Request(by=Split("lang"), against="en"), Request(by=Split("funder"), against="A")
    reports = [
        *(report_on(sample, answers, by=by) for by in (None, Split("lang"))),
        *(estimates_on(sample, answers, request) for request in requests),
    ]
    found = {
        tuple({True: "yes", None: ""}.get(value := getattr(row, part), value) for part in KEY): row
        for report in reports
        for row in report.rows
    }
    expected = [row for row in FIGURES if row["design"] == design]
    assert len(expected) == 114
    for row in expected:
        key = tuple(row[part] for part in KEY)
        numbers = [getattr(found[key], number) for number in NUMBERS]
        assert numbers == pytest.approx([float(row[number]) for number in NUMBERS], rel=1e-9), key
        assert found[key].low <= found[key].estimate <= found[key].high
