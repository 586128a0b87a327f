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
from collections import deque
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from enum import Enum, auto
from importlib.metadata import version
from typing import Annotated, Final, NamedTuple
from urllib.parse import quote, urlsplit

import aiohttp
import msgspec
from pydantic import SecretStr
from yarl import URL

from stream_app.clock import Clock
from stream_app.errors import Failure
from stream_app.kafka.http_client import (
    HttpReply,
    NoReply,
    UntrustedServer,
    exposes_secrets,
    proxy_for,
    request,
)
from stream_app.records.names import canonical_id

log = logging.getLogger(__name__)

DEFAULT_URL: Final = "https://api.openalex.org"
IDS_AT_ONCE: Final = 100
MAX_ABSTRACT_LENGTH: Final = 100_000  # In characters.

_BASE_URL: Final = re.compile(r"https?://[^/?#@]+(/[\w.~%/-]*)?", re.ASCII)
_MAX_BASE_LENGTH: Final = 500  # With 100 of the longest ids, a URL then stays within OpenAlex's 4,094 bytes.
_SELECT: Final = {"select": "id,abstract_inverted_index"}
_MAX_REPLY_BYTES: Final = 16 * 2**20
_MAX_MERGES: Final = 5
_MAX_WAIT_SECONDS: Final = 60
_DAY_SECONDS: Final = 24 * 60 * 60
_REDIRECTS: Final = (301, 308)
_GONE: Final = (404, 410)
_BAD_DOI: Final = (400, 403)  # OpenAlex answers so to a DOI with a character that it does not expect.
_DOI: Final = re.compile(r"(?!.*/\.\.?(/|$))10\.[^/\s]{1,30}/\S{1,250}")  # With no `..` to lead elsewhere.
_CALLS_A_SECOND: Final = 10
_CALLS_A_SECOND_WITH_KEY: Final = 30


class OpenAlexWork(NamedTuple):
    """A work's current id at OpenAlex, and its abstract if it has one."""

    id: str
    abstract: str | None


class _WorkJson(msgspec.Struct):
    id: str
    abstract_inverted_index: dict[str, list[Annotated[int, msgspec.Meta(ge=0)]]] | None


class _PageJson(msgspec.Struct):
    results: list[msgspec.Raw]


class NoAnswer(Enum):
    """Why a work's abstract is still not known: OpenAlex does not have the work, or its reply is unusable."""

    UNKNOWN = auto()
    UNUSABLE = auto()


@dataclass(frozen=True)
class OpenAlexSettings:
    """OpenAlex's URL, the key, and the timeouts. Raises ValueError for an unusable URL or key."""

    url: str = DEFAULT_URL
    key: SecretStr | None = None
    answer_seconds: float = 30
    pauses: Sequence[float] = (1, 2, 4, 8)
    """The seconds to wait before each retry."""

    def __post_init__(self) -> None:
        # Neither value is echoed, since the URL may hold the key too.
        if self.key and not re.fullmatch("[!-~]+", self.key.get_secret_value()):
            raise ValueError("--openalex-key should have only ASCII characters, and no spaces")
        if not _is_base_url(self.url):
            raise ValueError(f"--openalex-url should be like {DEFAULT_URL}, with no user, password or query")
        if self.key and exposes_secrets(self.url):
            raise ValueError(
                "--openalex-url should be an https:// URL, since http:// would send the key unencrypted. "
                "To use this address, give no key"
            )

    @property
    def proxy(self) -> str | None:
        """The proxy to ask through. There is none where it could read the key."""
        return None if self.key and urlsplit(self.url).scheme == "http" else proxy_for(self.url)


def _is_base_url(text: str) -> bool:
    try:
        return bool(_BASE_URL.fullmatch(text)) and len(text) <= _MAX_BASE_LENGTH and URL(text).port != 0
    except ValueError:
        return False


class OpenAlex:
    """A client of OpenAlex. Each method retries for a while, and then raises `Failure`."""

    def __init__(self, settings: OpenAlexSettings, session: aiohttp.ClientSession, clock: Clock) -> None:
        self.clock = clock
        self._settings = settings
        self._session = session
        self._name = f"OpenAlex at {urlsplit(settings.url).netloc}"
        self._ended_at = deque[float](maxlen=_CALLS_A_SECOND_WITH_KEY if settings.key else _CALLS_A_SECOND)

    async def list_works(self, ids: Sequence[str]) -> dict[str, OpenAlexWork]:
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
        if reply.body is None:  # Too large. The caller then asks for each work, which finds the cause.
            return {}
        try:
            page = msgspec.json.decode(reply.body, type=_PageJson)
        except (ValueError, RecursionError):
            raise self._unexpected("something other than a list of works") from None
        works = filter(None, map(read_work, page.results))
        return {work.id: work for work in works if work.id in ids}

    async def get_work(self, work_id: str, doi: str = "") -> OpenAlexWork | NoAnswer:
        """Ask for one work, under whichever id it has now. A merged work may be found only by its DOI."""
        answer = await self._follow_merges(work_id, _GONE)
        if answer is NoAnswer.UNKNOWN and _DOI.fullmatch(doi):
            return await self._follow_merges(f"doi:{doi}", _GONE + _BAD_DOI)
        return answer

    async def _follow_merges(self, name: str, if_unknown: Collection[int]) -> OpenAlexWork | NoAnswer:
        for _ in range(_MAX_MERGES + 1):
            reply = await self._get(f"works/{name}", _SELECT, expected=if_unknown)
            if reply.status in if_unknown:
                return NoAnswer.UNKNOWN
            if reply.status == 200 and reply.body:
                return read_work(reply.body) or NoAnswer.UNUSABLE
            path = reply.headers.get("Location", "").partition("?")[0]
            name = canonical_id(path.rpartition("/")[2]) or ""
            if reply.status not in _REDIRECTS or not name:
                break
        return NoAnswer.UNUSABLE

    async def _get(self, path: str, query: Mapping[str, str], *, expected: Collection[int] = ()) -> HttpReply:
        """Send a request, and retry it after a transient failure. A 401 or 403 raises unless `expected`."""
        for pause in (*self._settings.pauses, None):
            wait = 0.0
            try:
                reply = await self._request(path, query)
            except UntrustedServer as error:
                raise Failure(f"{self._name} {error}.") from None
            except NoReply as error:
                problem = str(error)
            else:
                if reply.status in (401, 403) and reply.status not in expected:
                    raise Failure(
                        f"{self._name} refused the request (HTTP {reply.status}). Check --openalex-key."
                    )
                problem = f"answered with HTTP {reply.status}"
                if reply.status == 429:
                    self._check_budget(reply.headers)
                    problem += ", too many requests"
                elif reply.status < 500 and reply.status != 408:
                    return reply
                wait = min(_number(reply.headers, "Retry-After") or 0, _MAX_WAIT_SECONDS)
            if pause is not None:
                log.info("%s %s. Trying again in %g s.", self._name, problem, max(pause, wait))
                await asyncio.sleep(max(pause, wait))
        raise Failure(f"{self._name} {problem}. Run the same command later to go on.")

    async def _request(self, path: str, query: Mapping[str, str]) -> HttpReply:
        """Send one request within the rate limit. That counts end times, so network delays cause no burst."""
        key = self._settings.key
        if len(self._ended_at) == self._ended_at.maxlen:
            await asyncio.sleep(self._ended_at[0] + 1 - time.monotonic())
        try:
            return await request(
                self._session,
                "GET",
                URL(self._settings.url).joinpath(quote(path, safe="/:"), encoded=True),
                seconds=self._settings.answer_seconds,
                max_bytes=_MAX_REPLY_BYTES,
                params=query,
                # Not among the session's headers, which aiohttp also sends to a proxy, outside the tunnel.
                headers={"Authorization": f"Bearer {key.get_secret_value()}"} if key else {},
            )
        finally:
            self._ended_at.append(time.monotonic())

    def _check_budget(self, headers: Mapping[str, str]) -> None:
        """Raise `Failure` if a 429 is for the day's budget, and not for the rate. Both say that 0 remain."""
        wait = _number(headers, "Retry-After")
        is_spent = (
            _number(headers, "X-RateLimit-Remaining") == 0 if wait is None else wait > _MAX_WAIT_SECONDS
        )
        if not is_spent:
            return
        seconds = wait or _number(headers, "X-RateLimit-Reset") or 0
        when = "tomorrow"
        if 0 < seconds <= _DAY_SECONDS:
            when = f"after {self.clock.now() + timedelta(seconds=seconds + 59):%Y-%m-%d %H:%M} UTC"
        hint = "" if self._settings.key else " A free key, in METACAN_OPENALEX_KEY, has a larger budget."
        raise Failure(f"The day's budget at OpenAlex is spent. Run the same command {when} to go on.{hint}")

    def _unexpected(self, what: str) -> Failure:
        return Failure(f"{self._name} answered with {what}. Check --openalex-url.")


def read_work(reply: bytes | msgspec.Raw) -> OpenAlexWork | None:
    """Read one work. Returns None if it is unusable, so that it is not taken for one without an abstract."""
    try:
        work = msgspec.json.decode(reply, type=_WorkJson)
    except (ValueError, RecursionError):
        return None
    work_id = canonical_id(work.id)
    index = work.abstract_inverted_index or {}
    length = sum((len(word) + 1) * len(positions) for word, positions in index.items()) - 1
    if not work_id or length > MAX_ABSTRACT_LENGTH:
        return None
    # Sorted, and not placed in a list, so that a position costs nothing however large it is.
    placed = sorted((position, word) for word, positions in index.items() for position in positions)
    return OpenAlexWork(work_id, " ".join(word for _, word in placed).strip() or None)


def _number(headers: Mapping[str, str], name: str) -> float | None:
    """Read a header that holds an amount. A negative one counts as 0."""
    with contextlib.suppress(KeyError, ValueError):
        number = float(headers[name])
        if math.isfinite(number):
            return max(number, 0)
    return None


@contextlib.asynccontextmanager
async def connect(settings: OpenAlexSettings, clock: Clock) -> AsyncIterator[OpenAlex]:
    """Open a client. Nothing is sent until it is asked for a work."""
    headers = {"User-Agent": f"metacan-stream/{version('metacan-stream')}", "Accept": "application/json"}
    async with aiohttp.ClientSession(headers=headers, proxy=settings.proxy) as session:
        yield OpenAlex(settings, session, clock)
