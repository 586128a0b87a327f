"""The options and arguments that several commands share, and the objects that are built from them."""

import contextlib
import shlex
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Final

import platformdirs
import typer
from pydantic import SecretStr

from stream_app.backup.file import reading
from stream_app.cli.command import Option, OptionGroup, Setting, usage_errors
from stream_app.cli.terminal import LogFormat, LogLevel, Progress, choose_format, say, set_up_logging
from stream_app.devkit.broker import embedded_broker, has_broker
from stream_app.devkit.jars import KAFKA_VERSION, JarSource
from stream_app.engine.folders import protect_data
from stream_app.errors import Failure
from stream_app.files.archives import is_archive
from stream_app.files.text import read_text
from stream_app.kafka.cluster import Cluster, connect
from stream_app.kafka.connection import DEFAULT_COMPRESSION, Compression, Connection, parse_brokers
from stream_app.kafka.oauth import OAuth, parse_extensions
from stream_app.kafka.security import SaslMechanism, Security
from stream_app.policy.file import parse_policy
from stream_app.policy.log import policy_log
from stream_app.policy.model import Policy
from stream_app.policy.restores import HALF_RESTORED
from stream_app.topology import (
    DEAD_LETTER,
    DEFAULT_PARTITIONS,
    DEFAULT_PREFIX,
    VERDICT_DEAD_LETTER,
    Deployment,
    Topology,
    find,
)
from stream_app.triage.filters import sample_name
from stream_app.triage.result import Route
from stream_app.verdicts.verdict import MAX_REVIEWERS

DEFAULT_DATA_DIR: Final = platformdirs.user_data_path("metacan-stream")
DEFAULT_CACHE_DIR: Final = platformdirs.user_cache_path("metacan-stream")

ALL: Final = "all"
_DESTINATIONS: Final = (*Route, DEAD_LETTER)
DEFAULT_POLICY: Final = Path("default")  # The word that stands for the default policy, in place of a file.
POLICY_HELP: Final = f"A TOML file of policy settings, a backup, or the word {DEFAULT_POLICY}."


@dataclass(frozen=True)
class Embedded:
    """Where the embedded Kafka keeps its data and finds its jars."""

    data_dir: Path
    jars: JarSource

    @contextlib.asynccontextmanager
    async def broker(self, port: int | None = None) -> AsyncIterator[str]:
        """Join or start the embedded Kafka, showing the progress, and yield its address."""

        def on_download(done: int, total: int) -> None:
            download.show(done, total, f"{done / 1e6:.0f} of {total / 1e6:.0f} MB")

        def on_start() -> None:
            download.close()
            say("Starting the embedded Kafka…", style="dim")

        with Progress(f"Downloading Apache Kafka {KAFKA_VERSION}, once", at_once=True) as download:
            async with embedded_broker(self.data_dir, self.jars, port, on_download, on_start) as address:
                yield address


@dataclass(frozen=True)
class Target:
    """The Kafka cluster and the deployment that a command's options name."""

    connection: Connection | None  # None for the embedded broker.
    topology: Topology
    embedded: Embedded
    compression: Compression = DEFAULT_COMPRESSION

    @property
    def has_kafka(self) -> bool:
        """Whether there is a Kafka to connect to, without creating an embedded one."""
        return self.connection is not None or has_broker(self.embedded.data_dir)

    def check_has_kafka(self) -> None:
        """Raise `Failure` if connecting would create an embedded Kafka."""
        if not self.has_kafka:
            raise Failure(
                f"Nothing has run in {self.embedded.data_dir} yet. "
                "Check --data-dir or --broker, or start with `metacan-stream run FILE --once`."
            )

    def as_flags(self, *, prefix: bool = True) -> str:
        """Return the flags that point another command at the same deployment, without any credentials."""
        flags = []
        if self.connection:
            flags += ["--broker", str(self.connection)]
        elif self.embedded.data_dir != DEFAULT_DATA_DIR:
            flags += ["--data-dir", str(self.embedded.data_dir)]
        if prefix and self.topology.prefix != DEFAULT_PREFIX:
            flags += ["--prefix", self.topology.prefix]
        return "".join(f" {shlex.quote(flag)}" for flag in flags)

    @contextlib.asynccontextmanager
    async def cluster(self, *, half_restored: bool = False) -> AsyncIterator[Cluster]:
        """Connect to the cluster, after starting the embedded broker if that is the target.

        Raises `Failure` if the deployment is only partly restored, unless `half_restored` allows that.
        """
        async with contextlib.AsyncExitStack() as stack:
            connection = self.connection
            where = ""
            if connection is None:
                address = await stack.enter_async_context(self.embedded.broker())
                connection = Connection((address,), compression=self.compression)
                where = f" (embedded, in {self.embedded.data_dir})"
            cluster = await stack.enter_async_context(connect(connection))
            say(f"Kafka at {connection}{where}, prefix {self.topology.prefix}", style="dim")
            if not half_restored and (await policy_log(cluster, self.topology)).restore.is_unfinished:
                raise Failure(HALF_RESTORED)
            yield cluster

    @contextlib.asynccontextmanager
    async def existing(self, *roles: str) -> AsyncIterator[Deployment]:
        """Connect to a deployment that has these topics, or raise `Failure`. This creates nothing."""
        self.check_has_kafka()
        async with self.cluster() as cluster:
            yield await find(cluster, self.topology, *roles)


def log_options(
    log_level: Annotated[LogLevel, Setting("How much to log.")] = "info",
    log_format: Annotated[
        LogFormat, Setting("With json, each message is one object.", callback=choose_format)
    ] = "text",
) -> None:
    """Set up logging. The format has been chosen already, while the options were parsed."""
    set_up_logging(log_level)


def local_options(
    *,
    data_dir: Annotated[
        Path,
        Setting("Holds the embedded Kafka, workers' state and the catalog.", file_okay=False, metavar="DIR"),
    ] = DEFAULT_DATA_DIR,
    cache_dir: Annotated[
        Path, Setting("Holds the embedded Kafka's jars.", metavar="DIR")
    ] = DEFAULT_CACHE_DIR,
    maven_repository: Annotated[
        str | None, Setting("A mirror to fetch those jars from.", metavar="URL")
    ] = None,
    _: Annotated[None, OptionGroup(log_options)],
) -> Embedded:
    """Find the embedded Kafka's folders, and make the data folder private."""
    protect_data(data_dir.expanduser())
    return Embedded(data_dir.expanduser(), JarSource(cache_dir.expanduser(), maven_repository))


EmbeddedOptions = Annotated[Embedded, OptionGroup(local_options)]


def _oauth(
    oauth_token_url: Annotated[
        str | None, Setting("Where OAUTHBEARER gets its tokens.", metavar="URL")
    ] = None,
    oauth_client_id: Annotated[str | None, Setting("The client id for that endpoint.")] = None,
    oauth_client_secret: Annotated[str | None, Setting("Its secret. Prefer the variable.")] = None,
    oauth_scope: Annotated[str | None, Setting("The scope to ask for.")] = None,
    oauth_extensions: Annotated[
        str | None, Setting("Sent to Kafka with the token.", metavar="NAME=VALUE[,…]")
    ] = None,
) -> OAuth | None:
    if oauth_token_url and oauth_client_id and oauth_client_secret:
        extensions = parse_extensions(oauth_extensions or "")
        return OAuth(
            oauth_token_url, oauth_client_id, SecretStr(oauth_client_secret), oauth_scope, extensions
        )
    if oauth_token_url or oauth_client_id or oauth_client_secret or oauth_scope or oauth_extensions:
        raise ValueError(
            "OAUTHBEARER needs all of --oauth-token-url, --oauth-client-id and --oauth-client-secret"
        )
    return None


def security_options(
    *,
    tls: Annotated[bool, Setting("Use TLS. Implied by --tls-ca and --tls-cert.")] = False,
    tls_ca: Annotated[Path | None, Setting("Trust this CA (PEM).")] = None,
    tls_cert: Annotated[Path | None, Setting("The client's certificate (PEM).")] = None,
    tls_key: Annotated[Path | None, Setting("Its private key (PEM).")] = None,
    tls_key_password: Annotated[str | None, Setting("That key's password. Prefer the variable.")] = None,
    sasl_mechanism: Annotated[
        SaslMechanism | None, Setting(f"{', '.join(SaslMechanism)}.", metavar="NAME")
    ] = None,
    sasl_username: Annotated[str | None, Setting("The SASL user.")] = None,
    sasl_password: Annotated[str | None, Setting("Its password. Prefer the variable.")] = None,
    oauth: Annotated[OAuth | None, OptionGroup(_oauth)],
) -> Security:
    """Build the TLS and SASL settings. Raises ValueError if they do not go together."""
    key_password, password = (SecretStr(text) if text else None for text in (tls_key_password, sasl_password))
    return Security(
        tls, tls_ca, tls_cert, tls_key, key_password, sasl_mechanism, sasl_username, password, oauth
    )


def connection_options(
    *,
    broker: Annotated[
        str | None, Setting("Your Kafka. Without it, the embedded one.", metavar="HOST:PORT[,…]")
    ] = None,
    prefix: Annotated[
        str, Setting("Names the deployment: its group and its topics.", metavar="NAME")
    ] = DEFAULT_PREFIX,
    compression: Annotated[
        Compression, Setting("The codec of the messages that are written.")
    ] = DEFAULT_COMPRESSION,
    embedded: EmbeddedOptions,
    security: Annotated[Security, OptionGroup(security_options)],
) -> Target:
    """Build the target of a command. Raises ValueError for a bad address or prefix."""
    if broker is None and security != Security():
        raise ValueError("the embedded Kafka has no TLS or SASL, so those options need --broker")
    connection = None if broker is None else Connection(parse_brokers(broker), security, compression)
    return Target(connection, Topology(prefix), embedded, compression)


TargetOptions = Annotated[Target, OptionGroup(connection_options)]


@dataclass(frozen=True)
class NewTopics:
    """The options for topics that a command has to create."""

    partitions: Annotated[
        int, Setting("For new topics. An existing input's count wins.", min=1, max=1024)
    ] = DEFAULT_PARTITIONS
    replication: Annotated[
        int | None, Setting("For new topics. By default the broker count, up to 3.", min=1)
    ] = None


NewTopicOptions = Annotated[NewTopics, OptionGroup(NewTopics)]


def _route_argument(*choices: str) -> Any:
    """Declare a ROUTE argument. It may have dashes, as the topics' names do."""

    def parse(text: str) -> str:
        name = text.lower().replace("-", "_")
        if name not in choices:
            raise typer.BadParameter(f"should be one of {', '.join(choices)}")
        return name

    return typer.Argument(help=f"{', '.join(choices)}.", metavar="ROUTE", callback=parse)


Destination = Annotated[str, _route_argument(*_DESTINATIONS)]
DestinationOrAll = Annotated[str, _route_argument(*_DESTINATIONS, ALL)]
OfVerdicts = Annotated[bool, Option("The dead letters of the verdicts, and not of the records.")]


def role_of(destination: str, *, verdicts: bool) -> str:
    """Return the role of the topic that a ROUTE argument and `--verdicts` name together."""
    if verdicts and destination != DEAD_LETTER:
        raise typer.BadParameter(
            "--verdicts goes only with dead_letter. Try `metacan-stream verdicts export`"
        )
    return VERDICT_DEAD_LETTER if verdicts else destination


@usage_errors()
def at_least_one_question(texts: list[str]) -> list[str]:
    """Check the values of `--ask`. Raises ValueError."""
    if not "".join(texts).replace(",", "").strip():
        raise ValueError("should name at least one question")
    return texts


# A sample and a queue have these in common.
ALL_QUESTIONS: Final = ["all"]
_task_name: Final = usage_errors()(sample_name)

TaskName = Annotated[
    str,
    typer.Argument(
        help="Reviewers see it, so it should give no label away.", metavar="NAME", callback=_task_name
    ),
]
Ask = Annotated[
    list[str], Option("The questions for people.", metavar="QUESTION,…", callback=at_least_one_question)
]
ReviewerCount = Annotated[int, Option("How many answer about each work.", min=1, max=MAX_REVIEWERS)]


def load_policy(path: Path) -> Policy:
    """Return the policy that an argument names: a file, a backup, or the word `default`. Raises `Failure`."""
    if path == DEFAULT_POLICY and not path.is_file():
        return Policy()
    if path.is_file() and is_archive(str(path)):
        with reading(path) as backup:
            if backup.manifest.policy is None:
                raise Failure(f"The backup {path} holds no policy. Give an earlier one, or a policy file.")
            return backup.policy()
    return parse_policy(read_text(path), str(path))
