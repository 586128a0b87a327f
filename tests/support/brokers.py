"""Real Kafka nodes that a test can stop, kill and start again."""

import functools
import os
import secrets
import shutil
import signal
from pathlib import Path

from stream_app.cli.options import DEFAULT_CACHE_DIR
from stream_app.devkit.broker import is_serving
from stream_app.devkit.class_archive import ClassArchive
from stream_app.devkit.jars import JarSource, class_path
from stream_app.devkit.node import HOST, Node, find_java, single_node_config
from tests.support.ports import free_port
from tests.support.waiting import until

JARS = JarSource(
    Path(os.environ.get("METACAN_CACHE_DIR", DEFAULT_CACHE_DIR)), os.environ.get("METACAN_MAVEN_REPOSITORY")
)

_FORMATTED = "TESTS_FORMATTED_KAFKA"  # The variable that names the data of a node that Kafka has formatted.

_FOR_TESTS = {
    "auto.create.topics.enable": "true",  # So that a client which creates topics by accident is caught.
    "log.cleaner.backoff.ms": 200,
    "log.cleaner.dedupe.buffer.size": 4 << 20,  # Each cleaning wipes it, and by default it has 128 MB.
    "log.flush.interval.messages": 2**63 - 1,  # Kafka's default, as on a user's cluster.
    "log.index.size.max.bytes": 65536,  # The tests make thousands of partitions.
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
}


@functools.cache
def java_and_jars():
    """The `java` command and Kafka's class path. Finding them starts a JVM and reads every jar."""
    return find_java(), class_path(JARS, lambda *_: None)


class Broker:
    """One Kafka node with its data in `folder`. `plugins` is a folder of classes to add to Kafka's."""

    def __init__(self, folder, config=None, *, port=None, cluster_id="", format_options=(), plugins=None):
        folder.mkdir(parents=True, exist_ok=True)
        java, jars = java_and_jars()
        self.node = Node(folder, java, f"{jars}{os.pathsep}{plugins}" if plugins else jars)
        self._config = config or {}
        self._cluster_id = cluster_id
        self._format_options = format_options
        self._process = None
        self.move_to(port or free_port())

    def move_to(self, port):
        """Have the node listen on this port from its next start."""
        self.port = port
        self.address = f"{HOST}:{port}"
        config = single_node_config(port, free_port()) | _FOR_TESTS | self._config
        data = self.node.folder / "data"
        if _FORMATTED in os.environ and not self._format_options and not data.exists():
            _format_by_copying(data, config["node.id"], self._cluster_id or _new_id())
        self.node.prepare(config, self._cluster_id, self._format_options)

    def launch(self, *jvm_options):
        """Start the node, and do not wait for it."""
        archive = ClassArchive(*java_and_jars())
        self._process = self.node.start(
            *jvm_options or (archive.jvm_options() if archive.path.exists() else ())
        )

    async def serving(self):
        """Wait until the node serves. Fails with its log if it ends first."""
        await until(lambda: self._process.poll() is not None or is_serving(self.port), "Kafka", 180)
        assert self._process.poll() is None, self.node.log_file.read_text()

    async def start(self):
        self.launch()
        await self.serving()

    def kill(self, number=signal.SIGKILL):
        self._process.send_signal(number)
        return self._process.wait()

    @property
    def is_alive(self):
        return self._process is not None and self._process.poll() is None


def _new_id():
    return secrets.token_urlsafe(16)


def _format_by_copying(data, node_id, cluster_id):
    """Write the two files that Kafka's tool would, which spares the start of a JVM."""
    data.mkdir()
    shutil.copy(Path(os.environ[_FORMATTED], "bootstrap.checkpoint"), data)
    identity = {"version": 1, "cluster.id": cluster_id, "node.id": node_id, "directory.id": _new_id()}
    (data / "meta.properties").write_text("".join(f"{name}={value}\n" for name, value in identity.items()))


async def speed_up_later_brokers(folder):
    """Run one broker, so that later ones copy its new storage, and map Kafka's classes from a file."""
    broker = Broker(folder)
    archive = ClassArchive(*java_and_jars())
    broker.launch(*archive.jvm_options())
    await broker.serving()
    archive.keep_if_whole(broker.kill(signal.SIGTERM))
    os.environ[_FORMATTED] = str(folder / "data")
