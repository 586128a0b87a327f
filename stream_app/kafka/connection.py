"""How to reach a cluster. Every client that the product opens is built from one `Connection`."""

import re
import ssl
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any, Final

from pydantic import SecretStr

ANSWER_SECONDS: Final = 10.0  # How long Kafka may stay silent before it counts as unavailable.

_ADDRESS: Final = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[\w.-]+):([0-9]{1,5})")


class SaslMechanism(StrEnum):
    PLAIN = "PLAIN"
    SCRAM_SHA_256 = "SCRAM-SHA-256"
    SCRAM_SHA_512 = "SCRAM-SHA-512"


@dataclass(frozen=True)
class Security:
    """Raises ValueError for settings that contradict each other or name an unusable file."""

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
    brokers: tuple[str, ...]
    security: Security = field(default_factory=Security)

    def __str__(self) -> str:
        return ",".join(self.brokers)

    @property
    def client_options(self) -> dict[str, Any]:
        return {
            "bootstrap_servers": list(self.brokers),
            "client_id": "metacan-stream",
            "retry_backoff_ms": 50,
            **self.security.client_options,
        }


def parse_brokers(text: str) -> tuple[str, ...]:
    brokers = tuple(part.strip() for part in text.split(","))
    for broker in brokers:
        match = _ADDRESS.fullmatch(broker)
        if not match or not 0 < int(match[2]) < 2**16:
            # The value is not echoed: a URL given here may hold a password.
            raise ValueError("--broker should be HOST:PORT, or several of them separated by commas")
    return brokers
