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

import psutil
import pytest

from stream_app.devkit.broker import is_serving
from stream_app.devkit.jars import KAFKA_VERSION, JarSource, class_path, locked_jars
from stream_app.errors import Failure
from stream_app.kafka import addresses
from tests.support.brokers import JARS
from tests.support.clients import Administrator
from tests.support.commands import PROGRAM, run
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


async def test_commands_share_one_broker_whose_data_outlives_it(tmp_path, background):
    folder = ("--data-dir", tmp_path / "a folder, with é")
    first = run("run", SAMPLES_FILE, "--once", "--web-port", 0, *folder, env={"LC_ALL": "C"})
    port = int(re.search(r"Kafka at 127.0.0.1:(\d+) \(embedded", first.err)[1])
    assert "5 new" in first.out
    assert not await is_serving(port)
    made = [folder[1], *folder[1].iterdir(), folder[1] / "kafka" / "data"]
    assert {path.stat().st_mode & 0o777 for path in made} == {0o700}
    (folder[1] / "state").chmod(0o755)

    port = free_port()
    broker = background("broker", "--port", port, *folder)
    await broker.says("Ctrl-C stops it")
    kafka = kafka_of(broker)
    assert {link.laddr.ip for link in kafka.net_connections() if link.status == "LISTEN"} == {"127.0.0.1"}
    admin = Administrator(f"127.0.0.1:{port}")
    admin.create("plain.topic", 1)
    assert admin.config("plain.topic")["retention.ms"] == "-1"
    assert {admin.config(name)["flush.messages"] for name in ("metacan.verdicts", "__transaction_state")} == {
        "1"
    }
    assert (folder[1] / "state").stat().st_mode & 0o777 == 0o700

    worker = background("run", "--web-port", 0, *folder)
    await worker.says("Working on")
    kafka.kill()
    await until(lambda: not kafka.is_running(), "Kafka's end")
    await until(lambda: is_serving(port), "the keeper to start Kafka again")
    kafka = kafka_of(broker)

    assert await broker.stop(signal.SIGINT) == 0
    stats = await asyncio.to_thread(run, "stats", "--format", "jsonl", *folder)
    assert stats.lines()[0]["works"] == 5
    assert f"Kafka at 127.0.0.1:{port}" in stats.err
    assert "Starting" not in stats.err

    await worker.stop(signal.SIGKILL)
    await until(lambda: not kafka.is_running(), "Kafka to stop with its last user")


async def test_a_folder_and_its_copy_that_start_at_once_each_get_their_own_kafka(tmp_path, background):
    original, copy = tmp_path / "original", tmp_path / "copy"
    run("publish", SAMPLES_FILE, "--partitions", 1, "--data-dir", original)
    shutil.copytree(original, copy)
    workers = [background("run", "--web-port", 0, "--data-dir", folder) for folder in (original, copy)]
    for worker in workers:
        await worker.says("Working on partitions 0.", seconds=120)
        [port] = re.findall(r"Kafka at 127.0.0.1:(\d+) \(embedded", worker.log)
        assert int(port) in {link.laddr.port for link in kafka_of(worker).net_connections() if not link.raddr}
    assert [await worker.stop() for worker in workers] == [0, 0]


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


def test_a_damaged_jar_is_fetched_again(tmp_path, mirror):
    url, served, cached = mirror
    cached.write_bytes(b"half a download")
    progress = []
    assert str(cached) in class_path(JarSource(tmp_path / "cache", url), lambda *both: progress.append(both))
    assert cached.read_bytes() == served.read_bytes()
    assert progress == [(0, served.stat().st_size), (served.stat().st_size,) * 2]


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
    monkeypatch.setattr(addresses, "is_loopback", lambda host: False)
    with pytest.raises(Failure, match="would send unencrypted"):
        class_path(JarSource(tmp_path / "cache", url), lambda *_: None)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("tampered", "its checksum is wrong"), ("absent", "does not have it"), ("down", "ConnectionError")],
)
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
