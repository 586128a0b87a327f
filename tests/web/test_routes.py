import asyncio
import csv
import http.client
import io
import json
import signal
import socket
import subprocess
import time

from stream_app.devkit.synthetic import synthetic_works
from stream_app.kafka import clients
from stream_app.kafka.cluster import connect
from stream_app.kafka.connection import Connection
from stream_app.stats.reader import changelog_reader
from stream_app.topology import Topology, set_up
from tests.support import commands, records, recount
from tests.support.monitoring import documented, promtool, scrape, series_of
from tests.support.records import work
from tests.support.waiting import until


def cells_of(axis):
    return {
        (codex, gemma): works
        for codex, row in zip(axis["labels"], axis["confusion"], strict=True)
        for gemma, works in zip(axis["labels"], row, strict=True)
        if works
    }


def status_with(worker, path, headers):
    connection = http.client.HTTPConnection("127.0.0.1", worker.port, timeout=60)
    try:
        connection.request("GET", path, headers=headers)
        return connection.getresponse().status
    finally:
        connection.close()


async def test_every_figure_is_the_recount_after_revisions_and_withdrawals(site):
    first = list(synthetic_works(1200, seed=5))
    worker = await site.start_worker("--log-format", "json", stdout=subprocess.DEVNULL).ready(partitions=3)
    _, empty = await documented(worker, "/api/venues")
    assert (empty["total"], empty["rows"]) == (0, [])
    assert (await documented(worker, "/api/agreement"))[1]["axes"]["genre"]["kappa"] is None

    revised = [new | {"id": old["id"]} for old, new in zip(first, synthetic_works(40, seed=6), strict=False)]
    odd = work(
        "W1", prediction={"model_version": "users-text", "genre_gemma": "haiku", "genre_consensus": None}
    )
    withdrawals = [{"key": each["id"], "value": None} for each in first[-40:]]
    await site.send(*first, *revised, odd, *withdrawals, {"value": b"?"})
    works = [*revised, *first[40:-40], odd]
    await worker.caught_up()

    _, summary = await documented(worker, "/api/summary")
    assert summary.items() >= recount.totals(works).items()
    assert (summary["dead_letters"], summary["dead_letter_codes"]) == (1, {"not_json": 1})
    assert (summary["prefix"], summary["catch_up_seconds"]) == (site.prefix, 0)
    assert summary["worker"] == {"ready": True, "problem": None, "partitions": [0, 1, 2], "processes": 1}
    for table in ("venues", "institutions"):
        _, body = await documented(worker, f"/api/{table}?limit=10000")
        expected = recount.table(table, works)
        assert {row["name"]: row for row in body["rows"]} == expected
        assert body["total"] == len(expected)
    axes = (await documented(worker, "/api/agreement"))[1]["axes"]
    assert {axis: cells_of(axes[axis]) for axis in axes} == {
        axis: recount.confusion(axis, works) for axis in recount.AXES
    }
    assert await documented(worker, "/healthz") == (200, {"status": "ok"})
    assert await documented(worker, "/readyz") == (200, {"status": "ready", "partitions": [0, 1, 2]})

    async def history():
        return (await documented(worker, "/api/history"))[1]["points"]

    assert abs((await until(history, "a point of history"))[-1]["time"] - time.time()) < 600

    selection = ("--sort", "review_rate", "--order", "asc", "--search", "JOURNAL", "--top", 9)
    lines, sheet, shown, ranked = await asyncio.gather(
        site.command("stats", "agreement", "--format", "jsonl"),
        site.command("stats", "agreement", "--format", "csv"),
        site.command("stats", "agreement"),
        site.command("stats", "venues", "--format", "jsonl", *selection),
    )
    assert {line.pop("axis"): line for line in lines.lines()} == axes
    assert sum(int(row["cell"]) for row in csv.DictReader(io.StringIO(sheet.out))) == 3 * len(works)
    assert all(text in shown.out for text in (f"{axes['genre']['kappa']:.3f}", "haiku"))
    _, page = await worker.get("/api/venues?sort=review_rate&order=asc&q=journal&limit=9")
    assert (len(page["rows"]), ranked.lines()) == (9, page["rows"])

    text = scrape(worker)
    series = series_of(text)
    assert series["metacan_deployment_works", "review"] == summary["review"]
    assert series["metacan_deployment_messages_total", "withdrawn"] == 40
    assert series["metacan_deployment_dead_letters_total", "not_json"] == 1
    assert series["metacan_deployment_dead_letters_total", "too_large"] == 0
    assert series["metacan_deployment_agreement_ratio", "genre"] == axes["genre"]["agreement"]
    assert series["metacan_worker_partitions",] == 3
    assert not any(given in text for given in ("users-text", "haiku", "Journal"))

    assert await worker.stop() == 0
    assert [json.loads(line)["message"] for line in worker.log.splitlines()][-1] == "Stopped."
    promtool("check", "metrics", stdin=text)  # Last, since it may skip.


async def test_any_worker_finds_any_work_and_is_never_wrong_while_partitions_move(site):
    ids = [f"W{number}" for number in range(9)]  # Some on each partition.
    await site.send(*(work(work_id) for work_id in [*ids, "W99"]), {"key": "W99", "value": None})
    first = await site.start_worker("--no-catalog").ready(partitions=3)  # So only its ledger can answer.
    await first.caught_up()

    async def all_found(worker, route, revision):
        """Any answer but the right one must be a 503."""
        answers = await asyncio.gather(*(worker.get(f"/api/works/{work_id}") for work_id in ids))
        for work_id, (status, body) in zip(ids, answers, strict=True):
            if status not in (503, None):
                assert (status, body["id"], body["route"], body["revision"]) == (
                    200,
                    work_id,
                    route,
                    revision,
                )
        return all(status == 200 for status, _ in answers)

    async def both_find_all():
        found = [await all_found(worker, "auto_accept", 1) for worker in (first, second)]
        return all(found) and await first.partitions() and await second.partitions()

    second = site.start_worker()
    await until(both_find_all, "two workers to answer for every work", 120)

    async def answer(worker, work_id):
        async def settled():
            status, body = await documented(worker, f"/api/works/{work_id}")
            return status != 503 and (status, body)

        return await until(settled, f"an answer for {work_id}")

    for worker in (first, second):
        assert await answer(worker, "W99") == (404, {"error": "W99 was withdrawn."})
        assert await answer(worker, "W98") == (404, {"error": "W98 is unknown."})
    assert (await answer(first, "https://openalex.org/w1"))[1]["id"] == "W1"
    for no_id in ("", "A1", "W1/x"):
        assert (await answer(first, no_id))[0] == 400
    assert status_with(first, "/api/works/W1", {"Metacan-Ledger": "of another deployment"}) == 503

    # The second wakes up still holding partitions whose works have since been revised.
    second.popen.send_signal(signal.SIGSTOP)
    await site.send(*(work(work_id, like=records.DESIGN_DIFFERS) for work_id in ids))
    await first.ready(partitions=3)
    await (
        second.caught_up()
    )  # Its server is not paused, and an answer may be as old as that server's figures.
    second.popen.send_signal(signal.SIGCONT)
    await until(lambda: all_found(second, "review", 2), "the woken worker to answer", 120)
    triage = records.triage_of(work(like=records.DESIGN_DIFFERS))
    _, found = await answer(second, "W1")
    assert (found["reasons"], found["priority"]) == (triage["reasons"], triage["priority"])


async def test_an_owner_with_no_http_is_a_503_that_says_so(site, background):
    worker = await site.start_worker("--no-catalog").ready()
    background("run", "--web-port", 0, *site.flags)

    async def says_so():
        answers = [await worker.get(f"/api/works/W{number}") for number in range(9)]
        silent = [status for status, body in answers if body and "serves no HTTP" in body["error"]]
        return set(silent) == {503} and any(status == 404 for status, _ in answers)

    await until(says_so, "the partitions to be shared", 120)


async def test_a_changelog_reader_shows_whole_transactions_and_knows_where_input_waits(site):
    async with connect(Connection((site.address,))) as cluster:
        deployment = await set_up(cluster, Topology(site.prefix), site.partitions, None)
        async with changelog_reader(deployment, "venues") as figures:
            await figures.refresh()
            assert figures.lag == 0
            await site.send({"value": b"?", "partition": 1})
            writer = clients.producer(cluster.connection, transactional_id=site.prefix)
            async with writer as producer, producer.transaction():
                for number in range(5000):  # More than is read at once.
                    await producer.send(site.changelog("venues"), b"\1", b"%d" % number, partition=0)

            seen = set()
            async with asyncio.timeout(120):
                while 5000 not in seen:
                    refresh = asyncio.create_task(figures.refresh())
                    while not refresh.done():
                        seen.add(figures.tables["venues"].page(sort="name", limit=0)[0])
                        await asyncio.sleep(0)
                    await refresh
    assert seen == {0, 5000}
    assert (figures.lag, +figures.lags) == (1, {1: 1})


async def test_sorting_searching_and_paging(site):
    venues = ["beta", "beta", "beta", "Alpha", "Alpha", "Études & Co", None]
    await site.send(
        *(work(f"W{number}", venue=venue, cited_by=number**2) for number, venue in enumerate(venues))
    )
    worker = await site.start_worker().ready()
    await worker.caught_up()

    async def page(query):
        _, body = await worker.get(f"/api/venues?{query}")
        return body["total"], [row["name"] for row in body["rows"]]

    assert await page("") == (4, ["beta", "Alpha", "Études & Co", None])
    assert await page("limit=0") == (4, [])
    assert await page("limit=2&offset=1") == (4, ["Alpha", "Études & Co"])
    assert await page("offset=9") == (4, [])
    assert await page("sort=name") == (4, ["Alpha", "beta", "Études & Co", None])
    assert await page("sort=name&order=desc") == (4, ["Études & Co", "beta", "Alpha", None])
    assert await page("sort=citations&order=asc&limit=2") == (4, ["beta", "Alpha"])
    assert await page("q=%C3%A9TUDES+%26") == (1, ["Études & Co"])
    for query, parameter in [
        ("sort=fame", "sort"),
        ("limit=-1", "limit"),
        ("offset=x", "offset"),
        ("lmit=1", "'lmit'"),
    ]:
        status, body = await documented(worker, f"/api/venues?{query}")
        assert (status, body["error"].startswith(parameter)) == (400, True)


async def test_only_our_own_read_only_routes_are_served_and_only_on_loopback(site):
    worker = await site.start_worker().ready()
    for path in ("/table/", "/table/ledger/", "/router/", "/graph/", "/assignment/"):
        assert await worker.get(path) == (404, {"error": "Not Found"})
    assert commands.http(worker.port, "/api/summary", "POST")[0] == 405
    assert f"http://127.0.0.1:{worker.port}/" in worker.log
    hosts = {"localhost:6066": 200, "example.org": 403}
    assert {host: status_with(worker, "/api/summary", {"Host": host}) for host in hosts} == hosts


async def test_a_busy_port_is_an_error_when_named_and_is_passed_over_when_not(site, background):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        assert f"Port {port} is in use" in (await site.command("run", "--web-port", port, status=1)).err
    workers = [background("run", *site.flags) for _ in range(2)]
    for worker in workers:
        await worker.says("Live stats at")
    assert len({worker.log.partition("Live stats at ")[2].split()[0] for worker in workers}) == 2
