"""Writes the dead letters as JSON Lines or CSV."""

import contextlib
from typing import BinaryIO, Final

from stream_app.files.rows import Format, row_writer
from stream_app.routing.read_back import dead_letters
from stream_app.topology import Deployment

_COLUMNS: Final = ("code", "message", "topic", "partition", "offset", "timestamp", "key", "value")


async def write_letters(
    out: BinaryIO, deployment: Deployment, role: str, form: Format, top: int | None
) -> int:
    """Write the dead letters, or only the first `top`, and return how many were written."""
    write = row_writer(out, form, _COLUMNS)
    count = 0
    async with contextlib.aclosing(dead_letters(deployment, role)) as letters:
        async for letter in letters:
            write(letter.as_json())
            count += 1
            if count == top:
                break
    out.flush()
    return count
