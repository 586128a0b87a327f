"""The Kafka that a command was pointed at."""

import contextlib
import shlex
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import Final

import platformdirs

from stream_app.cli.terminal import Progress, say
from stream_app.errors import Failure
from stream_app.kafka.cluster import Cluster, connect
from stream_app.kafka.connection import Connection
from stream_app.kafka.deployment import DEFAULT_PREFIX, Deployment, Names, find
from stream_app.kafka.embedded.jars import KAFKA_VERSION, JarSource
from stream_app.kafka.embedded.sharing import embedded_broker, has_broker

DEFAULT_DATA_DIR: Final = platformdirs.user_data_path("metacan-stream")
DEFAULT_CACHE_DIR: Final = platformdirs.user_cache_path("metacan-stream")


@dataclass(frozen=True)
class Embedded:
    data_dir: Path
    jars: JarSource

    @contextlib.asynccontextmanager
    async def broker(self, port: int | None = None) -> AsyncIterator[str]:
        with Progress(f"Downloading Apache Kafka {KAFKA_VERSION}, once", at_once=True) as download:
            async with embedded_broker(self.data_dir, self.jars, _StartUp(download), port) as address:
                yield address


@dataclass(frozen=True)
class _StartUp:
    download: Progress

    def downloading(self, done: int, total: int) -> None:
        self.download.show(done, total, f"{done / 1e6:.0f} of {total / 1e6:.0f} MB")

    def starting(self) -> None:
        self.download.close()
        say("Starting the embedded Kafka…", style="dim")


@dataclass(frozen=True)
class Target:
    connection: Connection | None
    """None for the embedded broker."""
    names: Names
    embedded: Embedded

    @property
    def has_kafka(self) -> bool:
        """False if reaching it would create the embedded one."""
        return self.connection is not None or has_broker(self.embedded.data_dir)

    def as_flags(self, *, prefix: bool = True) -> str:
        """What another command needs to reach the same deployment, credentials aside."""
        flags = []
        if self.connection:
            flags += ["--broker", str(self.connection)]
        elif self.embedded.data_dir != DEFAULT_DATA_DIR:
            flags += ["--data-dir", str(self.embedded.data_dir)]
        if prefix and self.names.prefix != DEFAULT_PREFIX:
            flags += ["--prefix", self.names.prefix]
        return "".join(f" {shlex.quote(flag)}" for flag in flags)

    @contextlib.asynccontextmanager
    async def cluster(self) -> AsyncIterator[Cluster]:
        async with contextlib.AsyncExitStack() as stack:
            connection, where = self.connection, ""
            if connection is None:
                connection = Connection((await stack.enter_async_context(self.embedded.broker()),))
                where = f" (embedded, in {self.embedded.data_dir})"
            cluster = await stack.enter_async_context(connect(connection))
            say(f"Kafka at {connection}{where}, prefix {self.names.prefix}", style="dim")
            yield cluster

    @contextlib.asynccontextmanager
    async def existing(self, *destinations: str) -> AsyncIterator[Deployment]:
        """For commands that must not start a deployment. This creates no topic and no folder."""
        if not self.has_kafka:
            raise Failure(
                f"Nothing has run in {self.embedded.data_dir} yet. "
                "Check --data-dir or --broker, or start with `metacan-stream run FILE --once`."
            )
        async with self.cluster() as cluster:
            yield await find(cluster, self.names, *destinations)
