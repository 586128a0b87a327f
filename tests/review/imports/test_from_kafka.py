"""`verdicts import` against Kafka, with the commands that make its files and show its effects."""

import asyncio
import json
import os
from pathlib import Path
from types import SimpleNamespace

import openpyxl
import pytest

from stream_app.messages import partition_of
from tests.support import commands
from tests.support.records import BOTH_DIFFER, work
from tests.support.reviewing import lead
from tests.support.routed import csv_rows, ids_in
from tests.support.site import Site
from tests.support.verdicts import resolutions_in, send_verdicts, verdict

UNKNOWN = verdict("W99", "r3", note="unknown", sts=True) | {"synthetic": True}


def print_workbook(arguments, out, err):
    """Run a command whose output is no text, and return its status. Both streams go to paths."""
    out.touch()
    err.touch()
    return commands.forker.start([*map(str, arguments), "--format", "xlsx"], os.devnull, out, err).wait()


def workbook_from(site, command, path):
    log = path.with_suffix(".log")
    assert print_workbook([*command.split(), *site.flags], path, log) == 0, log.read_text()
    return path


def fill(blank, name, **rows):
    """Save a copy of a workbook with these cells filled in, by work and column."""
    book = openpyxl.load_workbook(blank)
    header, *cells = book["Works"].rows
    for row in cells:
        for top, cell in zip(header, row, strict=True):
            cell.value = rows.get(row[0].value, {}).get(top.value, cell.value)
    book.save(blank.with_name(name))
    return blank.with_name(name)


async def reviewed(site):
    return resolutions_in(await site.read_topic(site.topic("reviewed")))


@pytest.fixture(scope="class")
def shared(broker, tmp_path_factory):
    site = Site(broker.address, tmp_path_factory.mktemp("imports") / "data")
    yield site
    site.admin.delete(*site.admin.topics(site.prefix))


async def review_a_batch(site, folder):
    """Two people fill in a batch, and one settles their conflict. Returns what each step showed."""
    seen = SimpleNamespace()
    await site.send(*(work(f"W{number}", like=BOTH_DIFFER, lang="en") for number in (1, 2, 3, 4)))
    await site.run_once()
    batch = workbook_from(site, "export review --top 3 --blind --ask sts,genre", folder / "batch.xlsx")
    first = fill(batch, "1.xlsx", W1={"sts": "Y", "genre": "Review"}, W2={"sts": True}, W3={"sts": "x"})
    second = fill(batch, "2.xlsx", W1={"sts": 0, "genre": "review", "reviewer_note": "à voir"})
    lines = folder / "3.jsonl"
    lines.write_text(json.dumps(UNKNOWN))

    seen.dry_run = await lead(site, "verdicts import --reviewer r1 --dry-run", first, status=1)
    seen.first_import = await lead(site, "verdicts import --reviewer r1", first, status=1)
    seen.first_resolutions = await reviewed(site)
    await lead(site, "verdicts import --reviewer r2", second, lines)

    seen.conflicts = await lead(site, "verdicts conflicts")
    conflicts = workbook_from(site, "verdicts conflicts", folder / "conflicts.xlsx")
    rulings = fill(conflicts, "4.xlsx", W1={"sts": "no"})
    seen.ruling = await lead(site, "verdicts import --final --reviewer r1", rulings)

    seen.published = {
        each.key: json.loads(each.value) for each in await site.read_topic(site.topic("reviewed"))
    }
    seen.results = await lead(site, "verdicts export")
    seen.singles = await lead(site, "verdicts export --format csv --status single")
    seen.each_as_csv = await lead(site, "verdicts export --each --format csv --lang en")
    seen.next_batch = await lead(site, "export review --status unreviewed --exclude", first)
    seen.each = folder / "each.jsonl"
    seen.each.write_text((await lead(site, "verdicts export --each")).out)
    seen.import_of_each = await lead(site, "verdicts import", seen.each)
    return seen


async def lose_and_restore_the_verdicts(site, each):
    """Lose the verdicts' topics step by step, and import the file `each`. Returns what each step showed."""
    seen = SimpleNamespace(topic=f"{site.prefix}.verdicts")
    backup = each.with_name("backup")
    site.admin.expire(seen.topic, partition_of(b"W1", site.partitions), before=1)
    seen.backup_after_expiry = await lead(site, "backup", backup, status=1)
    seen.earlier_backup = backup.read_bytes()

    await site.admin_deletes(seen.topic)
    seen.from_ballots = await lead(site, "verdicts export --each")
    seen.refusals = {
        "import": await lead(site, "verdicts import", each, status=1),
        "export": await lead(site, "verdicts export", status=1),
        "backup": await lead(site, "backup", backup, status=1),
    }
    seen.later_backup = backup.read_bytes()

    await site.admin_deletes(f"{seen.topic}.ballots")
    seen.without_ballots = await lead(site, "verdicts export --each", status=1)

    await site.admin_deletes(
        f"{seen.topic}.forwarding",
        f"{seen.topic}.dead-letter",
        site.topic("reviewed"),
        site.changelog("verdicts"),
    )
    seen.new_import = await lead(site, "verdicts import", each)
    seen.restored = await lead(site, "verdicts export --each")
    seen.messages = await site.read_topic(seen.topic)
    return seen


class TestOneBatch:
    @pytest.fixture(scope="class")
    @classmethod
    def batch(cls, shared, tmp_path_factory):
        return asyncio.run(review_a_batch(shared, tmp_path_factory.mktemp("batch")))

    @pytest.fixture(scope="class")
    @classmethod
    def loss(cls, shared, batch):
        return asyncio.run(lose_and_restore_the_verdicts(shared, batch.each))

    def test_a_dry_run_counts_the_answers_and_places_a_bad_cell(self, batch):
        assert (
            "Answers: 3 new, 0 changed, 0 already known, 1 refused.\nNothing was sent." in batch.dry_run.err
        )
        assert "1.xlsx[Works]:" in batch.dry_run.err

    def test_the_good_cells_count_beside_a_bad_one(self, batch):
        assert "3 new" in batch.first_import.err
        assert batch.first_resolutions.keys() == {"W1", "W2"}

    def test_the_sheet_of_conflicts_shows_each_answer_and_note(self, batch):
        assert batch.conflicts.out.startswith("\ufeffkey,")
        [conflict] = csv_rows(batch.conflicts.out[1:])
        shown = [
            conflict[name] for name in ("key", "to_decide", "sts_verdicts", "sts", "their_notes", "notes")
        ]
        assert shown == ["W1", "sts", "r1: yes; r2: no", "", "r2: à voir", ""]

    def test_a_ruling_in_that_sheet_settles_the_conflict(self, batch):
        assert "Answers: 1 new," in batch.ruling.err
        settled = batch.published[b"W1"]["answers"]["sts"]
        assert settled == {"answer": False, "status": "adjudicated", "reviewers": 2}

    def test_the_results_are_the_published_resolutions_with_the_teachers_answers(self, batch):
        exported = batch.results.lines()
        teachers = [each.pop("teachers") for each in exported]
        assert exported == [batch.published[key] for key in (b"W1", b"W2", b"W99")]
        assert (teachers[0]["sts"], teachers[2]) == ({"codex": None, "gemma": False}, {})

    def test_the_results_as_csv_include_a_work_that_is_on_no_route(self, batch):
        names = ("key", "route", "sts_answer", "sts_gemma", "synthetic")
        assert [[row[name] for name in names] for row in csv_rows(batch.singles.out)] == [
            ["W2", "review", "yes", "no", "no"],
            ["W99", "", "yes", "", "yes"],
        ]

    def test_each_answer_and_ruling_has_its_own_row(self, batch):
        rows = [row for row in csv_rows(batch.each_as_csv.out) if row["question"] == "sts"]
        assert [(row["key"], row["reviewer"], row["final"], row["answer"]) for row in rows] == [
            ("W1", "r1", "no", "yes"),
            ("W1", "r2", "no", "no"),
            ("W1", "r1", "yes", "no"),
            ("W2", "r1", "no", "yes"),
        ]

    def test_the_next_batch_leaves_out_the_works_of_this_one(self, batch):
        assert ids_in(batch.next_batch.out, "jsonl") == ["W4"]

    def test_importing_the_exported_answers_changes_nothing(self, batch):
        assert "7 already known, 0 refused.\nNotes: 2 already known.\nNothing" in batch.import_of_each.err

    def test_a_backup_says_that_verdicts_have_expired(self, loss):
        assert "deleted the oldest messages" in loss.backup_after_expiry.err

    def test_the_ballots_give_every_answer_back_when_the_verdicts_are_deleted(self, batch, loss):
        assert loss.from_ballots.out == batch.each.read_text()

    @pytest.mark.parametrize("command", ["import", "export", "backup"])
    def test_a_command_names_the_deleted_topic(self, loss, command):
        assert f"{loss.topic} was deleted" in loss.refusals[command].err

    def test_a_backup_that_fails_leaves_the_earlier_one(self, loss):
        assert loss.later_backup == loss.earlier_backup

    def test_the_export_of_each_answer_names_the_deleted_ballots(self, loss):
        assert f"{loss.topic}.ballots was deleted" in loss.without_ballots.err

    def test_the_exported_answers_restore_what_was_lost(self, batch, loss):
        assert "7 new" in loss.new_import.err
        assert loss.restored.out == batch.each.read_text()
        [again] = [json.loads(message.value) for message in loss.messages if message.key == b"W99"]
        assert again == UNKNOWN | {"time": "2026-01-01T00:00:00Z"}


async def import_sheet(site, folder, text, *arguments, **options):
    (folder / "r1.csv").write_text(text, encoding="utf-8-sig")
    return (await lead(site, "verdicts import --reviewer r1", folder / "r1.csv", *arguments, **options)).err


async def import_before_any_worker(site, folder):
    """An earlier import was cut short once it had sent its answer. Returns what the next one showed."""
    await site.send(*(work(f"W{number}") for number in (1, 2, 3, 4)), {"key": "W4", "value": None})
    await send_verdicts(site, verdict(sts=True))
    said = await import_sheet(site, folder, "key,sts\nW1,yes\n")
    seen = SimpleNamespace(said=said, resolutions=await reviewed(site), topics=site.admin.topics(site.prefix))
    await site.run_once()
    return seen


class TestSheets:
    """Each test imports answers about works of its own."""

    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def first(cls, shared, tmp_path_factory):
        return asyncio.run(import_before_any_worker(shared, tmp_path_factory.mktemp("first")))

    def test_an_import_makes_count_what_an_interrupted_one_sent(self, first):
        assert "Nothing was sent." in first.said
        assert {key: each["answers"]["sts"]["answer"] for key, each in first.resolutions.items()} == {
            "W1": True
        }

    def test_an_import_routes_no_work_and_stores_no_policy(self, shared, first):
        assert first.topics.keys().isdisjoint({f"{shared.prefix}.policy", shared.topic("review")})

    async def test_an_answer_that_may_be_outdated_is_held_out(self, shared, tmp_path):
        said = await import_sheet(shared, tmp_path, "key,sts\nW1,no\n", "--dry-run", status=1)
        assert "with --overwrite" in said
        assert (await reviewed(shared))["W1"]["answers"]["sts"]["answer"] is True

    async def test_an_unknown_id_is_refused_and_a_withdrawn_one_is_not(self, shared, tmp_path):
        said = await import_sheet(shared, tmp_path, "key,sts\nW4,no\nW44,no\n", status=1)
        assert "r1.csv:3: W44: no work" in said
        resolutions = await reviewed(shared)
        assert resolutions["W4"]["answers"]["sts"]["answer"] is False
        assert "W44" not in resolutions

    async def test_a_sheet_without_answers_ends_with_status_1(self, shared, tmp_path):
        said = await import_sheet(shared, tmp_path, "key,sts\nW3,\n", status=1)
        assert "No answer was read from" in said

    async def test_what_a_worker_refused_is_not_known_the_next_time(self, shared, tmp_path):
        ballots = f"{shared.prefix}.verdicts.ballots"
        crowded = "key,reviewer,sts,note\n" + "".join(
            f"W2,r{number},no,{'é' * 2000}\n" for number in (1, 2, 3)
        )
        shared.admin.alter(ballots, max_message_bytes=8192)
        assert "A worker refused 2 verdicts" in await import_sheet(shared, tmp_path, crowded, status=1)
        shared.admin.alter(ballots, max_message_bytes=2**20)
        assert "2 new, 0 changed, 1 already known" in await import_sheet(shared, tmp_path, crowded)


def test_a_workbook_is_not_printed_to_a_terminal(tmp_path):
    ours, terminal = os.openpty()
    try:
        status = print_workbook(
            ["export", "review", "--data-dir", tmp_path], Path(os.ttyname(terminal)), tmp_path / "log"
        )
    finally:
        os.close(ours)
        os.close(terminal)
    assert status == 2
    assert "Send it to a file" in (tmp_path / "log").read_text()
