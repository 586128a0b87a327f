import asyncio
import io
import json
import os
import subprocess

import openpyxl

from stream_app.messages import partition_of
from tests.support import commands
from tests.support.records import BOTH_DIFFER, work
from tests.support.routed import csv_rows, ids_in
from tests.support.verdicts import verdict


async def workbook_from(*arguments, stdout=subprocess.PIPE):
    command = [*commands.PROGRAM, *map(str, arguments), "--format", "xlsx"]
    options = {"stdout": stdout, "stderr": subprocess.PIPE, "env": commands.environment(), "timeout": 120}
    return await asyncio.to_thread(subprocess.run, command, **options)


def fill(done, path, **rows):
    """Save a command's workbook with these cells filled in, by work and column."""
    book = openpyxl.load_workbook(io.BytesIO(done.stdout))
    header, *cells = book["Works"].rows
    for row in cells:
        for top, cell in zip(header, row, strict=True):
            cell.value = rows.get(row[0].value, {}).get(top.value, cell.value)
    book.save(path)
    return path


async def test_from_one_batch_to_the_next(site, tmp_path):
    async def verdicts(*arguments, **options):
        return await asyncio.to_thread(commands.run, "verdicts", *arguments, *site.flags, **options)

    await site.send(*(work(f"W{number}", like=BOTH_DIFFER, lang="en") for number in (1, 2, 3, 4)))
    await site.run_once()
    batch = await workbook_from("export", "review", "--top", 3, "--blind", "--ask", "sts,genre", *site.flags)
    first = fill(
        batch, tmp_path / "1.xlsx", W1={"sts": "Y", "genre": "Review"}, W2={"sts": True}, W3={"sts": "x"}
    )
    second = fill(batch, tmp_path / "2.xlsx", W1={"sts": 0, "genre": "review", "reviewer_note": "à voir"})
    unknown = verdict("W99", "r3", note="unknown", sts=True) | {"synthetic": True}
    (lines := tmp_path / "3.jsonl").write_text(json.dumps(unknown))

    dry = await verdicts("import", first, "--reviewer", "r1", "--dry-run", status=1)
    assert "Answers: 3 new, 0 changed, 0 already known, 1 refused.\nNothing was sent." in dry.err
    assert "1.xlsx[Works]:" in dry.err
    sent = await verdicts("import", first, "--reviewer", "r1", status=1)
    assert "3 new" in sent.err
    assert "No worker is running. `metacan-stream run --once --broker" in sent.err
    await verdicts("import", second, lines, "--reviewer", "r2")
    assert "not resolved yet" in (await verdicts("export")).err
    await site.run_once()

    [conflict] = csv_rows((await verdicts("conflicts")).out)
    shown = [conflict[name] for name in ("key", "to_decide", "sts_verdicts", "sts", "their_notes", "notes")]
    assert shown == ["W1", "sts", "r1: yes; r2: no", "", "r2: à voir", ""]
    rulings = fill(
        await workbook_from("verdicts", "conflicts", *site.flags), tmp_path / "4.xlsx", W1={"sts": "no"}
    )
    assert "Answers: 1 new," in (await verdicts("import", rulings, "--final", "--reviewer", "r1")).err
    await site.run_once()

    exported = (await verdicts("export")).lines()
    teachers = [each.pop("teachers") for each in exported]
    published = {each.key: json.loads(each.value) for each in await site.read_topic(site.topic("reviewed"))}
    assert exported == [published[key] for key in (b"W1", b"W2", b"W99")]
    assert exported[0]["answers"]["sts"] == {"answer": False, "status": "adjudicated", "reviewers": 2}
    assert (teachers[0]["sts"], teachers[2]) == ({"codex": None, "gemma": False}, {})
    rows = csv_rows((await verdicts("export", "--format", "csv", "--status", "single")).out)
    names = ("key", "route", "sts_answer", "sts_gemma", "synthetic")
    assert [[row[name] for name in names] for row in rows] == [
        ["W2", "review", "yes", "no", "no"],
        ["W99", "", "yes", "", "yes"],
    ]
    rows = csv_rows((await verdicts("export", "--each", "--format", "csv", "--lang", "en")).out)
    assert [
        (row["key"], row["reviewer"], row["final"], row["answer"]) for row in rows if row["question"] == "sts"
    ] == [
        ("W1", "r1", "no", "yes"),
        ("W1", "r2", "no", "no"),
        ("W1", "r1", "yes", "no"),
        ("W2", "r1", "no", "yes"),
    ]
    following = await site.command("export", "review", "--status", "unreviewed", "--exclude", first)
    assert ids_in(following.out, "jsonl") == ["W4"]

    # The verdicts topic is lost, and the ballots give every answer back.
    (each := tmp_path / "each.jsonl").write_text((await verdicts("export", "--each")).out)
    assert "0 new, 0 changed, 7 already known" in (await verdicts("import", each)).err
    site.admin.expire(topic := f"{site.prefix}.verdicts", partition_of(b"W1", site.partitions), before=1)
    backup = tmp_path / "backup"
    assert "lacks the oldest verdicts" in (await site.command("backup", backup)).err
    earlier = backup.read_bytes()
    await site.admin_deletes(topic)
    assert (await verdicts("export", "--each")).out == each.read_text()
    said = (await verdicts("import", each)).err
    assert (f"{topic} was deleted" in said, "7 new" in said) == (True, True)
    assert f"{topic} was deleted" in (await site.command("backup", backup, status=1)).err
    assert backup.read_bytes() == earlier
    await site.admin_deletes(f"{topic}.ballots")
    assert f"{topic}.ballots was deleted" in (await verdicts("export", status=1)).err
    [again] = [json.loads(m.value) for m in await site.read_topic(topic) if m.key == b"W99"]
    assert again == unknown | {"time": "2026-01-01T00:00:00Z"}


async def test_a_workbook_is_not_printed_to_a_terminal(tmp_path):
    ours, terminal = os.openpty()
    try:
        done = await workbook_from("export", "review", "--data-dir", tmp_path, stdout=terminal)
    finally:
        os.close(ours)
        os.close(terminal)
    assert (done.returncode, b"Send it to a file" in done.stderr) == (2, True)
