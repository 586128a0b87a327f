"""The `withdraw` command, which takes works off their routes and out of the counts."""

import contextlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Final

import typer

from stream_app.cli.command import Option
from stream_app.cli.options import TargetOptions
from stream_app.cli.publish import Encoding
from stream_app.cli.terminal import counted, first_few, say
from stream_app.errors import Failure
from stream_app.export.earlier import read_earlier_exports
from stream_app.harvests.publish import in_daemon_thread
from stream_app.harvests.withdraw import reason_to_confirm, send_withdrawals
from stream_app.records.names import canonical_id
from stream_app.records.refusal import excerpt
from stream_app.topology import WORKS

_LINE_BYTES: Final = 1024


async def withdraw(
    works: Annotated[
        list[str] | None,
        typer.Argument(help="Ids, exports or lists of ids, or - for stdin.", metavar="ID|FILE"),
    ] = None,
    *,
    dry_run: Annotated[bool, Option("List the ids, and send nothing.")] = False,
    yes: Annotated[bool, Option("Go ahead without being asked to confirm.")] = False,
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
        if not yes and (reason := await reason_to_confirm(deployment, len(ids))):
            await _confirm(reason)
        await send_withdrawals(deployment, ids)
    sent = f"Sent {counted(len(ids), 'withdrawal')} to {deployment.topic(WORKS).name}."
    say(f"{sent} A running worker handles that now, or else the next `run` does.")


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
                problem = f"no id in {counted(len(lines), 'record')} (line {first_few(lines)})"
                raise Failure(f"{name}: {problem}. Nothing was sent.")
            ids |= found
    return sorted(ids)


async def _confirm(plan: str) -> None:
    """Ask on the terminal whether to carry out a plan. Raises `Failure` unless the answer is yes."""
    answer = await in_daemon_thread(lambda: _answer_to(f"{plan} Go ahead? [y/N] "))
    if answer is None:
        raise Failure(f"{plan} If you mean that, add --yes. Nothing was sent.")
    if answer.strip().lower() not in (b"y", b"yes"):
        raise Failure("Nothing was sent.")


def _answer_to(question: str) -> bytes | None:
    """Ask the person who sees the messages, or return None if they do not go to a terminal."""
    if sys.stderr.isatty():
        # Standard input may be the pipe that the command's input came through.
        terminal = Path(os.ttyname(0) if os.isatty(0) else os.ctermid())
        with contextlib.suppress(OSError), terminal.open("rb", buffering=0) as keyboard:
            print(question, end="", file=sys.stderr, flush=True)
            return keyboard.read(_LINE_BYTES)
    return None
