"""The routes of the stats, the metrics and the health checks."""

import asyncio
import csv
import io
import time

import pytest
import pytest_asyncio

from stream_app.devkit.synthetic import synthetic_works
from stream_app.kafka import clients
from stream_app.kafka.cluster import connect
from stream_app.kafka.connection import Connection
from stream_app.stats.reader import changelog_reader
from stream_app.topology import Topology, set_up
from tests.support import recount
from tests.support.monitoring import OPENAPI, documented, series_of
from tests.support.records import work
from tests.support.waiting import until

pytest_plugins = ["tests.support.server"]
pytestmark = pytest.mark.asyncio(loop_scope="module")

FIRST = list(synthetic_works(1200, seed=5))
REVISED = [new | {"id": old["id"]} for old, new in zip(FIRST, synthetic_works(40, seed=6), strict=False)]
ODD = work("W1", prediction={"model_version": "users-text", "genre_gemma": "haiku", "genre_consensus": None})
WITHDRAWALS = [{"key": each["id"], "value": None} for each in FIRST[-40:]]
WORKS = [*REVISED, *FIRST[40:-40], ODD]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def server(serve):
    return await serve(*FIRST, *REVISED, ODD, *WITHDRAWALS, {"value": b"?"}, catalog=False)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def four_venues(serve):
    venues = ["beta", "beta", "beta", "Alpha", "Alpha", "Études & Co", None]
    works = (work(f"W{number}", venue=venue, cited_by=number**2) for number, venue in enumerate(venues))
    return await serve(*works, catalog=False)


def cells_of(axis):
    return {
        (codex, gemma): works
        for codex, row in zip(axis["labels"], axis["confusion"], strict=True)
        for gemma, works in zip(axis["labels"], row, strict=True)
        if works
    }


async def test_an_empty_deployment_has_no_rows_and_no_kappa(serve):
    empty = await serve(catalog=False)
    _, page = await documented(empty, "/api/venues")
    assert (page["total"], page["rows"]) == (0, [])
    assert (await documented(empty, "/api/agreement"))[1]["axes"]["genre"]["kappa"] is None
    assert ("metacan_deployment_last_input_timestamp_seconds",) not in series_of(await empty.text("/metrics"))


async def test_the_summary_is_the_recount_after_revisions_and_withdrawals(server):
    _, summary = await documented(server, "/api/summary")
    assert summary.items() >= recount.totals(WORKS).items()
    assert (summary["dead_letters"], summary["dead_letter_codes"]) == (1, {"not_json": 1})
    assert (summary["prefix"], summary["catch_up_seconds"]) == (server.site.prefix, 0)


@pytest.mark.parametrize("table", ["venues", "institutions"])
async def test_a_table_is_the_recount(server, table):
    _, body = await documented(server, f"/api/{table}?limit=10000")
    expected = recount.table(table, WORKS)
    assert {row["name"]: row for row in body["rows"]} == expected
    assert body["total"] == len(expected)


async def test_the_confusion_tables_are_the_recount(server):
    axes = (await documented(server, "/api/agreement"))[1]["axes"]
    assert {axis: cells_of(axes[axis]) for axis in axes} == {
        axis: recount.confusion(axis, WORKS) for axis in recount.AXES
    }


async def test_the_history_is_in_wall_clock_time(server):
    async def history():
        return (await documented(server, "/api/history"))[1]["points"]

    assert abs((await until(history, "a point of history"))[-1]["time"] - time.time()) < 600


async def test_the_command_prints_the_same_agreement(server):
    axes = (await server.get("/api/agreement"))[1]["axes"]
    lines, sheet, shown = await asyncio.gather(
        server.site.command("stats", "agreement", "--format", "jsonl"),
        server.site.command("stats", "agreement", "--format", "csv"),
        server.site.command("stats", "agreement"),
    )
    assert {line.pop("axis"): line for line in lines.lines()} == axes
    assert sum(int(row["cell"]) for row in csv.DictReader(io.StringIO(sheet.out))) == 3 * len(WORKS)
    assert all(text in shown.out for text in (f"{axes['genre']['kappa']:.3f}", "haiku"))


async def test_the_command_selects_the_same_rows(server):
    selection = ("--sort", "review_rate", "--order", "asc", "--search", "JOURNAL", "--top", 9)
    ranked = await server.site.command("stats", "venues", "--format", "jsonl", *selection)
    _, page = await server.get("/api/venues?sort=review_rate&order=asc&q=journal&limit=9")
    assert (len(page["rows"]), ranked.lines()) == (9, page["rows"])


async def test_the_metrics_have_the_totals(server):
    series = series_of(await server.text("/metrics"))
    genre = (await server.get("/api/agreement"))[1]["axes"]["genre"]
    assert series["metacan_deployment_works", "review"] == recount.totals(WORKS)["review"]
    assert series["metacan_deployment_messages_total", "withdrawn"] == 40
    assert series["metacan_deployment_dead_letters_total", "not_json"] == 1
    assert series["metacan_deployment_dead_letters_total", "too_large"] == 0
    assert series["metacan_deployment_agreement_ratio", "genre"] == genre["agreement"]


async def test_the_metrics_name_a_flagged_harvest_and_say_when_input_came(serve):
    began = int(time.time())
    junk = [{"value": b"?", "headers": {"metacan.harvest": "march"}}] * 10
    series = series_of(await (await serve(*junk, catalog=False)).text("/metrics"))
    assert series["metacan_deployment_harvest_flag", "many_refused", "march"] == 1
    assert began <= series["metacan_deployment_last_input_timestamp_seconds",] <= time.time()


async def test_no_metric_has_text_from_a_record(server):
    text = await server.text("/metrics")
    assert [given for given in ("users-text", "haiku", "Journal") if given in text] == []


@pytest.mark.parametrize(
    ("query", "total", "names"),
    [
        ("", 4, ["beta", "Alpha", "Études & Co", None]),
        ("limit=0", 4, []),
        ("limit=2&offset=1", 4, ["Alpha", "Études & Co"]),
        ("offset=9", 4, []),
        ("sort=name", 4, ["Alpha", "beta", "Études & Co", None]),
        ("sort=name&order=desc", 4, ["Études & Co", "beta", "Alpha", None]),
        ("sort=citations&order=asc&limit=2", 4, ["beta", "Alpha"]),
        ("q=%C3%A9TUDES+%26", 1, ["Études & Co"]),
    ],
)
async def test_sorting_searching_and_paging(four_venues, query, total, names):
    _, body = await four_venues.get(f"/api/venues?{query}")
    assert (body["total"], [row["name"] for row in body["rows"]]) == (total, names)


@pytest.mark.parametrize(
    ("query", "parameter"),
    [("sort=fame", "sort"), ("limit=-1", "limit"), ("offset=x", "offset"), ("lmit=1", "'lmit'")],
)
async def test_a_bad_parameter_is_named(server, query, parameter):
    status, body = await documented(server, f"/api/venues?{query}")
    assert (status, body["error"].startswith(parameter)) == (400, True)


@pytest.mark.parametrize("path", ["/table/", "/table/ledger/", "/router/", "/graph/", "/assignment/"])
async def test_no_route_of_fausts_is_served(server, path):
    assert await server.get(path) == (404, {"error": "Not Found"})


async def test_the_figures_are_read_only(server):
    assert (await server.client.post("/api/summary")).status == 405


@pytest.mark.parametrize(("host", "status"), [("localhost:6066", 200), ("example.org", 403)])
async def test_only_a_loopback_host_is_answered(server, host, status):
    assert (await server.client.get("/api/summary", headers={"Host": host})).status == status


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


async def test_the_openapi_document_has_every_route(server):
    routes = {(route.method.lower(), route.resource.canonical) for route in server.client.app.router.routes()}
    served = {
        (method, path)
        for method, path in routes
        if method != "head" and not path.startswith(("/static/", "/review/"))
    }
    assert served == {(method, path) for path, methods in OPENAPI["paths"].items() for method in methods}
