"""A client of OpenAlex's API.

The key travels only in a header, and only to the address that the user gave, since no redirect is followed.
No message quotes a reply or a library's error, either of which could repeat the key.
"""

import asyncio
import contextlib
import logging
import math
import re
import time
import urllib.request
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from typing import TYPE_CHECKING, Final, NamedTuple
from urllib.parse import urlsplit

from pydantic import SecretStr

from stream_app.abstracts.replies import Found, read_page, read_work
from stream_app.errors import Failure
from stream_app.records.names import canonical_id

if TYPE_CHECKING:
    import aiohttp

log = logging.getLogger(__name__)

DEFAULT_URL: Final = "https://api.openalex.org"
IDS_AT_ONCE: Final = 100

_BASE_URL: Final = re.compile(r"https?://[^/?#@]+(/[\w.~%/-]*)?", re.ASCII)
_MAX_BASE_LENGTH: Final = 500  # With 100 of the longest ids, a URL then stays within OpenAlex's 4,094 bytes.
_SELECT: Final = {"select": "id,abstract_inverted_index"}
_MAX_REPLY_BYTES: Final = 16 * 2**20
_MAX_MERGES: Final = 5
_MAX_WAIT_SECONDS: Final = 60
_DAY_SECONDS: Final = 24 * 60 * 60
_REDIRECTS: Final = (301, 308)


@dataclass(frozen=True)
class Service:
    """Where OpenAlex is, and how patiently to ask it. Raises ValueError for an unusable URL or key."""

    url: str = DEFAULT_URL
    key: SecretStr | None = None
    answer_seconds: float = 30
    pauses: Sequence[float] = (1, 2, 4, 8)
    """The seconds before each further attempt."""

    def __post_init__(self) -> None:
        # Neither value is echoed, since the URL may hold the key too.
        if self.key and not re.fullmatch("[!-~]+", self.key.get_secret_value()):
            raise ValueError("--openalex-key should have only ASCII characters, and no spaces")
        with contextlib.suppress(ValueError):
            url = urlsplit(self.url)
            if _BASE_URL.fullmatch(self.url) and len(self.url) <= _MAX_BASE_LENGTH and url.port != 0:
                return
        raise ValueError(f"--openalex-url should be like {DEFAULT_URL}, with no user, password or query")

    @property
    def proxy(self) -> str | None:
        """The proxy that the usual variables name. aiohttp's own reading would also send ~/.netrc."""
        url = urlsplit(self.url)
        if urllib.request.proxy_bypass(url.netloc) or (self.key and url.scheme == "http"):
            return None  # Without TLS, a proxy could read the key.
        proxy = urllib.request.getproxies().get(url.scheme)
        return proxy if not proxy or "://" in proxy else f"http://{proxy}"


class _Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes | None
    """None if it is too large."""


class OpenAlex:
    """Asks for works. Each method tries again for a while, and then raises `Failure`."""

    def __init__(self, service: Service, session: "aiohttp.ClientSession") -> None:
        self._service, self._session = service, session
        self._name = f"OpenAlex at {urlsplit(service.url).netloc}"

    async def listed(self, ids: Sequence[str]) -> dict[str, Found]:
        """Ask for up to `IDS_AT_ONCE` works. Those that are merged, unknown or unusable are left out."""
        query = {
            "filter": f"openalex:{'|'.join(ids)}",
            **_SELECT,
            "per_page": str(IDS_AT_ONCE),
            "corpus": "all",
        }
        reply = await self._get("works", query)
        if reply.status != 200:
            raise self._unexpected(f"HTTP {reply.status}")
        if reply.body is None:  # Asking for each alone finds the one that is to blame.
            return {}
        if (works := read_page(reply.body)) is None:
            raise self._unexpected("something other than a list of works")
        return {work.id: work for work in works if work.id in ids}

    async def alone(self, work_id: str) -> Found | None:
        """Ask for one work, under whichever id it has now. Returns None if the reply is unusable."""
        for _ in range(_MAX_MERGES + 1):
            reply = await self._get(f"works/{work_id}", _SELECT)
            if reply.status in (404, 410):
                return Found(work_id, None)
            if reply.status not in _REDIRECTS:
                return read_work(reply.body) if reply.status == 200 and reply.body else None
            path = reply.headers.get("Location", "").partition("?")[0]
            if not (work_id := canonical_id(path.rpartition("/")[2]) or ""):
                break
        return None

    async def _get(self, path: str, query: Mapping[str, str]) -> _Reply:
        import aiohttp

        for pause in (*self._service.pauses, None):
            wait = 0.0
            try:
                reply = await self._request(path, query)
            except aiohttp.ClientConnectorCertificateError:
                raise Failure(f"{self._name} has a certificate that is not trusted.") from None
            except TimeoutError:
                problem = f"did not answer in {self._service.answer_seconds:g} s"
            except (aiohttp.ClientError, OSError, ValueError) as error:
                problem = f"cannot be reached ({type(error).__name__})"
            else:
                if reply.status in (401, 403):
                    raise Failure(
                        f"{self._name} refused the request (HTTP {reply.status}). Check --openalex-key."
                    )
                if reply.status == 429:
                    self._check_budget(reply.headers)
                elif reply.status < 500 and reply.status != 408:
                    return reply
                problem = f"answered with HTTP {reply.status}{', too many requests' * (reply.status == 429)}"
                wait = min(_number(reply.headers, "Retry-After") or 0, _MAX_WAIT_SECONDS)
            if pause is not None:
                log.info("%s %s. Trying again in %g s.", self._name, problem, max(pause, wait))
                await asyncio.sleep(max(pause, wait))
        raise Failure(f"{self._name} {problem}. Run the same command later to go on.")

    async def _request(self, path: str, query: Mapping[str, str]) -> _Reply:
        url = f"{self._service.url.rstrip('/')}/{path}"
        # Not among the session's headers, which aiohttp also sends to a proxy, outside the tunnel.
        headers = {"Authorization": f"Bearer {key.get_secret_value()}"} if (key := self._service.key) else {}
        async with (
            asyncio.timeout(self._service.answer_seconds),
            self._session.get(url, params=query, headers=headers, allow_redirects=False) as response,
        ):
            body = bytearray()
            async for chunk in response.content.iter_chunked(2**16):
                body += chunk
                if len(body) > _MAX_REPLY_BYTES:
                    return _Reply(response.status, response.headers, None)
            return _Reply(response.status, response.headers, bytes(body))

    def _check_budget(self, headers: Mapping[str, str]) -> None:
        """Raise `Failure` if a 429 is for the day's budget, and not for the rate."""
        wait = _number(headers, "Retry-After") or 0
        if _number(headers, "X-RateLimit-Remaining") != 0 and wait <= _MAX_WAIT_SECONDS:
            return
        seconds, when = _number(headers, "X-RateLimit-Reset") or wait, "tomorrow"
        if 0 < seconds <= _DAY_SECONDS:
            when = f"after {datetime.fromtimestamp(time.time() + seconds + 59, UTC):%Y-%m-%d %H:%M} UTC"
        hint = "" if self._service.key else " A free key, in METACAN_OPENALEX_KEY, has a larger budget."
        raise Failure(f"The day's budget at OpenAlex is spent. Run the same command {when} to go on.{hint}")

    def _unexpected(self, what: str) -> Failure:
        return Failure(f"{self._name} answered with {what}. Check --openalex-url.")


def _number(headers: Mapping[str, str], name: str) -> float | None:
    """Read a header that holds an amount. A negative one counts as 0."""
    with contextlib.suppress(KeyError, ValueError):
        if math.isfinite(number := float(headers[name])):
            return max(number, 0)
    return None


@contextlib.asynccontextmanager
async def connect(service: Service) -> AsyncIterator[OpenAlex]:
    """Open a client. Nothing is sent until it is asked for a work."""
    import aiohttp  # It would slow every command's start.

    headers = {"User-Agent": f"metacan-stream/{version('metacan-stream')}", "Accept": "application/json"}
    async with aiohttp.ClientSession(headers=headers, proxy=service.proxy) as session:
        yield OpenAlex(service, session)
