"""A team's own question, from a workbook to the results, and then an exclusion. All against Kafka."""

import asyncio
import json
from types import SimpleNamespace

import openpyxl
import pytest
from msgspec.structs import replace

from tests.review.imports.test_from_kafka import fill, reviewed, workbook_from
from tests.support.guides import TEAMS_GUIDE, exclusion, give_guide
from tests.support.records import BOTH_DIFFER, work
from tests.support.reviewing import lead
from tests.support.routed import csv_rows
from tests.support.site import shared_site
from tests.support.verdicts import send_verdicts, verdict

TITLE = "A synthetic study of how laboratories repeat experiments, part"


async def messages(site):
    return [json.loads(each.value) for each in await site.read_topic(f"{site.prefix}.verdicts")]


async def review(site, folder):
    """Two people differ on W1, on which a1 rules, and on W2. Only r2 judges W3. Then r2 is excluded."""
    seen = SimpleNamespace()
    await site.send(*(work(f"W{n}", like=BOTH_DIFFER, title=f"{TITLE} {n}") for n in (1, 2, 3)))
    await site.run_once()
    await give_guide(site)
    await lead(site, "sample draw a --size 3 --ask setting,replication")
    batch = workbook_from(site, "export all --sample a --blind", folder / "batch.xlsx")
    await give_guide(site, replace(TEAMS_GUIDE, version=3))
    first = fill(batch, "1.xlsx", W1={"setting": "Laboratoire"}, W2={"replication": "yes"})
    hers = {"W1": {"setting": "field_site"}, "W2": {"replication": 0, "reviewer_note": "Hm"}}
    second = fill(batch, "2.xlsx", **hers, W3={"setting": "lab"})
    seen.first = await lead(site, "verdicts import --reviewer r1", first)
    seen.messages = await messages(site)
    await lead(site, "verdicts import --reviewer r2", second)
    seen.conflicts = workbook_from(site, "verdicts conflicts", folder / "conflicts.xlsx")
    await lead(
        site, "verdicts import --final --reviewer a1", fill(seen.conflicts, "3.xlsx", W1={"setting": "lab"})
    )
    seen.results = await lead(site, "verdicts export --format csv")

    await send_verdicts(site, exclusion("r2"), verdict("W2", "r3", replication="unsure"))
    corrected = fill(batch, "4.xlsx", **hers, W3={"setting": "field_site"})
    seen.hers = await lead(site, "verdicts import --reviewer r2", corrected)
    seen.later_conflicts = await lead(site, "verdicts conflicts")
    seen.each_as_csv = await lead(site, "verdicts export --each --format csv")
    seen.each = folder / "each.jsonl"
    seen.each.write_text((await lead(site, "verdicts export --each")).out)
    return seen


async def rebuild(site, each):
    """Import the saved ballots into a deployment that has no verdicts."""
    seen = SimpleNamespace()
    await site.send(work("W1"))
    await give_guide(site)
    seen.imported = await lead(site, "verdicts import", each)
    seen.messages = await messages(site)
    seen.resolutions = await reviewed(site)
    await send_verdicts(site, exclusion("r2", excluded=False))
    marked = each.with_name("marked.jsonl")
    marked.write_text(json.dumps(verdict("W9", "r1", sts=True) | {"excluded": True}))
    seen.refusal = await lead(site, "verdicts import", marked, status=1)
    seen.included = await lead(site, "verdicts import --dry-run", each)
    return seen


@pytest.fixture(scope="module")
def seen(broker, tmp_path_factory):
    folder = tmp_path_factory.mktemp("round-trip")
    with shared_site(broker, folder) as site:
        return asyncio.run(review(site, folder))


@pytest.fixture(scope="module")
def rebuilt(broker, tmp_path_factory, seen):
    with shared_site(broker, tmp_path_factory.mktemp("rebuilt")) as site:
        return asyncio.run(rebuild(site, seen.each))


def cells(result, *names):
    return [tuple(row[name] for name in names) for row in csv_rows(result.out.removeprefix("\ufeff"))]


def test_a_verdict_has_the_workbooks_version_and_its_rows_title(seen):
    assert {each["id"]: (each["answers"], each["guide"], each["title"]) for each in seen.messages} == {
        "W1": ({"setting": "lab"}, 2, f"{TITLE} 1"),
        "W2": ({"replication": True}, 2, f"{TITLE} 2"),
    }
    assert "1.xlsx was made under version 2 of the guide, but version 3 is in force." in seen.first.err
    assert "What was sent counts now." in seen.first.err


def test_the_adjudicator_gets_the_teams_questions_with_their_lists(seen):
    sheet = openpyxl.load_workbook(seen.conflicts)["Works"]
    header, *rows = sheet.values
    assert header[5:9] == ("replication_verdicts", "replication", "setting_verdicts", "setting")
    assert [(row[5], row[7]) for row in rows] == [
        (None, "r1: lab;\nr2: field_site"),
        ("r1: yes;\nr2: no", None),
    ]
    lists = [each.formula1 for each in sheet.data_validations.dataValidation]
    assert lists == ['"yes,no,unsure"', '"lab,field_site,unsure"']


def test_the_results_have_the_teams_questions_with_no_teachers_label(seen):
    assert cells(seen.results, "setting_answer", "setting_status", "setting_gemma", "replication_status") == [
        ("lab", "adjudicated", "", ""),
        ("", "", "", "conflict"),
        ("lab", "single", "", ""),
    ]


def test_an_import_says_that_an_excluded_reviewers_answers_do_not_count(seen):
    assert "0 new, 1 changed, 2 already known" in seen.hers.err
    assert "r2 is excluded, so those answers are stored but do not count." in seen.hers.err
    assert "counts now" not in seen.hers.err


def test_the_adjudicator_sees_nothing_of_an_excluded_reviewer(seen):
    shown = cells(seen.later_conflicts, "key", "replication_verdicts", "their_notes")
    assert shown == [("W2", "r1: yes; r3: unsure", "")]


def test_each_answer_is_exported_with_its_version_and_its_mark(seen):
    assert cells(seen.each_as_csv, "key", "reviewer", "answer", "guide", "excluded") == [
        ("W1", "r1", "lab", "2", "no"),
        ("W1", "r2", "field_site", "2", "yes"),
        ("W1", "a1", "lab", "3", "no"),
        ("W2", "r1", "yes", "2", "no"),
        ("W2", "r2", "no", "2", "yes"),
        ("W2", "r3", "unsure", "", "no"),
        ("W3", "r2", "field_site", "2", "yes"),
    ]


def test_marked_lines_exclude_a_reviewer_who_is_new_here(rebuilt):
    assert "so this import excludes r2 here too." in rebuilt.imported.err
    assert [(each["reviewer"], each["excluded"]) for each in rebuilt.messages if "why" in each] == [
        ("r2", True)
    ]


def test_marked_lines_are_refused_if_their_reviewer_has_answers_that_count(rebuilt):
    assert "Run `metacan-stream reviewers exclude r1` first" in rebuilt.refusal.err


def test_saved_ballots_come_back_with_their_versions_and_count_as_they_did(rebuilt):
    versions = {(each["reviewer"], each.get("guide")) for each in rebuilt.messages if "answers" in each}
    assert versions == {("r1", 2), ("r2", 2), ("r3", None), ("a1", 3)}
    assert {key: each["answers"] for key, each in rebuilt.resolutions.items()} == {
        "W1": {"setting": {"answer": "lab", "status": "adjudicated", "reviewers": 1}},
        "W2": {"replication": {"answer": None, "status": "conflict", "reviewers": 2}},
    }


def test_marked_lines_count_once_their_reviewer_is_included(rebuilt):
    assert "The answers of r2 are marked as excluded, but count" in rebuilt.included.err
    assert "0 new, 0 changed, 7 already known" in rebuilt.included.err
