"""The HTTP server, which serves the routes and the dashboard's files."""

import ipaddress
import logging
import socket
from importlib.resources import files
from pathlib import PurePath
from typing import Final, NoReturn

import aiohttp
from aiohttp import web
from aiohttp.typedefs import Handler

from stream_app.engine.agent import BatchAgent
from stream_app.stats.reader import LiveStats
from stream_app.topology import Deployment
from stream_app.web.listening import is_own_host, url_of
from stream_app.web.lookup import Lookup
from stream_app.web.replies import Problem, errors_as_json
from stream_app.web.routes import Routes

log = logging.getLogger(__name__)

# Not `mimetypes`, which follows the machine's settings: a browser refuses a module of the wrong type.
_TYPES: Final = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_CONTENT_SECURITY_POLICY: Final = (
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
    "Content-Security-Policy": "; ".join(_CONTENT_SECURITY_POLICY),
    "Cache-Control": "no-cache",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


async def serve_http(deployment: Deployment, agent: BatchAgent, listener: socket.socket) -> NoReturn:
    """Serve HTTP on `listener`, and keep the stats behind it current, until cancelled."""
    stats = LiveStats(deployment)
    host, *_ = listener.getsockname()
    application = web.Application(middlewares=[errors_as_json])
    if ipaddress.ip_address(host).is_loopback:
        application.middlewares.append(_own_hosts_only)
    async with aiohttp.ClientSession() as peers:
        lookup = Lookup(deployment, agent, stats, peers)
        application.add_routes(Routes(deployment.topology.prefix, stats, agent.status, lookup).all())
        application.add_routes(dashboard_routes())
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.5)
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            log.info("Live stats at %s/", url_of(listener))
            await stats.keep_current()
        finally:
            await runner.cleanup()


@web.middleware
async def _own_hosts_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Refuse foreign host names, or another site's page could read us by pointing its name at loopback."""
    if not is_own_host(request.headers.get("Host", "localhost")):
        raise Problem(403, "Host: a worker on loopback answers only to localhost or an IP address.")
    return await handler(request)


def dashboard_routes() -> list[web.RouteDef]:
    """Build one route for each of the dashboard's files, so that no request can name a path on the disk."""
    return [
        _route("/" if file.name == "index.html" else f"/static/{file.name}", file.read_bytes(), content_type)
        for file in files("stream_app.web").joinpath("static").iterdir()
        if (content_type := _TYPES.get(PurePath(file.name).suffix))
    ]


def _route(path: str, body: bytes, content_type: str) -> web.RouteDef:
    async def serve(request: web.Request) -> web.Response:
        return web.Response(body=body, content_type=content_type, charset="utf-8", headers=_HEADERS)

    return web.get(path, serve)
