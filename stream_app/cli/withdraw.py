"""The `withdraw` command, which takes works off their routes and out of the counts."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Final

import typer

from stream_app.cli.command import option
from stream_app.cli.confirming import Yes, confirm
from stream_app.cli.filters import lines_named
from stream_app.cli.options import TargetOptions
from stream_app.cli.publish import Encoding
from stream_app.cli.terminal import counted, say
from stream_app.errors import Failure
from stream_app.export.earlier import read_earlier_exports
from stream_app.kafka.writing import publisher
from stream_app.messages import Message
from stream_app.records.names import canonical_id
from stream_app.records.refusal import excerpt
from stream_app.stats.reader import count_works
from stream_app.topology import WORKS, Deployment

_AT_ONCE: Final = 10_000
_MANY_WORKS: Final = 1_000
_LARGE_SHARE: Final = 0.05


async def withdraw(
    works: Annotated[
        list[str] | None,
        typer.Argument(help="Ids, exports or lists of ids, or - for stdin.", metavar="ID|FILE"),
    ] = None,
    *,
    dry_run: Annotated[bool, option("dry-run", "List the ids, and send nothing.")] = False,
    yes: Yes = False,
    encoding: Encoding = None,
    target: TargetOptions,
) -> None:
    """Take works off their routes and lanes, and out of the counts. Publishing one again brings it back."""
    if not works and sys.stdin.isatty():
        raise typer.BadParameter("give the ids to withdraw, or a file of them")
    ids = _ids_of(works or ["-"], encoding)
    if dry_run or not ids:
        sys.stdout.writelines(f"{work_id}\n" for work_id in ids)
        say(f"{counted(len(ids), 'work')} to withdraw. Nothing was sent.")
        return
    async with target.existing(WORKS) as deployment:
        if len(ids) > _MANY_WORKS and not yes:
            await _confirm_large_share(deployment, len(ids))
        async with publisher(deployment.cluster.connection, deployment.topic(WORKS)) as sender:
            for start in range(0, len(ids), _AT_ONCE):
                keys = map(str.encode, ids[start : start + _AT_ONCE])
                await sender.publish((key, Message(key, None)) for key in keys)
    sent = f"Sent {counted(len(ids), 'withdrawal')} to {sender.topic.name}."
    say(f"{sent} A running worker handles that now, or else the next `run` does.")


async def _confirm_large_share(deployment: Deployment, withdrawn: int) -> None:
    """Ask for confirmation, unless these are known to be a small share of the deployment's works."""
    works = await count_works(deployment.cluster, deployment.topology)
    if works is None:
        await confirm(f"This would withdraw {withdrawn:,} works, and the total cannot be read.")
    elif withdrawn > works * _LARGE_SHARE:
        await confirm(f"This would withdraw {withdrawn:,} works, and the routes hold {works:,}.")


def _ids_of(arguments: Sequence[str], encoding: str | None) -> list[str]:
    """Read every id before any is sent, so that a mistake withdraws nothing. Raises `Failure`."""
    ids: set[str] = set()
    for argument in arguments:
        if work_id := canonical_id(argument):
            ids.add(work_id)
            continue
        if argument != "-" and not Path(argument).exists():
            raise Failure(f"{excerpt(argument)} is neither an id such as W123 nor a file. Nothing was sent.")
        for name, found, lines in read_earlier_exports(argument, encoding):
            if lines:
                problem = f"no id in {counted(len(lines), 'record')} ({lines_named(lines)})"
                raise Failure(f"{name}: {problem}. Nothing was sent.")
            ids |= found
    return sorted(ids)
