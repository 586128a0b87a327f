"""Keeps other sites' pages from reading a server on loopback, by pointing a name of theirs at it."""

import ipaddress
import re
from typing import Final

from aiohttp import web
from aiohttp.typedefs import Handler

from stream_app.web.replies import Problem

# Nobody else can decide where `localhost` or a bare address leads.
_OWN_HOST: Final = re.compile(r"(([\w-]+\.)*localhost\.?|[0-9.]+|\[[0-9a-f:.]+\])(:[0-9]*)?", re.IGNORECASE)


def is_loopback(address: str) -> bool:
    return ipaddress.ip_address(address).is_loopback


@web.middleware
async def own_hosts_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    if not _OWN_HOST.fullmatch(request.headers.get("Host", "localhost")):
        raise Problem(403, "Host: a worker on loopback answers only to localhost or an IP address.")
    return await handler(request)
