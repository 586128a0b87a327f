import socket

import pytest

from stream_app.records.synthetic.works import synthetic_works
from tests.support import commands, recount
from tests.support.records import work


async def test_the_api_gives_the_recount(site):
    works = list(synthetic_works(300, seed=5))
    worker = await site.start_worker().ready(partitions=3)
    assert await worker.get("/api/venues?limit=0") == (
        200,
        {"total": 0, "rows": [], "age_seconds": pytest.approx(0, abs=60)},
    )
    await site.send(*works, {"value": b"?"})
    summary = await worker.caught_up()
    assert summary.items() >= recount.totals(works).items()
    assert (summary["dead_letters"], summary["dead_letter_codes"]) == (1, {"not_json": 1})
    for table in ("venues", "institutions"):
        _, body = await worker.get(f"/api/{table}?limit=1000")
        expected = recount.table(table, works)
        assert {row["name"]: row for row in body["rows"]} == expected
        assert body["total"] == len(expected)
    assert await worker.get("/healthz") == (200, {"status": "ok"})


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
        status, body = await worker.get(f"/api/venues?{query}")
        assert (status, body["error"].startswith(parameter)) == (400, True)


async def test_only_our_own_read_only_routes_are_served_and_only_on_loopback(site):
    worker = await site.start_worker().ready()
    for path in ("/table/", "/table/ledger/", "/router/", "/graph/", "/assignment/"):
        assert await worker.get(path) == (404, {"error": "Not Found"})
    assert commands.http(worker.port, "/api/summary", "POST")[0] == 405
    assert f"http://127.0.0.1:{worker.port}/" in worker.log


async def test_a_busy_port_is_an_error_when_named_and_is_passed_over_when_not(site, background):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        assert f"Port {port} is in use" in (await site.command("run", "--web-port", port, status=1)).err
    workers = [background("run", *site.flags) for _ in range(2)]
    for worker in workers:
        await worker.says("Live stats at")
    assert len({worker.log.partition("Live stats at ")[2].split()[0] for worker in workers}) == 2
