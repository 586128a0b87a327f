"""The commands for trying the service: `broker` and `generate`."""

import asyncio
import contextlib
import sys
from typing import Annotated, Final

import msgspec
import typer

from stream_app.cli.command import option
from stream_app.cli.options import EmbeddedOptions
from stream_app.cli.terminal import Progress, say
from stream_app.devkit.synthetic import paced, synthetic_works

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


def generate(
    count: Annotated[int, typer.Argument(help="How many.", metavar="N", min=0, max=10**10)],
    seed: Annotated[
        int,
        option(
            "seed",
            "The same seed gives the same works; another gives others.",
            min=0,
            max=10**18,
            metavar="N",
        ),
    ] = 0,
    rate: Annotated[
        int | None,
        option("rate", "Records a second. By default, as fast as possible.", min=1, max=10**9, metavar="N"),
    ] = None,
) -> None:
    """Print synthetic records as JSON Lines. They have the real corpus's rates and skew."""
    works = synthetic_works(count, seed)
    normal_ends = [KeyboardInterrupt] if rate else []  # A feed runs until it is stopped.
    with contextlib.suppress(*normal_ends), Progress("Generating", beside_output=True) as progress:
        for done, work in enumerate(paced(works, rate) if rate else works):
            sys.stdout.buffer.write(msgspec.json.encode(work) + b"\n")
            if rate:
                sys.stdout.buffer.flush()
            progress.show(done, count)
