"""The `publish` command, and what it shares with the other commands that read files."""

import asyncio
import codecs
from collections.abc import Sequence
from typing import Annotated, Final

import typer

from stream_app.cli.command import Option
from stream_app.cli.options import NewTopicOptions, TargetOptions
from stream_app.cli.terminal import Progress, counted, say
from stream_app.errors import Failure
from stream_app.harvests.files import FileReading
from stream_app.harvests.publish import Outbox
from stream_app.kafka.cluster import Cluster, TopicInfo
from stream_app.records.refusal import excerpt
from stream_app.topology import set_up_input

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
AllowPartial = Annotated[bool, Option("Let records with no prediction replace works that have one.")]


async def publish(
    files: Files,
    *,
    allow_partial: AllowPartial = False,
    encoding: Encoding = None,
    target: TargetOptions,
    new_topics: NewTopicOptions,
) -> int:
    """Send records to the input topic. Refused ones are sent too, and become dead letters."""
    reading = read_files(files, encoding)
    async with target.cluster() as cluster:
        topic = await set_up_input(cluster, target.topology, new_topics.partitions, new_topics.replication)
        await publish_files(reading, cluster, topic, allow_partial=allow_partial)
    return status_of(reading)


async def publish_files(
    reading: FileReading, cluster: Cluster, topic: TopicInfo, *, allow_partial: bool
) -> tuple[dict[str, str | None], dict[int, range]]:
    """Send the files' records, and say how many were sent, even if publishing fails or is stopped.

    Returns the titles of the first few works by id, and the offsets in each partition.
    """
    outbox = Outbox(reading, topic, allow_partial=allow_partial)
    try:
        with Progress("Publishing") as progress:
            offsets = await outbox.send(cluster.connection, lambda: show_progress(progress, reading))
    except Failure as problem:
        raise type(problem)(f"{problem} {_unfinished(outbox.sent)}") from None
    except asyncio.CancelledError:
        say(_unfinished(outbox.sent), "yellow")
        raise
    refused = f" {reading.refused:,} refused: see above." if reading.refused else ""
    say(f"Published {counted(outbox.sent, 'record')} to {topic.name}.{refused}")
    if outbox.partial:
        say(
            f"{counted(outbox.partial, 'record')} had no prediction. Any that would replace a work that has "
            "one becomes a partial_record dead letter. To let it through, add --allow-partial.",
            "yellow",
        )
    return outbox.titles, offsets


def read_files(paths: Sequence[str], encoding: str | None) -> FileReading:
    """Check the files, and prepare to read them with their problems shown on the terminal."""
    return FileReading(paths, encoding, warn=lambda message: say(message, "yellow"), inform=say)


def status_of(reading: FileReading) -> int:
    """Return the exit status for files that were read, and say if records may be missing from them."""
    if reading.gaps:
        files = counted(reading.gaps, "truncated or skipped file")
        say(f"Records may be missing, because of {files}: see above.", "red")
    return 1 if reading.refused or reading.gaps else 0


def show_progress(progress: Progress, reading: FileReading) -> None:
    """Show how much of the files has been read."""
    progress.show(reading.bytes_read, reading.total_bytes, counted(reading.records, "record"))


def _unfinished(sent: int) -> str:
    return f"Publishing stopped after {counted(sent, 'record')} or more. Sending them again does no harm."
