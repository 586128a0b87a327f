"""How to reach a cluster, and how to say why that failed. Every client is built from a `Connection`."""

import re
import ssl
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Final

from aiokafka import errors

from stream_app.errors import Denied, Unavailable
from stream_app.kafka.security import Security

ANSWER_SECONDS: Final = 10.0  # How long Kafka may stay silent before it counts as unavailable.

_ADDRESS: Final = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[\w.-]+):(?P<port>[0-9]{1,5})")
_DENIALS: Final = {
    errors.TopicAuthorizationFailedError: "a topic",
    errors.GroupAuthorizationFailedError: "the consumer group",
    errors.TransactionalIdAuthorizationFailed: "a transactional id",
    errors.ClusterAuthorizationFailedError: "the cluster",
}


class Compression(StrEnum):
    """The codecs that messages can be written with. All of them are read."""

    NONE = "none"
    GZIP = "gzip"
    SNAPPY = "snappy"
    LZ4 = "lz4"
    ZSTD = "zstd"


# The cheapest codec that every client reads. aiokafka's lz4 costs seven times as much.
DEFAULT_COMPRESSION: Final = Compression.SNAPPY


@dataclass(frozen=True)
class Connection:
    """The bootstrap addresses of a cluster, the security settings for it, and the codec to write with."""

    brokers: tuple[str, ...]
    security: Security = field(default_factory=Security)
    compression: Compression = DEFAULT_COMPRESSION

    def __str__(self) -> str:
        return ",".join(self.brokers)

    @property
    def client_options(self) -> dict[str, Any]:
        """The keyword arguments that every aiokafka client gets."""
        return {
            "bootstrap_servers": list(self.brokers),
            "client_id": "metacan-stream",
            "retry_backoff_ms": 50,
            **self.security.client_options,
        }


def parse_brokers(text: str) -> tuple[str, ...]:
    """Split the value of `--broker` into addresses. Raises ValueError if one is not HOST:PORT."""
    brokers = tuple(part.strip() for part in text.split(","))
    for broker in brokers:
        match = _ADDRESS.fullmatch(broker)
        if not match or not 0 < int(match["port"]) < 2**16:
            # The value is not echoed: a URL given here may hold a password.
            raise ValueError("--broker should be HOST:PORT, or several of them separated by commas")
    return brokers


def explain_error(error: BaseException, connection: Connection) -> Unavailable:
    """Turn an error of aiokafka's into one whose message names the cause and says what to check."""
    for cause in _causes(error):
        if isinstance(cause, Unavailable):
            return cause
        if denial := _denial_message(cause, connection):
            return Denied(denial)
    return Unavailable(_outage_message(error, connection))


def reason_given(refusal: errors.KafkaError) -> str:
    """The broker's own words for a refusal, or else the error's name, without a full stop."""
    return str(refusal.args[0] or type(refusal).__name__).rstrip(".")


def _denial_message(error: BaseException, connection: Connection) -> str | None:
    kafka = f"Kafka at {connection}"
    if isinstance(error, errors.SaslAuthenticationFailed):
        if connection.security.oauth:
            return (
                f"{kafka} refused the token. Check --oauth-token-url, --oauth-scope and --oauth-extensions."
            )
        return f"{kafka} refused the user name or the password. Check --sasl-username and --sasl-password."
    if isinstance(error, errors.UnsupportedSaslMechanismError | errors.IllegalSaslStateError):
        return f"{kafka} does not offer SASL {connection.security.sasl_mechanism}. Check --sasl-mechanism."
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"{kafka} has a certificate that is not trusted ({error.verify_message}). Check --tls-ca."
    for kind, resource in _DENIALS.items():
        if isinstance(error, kind):
            named = error.args[0] if error.args else ""
            name = f" ({', '.join(sorted(named)) if isinstance(named, set) else named})" if named else ""
            return f"{kafka} denied access to {resource}{name}. docs/clusters.md lists the ACLs to grant."
    return None


def _outage_message(error: BaseException, connection: Connection) -> str:
    kafka = f"Kafka at {connection}"
    for cause in _causes(error):
        if isinstance(cause, errors.ProducerFenced | errors.InvalidProducerEpoch):
            return "Another worker took over a partition, or a transaction timed out."
        if isinstance(cause, errors.InvalidProducerIdMapping):
            return "Kafka forgot a producer that was idle for long."
        if isinstance(cause, errors.UnsupportedForMessageFormatError):
            return f"{kafka} refused messages compressed with {connection.compression}. Change --compression."
        if isinstance(cause, errors.BrokerResponseError) and not cause.retriable:
            return f"{kafka} refused a request: {cause}"
    if isinstance(error, TimeoutError | errors.KafkaTimeoutError):
        return f"{kafka} did not answer in time."
    if isinstance(error, errors.NodeNotReadyError):
        return f"{kafka} is not available: no broker accepts a connection."
    return f"{kafka} is not available: {str(error) or type(error).__name__}"


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__
