"""Real Kafka nodes that a test can stop, kill and start again."""

import os
import signal
from pathlib import Path

from stream_app.cli.options import DEFAULT_CACHE_DIR
from stream_app.devkit.broker import is_serving
from stream_app.devkit.jars import JarSource, class_path
from stream_app.devkit.node import HOST, Node, find_java, single_node_config
from tests.support.ports import free_port
from tests.support.waiting import until

JARS = JarSource(
    Path(os.environ.get("METACAN_CACHE_DIR", DEFAULT_CACHE_DIR)), os.environ.get("METACAN_MAVEN_REPOSITORY")
)

_FOR_TESTS = {
    "auto.create.topics.enable": "true",  # So that a client which creates topics by accident is caught.
    "log.cleaner.backoff.ms": 200,
    "log.cleaner.dedupe.buffer.size": 4 << 20,  # Each cleaning wipes it, and by default it has 128 MB.
    "log.flush.interval.messages": 2**63 - 1,  # Kafka's default, as on a user's cluster.
    "log.index.size.max.bytes": 65536,  # The tests make thousands of partitions.
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
}


class Broker:
    def __init__(self, folder, config=None, *, port=None, cluster_id="", format_options=(), plugins=None):
        folder.mkdir(parents=True, exist_ok=True)
        classes = [class_path(JARS, lambda *_: None), *([str(plugins)] if plugins else [])]
        self.node = Node(folder, find_java(), os.pathsep.join(classes))
        self._config, self._format, self._process = config or {}, (cluster_id, format_options), None
        self.move_to(port or free_port())

    def move_to(self, port):
        """From its next start."""
        self.port, self.address = port, f"{HOST}:{port}"
        self.node.prepare(single_node_config(port, free_port()) | _FOR_TESTS | self._config, *self._format)

    def launch(self):
        self._process = self.node.start()

    async def serving(self):
        await until(lambda: self._process.poll() is not None or is_serving(self.port), "Kafka", 180)
        assert self._process.poll() is None, self.node.log_file.read_text()

    async def start(self):
        self.launch()
        await self.serving()

    def kill(self, number=signal.SIGKILL):
        self._process.send_signal(number)
        self._process.wait()

    @property
    def is_alive(self):
        return self._process is not None and self._process.poll() is None


async def archive_classes(folder):
    """Have each Java that is started from now on map Kafka's classes from a file, which halves its start."""
    archive, broker = folder / "classes.jsa", Broker(folder)
    options = os.environ.get("JAVA_TOOL_OPTIONS", "")
    os.environ["JAVA_TOOL_OPTIONS"] = f"{options} '-XX:ArchiveClassesAtExit={archive}'"
    await broker.start()
    broker.kill(signal.SIGTERM)
    os.environ["JAVA_TOOL_OPTIONS"] = f"{options} '-XX:SharedArchiveFile={archive}'"
