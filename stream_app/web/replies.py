"""The bodies of the JSON replies, errors included, and the functions that send them."""

import asyncio
import contextlib
import itertools
import logging
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager
from typing import Annotated, Any, Final, Literal

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from msgspec import UNSET, Meta, Struct, UnsetType

from stream_app.catalog.details import Listed
from stream_app.stats.rows import Row
from stream_app.stats.throughput import ThroughputPoint
from stream_app.stats.totals import Agreement
from stream_app.triage.result import Proportion
from stream_app.verdicts.progress import ReviewProgress

log = logging.getLogger(__name__)

Age = Annotated[float, Meta(ge=0, description="All that was committed this many seconds ago is counted.")]

_HEADERS: Final = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_RETRY_SECONDS: Final = 1
_UNREAD_SECONDS: Final = 30  # A client that reads nothing for this long loses its place.
ROWS_AT_ONCE: Final = 1000


class Worker(Struct):
    """The workers of the command that answered, taken together."""

    ready: bool
    problem: Annotated[str | None, Meta(description="Why it is not ready.")]
    partitions: list[int]
    processes: Annotated[int, Meta(ge=0, description="How many workers the command runs. 0 under `serve`.")]


class Summary(Struct):
    """The totals of the whole deployment."""

    works: int
    review: int
    auto_accept: int
    insufficient_payload: int
    dead_letters: int
    stale: Annotated[int, Meta(description="Versions that came after a newer one, and were dropped.")]
    unordered: Annotated[
        int, Meta(description="Versions that replaced another though their order was unknown. Key by id.")
    ]
    reasons: Annotated[dict[str, int], Meta(description="Works by reason. A work can have several.")]
    warnings: dict[str, int]
    model_versions: Annotated[dict[str, int], Meta(description="The commonest, and then `(all others)`.")]
    dead_letter_codes: dict[str, int]
    lanes: Annotated[dict[str, int], Meta(description="Works in each lane. A work can be in several.")]
    missing_from_lanes: Annotated[
        dict[str, int], Meta(description="Works that a lane's topic lacks, since it was deleted.")
    ]
    policy_is_unfinished: Annotated[
        bool, Meta(description="A change of the policy has not reached every work yet.")
    ]
    lag: Annotated[int, Meta(description="Offsets of input and forwarding that are not counted yet.")]
    rate: Annotated[
        float | None, Meta(description="Input messages handled a second, over 10 s. Null until known.")
    ]
    catch_up_seconds: Annotated[float | None, Meta(description="0 with no lag; null if it is not shrinking.")]
    verdicts: Annotated[
        ReviewProgress | None, Meta(description="Null without the verdicts' topics, or the right to them.")
    ]
    prefix: str
    worker: Worker
    worker_is_silent: Annotated[bool, Meta(description="One of them has not answered for 3 s or more.")]
    age_seconds: Age


class History(Struct):
    """The rate and the lag of the last 10 minutes, as this server saw them."""

    points: Annotated[list[ThroughputPoint], Meta(description="Oldest first, about one a second.")]
    age_seconds: Age


class Page(Struct):
    """One page of the rows of the venue or institution table."""

    total: Annotated[int, Meta(description="The rows that match `q`.")]
    age_seconds: Age
    rows: list[Row]


class Counts(Struct):
    """One page of the counts by a field."""

    total: Annotated[int, Meta(description="The rows in all, one for each value of the field.")]
    works: Annotated[int, Meta(description="The works that pass the filters. One can be in several rows.")]
    age_seconds: Age
    rows: list[Row]


class Works(Struct):
    """One page of the works that pass the filters."""

    total: Annotated[int, Meta(description="The works that pass the filters.")]
    age_seconds: Age
    rows: list[Listed]


class Agreements(Struct):
    """How well the teachers agree, by axis."""

    axes: dict[str, Agreement]
    age_seconds: Age


class Healthy(Struct):
    """The reply of a command that has no stuck worker."""

    status: Literal["ok"]


class Ready(Struct):
    """The reply of a command that has loaded the stats, and whose workers are connected and restored."""

    status: Literal["ready"]
    partitions: list[int]


class Error(Struct):
    """The body of every reply that reports an error."""

    error: str
    progress: Annotated[
        Proportion | UnsetType, Meta(description="Only while the catalog is being built.")
    ] = UNSET


class Problem(Exception):
    """An error that a handler raises in order to reply with this status and an `Error`."""

    def __init__(
        self,
        status: int,
        message: str,
        progress: float | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.body = Error(message, UNSET if progress is None else progress)
        self.headers = headers or {}


class Busy(Problem):
    """The refusal of a request for which the server has no room just now. Its reply has `Retry-After`."""

    def __init__(self) -> None:
        message = "The server has too many requests. Try again in a moment."
        super().__init__(503, message, headers={"Retry-After": str(_RETRY_SECONDS)})


def reply(body: Any, status: int = 200) -> web.Response:
    """Build a JSON response."""
    return web.Response(
        body=msgspec.json.encode(body), status=status, content_type="application/json", headers=_HEADERS
    )


async def send_page(
    request: web.Request,
    page: Page | Counts,
    rows: Iterator[Row],
    throttle: Callable[[], AbstractAsyncContextManager[None]],
) -> web.StreamResponse:
    """Stream a page's rows in pieces, each built under `throttle`, so that others need not wait."""

    async def pieces() -> AsyncIterator[bytes]:
        yield msgspec.json.encode(page).removesuffix(b"]}")
        for comma in itertools.chain([b""], itertools.repeat(b",")):
            async with throttle():
                piece = msgspec.json.encode(list(itertools.islice(rows, ROWS_AT_ONCE)))[1:-1]
            if not piece:
                break
            yield comma + piece
        yield b"]}"

    return await send_pieces(request, pieces(), "application/json")


async def send_pieces(
    request: web.Request, pieces: AsyncIterator[bytes], media_type: str, file_name: str | None = None
) -> web.StreamResponse:
    """Stream a reply. If anything goes wrong the connection is cut, so a part cannot pass for the whole."""
    response = web.StreamResponse(headers=_HEADERS)
    response.content_type = media_type
    if file_name:
        response.charset = "utf-8"
        response.headers["Content-Disposition"] = f'attachment; filename="{file_name}"'
    is_whole = False
    try:
        with contextlib.suppress(ConnectionError, TimeoutError):
            await response.prepare(request)
            while request.method != "HEAD" and (piece := await anext(pieces, None)):
                async with asyncio.timeout(_UNREAD_SECONDS):
                    await response.write(piece)
            await response.write_eof()
            is_whole = True
    finally:
        if not is_whole and request.transport:
            request.transport.abort()
    return response


@web.middleware
async def errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Turn every error that a handler raises into a JSON reply. This is aiohttp middleware."""
    try:
        return await handler(request)
    except Problem as problem:
        response = reply(problem.body, problem.status)
        response.headers.update(problem.headers)
        return response
    except web.HTTPClientError as error:
        response = reply(Error(error.reason), error.status)
        if "Allow" in error.headers:
            response.headers["Allow"] = error.headers["Allow"]
        return response
    except web.HTTPException:
        raise
    except Exception:
        log.exception("A request failed, which is a bug.")
        return reply(Error("A bug in metacan-stream. Its log has more."), 500)
