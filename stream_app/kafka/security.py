"""The TLS and SASL settings of a connection."""

import ssl
from dataclasses import dataclass, fields
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import SecretStr

from stream_app.errors import Failure
from stream_app.kafka.oauth import OAuth, TokenProvider


class SaslMechanism(StrEnum):
    """The SASL mechanisms that can be used."""

    PLAIN = "PLAIN"
    SCRAM_SHA_256 = "SCRAM-SHA-256"
    SCRAM_SHA_512 = "SCRAM-SHA-512"
    OAUTHBEARER = "OAUTHBEARER"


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
    oauth: OAuth | None = None

    def __post_init__(self) -> None:
        sasl = (self.sasl_mechanism, self.sasl_username, self.sasl_password)
        if self.sasl_mechanism is SaslMechanism.OAUTHBEARER:
            if not self.oauth or self.sasl_username or self.sasl_password:
                raise ValueError(
                    "OAUTHBEARER needs --oauth-token-url, --oauth-client-id and --oauth-client-secret, "
                    "in place of --sasl-username and --sasl-password"
                )
        elif self.oauth:
            raise ValueError("the --oauth options need --sasl-mechanism OAUTHBEARER")
        elif any(sasl) and not all(sasl):
            raise ValueError("SASL needs all of --sasl-mechanism, --sasl-username and --sasl-password")
        if self.tls_key and not self.tls_cert:
            raise ValueError("--tls-key needs --tls-cert")
        _ = self.client_options  # Reads the files now, so that a bad one is a usage error.

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the settings alone: a child process builds TLS contexts and fetches tokens of its own."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def __setstate__(self, settings: dict[str, Any]) -> None:
        vars(self).update(settings)
        try:
            self.__post_init__()
        except ValueError as error:
            raise Failure(f"{error}. Each process of the command reads it, so it cannot be a pipe.") from None

    @cached_property
    def client_options(self) -> dict[str, Any]:
        """These settings as aiokafka's keyword arguments."""
        context = self._kafka_context() if self.tls or self.tls_ca or self.tls_cert else None
        protocol = "SSL" if context else "PLAINTEXT"
        if not self.sasl_mechanism:
            return {"security_protocol": protocol, "ssl_context": context}
        return {
            "security_protocol": f"SASL_{protocol}",
            "ssl_context": context,
            "sasl_mechanism": self.sasl_mechanism.value,
            "sasl_plain_username": self.sasl_username,
            "sasl_plain_password": self.sasl_password and self.sasl_password.get_secret_value(),
            "sasl_oauth_token_provider": self.oauth
            and TokenProvider(self.oauth, self._token_server_context()),
        }

    def _context_with_ca(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.tls_ca)
        except OSError as error:
            raise ValueError(f"--tls-ca {self.tls_ca} is not a readable PEM certificate: {error}") from None
        if self.tls_ca:
            # From Python 3.13 this flag refuses a CA without a key-usage extension, which is what the usual
            # `openssl req -x509` makes. Signatures, dates and host names are checked without it too.
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return context

    def _token_server_context(self) -> ssl.SSLContext:
        context = self._context_with_ca()
        context.load_default_certs()  # Brokers with a private CA often take a public provider's tokens.
        return context

    def _kafka_context(self) -> ssl.SSLContext:
        context = self._context_with_ca()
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
