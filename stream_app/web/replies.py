"""The bodies of the JSON replies, the functions that send them, and the status of each error."""

import asyncio
import codecs
import contextlib
import io
import itertools
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping
from datetime import datetime
from typing import Annotated, Any, Final, Literal

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from msgspec import UNSET, Meta, Struct, UnsetType

from stream_app.accuracy.request import BadRequest
from stream_app.accuracy.sample import NoAnswers, NoSuchSample
from stream_app.catalog.details import Listed
from stream_app.catalog.live import NotReady
from stream_app.errors import Failure
from stream_app.files.rows import Format, row_writer
from stream_app.harvests.reader import UnknownHarvest
from stream_app.kafka.tasks import without_stray_cancellation
from stream_app.records.refusal import Refusal
from stream_app.review.page.service import NoSuchTask, NotAllowed
from stream_app.stats.rows import Row
from stream_app.stats.throughput import ThroughputPoint
from stream_app.stats.totals import Agreement
from stream_app.triage.result import Proportion
from stream_app.verdicts.progress import ReviewProgress
from stream_app.web.admission import Busy, Throttle

log = logging.getLogger(__name__)

Age = Annotated[float, Meta(ge=0, description="All that was committed this many seconds ago is counted.")]

MEDIA_TYPES: Final = {
    "csv": "text/csv",
    "ris": "application/x-research-info-systems",
    "jsonl": "application/x-ndjson",
}
RETRY_SOON: Final = {"Retry-After": "1"}

_HEADERS: Final = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_JSON_HEADERS: Final = _HEADERS | {"Content-Type": "application/json"}
_STATUS_OF: Final = {
    Refusal: 400,
    NotAllowed: 403,
    NoSuchTask: 404,
    BadRequest: 400,
    NoAnswers: 409,
    NoSuchSample: 404,
    UnknownHarvest: 404,
    Failure: 503,
}
_UNREAD_SECONDS: Final = 30  # A client that reads nothing for this long is disconnected.
_ROWS_AT_ONCE: Final = 1000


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
    last_input: Annotated[
        datetime | None,
        Meta(
            description="The latest timestamp of a message that counts in a harvest. Null if none is known."
        ),
    ]
    verdicts: Annotated[
        ReviewProgress | None, Meta(description="Null without the verdicts' topics, or the right to them.")
    ]
    prefix: str
    worker: Worker
    worker_is_silent: Annotated[bool, Meta(description="One of them has not answered for 3 s or more.")]
    any_worker_is_running: Annotated[
        bool | None, Meta(description="In this command or any other. Null if Kafka does not tell.")
    ]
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

    def __init__(self, status: int, message: str, headers: Mapping[str, str] = {}) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers


def reply(body: Any, status: int = 200, headers: Mapping[str, str] = {}) -> web.Response:
    """Build a JSON response."""
    return web.Response(body=msgspec.json.encode(body), status=status, headers={**_JSON_HEADERS, **headers})


def download_headers(name: str, form: str) -> dict[str, str]:
    """The headers of a file in one of the `MEDIA_TYPES`."""
    return _HEADERS | {
        "Content-Type": f"{MEDIA_TYPES[form]}; charset=utf-8",
        "Content-Disposition": f'attachment; filename="{name}.{form}"',
    }


async def send_page(
    request: web.Request,
    throttle: Throttle,
    limit: int,
    select: Callable[[], Awaitable[tuple[Page | Counts, Iterator[Row]]]],
) -> web.StreamResponse:
    """Reply with the page and the rows that `select` gives. A long page is streamed."""

    async def pieces() -> AsyncIterator[bytes]:
        yield msgspec.json.encode(page).removesuffix(b"]}")
        comma = b""
        while some := list(itertools.islice(rows, _ROWS_AT_ONCE)):
            yield comma + msgspec.json.encode(some)[1:-1]
            comma = b","
        yield b"]}"

    if limit <= _ROWS_AT_ONCE:
        async with throttle.take():
            page, rows = await select()
            page.rows += rows
            return reply(page)
    async with throttle.download():
        async with throttle.take():
            page, rows = await select()
        return await send_pieces(request, throttle, pieces(), _JSON_HEADERS)


async def send_file(
    request: web.Request,
    throttle: Throttle,
    name: str,
    kind: type[Struct],
    rows: Iterable[Struct],
    form: Format,
    *,
    bom: bool,
) -> web.StreamResponse:
    """Reply with rows of one `kind` as a file of CSV or JSON Lines. `bom` applies only to CSV."""

    async def pieces() -> AsyncIterator[bytes]:
        out = io.BytesIO()
        if bom and form == "csv":
            out.write(codecs.BOM_UTF8)
        write = row_writer(out, form, kind.__struct_fields__)
        for count, row in enumerate(rows, 1):
            write(row)
            if count % _ROWS_AT_ONCE == 0:
                yield out.getvalue()
                out.seek(0)
                out.truncate()
        yield out.getvalue()

    async with throttle.download():
        return await send_pieces(request, throttle, pieces(), download_headers(name, form))


async def send_pieces(
    request: web.Request, throttle: Throttle, pieces: AsyncIterator[bytes], headers: Mapping[str, str]
) -> web.StreamResponse:
    """Stream a reply, building each piece under `throttle` so that others need not wait for the whole.

    If anything goes wrong the connection is cut, so a part cannot pass for the whole.
    """
    response = web.StreamResponse(headers=headers)
    is_whole = False
    try:
        with contextlib.suppress(ConnectionError, TimeoutError):
            await response.prepare(request)
            while request.method != "HEAD":
                async with throttle.take(max_wait=None):
                    piece = await anext(pieces, None)
                if not piece:
                    break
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

    async def handle() -> web.StreamResponse:
        return await handler(request)

    try:
        return await without_stray_cancellation(handle())
    except Problem as problem:
        return reply(Error(str(problem)), problem.status, problem.headers)
    except Busy:
        return reply(Error("The server has too many requests. Try again in a moment."), 503, RETRY_SOON)
    except NotReady as cause:
        return reply(Error(str(cause), UNSET if cause.progress is None else cause.progress), 503)
    except web.HTTPClientError as error:
        allowed = {"Allow": error.headers["Allow"]} if "Allow" in error.headers else {}
        return reply(Error(error.reason), error.status, allowed)
    except Exception as error:
        for kind, status in _STATUS_OF.items():
            if isinstance(error, kind):
                return reply(Error(str(error)), status)
        log.exception("A request failed, which is a bug.")
        return reply(Error("A bug in metacan-stream. Its log has more."), 500)
