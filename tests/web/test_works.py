"""Lists, counts and single works, over HTTP and from the commands that share the server's catalog."""

import asyncio
import fcntl
import json
import os
import shutil
from collections import Counter
from datetime import UTC, datetime
from urllib.parse import quote, urlencode

from stream_app.devkit.synthetic import synthetic_works
from tests.support import commands, recount
from tests.support.catalogs import ask, ids_of
from tests.support.lanes import FIRST, lanes_of, toml_of
from tests.support.monitoring import documented
from tests.support.records import BOTH_DIFFER, SAMPLES, SAMPLES_FILE, encoded, work
from tests.support.reviewing import add_reviewer, call, lead
from tests.support.routed import ids_in
from tests.support.waiting import until

SHORT = {"id", "route", "reasons", "priority", "revision", "lanes"}
ODD = work(
    "W1", like=BOTH_DIFFER, title="=Santé \x1b[2J and <i>salmon</i>", venue="A, B", lang="fr", doi="10.1/X"
)


def download(server, path):
    with commands.NO_PROXY.open(f"http://127.0.0.1:{server.port}{path}", timeout=60) as response:
        return response.headers, response.read().decode()


async def lists(server, total):
    async def has_them():
        status, page = await server.get("/api/works?limit=0")
        return status == 200 and page["total"] == total

    await until(has_them, lambda: f"{total} works in the catalog:\n{server.log}")


async def test_the_routes_and_the_commands_give_the_same_works(site):
    works = [ODD, *synthetic_works(450, seed=9)]
    await site.send(*works)
    policy = site.policy_file(f"[thresholds]\nnear_threshold = 0.8\n{toml_of(FIRST)}")
    server = await site.start_worker("--policy", policy).ready()
    await lists(server, len(works))
    await lists_are_filtered_sorted_and_paged(server, works)
    await counts_are_the_recount(site, server, works)
    await downloads_are_exports(site, server)
    await a_work_is_explained(site, server)
    await bad_parameters_are_named(server)
    await changes_show(site, server, len(works))


async def lists_are_filtered_sorted_and_paged(server, works):
    async def found(**parameters):
        status, page = await documented(server, f"/api/works?{urlencode(parameters, doseq=True)}")
        assert status == 200, page
        return page["total"], [row["id"] for row in page["rows"]]

    ids = [each["id"] for each in works]
    assert await found(sort="id", limit=1000) == (len(ids), ids)
    assert await found(sort="id", order="desc", offset=2, limit=2) == (len(ids), ids[-3:-5:-1])
    assert await found(offset=10**9) == (len(ids), [])
    assert await found(venue="a, b") == await found(q="SALMON sante", venue=["A, B", "C"]) == (1, ["W1"])
    assert await found(venue="研" * 1000) == (0, [])
    assert await found(venue="A") == await found(q='" OR *') == (0, [])
    in_lane = [each["id"] for each in works if "french" in lanes_of(each, FIRST)]
    assert await found(lane="french", sort="id", q="") == (len(in_lane), in_lane)
    _, page = await server.get("/api/works?route=review&limit=1000")
    assert (priorities := [row["priority"] for row in page["rows"]]) == sorted(priorities, reverse=True)


async def counts_are_the_recount(site, server, works):
    french = [each for each in works if each["lang"] == "fr"]
    for limit in (1000, 1001):  # The second is streamed.
        _, page = await documented(server, f"/api/counts?by=institution&lang=fr&limit={limit}")
        assert {row["name"]: row for row in page["rows"]} == recount.table("institutions", french)
        assert (page["total"], page["works"]) == (len(page["rows"]), len(french))
    _, years = await documented(server, "/api/counts?by=year&lang=fr&sort=name")
    assert [(row["name"], row["works"]) for row in years["rows"]] == sorted(
        Counter(str(each["year"]) for each in french).items()
    )
    lines, shown = await asyncio.gather(
        site.command("stats", "--by", "year", "--lang", "fr", "--sort", "name", "--format", "jsonl"),
        site.command(
            "stats", "--by", "language", "--search", "salmon SANTE", "--venue", "a, b", "--venue", "C"
        ),
    )
    assert lines.lines() == years["rows"]
    assert "1 work within the filters" in shown.out
    assert [line.split()[:3] for line in shown.out.splitlines() if line.startswith("fr")] == [
        ["fr", "1", "1"]
    ]
    assert "No work has the venue “C”." in shown.err


async def downloads_are_exports(site, server):
    exported = await site.command("export", "all", "--year", "2010-", "--top", 1000, "--format", "csv")
    headers, text = download(server, "/api/works?year=2010-&format=csv&limit=1")
    assert (text, headers["Transfer-Encoding"]) == (exported.out, "chunked")
    assert headers["Content-Disposition"] == 'attachment; filename="works.csv"'
    assert len(ids := ids_in(text, "csv")) > 200
    for form in ("ris", "jsonl"):
        assert ids_in(download(server, f"/api/works?year=2010-&format={form}")[1], form) == ids


async def a_work_is_explained(site, server):
    async def in_full(path):
        _, body = await documented(server, path)
        return "labels" in body and body

    details = await until(lambda: in_full(f"/api/works/{quote('https://doi.org/10.1/x')}"), "the catalog")
    assert (details["id"], details["lanes"]) == ("W1", lanes_of(ODD, FIRST))
    assert details["labels"][2] == {
        "question": "genre",
        **{teacher: ODD["prediction"][f"genre_{teacher}"] for teacher in ("codex", "gemma")},
    }
    triage = ("triage", "-", "--explain", "--policy", site.data_dir / "policy.toml")
    explained, as_json, shown, unknown = await asyncio.gather(
        asyncio.to_thread(commands.run, *triage, stdin=encoded(ODD)),
        site.command("show", "doi:10.1/X", "--format", "jsonl"),
        site.command("show", "openalex.org/w1/"),
        site.command("show", "W2", status=1),
    )
    assert as_json.lines() == [details | {"verdicts": []}]
    sentences = [line.strip(" -").split(": ", 1)[-1] for line in explained.out.strip().splitlines()[1:]]
    assert len(sentences) == 3
    assert [sentence for sentence in sentences if sentence not in shown.out] == []
    assert f"review since {details['since'][:10]}" in shown.out
    assert "\x1b" not in shown.out
    assert unknown.err.endswith("W2 is unknown.\n")


async def bad_parameters_are_named(server):
    for query, error in [
        ("works?reason=genre_differ", "reason: 'genre_differ' is not a reason. Did you mean genre_differs?"),
        ("works?lane=frnech", "lane: There is no lane frnech. Did you mean french?"),
        ("works?since=yesterday", "since: should be like 2027-01-12"),
        (f"works?q={'a' * 1001}", "q: has 1,001 characters"),
        ("works?limit=1001", "limit: "),
        ("works?sort=works", "sort: should be one of priority"),
        ("works?format=xml", "format: "),
        ("works?include=/etc/passwd", "'include' is not a parameter"),
        ("counts", "by: "),
        ("counts?by=yaer", "by: 'yaer' is not a field to count by. Did you mean year?"),
    ]:
        status, body = await documented(server, f"/api/{query}")
        assert (status, body["error"][: len(error)]) == (400, error)


async def changes_show(site, server, total):
    await site.send(work("W1"), {"key": "W990000000000", "value": None})
    before = datetime.now(UTC)
    await site.send(work("W5"))
    await server.caught_up()
    assert (await server.get("/api/works/W1"))[1]["route"] == "auto_accept"
    assert await server.get("/api/works/W990000000000") == (404, {"error": "W990000000000 was withdrawn."})
    await lists(server, total)
    _, recent = await server.get(f"/api/works?{urlencode({'since': before.isoformat()})}")
    assert {"W5"} <= {row["id"] for row in recent["rows"]} <= {"W1", "W5"}

    shutil.rmtree(site.data_dir / "catalog")
    await lists(server, total)


async def test_the_other_routes_answer_while_there_is_no_catalog(site):
    await site.run_once(SAMPLES_FILE)
    worker = await site.start_worker("--no-catalog").ready()
    status, body = await documented(worker, "/api/works")
    assert (status, "--no-catalog" in body["error"]) == (503, True)
    assert not (site.data_dir / "catalog").exists()

    async def looked_up():
        status, body = await documented(worker, f"/api/works/{BOTH_DIFFER}")
        return status == 200 and body

    assert (await until(looked_up, "the ledger's answer")).keys() == SHORT
    await worker.stop()

    await lead(site, "sample draw", "a1", "--size", 5)
    token = await add_reviewer(site, "r1")
    await ask(site, ids_of)
    [file] = site.data_dir.glob("catalog/*/*/*.sqlite")
    file.unlink()
    lock = os.open(file.parent, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)  # As a command that is building it does.
    server = await site.start_server().ready()
    for path in ("/api/works", "/api/works?format=csv", "/api/counts?by=year", f"/api/works/{BOTH_DIFFER}"):
        assert await documented(server, path) == (
            503,
            {"error": "The catalog is being built: 0%.", "progress": 0},
        )
    assert (await server.caught_up())["works"] == len(SAMPLES)
    for path in ("/api/samples", "/api/samples/a1/accuracy"):
        assert (await documented(server, path))[0] == 200
    status, offered = await call(server, "/api/review/next", token, {"task": "sample/a1"})
    assert status == 200
    assert [bool(each["work"]["title"]) for each in offered["works"]] == [True] * 3
    fcntl.flock(lock, fcntl.LOCK_UN)
    await lists(server, len(SAMPLES))
    assert json.loads(download(server, "/api/works?format=jsonl")[1].split("\n")[0])["id"] == BOTH_DIFFER

    await asyncio.to_thread(fcntl.flock, lock, fcntl.LOCK_EX)  # As a command that was suspended does.
    await site.send_to(site.topic("review"), {"key": BOTH_DIFFER})
    paths = ("/api/works?format=csv", f"/api/works/{BOTH_DIFFER}")
    for status, body in await asyncio.gather(*map(server.get, paths)):
        assert (status, "has not caught up" in body["error"]) == (503, True)
    assert (await server.get("/api/works"))[1]["age_seconds"] > 5
    os.close(lock)
