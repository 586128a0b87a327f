"""Kafka's jars, which are fetched once into the user's cache and checked against the sums in `jars.lock`."""

import contextlib
import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Final

from stream_app.errors import Failure
from stream_app.kafka.http_client import exposes_secrets

KAFKA_VERSION: Final = "4.3.2"

OnProgress = Callable[[int, int], None]  # Bytes fetched, and bytes to fetch.


@dataclass(frozen=True)
class Jar:
    """One line of `jars.lock`: a jar's Maven coordinates, its size and its checksum."""

    group: str
    artifact: str
    version: str
    size: int
    sha256: str

    @property
    def filename(self) -> str:
        """The jar's name in a Maven repository and in the cache."""
        return f"{self.artifact}-{self.version}.jar"

    def is_intact(self, path: Path) -> bool:
        """Whether the file exists and has this jar's checksum."""
        return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == self.sha256


@dataclass(frozen=True)
class JarSource:
    """Where the jars are cached, and where missing ones are fetched from."""

    cache_dir: Path
    repository: str | None = None  # A Maven repository's URL, in place of Maven Central.


def class_path(source: JarSource, on_progress: OnProgress) -> str:
    """Return Kafka's class path, after fetching the jars that are missing or damaged.

    A jar enters the cache only once it is verified. Raises `Failure` if a download fails.
    """
    folder = source.cache_dir.absolute() / f"kafka-{KAFKA_VERSION}"
    jars = locked_jars()
    if missing := [jar for jar in jars if not jar.is_intact(folder / jar.filename)]:
        folder.mkdir(parents=True, exist_ok=True)
        with _guarding_passwords(source.repository or ""):
            _fetch_all(missing, folder, source.repository, on_progress)
    return os.pathsep.join(str(folder / jar.filename) for jar in jars)


def locked_jars() -> list[Jar]:
    """Read `jars.lock`."""
    lines = resources.files(__package__).joinpath("jars.lock").read_text().splitlines()
    rows = (line.replace(":", " ").split() for line in lines if not line.startswith("#"))
    return [
        Jar(group, artifact, version, int(size), sha256) for group, artifact, version, size, sha256 in rows
    ]


@contextlib.contextmanager
def _guarding_passwords(repository: str) -> Iterator[None]:
    """Within the block, ~/.netrc is not sent, and no proxy or network sees a password in the URL."""
    # jgo has no options for these, but the library that it downloads with reads the environment.
    variables = {"NETRC": os.devnull}
    if re.match("http://[^/]*@", repository, re.IGNORECASE):
        if exposes_secrets(repository):
            raise Failure(
                "--maven-repository has a password, which http:// would send unencrypted. Use https://."
            )
        variables["no_proxy"] = "*"
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)


def _fetch_all(jars: list[Jar], folder: Path, repository: str | None, on_progress: OnProgress) -> None:
    done = 0
    total = sum(jar.size for jar in jars)
    on_progress(done, total)
    pool = ThreadPoolExecutor(4)
    try:
        for fetch in as_completed([pool.submit(_fetch, jar, folder, repository) for jar in jars]):
            done += fetch.result()
            on_progress(done, total)
    finally:
        pool.shutdown(cancel_futures=True)


def _fetch(jar: Jar, folder: Path, repository: str | None) -> int:
    from jgo.maven import MavenContext  # Slow to import, and needed once.

    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        maven = MavenContext(
            repo_cache=Path(scratch),
            local_repos=[],
            remote_repos={"mirror": repository.rstrip("/")} if repository else None,
            timeout=30,
        )
        try:
            path = maven.project(jar.group, jar.artifact).at_version(jar.version).artifact().resolve()
        except Exception as error:
            # jgo's messages hold the URL, and a mirror's URL may hold a password.
            cause = "the repository does not have it" if "not found" in str(error) else type(error).__name__
            raise _failed(jar, cause) from None
        if not jar.is_intact(path):
            raise _failed(jar, "its checksum is wrong")
        path.replace(folder / jar.filename)
    return jar.size


def _failed(jar: Jar, cause: str) -> Failure:
    return Failure(
        f"Could not download {jar.filename} for the embedded Kafka ({cause}). "
        "Check the network and run the command again, name a mirror with --maven-repository URL, "
        "or use your own Kafka with --broker HOST:PORT."
    )
