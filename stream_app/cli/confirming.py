"""Asking the user before a command does something that is large and hard to undo."""

import contextlib
import os
import sys
from pathlib import Path
from typing import Annotated, Final

from stream_app.cli.command import Option
from stream_app.errors import Failure
from stream_app.harvests.publish import in_daemon_thread

_YES: Final = (b"y", b"yes")
_LINE_BYTES: Final = 1024

Yes = Annotated[bool, Option("Go ahead without being asked to confirm.")]


async def confirm(plan: str) -> None:
    """Ask on the terminal whether to carry out a plan. Raises `Failure` unless the answer is yes."""
    answer = await in_daemon_thread(lambda: _answer_to(f"{plan} Go ahead? [y/N] "))
    if answer is None:
        raise Failure(f"{plan} If you mean that, add --yes. Nothing was sent.")
    if answer.strip().lower() not in _YES:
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
