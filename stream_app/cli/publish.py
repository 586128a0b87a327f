"""`publish`."""

import asyncio
import threading
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import Future
from typing import Final

from stream_app.cli.options import NewTopicOptions, TargetOptions
from stream_app.cli.reading import FileReading, Files
from stream_app.cli.terminal import Progress, counted, say
from stream_app.errors import Unavailable
from stream_app.files.sources import Chunk
from stream_app.kafka.cluster import Cluster, Topic
from stream_app.kafka.deployment import set_up_input
from stream_app.kafka.publishing import publisher
from stream_app.kafka.writing import Outgoing

FEW_WORKS: Final = 20


async def publish(files: Files, target: TargetOptions, new_topics: NewTopicOptions) -> int:
    """Send records to the input topic. Refused ones are sent too, and become dead letters."""
    reading = FileReading(files)
    async with target.cluster() as cluster:
        topic = await set_up_input(cluster, target.names, new_topics.partitions, new_topics.replication)
        await publish_files(reading, cluster, topic)
    return 1 if reading.refused else 0


async def publish_files(reading: FileReading, cluster: Cluster, topic: Topic) -> dict[str, str | None]:
    """Returns the titles of the first few works, by id."""
    titles: dict[str, str | None] = {}
    sent = 0
    try:
        async with publisher(cluster.connection, topic) as sender:
            with Progress("Publishing") as progress:
                async for chunk in _without_blocking(reading.chunks()):
                    messages = list(_messages(reading, chunk, topic, titles))
                    await sender.publish(messages)
                    sent += len(messages)
                    reading.show(progress)
    except Unavailable as problem:
        raise Unavailable(f"{problem} {_unfinished(sent)}") from None
    except asyncio.CancelledError:
        say(_unfinished(sent), "yellow")
        raise
    reading.finished = True
    refused = f" {reading.refused:,} refused: see above." if reading.refused else ""
    say(f"Published {counted(sent, 'record')} to {topic.name}.{refused}")
    return titles


def _unfinished(sent: int) -> str:
    return f"Publishing stopped after {counted(sent, 'record')} or more. Sending them again does no harm."


def _messages(
    reading: FileReading, chunk: Chunk, topic: Topic, titles: dict[str, str | None]
) -> Iterator[tuple[bytes | None, Outgoing]]:
    room = topic.room
    for span, record in reading.parse(chunk):
        key = record.id.encode() if record else None
        if record and len(titles) < FEW_WORKS:
            titles[record.id] = record.work.title
        if span.problem:
            say(f"{chunk.source}:{span.line}: not sent, since it has no end.", "yellow")
        elif len(span.value) + len(key or b"") > room:
            reading.refused += record is not None
            say(f"{chunk.source}:{span.line}: not sent: {topic.name} takes at most {room:,} bytes.", "yellow")
        else:
            yield key, (key, span.value, ())


async def _without_blocking(chunks: Iterator[Chunk]) -> AsyncIterator[Chunk]:
    """Reads in daemon threads. asyncio's own would keep Ctrl-C waiting on a silent standard input."""

    def read(result: Future[Chunk | None]) -> None:
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(next(chunks, None))
            except Exception as error:
                result.set_exception(error)

    while True:
        result: Future[Chunk | None] = Future()
        threading.Thread(target=read, args=[result], daemon=True).start()
        if (chunk := await asyncio.wrap_future(result)) is None:
            return
        yield chunk
