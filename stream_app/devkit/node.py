"""One Kafka node in a folder: its configuration, its storage, its process, and the Java that runs it."""

import ctypes
import errno
import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from stream_app.engine.folders import sync_folder
from stream_app.errors import Failure

HOST: Final = "127.0.0.1"

_CONFIG_FILE: Final = "server.properties"
_PR_SET_PDEATHSIG: Final = 1
_JVM_OPTIONS: Final = (
    "-Xms256m",
    "-Xmx768m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",  # The optimising compiler would compete with the worker for a core.
    "-XX:-UsePerfData",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=yyyy-MM-dd'T'HH:mm:ss",
)

_MINIMUM_JAVA: Final = 17
_JAVA_ADVICE: Final = (
    f"Install Java {_MINIMUM_JAVA} or later (`apt install default-jre-headless`, `brew install openjdk`) "
    "and put it on PATH or in JAVA_HOME, or use your own Kafka with --broker HOST:PORT."
)


@dataclass(frozen=True)
class Node:
    """A Kafka node that keeps its configuration, its data and its log in `folder`."""

    folder: Path
    java: str
    class_path: str

    @property
    def log_file(self) -> Path:
        """The file that receives Kafka's output."""
        return self.folder / "kafka.log"

    def prepare(
        self, config: Mapping[str, object], cluster_id: str = "", format_options: Sequence[str] = ()
    ) -> None:
        """Write the configuration, and format the storage if it is new."""
        # Relative, because a properties file cannot hold every path: `log.dirs` splits on commas.
        lines = [f"{name}={value}\n" for name, value in {**config, "log.dirs": "data"}.items()]
        (self.folder / _CONFIG_FILE).write_text("".join(lines))
        if (self.folder / "data" / "meta.properties").exists():
            return
        cluster_id = cluster_id or secrets.token_urlsafe(16)  # Kafka's ids are 16 bytes in this encoding.
        arguments = ["format", "-c", _CONFIG_FILE, f"--cluster-id={cluster_id}"]
        tool = self._run("kafka.tools.StorageTool", *arguments, *format_options)
        if tool.wait():
            raise Failure(f"Kafka could not format its storage. See {self.log_file}.")
        sync_folder(self.folder)  # Kafka syncs only what is inside `data`.

    def start(self, *jvm_options: str) -> subprocess.Popen[bytes]:
        """Start Kafka without waiting for it to serve. Call `prepare` first."""
        return self._run(*jvm_options, "kafka.Kafka", _CONFIG_FILE)

    def _run(self, *arguments: str) -> subprocess.Popen[bytes]:
        with self.log_file.open("ab") as log:
            return subprocess.Popen(
                [self.java, *_JVM_OPTIONS, "-cp", self.class_path, *arguments],
                cwd=self.folder,
                env=os.environ | {"LC_ALL": "C.UTF-8"},  # Under "C", Java fails in a folder named "é".
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                preexec_fn=_stop_with_parent,
            )


def single_node_config(port: int, controller_port: int) -> dict[str, object]:
    """Return the settings of a node that is its cluster's only broker and only controller."""
    return {
        "process.roles": "broker,controller",
        "node.id": 1,
        "controller.quorum.voters": f"1@{HOST}:{controller_port}",
        "controller.listener.names": "CONTROLLER",
        "listeners": f"PLAINTEXT://{HOST}:{port},CONTROLLER://{HOST}:{controller_port}",
        "advertised.listeners": f"PLAINTEXT://{HOST}:{port}",
        "offsets.topic.replication.factor": 1,
        "offsets.topic.num.partitions": 1,
        "transaction.state.log.replication.factor": 1,
        "transaction.state.log.min.isr": 1,
        "transaction.state.log.num.partitions": 1,
        "group.initial.rebalance.delay.ms": 0,
        # A topic made on first use would have one partition and the wrong clean-up policy.
        "auto.create.topics.enable": "false",
        # By default Kafka drops records, and an idle group's offsets, after 7 days.
        "log.retention.ms": -1,
        "offsets.retention.minutes": 100 * 365 * 24 * 60,
        # No other node has a copy, so a write is on disk before it is acknowledged. This holds for every
        # topic: if a power cut took only some parts of a transaction, the checkpoints would hide the loss.
        "log.flush.interval.messages": 1,
        # After a crash the node must wait for its old session to expire before it can serve again.
        "broker.session.timeout.ms": 5000,
        "broker.heartbeat.interval.ms": 200,  # Starting and stopping each wait for one.
        "log.cleaner.dedupe.buffer.size": 32 * 2**20,  # A quarter of the default, since each start wipes it.
    }


def find_java() -> str:
    """Return the `java` in JAVA_HOME or else on PATH. Raises `Failure` if neither is new enough."""
    home = os.environ.get("JAVA_HOME")
    candidates = [shutil.which(Path(home, "bin", "java")) if home else None, shutil.which("java")]
    problem = "there is none"
    for java in filter(None, candidates):
        version = _major_version(java)
        if version and version >= _MINIMUM_JAVA:
            return java
        problem = f"{java} is Java {version}" if version else f"{java} does not run"
    raise Failure(f"The embedded Kafka needs Java, and {problem}. {_JAVA_ADVICE}")


def free_port(preferred: int = 0) -> int:
    """Return `preferred` if nothing listens there, and otherwise any free port."""
    try:
        probe = socket.create_server((HOST, preferred))
    except OSError:
        probe = socket.create_server((HOST, 0))
    with probe:
        _, port = probe.getsockname()
    return int(port)


def claim_port(preferred: int) -> tuple[int, socket.socket]:
    """Claim `preferred`, or any free port, for as long as the returned socket is open in some process.

    Kafka needs seconds to start listening, and meanwhile the copy of a data folder would choose the same
    port. The socket carries nothing. It is a machine-wide lock, named after the port.
    """
    on_linux = sys.platform == "linux"
    claim = socket.socket(socket.AF_UNIX if on_linux else socket.AF_INET, socket.SOCK_DGRAM)
    while True:
        port = free_port(preferred)
        try:
            claim.bind(f"\0metacan-kafka-{port}" if on_linux else (HOST, port))
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            preferred = 0
        else:
            return port, claim


def _stop_with_parent() -> None:
    """Have Linux kill this process when its parent dies, so that no Kafka is left holding the folder."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _major_version(java: str) -> int | None:
    try:
        answer = subprocess.run(
            [java, "-version"], capture_output=True, text=True, errors="replace", timeout=30
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    match = re.search(r'version "(?:1\.)?([0-9]+)', answer.stderr + answer.stdout)  # Java 8 is "1.8".
    return int(match[1]) if match else None
