"""Every reply is JSON, errors included."""

import asyncio
import itertools
import logging
from collections.abc import AsyncIterator, Iterator
from typing import Any, Final

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from stream_app.stats.rows import Row
from stream_app.web.shapes import Error, Page

log = logging.getLogger(__name__)

_HEADERS: Final = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_ROWS_AT_ONCE: Final = 500


class Problem(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def reply(body: Any, status: int = 200) -> web.Response:
    return web.Response(
        body=msgspec.json.encode(body), status=status, content_type="application/json", headers=_HEADERS
    )


def page_reply(total: int, rows: Iterator[Row], age_seconds: float) -> web.Response:
    """Written a little at a time, so that a whole table costs neither memory nor a pause in the work."""

    async def pieces() -> AsyncIterator[bytes]:
        yield msgspec.json.encode(Page(total, age_seconds, rows=[])).removesuffix(b"]}")
        comma = b""
        while some := list(itertools.islice(rows, _ROWS_AT_ONCE)):
            yield comma + msgspec.json.encode(some)[1:-1]
            comma = b","
            await asyncio.sleep(0)
        yield b"]}"

    return web.Response(body=pieces(), content_type="application/json", headers=_HEADERS)


@web.middleware
async def errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Problem as problem:
        return reply(Error(str(problem)), problem.status)
    except web.HTTPClientError as error:
        response = reply(Error(error.reason), error.status)
        if "Allow" in error.headers:
            response.headers["Allow"] = error.headers["Allow"]
        return response
    except web.HTTPException:
        raise
    except Exception:
        log.exception("A request failed, which is a bug.")
        return reply(Error("A bug in metacan-stream. The worker's log has more."), 500)
