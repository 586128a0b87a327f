"""Asking on the terminal before a step that may be a mistake."""

import contextlib
import os
import sys
from pathlib import Path
from typing import Annotated, Final

from stream_app.cli.command import Option
from stream_app.errors import Failure
from stream_app.files.threads import in_daemon_thread

_LINE_BYTES: Final = 1024

Yes = Annotated[bool, Option("Go ahead without being asked to confirm.")]


async def confirm(plan: str, otherwise: str = "Nothing was sent.") -> None:
    """Ask whether to carry out a plan. Raises `Failure`, which ends with `otherwise`, unless told yes."""
    answer = await in_daemon_thread(lambda: _answer_to(f"{plan} Go ahead? [y/N] "))
    if answer is None:
        raise Failure(f"{plan} If you mean that, add --yes. {otherwise}")
    if answer.strip().lower() not in (b"y", b"yes"):
        raise Failure(otherwise)


def _answer_to(question: str) -> bytes | None:
    """Ask the person who sees the messages, or return None if they do not go to a terminal."""
    if sys.stderr.isatty():
        # Standard input may be the pipe that the command's input came through.
        terminal = Path(os.ttyname(0) if os.isatty(0) else os.ctermid())
        with contextlib.suppress(OSError), terminal.open("rb", buffering=0) as keyboard:
            print(question, end="", file=sys.stderr, flush=True)
            return keyboard.read(_LINE_BYTES)
    return None
