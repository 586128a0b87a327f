"""The `serve` fixture: the real HTTP application in the test's own process, reading from the real broker.

A test module loads it, and `new_site`, with `pytest_plugins`, and runs its tests in the module's event loop.
"""

import asyncio
import socket
import time

import pytest
import pytest_asyncio
from aiohttp.test_utils import TestClient, TestServer

from stream_app.kafka.cluster import connect
from stream_app.kafka.connection import Connection
from stream_app.kafka.tasks import Tasks
from stream_app.topology import TRIAGE_TOPICS, Topology, find
from stream_app.web.server import whole_application
from stream_app.web.site import Site as ServerSettings
from tests.support.site import Site
from tests.support.waiting import until


class Server:
    """A deployment, and aiohttp's test client of its server."""

    def __init__(self, site, client):
        self.site = site
        self.client = client
        self.port = client.port

    async def get(self, path):
        """The status and the JSON."""
        async with self.client.get(path) as response:
            return response.status, await response.json()

    async def text(self, path):
        async with self.client.get(path) as response:
            assert response.status == 200
            return (await response.read()).decode()

    async def caught_up(self):
        """The summary, once it has all that was committed before this call."""

        async def summary():
            elapsed = time.monotonic() - began
            status, body = await self.get("/api/summary")
            return status == 200 and body["age_seconds"] < elapsed and body

        began = time.monotonic()
        return await until(summary, "current figures")

    async def lists(self, total):
        async def has_them():
            status, page = await self.get("/api/works?limit=0")
            return status == 200 and page["total"] == total

        await until(has_them, f"{total} works in the catalog")


async def _keep_serving(site, started, catalog, **settings):
    """This is a task of its own, because a task group must end in the task that began it."""
    async with connect(Connection((site.address,))) as cluster, Tasks() as tasks:
        deployment = await find(cluster, Topology(site.prefix), *TRIAGE_TOPICS)
        with socket.socket() as loopback:
            loopback.bind(("127.0.0.1", 0))
            application = whole_application(
                tasks,
                deployment.as_connected,
                deployment.topology,
                ServerSettings(loopback, site.data_dir if catalog else None, **settings),
            )
            async with TestClient(TestServer(application)) as client:
                started.set_result(Server(site, client))
                await tasks.forever()


@pytest.fixture(scope="module")
def new_site(broker, tmp_path_factory):
    """Makes a site with nothing under its prefix, which lasts to the end of the module."""
    sites = []

    def make(partitions=3):
        sites.append(Site(broker.address, tmp_path_factory.mktemp("data"), partitions))
        return sites[-1]

    yield make
    for site in sites:
        site.close()
        site.admin.delete(*site.admin.topics(site.prefix))


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def serve(new_site):
    """Starts a server, which lasts to the end of the module.

    `await serve(*messages)` routes the messages in a new deployment first. `site` gives one that exists.
    """
    servers = []

    async def start(*messages, site=None, policy=None, catalog=True, **settings):
        if site is None:
            site = new_site()
            await site.send(*messages)
            await site.run_once(*(("--policy", site.policy_file(policy)) if policy else ()))
        started = asyncio.get_running_loop().create_future()
        servers.append(asyncio.create_task(_keep_serving(site, started, catalog, **settings)))
        done, _ = await asyncio.wait([started, servers[-1]], return_when=asyncio.FIRST_COMPLETED)
        server = done.pop().result()

        async def is_ready():
            return (await server.get("/readyz"))[0] == 200

        await until(is_ready, "a ready server")
        return server

    yield start
    for task in servers:
        task.cancel()
    ends = await asyncio.gather(*servers, return_exceptions=True)
    assert [end for end in ends if not isinstance(end, asyncio.CancelledError)] == []
