"""What the commands that read files of records share: their options, their progress and their status."""

import codecs
from collections.abc import Sequence
from typing import Annotated, Final

import typer

from stream_app.cli.command import Option
from stream_app.cli.terminal import Progress, say
from stream_app.harvests.files import FileReading
from stream_app.harvests.sources import Memory
from stream_app.records.refusal import excerpt
from stream_app.triage.wording import counted

FILES_HELP: Final = "Records, pages or exports: JSON or CSV files, gzipped or not, folders, or - for stdin."
_ENCODING_HELP: Final = "The encoding of the files to read, such as cp850. By default it is detected."


def _text_encoding(name: str | None) -> str | None:
    if name is None:
        return None
    try:
        "".encode(name)  # Unlike a look-up, this also refuses codecs that are not for text, such as base64.
    except (LookupError, ValueError):
        raise typer.BadParameter(f"{excerpt(name)} is not a text encoding such as utf-8 or cp850") from None
    return codecs.lookup(name).name


Files = Annotated[list[str], typer.Argument(help=FILES_HELP, metavar="FILE")]
Encoding = Annotated[str | None, Option(_ENCODING_HELP, metavar="NAME", callback=_text_encoding)]


def read_files(paths: Sequence[str], encoding: str | None, memory: Memory | None = None) -> FileReading:
    """Check the files, and prepare to read them with their problems shown on the terminal."""
    return FileReading(paths, encoding, memory, warn=lambda message: say(message, "yellow"), inform=say)


def status_of(reading: FileReading) -> int:
    """Return the exit status for files that were read, and say if records may be missing from them."""
    if reading.gaps:
        files = counted(reading.gaps, "truncated or skipped file")
        say(f"Records may be missing, because of {files}: see above.", "red")
    return 1 if reading.refused or reading.gaps else 0


def show_progress(progress: Progress, reading: FileReading) -> None:
    """Show how much of the files has been read."""
    progress.show(reading.bytes_read, reading.total_bytes, counted(reading.records, "record"))
