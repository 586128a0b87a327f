"""What a flood of requests gets, and what it cannot take from others."""

import asyncio
import contextlib
import signal
import socket
from collections import Counter

import aiohttp
import pytest
import pytest_asyncio

from stream_app.stats.rows import Sums
from stream_app.web.admission import MAX_DOWNLOADS, MAX_REQUESTS, Busy, Throttle
from tests.support.waiting import until

pytest_plugins = ["tests.support.server"]
pytestmark = pytest.mark.asyncio(loop_scope="module")

ONE_WORK = b"".join(number.to_bytes(8, "little") for number in Sums(works=1, review=1))
VENUES = 30_000


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def server(serve):
    """With a table so large that a search takes a while, and that no socket's buffer holds it."""
    server = await serve(catalog=False)
    rows = ({"key": f"Journal {number}", "value": ONE_WORK} for number in range(VENUES))
    await server.site.send_to(server.site.changelog("venues"), *rows)

    async def has_them():
        return (await server.get("/api/venues?limit=0"))[1]["total"] == VENUES

    await until(has_them, "the venues")
    return server


async def test_a_flood_is_queued_and_then_refused_while_the_other_routes_answer(server):
    answers = Counter()
    origin = f"http://127.0.0.1:{server.port}"

    async def keep_searching():
        while True:
            async with session.get("/api/venues?q=journal") as response:
                body = await response.json()
                answers[response.status, response.headers.get("Retry-After"), body.get("total")] += 1
            await asyncio.sleep(float(response.headers.get("Retry-After", 0)))

    async with aiohttp.ClientSession(origin, connector=aiohttp.TCPConnector(limit=0)) as session:
        flood = [asyncio.create_task(keep_searching()) for _ in range(3 * MAX_REQUESTS)]
        await until(lambda: len(answers) > 1, "an answer and a refusal")
        for path in ("/healthz", "/readyz", "/metrics", "/api/summary", "/"):
            async with session.get(path) as response:
                assert response.status == 200, path
        assert not any(client.done() for client in flood)
        for client in flood:
            client.cancel()
        await asyncio.wait(flood)
    assert answers.keys() == {(200, None, VENUES), (503, "1", None)}
    assert (await server.get("/api/venues?q=journal"))[0] == 200


async def test_requests_take_none_of_the_workers_time(site):
    worker = await site.start_worker().ready()
    server = worker.children["The HTTP server"]
    server.send_signal(signal.SIGSTOP)  # Busier than any request could make it.
    try:
        await site.send({"value": b"?"})
        await until(site.dead_letters, "the worker to go on")
    finally:
        server.send_signal(signal.SIGCONT)


async def test_downloads_that_nobody_reads_are_bounded_and_hold_up_no_page(server, caplog):
    with contextlib.ExitStack() as stack:
        for _ in range(MAX_DOWNLOADS):
            idle = stack.enter_context(socket.socket())
            idle.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            idle.connect(("127.0.0.1", server.port))
            idle.sendall(b"GET /api/venues?limit=100000 HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert await asyncio.to_thread(idle.recv, 12) == b"HTTP/1.1 200"
        assert (await server.get("/api/venues"))[0] == 200
        assert (await server.get("/api/venues?limit=100000"))[0] == 503
    status, whole = await server.get("/api/venues?limit=100000")
    assert (status, len({row["name"] for row in whole["rows"]})) == (200, VENUES)
    assert "bug" not in caplog.text


async def test_a_turn_that_does_not_come_in_time_is_refused_and_leaves_the_queue():
    turns = Throttle(idle_ratio=0)
    async with turns.take():
        with pytest.raises(Busy):
            await turns.take(max_wait=0).__aenter__()
    async with turns.take(max_wait=0):
        pass
