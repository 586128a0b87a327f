import csv
import io
import re
import signal
import socket
import subprocess
from types import SimpleNamespace

import pytest

from tests.support import records
from tests.support.commands import run
from tests.support.ports import free_port
from tests.support.records import SAMPLE_LINES, SAMPLES, SAMPLES_FILE, encoded, work
from tests.support.shared_site import shared_site
from tests.support.verdicts import send_verdicts, verdict
from tests.support.waiting import until

ODD_NAMES = ["=1+1", "[bold]Loud[/bold] :smile:", "\x1b[2JCleared", 'Comma, and "quote"']


@pytest.fixture(scope="module")
def runs(broker, tmp_path_factory):
    """The samples run twice, then a run of one verdict, and then two works that no worker has seen."""
    seen = SimpleNamespace()

    async def fill(site):
        seen.site = site
        seen.first = await site.run_once(SAMPLES_FILE)
        seen.first_stats = await site.stats()
        seen.second = await site.run_once(SAMPLES_FILE, "--again")
        seen.second_stats = await site.stats()
        await send_verdicts(site, verdict(records.GENRE_DIFFERS, "r1", sts=True))
        seen.of_a_verdict = await site.run_once()
        await site.send(work("W1"), work("W2"))

    with shared_site(broker, tmp_path_factory, fill):
        yield seen


@pytest.fixture(scope="module")
def oddly_named(broker, tmp_path_factory):
    async def fill(site):
        await site.send(*(work(f"W{number}", venue=name) for number, name in enumerate(ODD_NAMES)))
        await site.run_once()

    with shared_site(broker, tmp_path_factory, fill) as site:
        yield site


def test_a_run_names_its_deployment_and_suggests_commands_for_it(runs):
    site = runs.site
    assert f"Kafka at {site.address}, prefix {site.prefix}" in runs.first.err
    assert f"export review --top 10 --broker {site.address} --prefix {site.prefix}" in runs.first.out


def test_a_run_tells_where_each_sample_went(runs):
    assert "5 records: 5 new, 0 known, 0 revised, 0 refused" in runs.first.out
    assert re.search(r"W3148573243 On optimizing .* auto_accept +no_objection", runs.first.out)
    assert re.search(r"W2143700077 .* review +genre_differs +0.09", runs.first.out)
    assert re.search(
        r"W2396935391 AMD and OpenCL +insufficient_payload +flagged_insufficient", runs.first.out
    )


def test_a_run_of_records_shows_venues_and_institutions(runs):
    assert re.search(r"\(no venue\) +2 +1 +0 +1 +50%", runs.first.out)
    assert re.search(r"Polytechnique Montréal +1 +1 +0 +0 +100%", runs.first.out)


def test_a_run_of_only_verdicts_shows_no_venues_or_institutions(runs):
    assert "1 verdict: 1 new" in runs.of_a_verdict.out
    assert "Reviewed by people: 1 work" in runs.of_a_verdict.out
    assert "(no venue)" not in runs.of_a_verdict.out
    assert "Polytechnique" not in runs.of_a_verdict.out


def test_a_second_run_of_a_file_has_the_same_totals(runs):
    assert "5 records: 0 new, 5 known, 0 revised, 0 refused" in runs.second.out
    first, second = (
        each.out.partition("\n")[2].partition("Harvest ")[0] for each in (runs.first, runs.second)
    )
    assert first == second
    assert runs.first_stats == runs.second_stats


async def test_stats_says_what_is_not_counted_yet(runs):
    shown = (await runs.site.command("stats")).out
    assert "5 works" in shown
    assert "Not counted yet: about 2 messages" in shown


async def test_the_worker_and_the_triage_command_agree_to_the_byte(runs):
    exported = [
        (await runs.site.command("export", route)).out
        for route in ("review", "auto-accept", "insufficient_payload")
    ]
    assert sorted("".join(exported).splitlines()) == sorted(run("triage", SAMPLES_FILE).out.splitlines())


async def test_export_gives_current_versions_and_the_top_by_priority(site):
    disputed = [work(f"W{number}", like=records.GENRE_DIFFERS) for number in (10, 9, 3, 4)]
    widest = work("W5", like=records.BOTH_DIFFER)
    await site.send(*disputed, widest, disputed[1] | {"year": 2000}, work("W3"), {"key": "W4", "value": None})
    await site.run_once()
    everything = (await site.command("export", "review")).lines()
    assert sorted((row["id"], row["year"]) for row in everything) == [
        ("W10", 2014),
        ("W5", 2020),
        ("W9", 2000),
    ]
    assert [row["id"] for row in (await site.command("export", "review", "--top", 2)).lines()] == ["W5", "W9"]


async def test_publish_reports_bad_records_and_keeps_them_as_dead_letters(site, tmp_path):
    too_big_for_kafka = encoded(work("W2", abstract="x" * 2**20))
    path = tmp_path / "works.jsonl"
    path.write_bytes(b"\n".join([SAMPLE_LINES[0], SAMPLE_LINES[1][:500], too_big_for_kafka, SAMPLE_LINES[2]]))
    result = await site.command("publish", path, status=1)
    assert f"{path}:2: not_json: record: the JSON is cut off" in result.err
    assert f"{path}:3: not sent" in result.err
    assert "Published 3 records" in result.err
    assert sorted(site.admin.topics(site.prefix)) == [site.input, site.topic("harvests")]
    assert "export dead_letter" in (await site.run_once()).out
    assert [letter.value for letter in await site.dead_letters()] == [SAMPLE_LINES[1][:500]]
    await site.assert_holds([SAMPLES[records.ACCEPTED], SAMPLES[records.GENRE_DIFFERS]])


async def test_names_stay_text_in_a_terminal(oddly_named):
    table = (await oddly_named.command("stats", "venues")).out
    assert ODD_NAMES[1] in table
    assert "\x1b" not in table


async def test_names_stay_text_in_a_spreadsheet(oddly_named):
    rows = csv.DictReader(io.StringIO((await oddly_named.command("stats", "venues", "--format", "csv")).out))
    assert {row["name"] for row in rows} == {"'=1+1", ODD_NAMES[1], "[2JCleared", ODD_NAMES[3]}


async def test_top_cuts_a_table_short(oddly_named):
    assert len((await oddly_named.command("stats", "venues", "--format", "jsonl", "--top", 3)).lines()) == 3


async def test_the_totals_as_csv_have_a_row_for_each_figure(oddly_named):
    assert "reasons.no_objection,4" in (await oddly_named.command("stats", "--format", "csv")).out


@pytest.mark.parametrize(
    "arguments", [("stats",), ("stats", "venues"), ("export", "review"), ("replay",)], ids=" ".join
)
async def test_a_command_that_only_reads_creates_nothing(site, arguments):
    result = await site.command(*arguments, status=1)
    assert "Check --prefix" in result.err
    assert site.admin.topics(site.prefix) == {}
    assert "Nothing has run in" in run(*arguments, "--data-dir", site.data_dir, status=1).err
    assert not site.data_dir.exists()


async def test_a_deployment_keeps_its_first_policy(site, tmp_path):
    lenient, strict = tmp_path / "lenient.toml", tmp_path / "strict.toml"
    lenient.write_text("rules.genre_differs = false")
    strict.write_text("audit.rate = 1")
    await site.run_once("--policy", lenient)
    refused = await site.run_once(SAMPLES_FILE, "--policy", strict, status=1)
    assert "policy apply" in refused.err
    assert await site.read_input() == []
    await site.run_once(SAMPLES_FILE)
    assert (await site.stats())["auto_accept"] == 2
    await site.run_once("--policy", lenient)


async def test_run_follows_a_slow_pipe_and_ctrl_c_stops_it_cleanly(site):
    worker = site.start_worker("-", stdin=subprocess.PIPE)
    worker.popen.stdin.write(SAMPLE_LINES[0] + b"\n")
    worker.popen.stdin.flush()

    async def is_counted():
        _, summary = await worker.get("/api/summary")
        return summary and summary.get("works") == 1

    await until(is_counted, "the piped record")
    assert await worker.stop(signal.SIGINT) == 0
    assert worker.log.endswith("Stopped.\n")
    assert "Traceback" not in worker.log


async def test_stopping_run_in_the_middle_of_a_file_is_a_failure(site, tmp_path):
    (tmp_path / "long.jsonl").write_bytes(b"?\n" + b'{"id":"W1"}\n' * 2_000_000)
    worker = site.start_worker(tmp_path / "long.jsonl", tmp_path / "long.jsonl")
    await worker.says("long.jsonl:1: not_json")
    assert await worker.stop() == 1
    assert "Publishing stopped after" in worker.log
    assert worker.log.endswith("Stopped before the end.\n")


async def test_settings_come_from_the_environment_too(site):
    settings = {
        "BROKER": site.address,
        "PREFIX": site.prefix,
        "DATA_DIR": site.data_dir,
        "WEB_PORT": 0,
        "PARTITIONS": 2,
    }
    run(
        "run", SAMPLES_FILE, "--once", env={f"METACAN_{name}": str(value) for name, value in settings.items()}
    )
    assert len(site.admin.topics(site.prefix)[site.input].partitions) == 2
    assert (await site.stats())["works"] == 5


@pytest.mark.parametrize("command", ["run", "stats"])
def test_a_refused_connection_is_one_line(command, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    [line] = run(command, "--broker", address, "--data-dir", tmp_path, status=1).err.splitlines()
    assert line.startswith(f"Cannot reach Kafka at {address}: connection refused.")


async def test_a_silent_broker_is_one_line_unless_another_answers(site):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        [line] = run("publish", SAMPLES_FILE, "--broker", address, status=1).err.splitlines()
        assert line.startswith(f"Cannot reach Kafka at {address}: no answer in 10 s.")
        run("publish", SAMPLES_FILE, "--broker", f"{address},{site.address}", "--prefix", site.prefix)
    assert len(await site.read_input()) == 5
