import asyncio
import base64
import functools
import http.server
import re
import shutil
import signal
import socket
import subprocess
import threading
from types import SimpleNamespace

import psutil
import pytest

from stream_app.devkit.broker import is_serving
from stream_app.devkit.jars import KAFKA_VERSION, JarSource, class_path, locked_jars
from stream_app.errors import Failure
from stream_app.kafka import http_client
from tests.support.brokers import JARS
from tests.support.clients import Administrator
from tests.support.commands import PROGRAM, Process, run
from tests.support.ports import free_port
from tests.support.records import SAMPLES_FILE
from tests.support.waiting import until


def kafka_of(command):
    [kafka] = [
        child
        for child in psutil.Process(command.popen.pid).children(recursive=True)
        if "kafka.Kafka" in child.cmdline()
    ]
    return kafka


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    """A data folder in which one `run --once` has ended, and what that printed."""
    folder = tmp_path_factory.mktemp("embedded") / "a folder, with é"
    flags = ("--once", "--web-port", 0, "--partitions", 1, "--data-dir", folder)
    return SimpleNamespace(folder=folder, result=run("run", SAMPLES_FILE, *flags, env={"LC_ALL": "C"}))


def mode_of(path):
    return path.stat().st_mode & 0o777


@pytest.mark.slow
async def test_a_command_starts_kafka_and_stops_it_at_its_end(first_run):
    port = int(re.search(r"Kafka at 127.0.0.1:(\d+) \(embedded", first_run.result.err)[1])
    assert "5 new" in first_run.result.out
    assert not await is_serving(port)


@pytest.mark.slow
def test_a_new_data_folder_is_private(first_run):
    folder = first_run.folder
    assert {mode_of(path) for path in (folder, *folder.iterdir(), folder / "kafka" / "data")} == {0o700}


@pytest.mark.slow
class TestTheBrokerCommand:
    @pytest.fixture(scope="class")
    @classmethod
    def running(cls, first_run, tmp_path_factory):
        folder = shutil.copytree(first_run.folder, tmp_path_factory.mktemp("broker") / "data")
        (folder / "state").chmod(0o755)
        port = free_port()
        command = Process("broker", "--port", port, "--data-dir", folder)
        try:
            asyncio.run(command.says("Ctrl-C stops it"))
            yield SimpleNamespace(command=command, folder=folder, port=port)
        finally:
            command.discard()

    def test_listens_only_on_loopback(self, running):
        links = kafka_of(running.command).net_connections()
        assert {link.laddr.ip for link in links if link.status == "LISTEN"} == {"127.0.0.1"}

    def test_lets_no_message_expire(self, running):
        admin = Administrator(f"127.0.0.1:{running.port}")
        admin.create("plain.topic", 1)
        assert admin.config("plain.topic")["retention.ms"] == "-1"

    @pytest.mark.parametrize("topic", ["metacan.verdicts", "__transaction_state"])
    def test_flushes_every_write(self, running, topic):
        assert Administrator(f"127.0.0.1:{running.port}").config(topic)["flush.messages"] == "1"

    def test_makes_an_opened_folder_private_again(self, running):
        assert mode_of(running.folder / "state") == 0o700

    async def test_restarts_a_kafka_that_crashed(self, running):
        kafka = kafka_of(running.command)
        kafka.kill()
        await until(lambda: not kafka.is_running(), "Kafka's end")
        await until(lambda: is_serving(running.port), "the keeper to start Kafka again")
        assert running.command.is_alive


@pytest.mark.slow
async def test_commands_share_one_kafka_which_stops_with_its_last_user(first_run, tmp_path, background):
    folder = ("--data-dir", shutil.copytree(first_run.folder, tmp_path / "data"))
    port = free_port()
    broker = background("broker", "--port", port, *folder)
    await broker.says("Ctrl-C stops it")
    kafka = kafka_of(broker)
    worker = background("run", "--web-port", 0, *folder)
    await worker.says("Working on")

    assert await broker.stop(signal.SIGINT) == 0
    stats = await asyncio.to_thread(run, "stats", "--format", "jsonl", *folder)
    assert stats.lines()[0]["works"] == 5
    assert f"Kafka at 127.0.0.1:{port}" in stats.err
    assert "Starting" not in stats.err

    await worker.stop(signal.SIGKILL)
    await until(lambda: not kafka.is_running(), "Kafka to stop with its last user")


@pytest.mark.slow
async def test_copies_of_a_folder_that_start_at_once_each_get_their_own_kafka(
    first_run, tmp_path, background
):
    folders = [shutil.copytree(first_run.folder, tmp_path / name) for name in ("one", "other")]
    workers = [background("run", "--web-port", 0, "--data-dir", folder) for folder in folders]
    for worker in workers:
        await worker.says("Working on partitions 0.", seconds=120)
        [port] = re.findall(r"Kafka at 127.0.0.1:(\d+) \(embedded", worker.log)
        assert int(port) in {link.laddr.port for link in kafka_of(worker).net_connections() if not link.raddr}
    assert [await worker.stop() for worker in workers] == [0, 0]


@pytest.mark.slow
async def test_a_full_disk_is_named_and_the_log_of_it_is_kept(tmp_path, background):
    # A small disk that only these commands see.
    disk, private = tmp_path / "disk", ("unshare", "--map-root-user", "--mount", "sh", "-c")
    disk.mkdir()
    mount = f"mount -t tmpfs -o size=24m none {disk}"
    if not shutil.which("unshare") or subprocess.run([*private, mount], check=False).returncode:
        pytest.skip("this system does not let a process mount a disk of its own")
    script = f"""{mount}; cd {disk}; head -c 12000000 /dev/zero > ballast
        "$@" generate 100000 | "$@" publish - --partitions 1 --data-dir . ; echo "first: $?"
        "$@" stats --data-dir . ; echo "second: $?"
        rm ballast; echo "A mark." >> kafka/kafka.log
        echo '{{"id":"W1"}}' | "$@" publish - --data-dir . ; echo "third: $?"
        tail -c 8 kafka/kafka.previous.log"""
    shell = background(program=(*private, script, "sh", *PROGRAM))
    assert await shell.exit_status(180) == 0
    assert re.search(r"(?s)has stopped. The disk is full.*first: 1.*The disk is full.*second: 1", shell.log)
    assert shell.log.endswith("third: 0\nA mark.\n"), shell.log


@pytest.mark.slow
def test_a_busy_port(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        said = run("broker", "--port", port, "--data-dir", tmp_path, status=1).err
    assert said == f"Port {port} is in use. Stop what listens there, or choose another with --port.\n"


@pytest.mark.parametrize(
    ("script", "problem"),
    [
        (None, "there is none"),
        ("echo 'java version \"1.8.0_402\"' >&2", "is Java 8"),
        ("echo 'openjdk version \"11.0.2\" 2019-01-15' >&2", "is Java 11"),
        ("echo 'Unable to locate a Java Runtime.' >&2; exit 1", "does not run"),
    ],
)
def test_a_missing_or_old_java(tmp_path, script, problem):
    if script:
        (tmp_path / "java").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "java").chmod(0o755)
    without = {"PATH": str(tmp_path), "JAVA_HOME": ""}
    [line] = run(
        "broker", "--port", free_port(), "--data-dir", tmp_path, env=without, status=1
    ).err.splitlines()
    assert problem in line
    assert "Install Java 17 or later" in line


@pytest.fixture
def mirror(tmp_path):
    """A Maven repository on loopback, and a cache that lacks one jar of it."""
    class_path(JARS, lambda *_: None)
    cached = tmp_path / "cache" / f"kafka-{KAFKA_VERSION}"
    shutil.copytree(JARS.cache_dir / cached.name, cached)
    jar = locked_jars()[0]
    served = tmp_path.joinpath("maven", *jar.group.split("."), jar.artifact, jar.version, jar.filename)
    served.parent.mkdir(parents=True)
    (cached / jar.filename).rename(served)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "maven")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://me:secret@127.0.0.1:{server.server_port}", served, cached / jar.filename
        server.shutdown()


@pytest.mark.slow
def test_a_damaged_jar_is_fetched_again(tmp_path, mirror):
    url, served, cached = mirror
    cached.write_bytes(b"half a download")
    progress = []
    assert str(cached) in class_path(JarSource(tmp_path / "cache", url), lambda *both: progress.append(both))
    assert cached.read_bytes() == served.read_bytes()
    assert progress == [(0, served.stat().st_size), (served.stat().st_size,) * 2]


@pytest.mark.slow
def test_a_mirror_gets_only_the_login_in_its_url_and_never_across_a_network_in_clear(
    tmp_path, mirror, monkeypatch
):
    url, _, cached = mirror
    logins = set()
    monkeypatch.setattr(
        http.server.SimpleHTTPRequestHandler,
        "log_request",
        lambda handler, *_: logins.add(handler.headers["Authorization"]),
    )
    (tmp_path / "netrc").write_text("default login anonymous password private\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    class_path(JarSource(tmp_path / "cache", url), lambda *_: None)
    assert logins == {f"Basic {base64.b64encode(b'me:secret').decode()}"}
    cached.unlink()
    monkeypatch.setattr(http_client, "is_loopback", lambda host: False)
    with pytest.raises(Failure, match="would send unencrypted"):
        class_path(JarSource(tmp_path / "cache", url), lambda *_: None)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("tampered", "its checksum is wrong"), ("absent", "does not have it"), ("down", "ConnectionError")],
)
@pytest.mark.slow
def test_a_failed_download(tmp_path, mirror, fault, cause):
    url, served, cached = mirror
    if fault == "tampered":
        served.write_bytes(served.read_bytes() + b"!")
    elif fault == "absent":
        served.unlink()
    else:
        url = f"http://me:secret@127.0.0.1:{free_port()}"
    flags = ("--data-dir", tmp_path, "--cache-dir", tmp_path / "cache", "--maven-repository", url)
    said = run("broker", "--port", free_port(), *flags, status=1).err
    assert f"Could not download {cached.name}" in said
    assert cause in said
    assert "secret" not in said
    assert not cached.exists()


@pytest.mark.slow
def test_the_class_archive_is_written_at_the_first_stop_and_a_damaged_one_does_no_harm(first_run, tmp_path):
    data = shutil.copytree(first_run.folder, tmp_path / "data")
    jars = tmp_path / "cache" / f"kafka-{KAFKA_VERSION}"
    jars.mkdir(parents=True)
    for jar in locked_jars():
        (jars / jar.filename).symlink_to(JARS.cache_dir / jars.name / jar.filename)
    stats = functools.partial(run, "stats", "--data-dir", data, env={"METACAN_CACHE_DIR": str(jars.parent)})
    whole = stats().out
    [archive] = jars.glob("classes-*")
    archive.chmod(0o600)
    with archive.open("r+b") as file:
        file.seek(archive.stat().st_size // 2)
        file.write(b"\xff" * 2**20)
    assert stats().out == whole
