"""Running the server."""

import ipaddress
import logging
import re
import socket
from importlib.resources import files
from pathlib import PurePath
from typing import Final, NoReturn

import aiohttp
from aiohttp import web
from aiohttp.typedefs import Handler

from stream_app.engine.agent import BatchAgent
from stream_app.stats.live import LiveView
from stream_app.topology import Deployment
from stream_app.web.listening import url_of
from stream_app.web.lookup import Lookup
from stream_app.web.replies import Problem, errors_as_json
from stream_app.web.routes import Routes

log = logging.getLogger(__name__)


async def serve_http(deployment: Deployment, agent: BatchAgent, listener: socket.socket) -> NoReturn:
    view = LiveView(deployment, agent.status.note_waiting)
    application = web.Application(middlewares=[errors_as_json])
    if is_loopback(listener.getsockname()[0]):
        application.middlewares.append(own_hosts_only)
    async with aiohttp.ClientSession() as peers:
        lookup = Lookup(deployment, agent, view, peers)
        application.add_routes(Routes(deployment.topology.prefix, view, agent.status, lookup).all())
        application.add_routes(dashboard_routes())
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.5)
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            log.info("Live stats at %s/", url_of(listener))
            await view.keep_current()
        finally:
            await runner.cleanup()


# Keeps other sites' pages from reading a server on loopback, by pointing a name of theirs at it.

# Nobody else can decide where `localhost` or a bare address leads.
_OWN_HOST: Final = re.compile(r"(([\w-]+\.)*localhost\.?|[0-9.]+|\[[0-9a-f:.]+\])(:[0-9]*)?", re.IGNORECASE)


def is_loopback(address: str) -> bool:
    return ipaddress.ip_address(address).is_loopback


@web.middleware
async def own_hosts_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    if not _OWN_HOST.fullmatch(request.headers.get("Host", "localhost")):
        raise Problem(403, "Host: a worker on loopback answers only to localhost or an IP address.")
    return await handler(request)


# The dashboard's files. The page gets every figure from the JSON routes.

# Not `mimetypes`, which follows the machine's settings: a browser refuses a module of the wrong type.
_TYPES: Final = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_POLICY: Final = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",  # With no policy allowed, no string can become markup.
    "trusted-types 'none'",
)
_HEADERS: Final = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cache-Control": "no-cache",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def dashboard_routes() -> list[web.RouteDef]:
    """One route for each file, so no request can name a path on the disk."""
    return [
        _route("/" if file.name == "index.html" else f"/static/{file.name}", file.read_bytes(), content_type)
        for file in files("stream_app.web").joinpath("static").iterdir()
        if (content_type := _TYPES.get(PurePath(file.name).suffix))
    ]


def _route(path: str, body: bytes, content_type: str) -> web.RouteDef:
    async def serve(request: web.Request) -> web.Response:
        return web.Response(body=body, content_type=content_type, charset="utf-8", headers=_HEADERS)

    return web.get(path, serve)
