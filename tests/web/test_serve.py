"""The server as a process: under `serve`, and beside the worker of a `run`."""

import json
import socket
import subprocess

from stream_app.devkit.synthetic import synthetic_works
from tests.support import recount
from tests.support.monitoring import documented, promtool, scrape, series_of
from tests.support.records import SAMPLES, SAMPLES_FILE
from tests.support.waiting import until


async def has_no_worker(server):
    return (await server.get("/api/summary"))[1]["any_worker_is_running"] is False


async def test_it_follows_workers_that_run_elsewhere_and_routes_nothing_itself(site):
    assert "has no topic" in (await site.command("serve", status=1)).err
    assert site.admin.topics(site.prefix) == {}
    await site.run_once(SAMPLES_FILE)
    server = await site.start_server().ready(partitions=0)
    more = list(synthetic_works(50, seed=2))
    await site.send(*more)
    await site.run_once()

    works = [*SAMPLES.values(), *more]
    assert (await server.caught_up()).items() >= recount.totals(works).items()
    _, summary = await documented(server, "/api/summary")
    assert summary["worker"] == {"ready": True, "problem": None, "partitions": [], "processes": 0}
    await until(lambda: has_no_worker(server), "Kafka to list no worker")
    assert await server.partitions() == []
    _, page = await documented(server, "/api/venues?limit=1000")
    assert {row["name"]: row for row in page["rows"]} == recount.table("venues", works)
    assert await documented(server, "/healthz") == (200, {"status": "ok"})

    async def found(work_id):
        status, body = await documented(server, f"/api/works/{work_id}")
        return status != 503 and body

    assert (await until(lambda: found(more[0]["id"]), "the catalog"))["title"] == more[0]["title"]
    assert await until(lambda: found("W1"), "the catalog") == {"error": "W1 is unknown."}
    series = series_of(scrape(server))
    assert series["metacan_deployment_messages_total", "new"] == len(works)
    assert {name for name, *_ in series if "worker" in name} == {
        "metacan_worker_figures_age_seconds",
        "metacan_worker_catalog_age_seconds",
    }
    assert server.children == {}
    assert await server.stop() == 0


async def test_it_ends_when_the_deployment_is_deleted(site):
    await site.run_once()
    server = await site.start_server().ready()
    await site.admin_deletes(*site.admin.topics(site.prefix))
    assert await server.exit_status() == 1
    assert "was deleted" in server.log.splitlines()[-1]
    assert site.admin.topics(site.prefix) == {}


async def test_beside_a_worker_it_reports_on_that_worker(site):
    worker = await site.start_worker("--log-format", "json", stdout=subprocess.DEVNULL).ready(partitions=3)
    await site.send(*SAMPLES.values())
    await worker.caught_up()
    _, summary = await documented(worker, "/api/summary")
    assert summary["worker"] == {"ready": True, "problem": None, "partitions": [0, 1, 2], "processes": 1}
    assert await documented(worker, "/healthz") == (200, {"status": "ok"})
    assert await documented(worker, "/readyz") == (200, {"status": "ready", "partitions": [0, 1, 2]})
    text = scrape(worker)
    assert series_of(text)["metacan_worker_partitions",] == 3
    assert f"http://127.0.0.1:{worker.port}/" in worker.log
    assert await worker.stop() == 0
    assert [json.loads(line)["message"] for line in worker.log.splitlines()][-1] == "Stopped."
    promtool("check", "metrics", stdin=text)  # Last, since it may skip.


async def test_a_busy_port_is_an_error_when_named_and_is_passed_over_when_not(site, background):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        assert f"Port {port} is in use" in (await site.command("run", "--web-port", port, status=1)).err
    workers = [background("run", *site.flags) for _ in range(2)]
    for worker in workers:
        await worker.says("Live stats at")
    assert len({worker.log.partition("Live stats at ")[2].split()[0] for worker in workers}) == 2
