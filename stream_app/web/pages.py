"""The files of the dashboard and of the review page. Each has a route, so no request names a path on disk."""

import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, Final

from aiohttp import web

from stream_app.accuracy.flow import STEPS
from stream_app.harvests.report import FLAG_MEANINGS
from stream_app.records.vocabulary import AXES, CODEX_THRESHOLDS, HEADS
from stream_app.triage.meanings import REASONS
from stream_app.triage.rules import ROUTE_OF_REASON
from stream_app.triage.wording import WORDS

_HERE: Final = Path(__file__).parent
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


def dashboard_routes() -> list[web.RouteDef]:
    """Build the routes of the dashboard's files."""
    headers = _headers(
        "trusted-types 'none'", "form-action 'self'", "frame-src 'self'"
    )  # See `downloads.js`.
    codes = web.get("/static/codes.js", partial(_send, _codes_module(), _TYPES[".js"], headers))
    return [*_routes("dashboard", "/", "/static/", headers), codes]


def review_page_routes() -> list[web.RouteDef]:
    """Build the routes of the review page's files. Its service worker is in charge of the page too."""

    async def to_the_page(request: web.Request) -> web.Response:
        return web.Response(status=308, headers={"Location": "../review"})  # Relative, for a proxy's path.

    headers = _headers("trusted-types offline", "form-action 'none'") | {
        "Service-Worker-Allowed": "../review"
    }
    return [*_routes("review_page", "/review", "/review/", headers), web.get("/review/", to_the_page)]


def _codes_module() -> bytes:
    """Write the tables that `words.js` imports, so that the page has the same words as the commands."""
    tables: dict[str, Mapping[Any, object]] = {
        "WORDS": WORDS,
        "REASONS": REASONS,
        "ROUTE_OF_REASON": ROUTE_OF_REASON,
        "FLAGS": FLAG_MEANINGS,
        "HEADS": {head: head in CODEX_THRESHOLDS for head in HEADS},  # Whether Codex votes on it.
        "AXES": AXES,
        "FLOW_STEPS": STEPS,
    }
    lines = (
        f"export const {name} = new Map({json.dumps([*each.items()])});\n" for name, each in tables.items()
    )
    return "".join(lines).encode()


def _headers(*directives: str) -> dict[str, str]:
    return {
        "Cache-Control": "no-cache",
        "Referrer-Policy": "no-referrer",
        "X-Content-Type-Options": "nosniff",
        "Content-Security-Policy": "; ".join([*_CONTENT_SECURITY_POLICY, *directives]),
    }


def _routes(folder: str, page_path: str, files_path: str, headers: dict[str, str]) -> list[web.RouteDef]:
    routes = []
    for file in (*(_HERE / folder).iterdir(), *(_HERE / "shared").iterdir()):
        if file.suffix in _TYPES:
            path = page_path if file.name == "index.html" else files_path + file.name
            routes.append(web.get(path, partial(_send, file.read_bytes(), _TYPES[file.suffix], headers)))
    return routes


async def _send(body: bytes, content_type: str, headers: dict[str, str], _: web.Request) -> web.Response:
    return web.Response(body=body, content_type=content_type, charset="utf-8", headers=headers)
