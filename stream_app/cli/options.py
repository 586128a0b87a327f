"""The options that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import SecretStr

from stream_app.cli.command import Options, option
from stream_app.cli.logs import LogFormat, LogLevel, choose_format, set_up_logging
from stream_app.cli.target import DEFAULT_CACHE_DIR, DEFAULT_DATA_DIR, Embedded, Target
from stream_app.kafka.connection import Connection, SaslMechanism, Security, parse_brokers
from stream_app.kafka.deployment import DEFAULT_PARTITIONS, DEFAULT_PREFIX, Names
from stream_app.kafka.embedded.jars import JarSource


def _embedded(
    data_dir: Annotated[
        Path,
        option("data-dir", "Holds the embedded Kafka and workers' state.", file_okay=False, metavar="DIR"),
    ] = DEFAULT_DATA_DIR,
    cache_dir: Annotated[
        Path, option("cache-dir", "Holds the embedded Kafka's jars.", metavar="DIR")
    ] = DEFAULT_CACHE_DIR,
    maven_repository: Annotated[
        str | None, option("maven-repository", "A mirror to fetch those jars from.", metavar="URL")
    ] = None,
    log_level: Annotated[
        LogLevel, option("log-level", "How much to log.", case_sensitive=False)
    ] = LogLevel.INFO,
    log_format: Annotated[
        LogFormat,
        option(
            "log-format",
            "With json, each message is one object.",
            case_sensitive=False,
            callback=choose_format,
        ),
    ] = LogFormat.TEXT,
) -> Embedded:
    set_up_logging(log_level)
    return Embedded(data_dir.expanduser(), JarSource(cache_dir.expanduser(), maven_repository))


EmbeddedOptions = Annotated[Embedded, Options(_embedded)]


def _security(
    tls: Annotated[bool, option("tls", "Use TLS. Implied by --tls-ca and --tls-cert.")] = False,
    tls_ca: Annotated[Path | None, option("tls-ca", "Trust this CA (PEM).", metavar="FILE")] = None,
    tls_cert: Annotated[Path | None, option("tls-cert", "Our certificate (PEM).", metavar="FILE")] = None,
    tls_key: Annotated[Path | None, option("tls-key", "Its private key (PEM).", metavar="FILE")] = None,
    tls_key_password: Annotated[
        str | None, option("tls-key-password", "Prefer METACAN_TLS_KEY_PASSWORD.", metavar="TEXT")
    ] = None,
    sasl_mechanism: Annotated[
        SaslMechanism | None,
        option("sasl-mechanism", f"{', '.join(SaslMechanism)}.", case_sensitive=False, metavar="NAME"),
    ] = None,
    sasl_username: Annotated[str | None, option("sasl-username", "The SASL user.", metavar="TEXT")] = None,
    sasl_password: Annotated[
        str | None, option("sasl-password", "Prefer METACAN_SASL_PASSWORD.", metavar="TEXT")
    ] = None,
) -> Security:
    key_password, password = (SecretStr(text) if text else None for text in (tls_key_password, sasl_password))
    return Security(tls, tls_ca, tls_cert, tls_key, key_password, sasl_mechanism, sasl_username, password)


def _target(
    *,
    broker: Annotated[
        str | None, option("broker", "Your Kafka. Without it, the embedded one.", metavar="HOST:PORT[,…]")
    ] = None,
    prefix: Annotated[
        str, option("prefix", "Names the deployment: its group and its topics.", metavar="NAME")
    ] = DEFAULT_PREFIX,
    embedded: EmbeddedOptions,
    security: Annotated[Security, Options(_security)],
) -> Target:
    if broker is None and security != Security():
        raise ValueError("the embedded Kafka has no TLS or SASL, so those options need --broker")
    return Target(
        None if broker is None else Connection(parse_brokers(broker), security), Names(prefix), embedded
    )


TargetOptions = Annotated[Target, Options(_target)]


@dataclass(frozen=True)
class NewTopics:
    partitions: int
    replication: int | None


def _new_topics(
    partitions: Annotated[
        int,
        option("partitions", "For new topics. An existing input's count wins.", min=1, max=1024, metavar="N"),
    ] = DEFAULT_PARTITIONS,
    replication: Annotated[
        int | None,
        option("replication", "For new topics. By default the broker count, up to 3.", min=1, metavar="N"),
    ] = None,
) -> NewTopics:
    return NewTopics(partitions, replication)


NewTopicOptions = Annotated[NewTopics, Options(_new_topics)]
