"""Tokens for SASL OAUTHBEARER, from an OAuth 2.0 server's client-credentials grant (RFC 6749, 4.4)."""

import asyncio
import contextlib
import logging
import math
import re
import ssl
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Final
from urllib.parse import quote_plus, urlsplit

import msgspec
from aiokafka.abc import AbstractTokenProvider
from aiokafka.errors import KafkaConnectionError
from pydantic import SecretStr

from stream_app.errors import Denied, Unavailable
from stream_app.kafka import http_client
from stream_app.kafka.http_client import HttpReply, NoReply, UntrustedServer

log = logging.getLogger(__name__)

_ANSWER_SECONDS: Final = 5.0  # Less than Kafka gets, so that a silent token server is not blamed on Kafka.
_MIN_RENEWAL_SECONDS: Final = 1.0  # Every client retries many times a second, and token servers have quotas.
_MAX_REPLY_BYTES: Final = 2**20
_EXTENSION: Final = re.compile(r"(?!auth=)([A-Za-z]+)=([ -~]+)")  # RFC 7628, 3.1.


class NoToken(Unavailable):
    """The token server did not answer, or not with a token."""


@dataclass(frozen=True)
class OAuth:
    """Where and how to ask for tokens. Raises ValueError for a URL that cannot be used."""

    token_url: str
    client_id: str
    client_secret: SecretStr
    scope: str | None = None
    extensions: Mapping[str, str] = field(default_factory=dict)
    """The SASL extensions, which Kafka gets with each token."""

    def __post_init__(self) -> None:
        # The value is not echoed: it may hold a password.
        if not _is_web_address(self.token_url):
            raise ValueError("--oauth-token-url should be an https:// URL, with no user or password")
        if http_client.exposes_secrets(self.token_url):
            raise ValueError(
                "--oauth-token-url should be an https:// URL, since http:// would send the secret "
                "unencrypted. Only a loopback address, such as localhost, may use http://"
            )

    @property
    def proxy(self) -> str | None:
        """The proxy to use. None for loopback, where there may be no TLS to hide the secret from it."""
        if http_client.is_loopback(urlsplit(self.token_url).hostname or ""):
            return None
        return http_client.proxy_for(self.token_url)


def _is_web_address(text: str) -> bool:
    try:
        url = urlsplit(text)
        return (
            url.scheme in ("https", "http") and bool(url.hostname) and url.port != 0 and "@" not in url.netloc
        )
    except ValueError:
        return False


def parse_extensions(text: str) -> dict[str, str]:
    """Split the value of `--oauth-extensions`. Raises ValueError if Kafka would not understand it."""
    pairs = [_EXTENSION.fullmatch(part.strip()) for part in text.split(",") if part.strip()]
    if not all(pairs):
        raise ValueError(
            "--oauth-extensions should be NAME=VALUE pairs separated by commas, "
            "such as logicalCluster=lkc-1,identityPoolId=pool-1"
        )
    return {pair[1]: pair[2] for pair in pairs if pair}


class _TokenGrant(msgspec.Struct):
    """The token server's reply. A token without `expires_in` is used only for a moment."""

    access_token: Annotated[str, msgspec.Meta(pattern=r"^[!-~]+\Z")]
    expires_in: float | None = None


class _TokenError(msgspec.Struct):
    """The code in an error reply. Its free text is never shown, since that may quote the request."""

    error: Annotated[str, msgspec.Meta(pattern=r"^(invalid|unauthorized|unsupported|access)_[a-z_]{1,20}\Z")]


class TokenProvider(AbstractTokenProvider):
    """Provides the token that all clients of a process share, and renews it at half of its lifetime."""

    def __init__(self, oauth: OAuth, tls: ssl.SSLContext) -> None:
        self._oauth = oauth
        self._tls = tls
        self._server = f"The token server at {urlsplit(oauth.token_url).netloc}"
        self._token = ""
        self._expires_at = -math.inf
        self._renew_at = -math.inf
        self._problem: Unavailable | None = None
        self._renewal: asyncio.Task[None] | None = None

    async def token(self) -> str:
        """Return a valid token, or raise `KafkaConnectionError`, the only error that aiokafka retries."""
        if time.monotonic() >= self._renew_at:
            if self._renewal is None or self._renewal.done():
                self._renewal = asyncio.create_task(self._renew())
            await asyncio.shield(self._renewal)
        if self._problem and time.monotonic() >= self._expires_at:
            raise KafkaConnectionError(str(self._problem)) from self._problem
        return self._token

    def extensions(self) -> Mapping[str, str]:
        """The SASL extensions to send with the token."""
        return self._oauth.extensions

    async def _renew(self) -> None:
        began = time.monotonic()
        lifetime = 0.0
        try:
            grant = await self._request_token()
        except Unavailable as problem:
            if not self._problem and time.monotonic() < self._expires_at:
                log.warning("%s The last token is used until it expires.", problem)
            self._problem = problem
        else:
            lifetime = grant.expires_in or 0
            self._token = grant.access_token
            self._expires_at = began + lifetime
            self._problem = None
        self._renew_at = max(began + lifetime / 2, time.monotonic() + _MIN_RENEWAL_SECONDS)

    async def _request_token(self) -> _TokenGrant:
        try:
            status, _, body = await self._post()
        except UntrustedServer as problem:
            raise Denied(f"{self._server} {problem}. Check --tls-ca.") from None
        except NoReply as problem:
            raise NoToken(f"{self._server} {problem}. Check --oauth-token-url.") from None
        if status in (400, 401, 403):
            code = f"HTTP {status}"
            with contextlib.suppress(ValueError):
                code = msgspec.json.decode(body or b"", type=_TokenError).error
            raise Denied(
                f"{self._server} refused to give a token ({code}). "
                "Check --oauth-client-id, --oauth-client-secret and --oauth-scope."
            )
        if status == 200 and body:
            with contextlib.suppress(ValueError, RecursionError):
                return msgspec.json.decode(body, type=_TokenGrant, strict=False)  # Some quote `expires_in`.
        raise NoToken(f"{self._server} answered with HTTP {status} and no token. Check --oauth-token-url.")

    async def _post(self) -> HttpReply:
        import aiohttp  # It would slow every command's start.

        oauth = self._oauth
        login = (quote_plus(oauth.client_id), quote_plus(oauth.client_secret.get_secret_value()))
        async with aiohttp.ClientSession(proxy=oauth.proxy) as session:
            return await http_client.request(
                session,
                "POST",
                oauth.token_url,
                seconds=_ANSWER_SECONDS,
                max_bytes=_MAX_REPLY_BYTES,
                data={"grant_type": "client_credentials"} | ({"scope": oauth.scope} if oauth.scope else {}),
                headers={"Authorization": aiohttp.encode_basic_auth(*login)},
                ssl=self._tls,
            )
