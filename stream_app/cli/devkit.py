"""The commands for trying the service: `broker` and `generate`."""

import asyncio
import contextlib
import sys
from collections.abc import Callable, Coroutine
from typing import Annotated, Any, Final

import typer

from stream_app.accuracy.topic import read_sample
from stream_app.cli.command import Option, OptionGroup, usage_errors
from stream_app.cli.options import EmbeddedOptions, Target, connection_options
from stream_app.cli.report import print_rows
from stream_app.cli.terminal import Progress, say
from stream_app.devkit.synthetic import paced, synthetic_works
from stream_app.devkit.synthetic_verdicts import SLIP_RATE, SyntheticReview, parse_error_rates
from stream_app.errors import Failure
from stream_app.files.rows import json_line
from stream_app.guide.topic import read_guide
from stream_app.records.vocabulary import QUESTIONS
from stream_app.triage.wording import counted

_DEFAULT_PORT: Final = 9092


async def broker(
    *,
    port: Annotated[
        int, Option("Listen on this loopback port.", min=1, max=65535, metavar="PORT")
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
    count: Annotated[
        int | None, typer.Argument(help="How many works.", metavar="N", min=0, max=10**10)
    ] = None,
    *,
    seed: Annotated[
        int, Option("The same seed gives the same works; another gives others.", min=0, max=10**18)
    ] = 0,
    rate: Annotated[
        int | None, Option("Records a second. By default, as fast as possible.", min=1, max=10**9)
    ] = None,
    verdicts_for: Annotated[
        str | None, Option("Print verdicts about this sample of synthetic works instead.", metavar="SAMPLE")
    ] = None,
    error_rate: Annotated[
        list[str] | None, Option("With that, how often both teachers are wrong.", metavar="[QUESTION=]RATE")
    ] = None,
    slip_rate: Annotated[
        float, Option("With that, how often a reviewer is wrong.", min=0, max=1, metavar="RATE")
    ] = SLIP_RATE,
    target: Annotated[Callable[[], Target], OptionGroup(connection_options, lazy=True)],
) -> Coroutine[Any, Any, None] | None:
    """Print synthetic records with the real corpus's rates and skew, or synthetic verdicts."""
    if verdicts_for:
        if rate:
            raise typer.BadParameter("--rate is for records, and not for --verdicts-for")
        return _print_verdicts(target(), verdicts_for, count, error_rate or [], slip_rate, seed)
    if count is None:
        raise typer.BadParameter("give the number of records, as in `generate 1000`, or --verdicts-for")
    if error_rate or slip_rate != SLIP_RATE:
        raise typer.BadParameter("--error-rate and --slip-rate need --verdicts-for")
    _print_works(count, seed, rate)
    return None


async def _print_verdicts(
    target: Target, name: str, count: int | None, error_rates: list[str], slip_rate: float, seed: int
) -> None:
    with usage_errors("--error-rate "):
        rates = parse_error_rates(error_rates)
    async with target.existing() as deployment:
        sample = await read_sample(deployment, name)
        design = sample.design
        own = [question for question in design.questions if question not in QUESTIONS]
        choices = (await read_guide(deployment)).choices if own else QUESTIONS
    if gone := [question for question in own if question not in choices]:
        raise Failure(
            f"{name} asks about {gone[0]}, which the guide no longer has. `guide apply` can add it."
        )
    works = [work.routed() for work in sample.works]
    if real := [work.id for work in works if not work.is_synthetic]:
        raise Failure(
            f"Verdicts are made up only for a sample of synthetic works. In {name}, "
            f"{len(real):,} of {len(works):,} are not, such as {real[0]}."
        )
    review = SyntheticReview(design.questions, design.reviewers, rates, slip_rate, seed, choices)
    for work in works[:count]:
        print_rows(review.verdicts(work), "jsonl")
    stated = ", ".join(f"{each} {rates[each]:g}" for each in design.questions if each not in own)
    about = f"Synthetic verdicts about {counted(len(works[:count]), 'work')}."
    say(
        about
        + f" Error rates: {stated}." * bool(stated)
        + " The team's own questions get random answers." * bool(own)
    )
    say(f"Reviewers slip at a rate of {slip_rate:g}, and a ruling mends each slip.")


def _print_works(count: int, seed: int, rate: int | None) -> None:
    works = synthetic_works(count, seed)
    normal_ends = [KeyboardInterrupt] if rate else []  # A feed runs until it is stopped.
    with contextlib.suppress(*normal_ends), Progress("Generating", beside_output=True) as progress:
        for done, work in enumerate(paced(works, rate) if rate else works):
            sys.stdout.buffer.write(json_line(work))
            if rate:
                sys.stdout.buffer.flush()
            progress.show(done, count)
