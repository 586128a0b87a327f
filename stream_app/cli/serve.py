"""The `serve` command, and the options with which it and `run` choose where to serve HTTP."""

import asyncio
import logging
from typing import Annotated, Final

from stream_app.cli.command import option
from stream_app.cli.options import TargetOptions
from stream_app.topology import FORWARDING, INSTITUTIONS, TOTALS, VENUES, WORKS
from stream_app.web.listening import DEFAULT_PORT, listen

log = logging.getLogger(__name__)

LOOPBACK: Final = "127.0.0.1"
_BY_DEFAULT: Final = f"By default {DEFAULT_PORT}, or the next free port."

WebHost = Annotated[str, option("web-host", "The address to serve HTTP on.", metavar="HOST")]
WebPort = Annotated[
    int | None, option("web-port", f"Serve HTTP here. {_BY_DEFAULT}", min=1, max=65535, metavar="PORT")
]
WebPortOrNone = Annotated[
    int | None,
    option("web-port", f"Serve HTTP here; 0 for none. {_BY_DEFAULT}", min=0, max=65535, metavar="PORT"),
]
NoCatalog = Annotated[bool, option("no-catalog", "Serve without a catalog, so with no lists of works.")]


async def serve(
    *,
    web_port: WebPort = None,
    web_host: WebHost = LOOPBACK,
    no_catalog: NoCatalog = False,
    target: TargetOptions,
) -> None:
    """Serve the dashboard and the HTTP routes of a deployment whose workers run elsewhere."""
    from stream_app.web.server import serve_alone  # aiohttp would slow every command's start.

    try:
        with listen(web_host, web_port) as listener:
            async with target.existing(WORKS, FORWARDING, TOTALS, VENUES, INSTITUTIONS) as deployment:
                await serve_alone(deployment, listener, None if no_catalog else target.embedded.data_dir)
    except asyncio.CancelledError:
        log.info("Stopped.")
