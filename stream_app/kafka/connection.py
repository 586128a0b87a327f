"""How to reach a cluster, and how to say why that failed. Every client is built from a `Connection`."""

import re
import ssl
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any, Final

from aiokafka import errors
from pydantic import SecretStr

from stream_app.errors import Denied, Unavailable

ANSWER_SECONDS: Final = 10.0  # How long Kafka may stay silent before it counts as unavailable.

_ADDRESS: Final = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[\w.-]+):(?P<port>[0-9]{1,5})")
_DENIALS: Final = {
    errors.TopicAuthorizationFailedError: "a topic",
    errors.GroupAuthorizationFailedError: "the consumer group",
    errors.TransactionalIdAuthorizationFailed: "a transactional id",
    errors.ClusterAuthorizationFailedError: "the cluster",
}


class SaslMechanism(StrEnum):
    """The SASL mechanisms that can be used."""

    PLAIN = "PLAIN"
    SCRAM_SHA_256 = "SCRAM-SHA-256"
    SCRAM_SHA_512 = "SCRAM-SHA-512"


@dataclass(frozen=True)
class Security:
    """The TLS and SASL settings. Raises ValueError if they contradict each other or name an unusable file."""

    tls: bool = False
    tls_ca: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_key_password: SecretStr | None = None
    sasl_mechanism: SaslMechanism | None = None
    sasl_username: str | None = None
    sasl_password: SecretStr | None = None

    def __post_init__(self) -> None:
        sasl = (self.sasl_mechanism, self.sasl_username, self.sasl_password)
        if any(sasl) and not all(sasl):
            raise ValueError("SASL needs all of --sasl-mechanism, --sasl-username and --sasl-password")
        if self.tls_key and not self.tls_cert:
            raise ValueError("--tls-key needs --tls-cert")
        _ = self.client_options

    @cached_property
    def client_options(self) -> dict[str, Any]:
        """These settings as aiokafka's keyword arguments."""
        context = self._tls_context() if self.tls or self.tls_ca or self.tls_cert else None
        protocol = "SSL" if context else "PLAINTEXT"
        if not (self.sasl_mechanism and self.sasl_password):
            return {"security_protocol": protocol, "ssl_context": context}
        return {
            "security_protocol": f"SASL_{protocol}",
            "ssl_context": context,
            "sasl_mechanism": self.sasl_mechanism.value,
            "sasl_plain_username": self.sasl_username,
            "sasl_plain_password": self.sasl_password.get_secret_value(),
        }

    def _tls_context(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.tls_ca)
        except OSError as error:
            raise ValueError(f"--tls-ca {self.tls_ca} is not a readable PEM certificate: {error}") from None
        if self.tls_cert:
            # With no password at all, OpenSSL would stop to ask for one on the terminal.
            password = self.tls_key_password.get_secret_value() if self.tls_key_password else ""
            try:
                context.load_cert_chain(self.tls_cert, self.tls_key, password)
            except OSError as error:
                raise ValueError(
                    f"cannot load --tls-cert {self.tls_cert} with its key: {error}. "
                    "Both must be PEM, and an encrypted key needs --tls-key-password"
                ) from None
        return context


@dataclass(frozen=True)
class Connection:
    """The bootstrap addresses of a cluster, and the security settings for it."""

    brokers: tuple[str, ...]
    security: Security = field(default_factory=Security)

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
        if denial := _denial(cause, connection):
            return Denied(denial)
    return Unavailable(_trouble(error, connection))


def _denial(error: BaseException, connection: Connection) -> str | None:
    kafka = f"Kafka at {connection}"
    if isinstance(error, errors.SaslAuthenticationFailed):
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


def _trouble(error: BaseException, connection: Connection) -> str:
    kafka = f"Kafka at {connection}"
    for cause in _causes(error):
        if isinstance(cause, errors.ProducerFenced | errors.InvalidProducerEpoch):
            return "Another worker took over a partition, or a transaction timed out."
        if isinstance(cause, errors.InvalidProducerIdMapping):
            return "Kafka forgot a producer that was idle for long."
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
