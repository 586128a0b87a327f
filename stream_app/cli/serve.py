"""The `serve` command, and the options with which it and `run` choose where to serve HTTP."""

import asyncio
import contextlib
import logging
from typing import Annotated, Final

import typer
from yarl import URL

from stream_app.cli.command import Setting
from stream_app.cli.options import TargetOptions
from stream_app.topology import FORWARDING, INSTITUTIONS, TOTALS, VENUES, WORKS
from stream_app.triage.result import Route
from stream_app.web.listening import DEFAULT_PORT, LOOPBACK, listen
from stream_app.web.local_servers import Announcement
from stream_app.web.site import Site

log = logging.getLogger(__name__)

_STATS_TOPICS: Final = (WORKS, FORWARDING, TOTALS, VENUES, INSTITUTIONS)
_BY_DEFAULT: Final = f"By default {DEFAULT_PORT}, or the next free port."

WebHost = Annotated[str, Setting("The address to serve HTTP on.", metavar="HOST")]
WebPort = Annotated[int | None, Setting(f"Serve HTTP here. {_BY_DEFAULT}", min=1, max=65535, metavar="PORT")]
WebPortOrNone = Annotated[
    int | None, Setting(f"Serve HTTP here; 0 for none. {_BY_DEFAULT}", min=0, max=65535, metavar="PORT")
]
NoAuth = Annotated[bool, Setting("Show the dashboard to all who can reach it, with no link.")]
NoCatalog = Annotated[bool, Setting("Serve without a catalog, so with no lists of works.")]


def _public_url(text: str | None) -> str | None:
    """The address of the server's root, given that or the review page's."""
    if text is None:
        return None
    with contextlib.suppress(ValueError):
        url = URL(text)
        if url.scheme in ("http", "https") and url.host and not (url.user or url.query or url.fragment):
            return f"{url.origin()}{url.raw_path.rstrip('/').removesuffix('/review')}"
    raise typer.BadParameter("should be like https://review.example.org")


PublicUrl = Annotated[
    str | None, Setting("The address at which people reach the server.", metavar="URL", callback=_public_url)
]


async def serve(
    *,
    web_port: WebPort = None,
    web_host: WebHost = LOOPBACK,
    no_catalog: NoCatalog = False,
    review_only: Annotated[
        bool, Setting("Serve only the review page, which shows no machine label.")
    ] = False,
    public_url: PublicUrl = None,
    no_auth: NoAuth = False,
    target: TargetOptions,
) -> None:
    """Serve the dashboard, the review page and the HTTP routes, for workers that run elsewhere."""
    from stream_app.web.server import serve_alone, serve_review  # aiohttp would slow every start.

    serving, roles = (serve_review, (Route.REVIEW,)) if review_only else (serve_alone, _STATS_TOPICS)
    try:
        with (
            listen(web_host, web_port) as listener,
            Announcement(listener, target.topology, public_url, review_only=review_only) as announced,
        ):
            site = Site(listener, None if no_catalog else target.embedded.data_dir, public_url, no_auth)
            async with target.existing(*roles) as deployment:
                await announced.connected(deployment.cluster)
                await serving(deployment, site)
    except asyncio.CancelledError:
        log.info("Stopped.")
