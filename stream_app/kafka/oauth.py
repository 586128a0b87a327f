"""Tokens for SASL OAUTHBEARER, from an OAuth 2.0 server's client-credentials grant (RFC 6749, 4.4)."""

import asyncio
import base64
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
from stream_app.kafka.addresses import exposes_secrets, is_loopback, proxy_for

log = logging.getLogger(__name__)

_ANSWER_SECONDS: Final = 5.0  # Less than Kafka gets, so that a silent token server is not blamed on Kafka.
_GAP_SECONDS: Final = 1.0  # Every client retries many times a second, and token servers have quotas.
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
    """What Kafka is told along with each token."""

    def __post_init__(self) -> None:
        # The value is not echoed: it may hold a password.
        if not _is_web_address(self.token_url):
            raise ValueError("--oauth-token-url should be an https:// URL, with no user or password")
        if exposes_secrets(self.token_url):
            raise ValueError(
                "--oauth-token-url should be an https:// URL, since http:// would send the secret "
                "unencrypted. Only a loopback address, such as localhost, may use http://"
            )

    @property
    def proxy(self) -> str | None:
        """The proxy to ask through. On loopback there is none, since without TLS it could read the secret."""
        return None if is_loopback(urlsplit(self.token_url).hostname or "") else proxy_for(self.token_url)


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


class _Grant(msgspec.Struct):
    """The token server's reply. A token whose life is not given is used only for a moment."""

    access_token: Annotated[str, msgspec.Meta(pattern=r"^[!-~]+\Z")]
    expires_in: float | None = None


class _Refusal(msgspec.Struct):
    """The code in an error reply. Its free text is never shown, since that may quote the request."""

    error: Annotated[str, msgspec.Meta(pattern=r"^(invalid|unauthorized|unsupported|access)_[a-z_]{1,20}\Z")]


class Tokens(AbstractTokenProvider):
    """The token that all clients of a process share. It is renewed once half of its life has passed."""

    def __init__(self, oauth: OAuth, tls: ssl.SSLContext) -> None:
        self._oauth, self._tls = oauth, tls
        self._server = f"The token server at {urlsplit(oauth.token_url).netloc}"
        self._token, self._expires_at, self._ask_at = "", -math.inf, -math.inf
        self._problem: Unavailable | None = None
        self._asking: asyncio.Task[None] | None = None

    async def token(self) -> str:
        """Return a live token. If there is none, raise the only kind of error that aiokafka retries."""
        if time.monotonic() >= self._ask_at:
            if self._asking is None or self._asking.done():
                self._asking = asyncio.create_task(self._renew())
            await asyncio.shield(self._asking)
        if self._problem and time.monotonic() >= self._expires_at:
            raise KafkaConnectionError(str(self._problem)) from self._problem
        return self._token

    def extensions(self) -> Mapping[str, str]:
        """The SASL extensions to send with the token."""
        return self._oauth.extensions

    async def _renew(self) -> None:
        began, life = time.monotonic(), 0.0
        try:
            grant = await self._ask()
        except Unavailable as problem:
            if not self._problem and time.monotonic() < self._expires_at:
                log.warning("%s The last token is used until it expires.", problem)
            self._problem = problem
        else:
            life = grant.expires_in or 0
            self._token, self._expires_at, self._problem = grant.access_token, began + life, None
        self._ask_at = max(began + life / 2, time.monotonic() + _GAP_SECONDS)

    async def _ask(self) -> _Grant:
        status, reply = await self._post()
        if status in (400, 401, 403):
            code = f"HTTP {status}"
            with contextlib.suppress(ValueError):
                code = msgspec.json.decode(reply, type=_Refusal).error
            raise Denied(
                f"{self._server} refused to give a token ({code}). "
                "Check --oauth-client-id, --oauth-client-secret and --oauth-scope."
            )
        with contextlib.suppress(ValueError, RecursionError):
            if status == 200:
                return msgspec.json.decode(reply, type=_Grant, strict=False)  # Some quote `expires_in`.
        raise NoToken(f"{self._server} answered with HTTP {status} and no token. Check --oauth-token-url.")

    async def _post(self) -> tuple[int, bytes]:
        import aiohttp  # It would slow every command's start.

        oauth = self._oauth
        login = f"{quote_plus(oauth.client_id)}:{quote_plus(oauth.client_secret.get_secret_value())}"
        try:
            async with (
                asyncio.timeout(_ANSWER_SECONDS),
                aiohttp.ClientSession(proxy=oauth.proxy) as session,
                session.post(
                    oauth.token_url,
                    data={"grant_type": "client_credentials"}
                    | ({"scope": oauth.scope} if oauth.scope else {}),
                    headers={"Authorization": f"Basic {base64.b64encode(login.encode()).decode()}"},
                    ssl=self._tls,
                    allow_redirects=False,
                ) as response,
            ):
                reply = b""
                while chunk := await response.content.read(_MAX_REPLY_BYTES - len(reply)):
                    reply += chunk
                return response.status, reply
        except aiohttp.ClientConnectorCertificateError:
            raise Denied(f"{self._server} has a certificate that is not trusted. Check --tls-ca.") from None
        except TimeoutError:
            problem = f"did not answer in {_ANSWER_SECONDS:.0f} s"
        except (aiohttp.ClientError, OSError, ValueError) as error:  # Their text can quote the reply.
            problem = f"cannot be reached ({type(error).__name__})"
        raise NoToken(f"{self._server} {problem}. Check --oauth-token-url.")
