"""`broker`."""

import asyncio
import contextlib
from typing import Annotated, Final

from stream_app.cli.command import option
from stream_app.cli.options import EmbeddedOptions
from stream_app.cli.terminal import say

_DEFAULT_PORT: Final = 9092


async def broker(
    *,
    port: Annotated[
        int, option("port", "Listen on this loopback port.", min=1, max=65535, metavar="PORT")
    ] = _DEFAULT_PORT,
    embedded: EmbeddedOptions,
) -> None:
    """Run the embedded Kafka alone, until stopped."""
    with contextlib.suppress(asyncio.CancelledError):
        async with embedded.broker(port) as address:
            if not address.endswith(f":{port}"):
                say(f"This folder's Kafka was already running, so it is not on port {port}.", style="yellow")
            say(f"Kafka at {address} (embedded, in {embedded.data_dir}). Ctrl-C stops it.")
            await asyncio.Future()
