import asyncio
import io
import json
import os
import subprocess

import openpyxl

from stream_app.messages import partition_of
from tests.support import commands
from tests.support.records import BOTH_DIFFER, work
from tests.support.reviewing import lead
from tests.support.routed import csv_rows, ids_in
from tests.support.verdicts import resolutions_in, send_verdicts, verdict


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
    assert resolutions_in(await site.read_topic(site.topic("reviewed"))).keys() == {"W1", "W2"}
    await verdicts("import", second, lines, "--reviewer", "r2")

    sheet = (await verdicts("conflicts")).out
    assert sheet.startswith("\ufeffkey,")
    [conflict] = csv_rows(sheet[1:])
    shown = [conflict[name] for name in ("key", "to_decide", "sts_verdicts", "sts", "their_notes", "notes")]
    assert shown == ["W1", "sts", "r1: yes; r2: no", "", "r2: à voir", ""]
    rulings = fill(
        await workbook_from("verdicts", "conflicts", *site.flags), tmp_path / "4.xlsx", W1={"sts": "no"}
    )
    assert "Answers: 1 new," in (await verdicts("import", rulings, "--final", "--reviewer", "r1")).err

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
    assert (
        "7 already known, 0 refused.\nNotes: 2 already known.\nNothing"
        in (await verdicts("import", each)).err
    )
    site.admin.expire(topic := f"{site.prefix}.verdicts", partition_of(b"W1", site.partitions), before=1)
    backup = tmp_path / "backup"
    assert "deleted the oldest messages" in (await site.command("backup", backup, status=1)).err
    earlier = backup.read_bytes()
    await site.admin_deletes(topic)
    assert (await verdicts("export", "--each")).out == each.read_text()
    for command in (("import", each), ("export",)):
        assert f"{topic} was deleted" in (await verdicts(*command, status=1)).err
    assert f"{topic} was deleted" in (await site.command("backup", backup, status=1)).err
    assert backup.read_bytes() == earlier
    await site.admin_deletes(f"{topic}.ballots")
    assert f"{topic}.ballots was deleted" in (await verdicts("export", "--each", status=1)).err
    derived = (
        f"{topic}.forwarding",
        f"{topic}.dead-letter",
        site.topic("reviewed"),
        site.changelog("verdicts"),
    )
    await site.admin_deletes(*derived)
    assert "7 new" in (await verdicts("import", each)).err
    assert (await verdicts("export", "--each")).out == each.read_text()
    [again] = [json.loads(m.value) for m in await site.read_topic(topic) if m.key == b"W99"]
    assert again == unknown | {"time": "2026-01-01T00:00:00Z"}


async def test_what_an_import_takes_counts_when_it_ends(site, tmp_path):
    async def imports(text, *arguments, **options):
        (tmp_path / "r1.csv").write_text(text, encoding="utf-8-sig")
        return (
            await lead(
                site, "verdicts import", tmp_path / "r1.csv", "--reviewer", "r1", *arguments, **options
            )
        ).err

    async def answers():
        resolutions = resolutions_in(await site.read_topic(site.topic("reviewed")))
        return {key: each["answers"]["sts"]["answer"] for key, each in resolutions.items()}

    # No worker has ever run, and an earlier import was cut short once it had sent its answer.
    await site.send(*(work(f"W{number}") for number in (1, 2, 3, 4)), {"key": "W4", "value": None})
    await send_verdicts(site, verdict(sts=True))
    assert "Nothing was sent." in await imports("key,sts\nW1,yes\n")
    assert await answers() == {"W1": True}
    assert site.admin.topics(site.prefix).keys().isdisjoint({f"{site.prefix}.policy", site.topic("review")})

    await site.run_once()
    assert "with --overwrite" in await imports("key,sts\nW1,no\n", "--dry-run", status=1)
    assert "r1.csv:3: W44: no work" in await imports("key,sts\nW4,no\nW44,no\n", status=1)
    assert await answers() == {"W1": True, "W4": False}

    # A worker refuses what the import took for valid, so that is not known the next time.
    site.admin.alter(ballots := f"{site.prefix}.verdicts.ballots", max_message_bytes=8192)
    crowded = "key,reviewer,sts,note\n" + "".join(f"W2,r{number},no,{'é' * 2000}\n" for number in (1, 2, 3))
    assert "A worker refused 2 verdicts" in await imports(crowded, status=1)
    site.admin.alter(ballots, max_message_bytes=2**20)
    assert "2 new, 0 changed, 1 already known" in await imports(crowded)


async def test_a_workbook_is_not_printed_to_a_terminal(tmp_path):
    ours, terminal = os.openpty()
    try:
        done = await workbook_from("export", "review", "--data-dir", tmp_path, stdout=terminal)
    finally:
        os.close(ours)
        os.close(terminal)
    assert (done.returncode, b"Send it to a file" in done.stderr) == (2, True)
