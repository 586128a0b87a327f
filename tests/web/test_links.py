"""The address that a link starts with is that of its own deployment's server."""

import asyncio
import contextlib
import signal

import pytest

from stream_app.errors import Failure
from stream_app.kafka.cluster import connect
from stream_app.kafka.connection import Connection
from stream_app.topology import Deployment, Topology
from stream_app.web import listening
from stream_app.web.links import LinkBase, link_base
from stream_app.web.local_servers import Announcement
from tests.support.ports import free_port
from tests.support.reviewing import lead


async def test_a_link_follows_the_server_and_not_its_traces(site, tmp_path):
    worker = await site.start_worker("--no-catalog", "--data-dir", tmp_path / "another").ready()
    assert (await lead(site, "reviewers add", "r1")).out.startswith(f"http://127.0.0.1:{worker.port}/review#")
    proxied = await lead(site, "reviewers add", "r3", "--public-url", "https://review.example.org")
    assert f"127.0.0.1:{worker.port} has no --public-url" in proxied.err

    await worker.stop(signal.SIGKILL)
    added = await lead(site, "reviewers add", "r2")
    assert f":{worker.port}/" not in added.out
    assert "No server of this deployment runs" in added.err


async def test_the_choice_among_servers(broker, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setattr(listening, "DEFAULT_PORT", taken := free_port())

    def start(prefix, port, public_url=None, host="127.0.0.1", **options):
        listener = servers.enter_context(listening.listen(host, port))
        return servers.enter_context(Announcement(listener, Topology(prefix), public_url, **options))

    async def base(public_url=None, port=None, for_dashboard=False):
        ours = Deployment(cluster, Topology("ours"), {})
        return await link_base(ours, public_url, "127.0.0.1", port, for_dashboard=for_dashboard)

    async with connect(Connection((broker.address,))) as cluster:
        with contextlib.ExitStack() as servers:
            await start("theirs", taken).connected(cluster)
            next_free = await base()
            assert next_free.awaits_server
            assert next_free.url != f"http://127.0.0.1:{taken}"
            with pytest.raises(Failure, match=f"Port {taken} is in use"):
                await base(port=taken)
            port = free_port()
            assert await base(port=port) == LinkBase(f"http://127.0.0.1:{port}", awaits_server=True)

            starting = start("ours", port, host="0.0.0.0")
            asked = asyncio.create_task(base())
            await cluster.id()
            await starting.connected(cluster)
            assert await asked == LinkBase(f"http://127.0.0.1:{port}")

            public = "https://review.example.org"
            await start("ours", free_port(), public, review_only=True).connected(cluster)
            assert await base() == LinkBase(public)
            assert await base(port=port) == await base(for_dashboard=True) == await asked
            with pytest.raises(Failure, match="no dashboard"):
                await base(public, for_dashboard=True)
