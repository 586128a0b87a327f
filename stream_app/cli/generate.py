"""`generate`."""

import sys
from typing import Annotated

import msgspec
import typer

from stream_app.cli.command import option
from stream_app.cli.terminal import Progress
from stream_app.records.synthetic.works import synthetic_works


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
) -> None:
    """Print synthetic records as JSON Lines. They have the real corpus's rates and skew."""
    with Progress("Generating", beside_output=True) as progress:
        for done, work in enumerate(synthetic_works(count, seed)):
            sys.stdout.buffer.write(msgspec.json.encode(work) + b"\n")
            progress.show(done, count)
