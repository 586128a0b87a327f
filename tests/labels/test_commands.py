"""`labels` against real Kafka."""

import asyncio
import io
import json
import resource
import subprocess
import sys
from collections import Counter

import pyarrow.parquet
import pytest

from stream_app.devkit.synthetic import synthetic_works
from tests.support import commands, recount
from tests.support.records import work
from tests.support.routed import csv_rows
from tests.support.site import shared_site
from tests.support.verdicts import send_verdicts, verdict

ODD = work("W1", title='=HYPERLINK("x")\r\nÉté, "dit-il"', venue=" @home", year=None, prediction=None)
RECORDS = {record["id"]: record for record in (*synthetic_works(500, seed=11), ODD, work("W2"))}
CERTIFY = ("--certify", "audit", "--ask", "genre,metaresearch")


@pytest.fixture(scope="module")
def reviewed(broker, tmp_path_factory):
    """Its sample is answered, but no worker has resolved the verdicts."""

    async def set_up(site):
        await site.send(*RECORDS.values())
        await site.run_once()
        plan = ("--size", 250, "--ask", "genre,metaresearch", "--seed", 1, "--search", "synthetic")
        await asyncio.to_thread(commands.run, "sample", "draw", "audit", *plan, *site.flags)
        generated = await site.command("generate", "--verdicts-for", "audit", "--error-rate", 0)
        await send_verdicts(
            site, *generated.lines(), verdict("W2", "secret-name", note="secret", genre="other")
        )

    with shared_site(broker, tmp_path_factory.mktemp("labels")) as site:
        asyncio.run(set_up(site))
        yield site


async def test_every_work_has_a_row_with_the_waiting_answers_and_no_name_or_note(reviewed, tmp_path):
    done = await reviewed.command("labels", "--datasheet", tmp_path / "labels.md")
    rows = {row["id"]: row for row in done.lines()}
    assert [*rows] == sorted(RECORDS)
    assert {key: row["route"] for key, row in rows.items()} == {
        key: recount.route_of(record) for key, record in RECORDS.items()
    }
    assert (rows["W2"]["genre"], rows["W2"]["genre_source"]) == ("other", "single")
    for row in (row for row in rows.values() if row["genre_source"] in ("teachers", "open")):
        assert row["genre"] == (RECORDS[row["id"]]["prediction"] or {}).get("genre_consensus")
    sources = Counter(row["genre_source"] for row in rows.values())
    assert f"genre: 251 from people, 0 undecided, {sources['teachers']} unvalidated" in done.err
    page = (tmp_path / "labels.md").read_text()
    assert "### The sample audit" in page
    assert not any(secret in done.out + page for secret in ("secret", "synthetic-r1"))


async def test_the_formats_have_the_same_rows_and_another_catalog_gives_the_same_bytes(reviewed, tmp_path):
    done = await reviewed.command("labels")
    flags = ("--broker", reviewed.address, "--prefix", reviewed.prefix, "--data-dir", tmp_path)
    assert (await asyncio.to_thread(commands.run, "labels", *flags)).out == done.out
    command = [*commands.PROGRAM, "labels", "--format", "parquet", *map(str, flags)]
    written = subprocess.run(command, capture_output=True, env=commands.environment(), check=True)
    assert pyarrow.parquet.read_table(io.BytesIO(written.stdout)).to_pylist() == done.lines()
    text = (await reviewed.command("labels", "--format", "csv")).out
    assert text.startswith("\ufeffid,doi,title,")
    odd, *others = csv_rows(text[1:])
    assert (odd["title"], odd["venue"], odd["year"]) == ('\'=HYPERLINK("x") Été, "dit-il"', "' @home", "")
    assert [row["sts"] for row in others] == [
        {None: "", True: "TRUE", False: "FALSE"}[r["sts"]] for r in done.lines()[1:]
    ]


async def test_filters_and_min_reviewers(reviewed):
    [row] = (await reviewed.command("labels", "--status", "single", "--min-reviewers", 2)).lines()
    assert (row["id"], row["genre"], row["genre_source"]) == ("W2", "methods", "teachers")
    assert (await reviewed.command("labels", "--year", 1000)).out == ""


async def test_certifying_writes_nothing_and_its_open_works_can_go_to_a_queue(reviewed, tmp_path):
    await reviewed.command("labels")
    topics = sorted(reviewed.admin.topics(reviewed.prefix))
    before = [len(await reviewed.read_topic(topic)) for topic in topics if "changelog" not in topic]
    done = await reviewed.command("labels", *CERTIFY)
    assert [len(await reviewed.read_topic(topic)) for topic in topics if "changelog" not in topic] == before
    assert sorted(reviewed.admin.topics(reviewed.prefix)) == topics
    sources = Counter(row["genre_source"] for row in done.lines())
    assert sources.keys() == {"agreed", "adjudicated", "single", "certified", "open"}
    assert f"{sources['certified']} certified, {sources['open']} open" in done.err
    still_open = [line for line in done.out.splitlines() if '"genre_source":"open"' in line]
    (tmp_path / "open.jsonl").write_text("\n".join(still_open))
    queue = ("rest", "--include", tmp_path / "open.jsonl", "--ask", "genre", *reviewed.flags)
    await asyncio.to_thread(commands.run, "queue", "open", *queue)
    exported = await reviewed.command("export", "all", "--include", tmp_path / "open.jsonl")
    assert {each["id"] for each in exported.lines()} == {json.loads(line)["id"] for line in still_open}


async def test_relabelling_is_noticed_through_later_revisions_but_a_restore_and_an_undo_are_none(
    reviewed, site, tmp_path
):
    expected = (await reviewed.command("labels", *CERTIFY)).out
    await reviewed.command("backup", tmp_path / "a.backup")
    await site.command("restore", tmp_path / "a.backup")
    await site.run_once()
    assert (await site.command("labels", *CERTIFY)).out == expected

    unsampled = [
        row["id"] for row in map(json.loads, expected.splitlines()) if row["genre_source"] == "certified"
    ]
    poem = {"genre_codex": "poem", "genre_gemma": "poem"}
    relabelled = [RECORDS[key] | {"prediction": RECORDS[key]["prediction"] | poem} for key in unsampled[:40]]
    versions = [*relabelled, *(each | {"cited_by": 999} for each in relabelled)]
    (tmp_path / "bad.jsonl").write_text("\n".join(map(json.dumps, versions)))
    await site.run_once(tmp_path / "bad.jsonl", "--harvest", "bad")
    refused = await site.command("labels", *CERTIFY, "--datasheet", tmp_path / "labels.md", status=1)
    assert "about 40 were added or relabelled" in refused.err
    assert refused.out == ""
    assert not (tmp_path / "labels.md").exists()

    await asyncio.to_thread(commands.run, "harvests", "undo", "bad", *site.flags)
    await site.run_once()
    assert (await site.command("labels", *CERTIFY)).out == expected


async def test_a_misspelled_sample_or_question_gets_a_suggestion(reviewed):
    assert "Did you mean audit?" in (await reviewed.command("labels", "--certify", "audt", status=1)).err
    assert "Did you mean genre?" in (await reviewed.command("labels", "--ask", "gnre", status=2)).err


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["--max-error", "0.1"], 2, "needs --certify"),
        (["--certify", "a", "--max-error", "5"], 2, "as 0.05 is for 5%"),
        (["--certify", "a", "--max-error", "nan"], 2, "between 0 and 1"),
        (["--ask", ""], 2, "at least one question"),
        (["--datasheet", "-"], 2, "needs another file"),
        (["--datasheet", "."], 1, "is a folder"),
        (["--datasheet", "no/such/labels.md"], 1, "Cannot write no/such/labels.md"),
    ],
)
def test_a_bad_option_is_refused_before_kafka_starts(arguments, status, cause):
    assert cause in commands.run("labels", *arguments, status=status).err


def test_pyarrow_is_loaded_only_for_parquet():
    code = "import sys, stream_app.cli, stream_app.labels.datasheet; sys.exit('pyarrow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], env=commands.environment()).returncode == 0


def test_output_that_is_cut_short_fails_even_if_python_is_told_not_to_buffer(tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    environment = commands.environment(PYTHONUNBUFFERED="1", PYTHONDONTWRITEBYTECODE="1")
    with (tmp_path / "out").open("wb") as out:
        command = [*commands.PROGRAM, "generate", "1"]
        done = subprocess.run(
            command, stdout=out, stderr=subprocess.PIPE, env=environment, preexec_fn=small_disk
        )
    assert (done.returncode != 0, b"File too large" in done.stderr) == (True, True)
