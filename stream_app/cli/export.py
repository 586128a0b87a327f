"""`export`."""

import contextlib
import sys
from collections.abc import AsyncGenerator
from enum import StrEnum
from typing import Annotated

import msgspec
import typer

from stream_app.cli.command import option
from stream_app.cli.options import TargetOptions
from stream_app.cli.terminal import Progress, counted, say
from stream_app.kafka.deployment import Deployment
from stream_app.pipeline.messages import DEAD_LETTER
from stream_app.triage.result import Route
from stream_app.views.dead_letters import as_json, dead_letters
from stream_app.views.routed import current_works, highest_priorities

_DESTINATIONS = (*Route, DEAD_LETTER)


class ExportFormat(StrEnum):
    JSONL = "jsonl"


def _destination(text: str) -> str:
    """Topics spell these with dashes, so both spellings are taken."""
    if (name := text.lower().replace("-", "_")) not in _DESTINATIONS:
        raise typer.BadParameter(f"should be one of {', '.join(_DESTINATIONS)}")
    return name


async def export(
    route: Annotated[
        str, typer.Argument(help=f"{', '.join(_DESTINATIONS)}.", metavar="ROUTE", callback=_destination)
    ],
    *,
    form: Annotated[ExportFormat, option("format", "JSON Lines.")] = ExportFormat.JSONL,
    top: Annotated[
        int | None,
        option("top", "Only N works, highest priority first; or N dead letters.", min=1, metavar="N"),
    ] = None,
    target: TargetOptions,
) -> None:
    """Print the works that are on a route now, or the dead letters."""
    written = 0
    async with target.existing(route) as deployment:
        with Progress("Exporting", beside_output=top is None) as progress:
            async with contextlib.aclosing(_lines(deployment, route, top, progress)) as lines:
                async for line in lines:
                    sys.stdout.buffer.write(line + b"\n")
                    written += 1
                    if written == top:
                        break
        sys.stdout.buffer.flush()
        noun = "dead letter" if route == DEAD_LETTER else "work"
        say(f"Exported {counted(written, noun)} from {deployment.topic(route).name}.")


async def _lines(
    deployment: Deployment, route: str, top: int | None, progress: Progress
) -> AsyncGenerator[bytes, None]:
    cluster, topic = deployment.cluster, deployment.topic(route)
    if route == DEAD_LETTER:
        async for letter in dead_letters(cluster, topic):
            yield msgspec.json.encode(as_json(letter))
    elif top is None:
        async for record in current_works(cluster, topic, progress.show):
            yield record.value or b""
    else:
        best = await highest_priorities(current_works(cluster, topic, progress.show), top)
        progress.close()
        for value in best:
            yield value
