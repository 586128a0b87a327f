"""The user's servers on this machine, so that a link can lead to the right one.

Each server keeps a locked file that says where it is. The kernel releases the lock however the process ends,
so a file with no lock is a dead server's. The files are not in `--data-dir`, which can differ between two
commands that use the same deployment.
"""

import asyncio
import contextlib
import fcntl
import logging
import os
import socket
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Final

import msgspec
import platformdirs

from stream_app.errors import describe_os_error
from stream_app.kafka.cluster import Cluster
from stream_app.topology import Deployment, Topology
from stream_app.web.listening import is_local_host, local_url_of

log = logging.getLogger(__name__)

_CONNECT_SECONDS: Final = 15  # How long to wait for a server that has its port, but has not reached Kafka.
_POLL_SECONDS: Final = 0.05


class LocalServer(msgspec.Struct, frozen=True):
    """A running server. Its `cluster_id` is None until it has reached Kafka."""

    prefix: str
    port: int
    local_url: str
    public_url: str | None
    review_only: bool
    is_open: bool
    """Whether its dashboard needs no link, since it expects only people of this machine."""
    cluster_id: str | None = None


class Announcement(contextlib.AbstractContextManager["Announcement"]):
    """A server's file, kept while the block runs. If it cannot be written, the server runs without one."""

    def __init__(
        self,
        listener: socket.socket,
        topology: Topology,
        public_url: str | None,
        *,
        review_only: bool = False,
    ) -> None:
        host, port = listener.getsockname()[:2]
        is_open = is_local_host(host) and not (public_url or review_only)
        url = local_url_of(listener)
        self._server = LocalServer(topology.prefix, port, url, public_url, review_only, is_open)
        self._path = _folder() / f"{host}-{port}.json"
        self._file: IO[bytes] | None = None

    def __enter__(self) -> "Announcement":
        with contextlib.suppress(OSError):  # `connected` reports it.
            self._write(self._server)
        return self

    def __exit__(self, *error: object) -> None:
        if self._file:
            with contextlib.suppress(OSError):
                self._path.unlink()
            self._file.close()

    async def connected(self, cluster: Cluster) -> None:
        """Record which cluster the deployment is on."""
        server = msgspec.structs.replace(self._server, cluster_id=await cluster.id())
        try:
            self._write(server)
        except OSError as error:
            log.info("`reviewers add` needs --public-url to find this server. %s", describe_os_error(error))

    def _write(self, server: LocalServer) -> None:
        """Replace the file in one step, so that a reader finds it whole and locked."""
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, draft = tempfile.mkstemp(dir=self._path.parent)
        file = os.fdopen(descriptor, "wb", buffering=0)
        fcntl.flock(file, fcntl.LOCK_EX)
        file.write(msgspec.json.encode(server))
        Path(draft).replace(self._path)
        if self._file:
            self._file.close()
        self._file = file


async def servers_of(deployment: Deployment) -> list[LocalServer]:
    """List the running servers of a deployment, by port. This waits a while for any that is starting."""
    cluster_id = await deployment.cluster.id()
    deadline = time.monotonic() + _CONNECT_SECONDS
    while True:
        found = [server for server in _running() if server.prefix == deployment.topology.prefix]
        if all(server.cluster_id for server in found) or time.monotonic() > deadline:
            ours = (server for server in found if server.cluster_id == cluster_id)
            return sorted(ours, key=lambda server: server.port)
        await asyncio.sleep(_POLL_SECONDS)


def _running() -> Iterator[LocalServer]:
    for path in _folder().glob("*.json"):
        with contextlib.suppress(OSError, msgspec.DecodeError), path.open("rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                yield msgspec.json.decode(file.read(), type=LocalServer)


def _folder() -> Path:
    """The folder of the servers' files. It has the host's name, since machines can share a home folder."""
    return platformdirs.user_state_path("metacan-stream") / "servers" / socket.gethostname()
