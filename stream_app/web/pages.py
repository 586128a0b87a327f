"""The files of the dashboard and of the review page. Each has a route, so no request names a path on disk."""

from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import PurePath
from typing import Final

from aiohttp import web

# Not `mimetypes`, which follows the machine's settings: a browser refuses a module of the wrong type.
_TYPES: Final = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_CONTENT_SECURITY_POLICY: Final = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",  # No policy makes markup, so no string can become any.
)
_HEADERS: Final = {
    "Cache-Control": "no-cache",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def dashboard_routes() -> list[web.RouteDef]:
    """Build the routes of the dashboard's files."""
    policy = _policy("trusted-types 'none'", "form-action 'self'", "frame-src 'self'")  # See `downloads.js`.
    return _routes("/", "/static/", _files_of("dashboard"), _HEADERS | policy)


def review_page_routes() -> list[web.RouteDef]:
    """Build the routes of the review page's files. Its service worker is in charge of the page too."""
    policy = _policy("trusted-types offline", "form-action 'none'")
    headers = _HEADERS | policy | {"Service-Worker-Allowed": "../review"}
    return _routes("/review", "/review/", _files_of("review_page"), headers)


def _policy(*directives: str) -> dict[str, str]:
    return {"Content-Security-Policy": "; ".join([*_CONTENT_SECURITY_POLICY, *directives])}


def _files_of(page: str) -> list[Traversable]:
    return [
        file
        for folder in (page, "shared")
        for file in files("stream_app.web").joinpath(folder).iterdir()
        if PurePath(file.name).suffix in _TYPES
    ]


def _routes(page: str, folder: str, found: list[Traversable], headers: dict[str, str]) -> list[web.RouteDef]:
    def route(file: Traversable) -> web.RouteDef:
        body = file.read_bytes()
        content_type = _TYPES[PurePath(file.name).suffix]

        async def serve(request: web.Request) -> web.Response:
            return web.Response(body=body, content_type=content_type, charset="utf-8", headers=headers)

        return web.get(page if file.name == "index.html" else folder + file.name, serve)

    return [*map(route, found)]
