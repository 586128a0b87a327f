"""Installing the peers in the user's cache folder, starting them, and reading their tables."""

import functools
import json
import os
import shutil
import struct
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Final

from jgo.maven import MavenContext

from benchmarks.broker import Broker
from benchmarks.contenders import Contender
from benchmarks.feed import ROUTES, TABLES, Counts
from stream_app.devkit.node import find_java
from tests.support.brokers import JARS

_CACHE: Final = JARS.cache_dir.absolute() / "benchmark-peers"
_JARS: Final = (
    "org.apache.kafka:kafka-streams:4.3.2",
    "org.apache.kafka:kafka-clients:4.3.2",
    "org.rocksdb:rocksdbjni:10.1.3",
    "com.fasterxml.jackson.core:jackson-annotations:2.21",
    "com.fasterxml.jackson.core:jackson-core:2.21.7",
    "com.fasterxml.jackson.core:jackson-databind:2.21.7",
    "at.yawk.lz4:lz4-java:1.11.4",
    "org.xerial.snappy:snappy-java:1.1.10.11",
    "org.slf4j:slf4j-api:1.7.36",
    "org.slf4j:slf4j-simple:1.7.36",
)
_QUIX_PACKAGES: Final = (
    "quixstreams==3.28.1",
    "confluent-kafka==2.12.2",
    "orjson==3.13.0",
    "rocksdict==0.3.29",
    "pydantic==2.13.5",  # The newest that Quix allows.
    "msgspec==0.23.0",
    "xxhash==4.1.0",
    "ftfy==6.3.1",
)


class KafkaStreams(Contender):
    warm_up_share = 0.5

    def __init__(
        self,
        broker: Broker,
        name: str,
        counting: str = "grouped",
        threads: int = 1,
        *,
        has_ledger: bool = True,
    ) -> None:
        super().__init__(broker, name)
        self._counting = counting
        self.members = threads
        self._has_ledger = has_ledger
        self._class_path = _compile_kafka_streams(broker.scratch / "classes")

    def command(self) -> list[object]:
        options = ["-Xmx1g", "-XX:+UseParallelGC", f"-Djava.io.tmpdir={self.folder}", "-cp", self._class_path]
        arguments = [
            self.broker.address,
            self.name,
            self.folder,
            self._counting,
            self.members,
            self._has_ledger,
        ]
        return [find_java(), *options, "Triage", *arguments]

    def tables(self) -> dict[str, Counts]:
        tables: dict[str, Counts] = {table: Counter() for table in TABLES}
        for table, counts in tables.items():
            for name, value in _last_rows(self.broker, f"{self.name}-{table}-changelog"):
                for route, works in zip(ROUTES, struct.unpack(">3q", value), strict=True):
                    counts[name, route] += works
        return tables


class QuixStreams(Contender):
    def __init__(self, broker: Broker, name: str) -> None:
        super().__init__(broker, name)
        self._python = _install_quix()

    def command(self) -> list[object]:
        return [self._python, "-m", "benchmarks.peers.quix", self.broker.address, self.name, self.folder]

    def tables(self) -> dict[str, Counts]:
        tables: dict[str, Counts] = {table: Counter() for table in TABLES}
        [changelog] = self.broker.topics(f"changelog__{self.name}")
        for key, value in _last_rows(self.broker, changelog):
            table, name = key.removesuffix(b'|"routes"').split(b":", 1)
            for route, works in json.loads(value).items():
                tables[table.decode()][name, route] += works
        return tables


def _last_rows(broker: Broker, changelog: str) -> Iterator[tuple[bytes, bytes]]:
    """The latest value of each key, on each partition."""
    rows = {(row.partition(), row.key()): row.value() for row in broker.read([changelog])}
    return ((key, value) for (_, key), value in rows.items())


@functools.cache
def _compile_kafka_streams(classes: Path) -> str:
    """Compile the Java program, and return its class path."""
    javac = shutil.which("javac", path=Path(find_java()).resolve().parent)
    if not javac:
        sys.exit(
            "Kafka Streams needs a JDK, and this Java has no javac (`apt install default-jdk-headless`)."
        )
    mirror = {"mirror": JARS.repository.rstrip("/")} if JARS.repository else None
    maven = MavenContext(repo_cache=_CACHE / "maven", local_repos=[], remote_repos=mirror, timeout=60)
    jars = [
        maven.project(group, artifact).at_version(version).artifact().resolve()
        for group, artifact, version in (jar.split(":") for jar in _JARS)
    ]
    class_path = os.pathsep.join(map(str, [classes, *jars]))
    source = Path(__file__).with_name("Triage.java")
    subprocess.run([javac, "-encoding", "UTF-8", "-cp", class_path, "-d", classes, source], check=True)
    return class_path


def _install_quix() -> Path:
    """Install Quix Streams in a virtual environment of its own, and return that one's Python."""
    folder = _CACHE / f"quix-{sys.implementation.cache_tag}"
    python = folder / "bin" / "python"
    installed = folder / "installed"
    wanted = " ".join(_QUIX_PACKAGES)
    if not (python.exists() and installed.exists() and installed.read_text() == wanted):
        print(f"Installing Quix Streams in {folder}.", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *_QUIX_PACKAGES], check=True)
        installed.write_text(wanted)
    return python
