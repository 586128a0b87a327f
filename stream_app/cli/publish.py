"""`publish`."""

import asyncio
import threading
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Annotated, Final

from stream_app.cli.command import option
from stream_app.cli.options import NewTopicOptions, TargetOptions
from stream_app.cli.reading import FileReading, Files
from stream_app.cli.terminal import Progress, counted, say
from stream_app.errors import Failure
from stream_app.files.reading.sources import Chunk
from stream_app.files.reading.spans import Span
from stream_app.kafka.cluster import Cluster, Topic
from stream_app.kafka.deployment import set_up_input
from stream_app.kafka.publishing import Addressed, publisher
from stream_app.pipeline.messages import SOURCE_HEADER, Message, size_of
from stream_app.records.limits import MAX_RECORD_BYTES
from stream_app.records.refusal import Refusal

FEW_WORKS: Final = 20

_PARTIAL: Final = (
    "not sent, nor any other row without a prediction: each would move its work to insufficient_payload. "
    "To send them, add --allow-partial."
)

AllowPartial = Annotated[
    bool, option("allow-partial", "Publish list pages too. Known works in them lose their predictions.")
]


@dataclass(frozen=True)
class Published:
    titles: dict[str, str | None] = field(default_factory=dict)  # Of the first few works, by id.
    offsets: dict[int, range] = field(default_factory=dict)


async def publish(
    files: Files, *, allow_partial: AllowPartial = False, target: TargetOptions, new_topics: NewTopicOptions
) -> int:
    """Send records to the input topic. Refused ones are sent too, and become dead letters."""
    reading = FileReading(files)
    async with target.cluster() as cluster:
        topic = await set_up_input(cluster, target.names, new_topics.partitions, new_topics.replication)
        await publish_files(reading, cluster, topic, allow_partial=allow_partial)
    return 1 if reading.refused else 0


async def publish_files(
    reading: FileReading, cluster: Cluster, topic: Topic, *, allow_partial: bool = False
) -> Published:
    selection = _Selection(reading, topic, allow_partial)

    async def batches() -> AsyncIterator[list[Addressed]]:
        async for chunk in _without_blocking(reading.chunks()):
            yield list(selection.messages(chunk))
            reading.show(progress)

    async with publisher(cluster.connection, topic) as sender:
        try:
            with Progress("Publishing") as progress:
                await sender.publish_all(batches())
        except Failure as problem:
            raise type(problem)(f"{problem} {_unfinished(sender.sent)}") from None
        except asyncio.CancelledError:
            say(_unfinished(sender.sent), "yellow")
            raise
    reading.finished = True
    refused = f" {reading.refused:,} refused: see above." if reading.refused else ""
    say(f"Published {counted(sender.sent, 'record')} to {topic.name}.{refused}")
    return Published(selection.titles, sender.offsets)


def _unfinished(sent: int) -> str:
    return f"Publishing stopped after {counted(sent, 'record')} or more. Sending them again does no harm."


class _Selection:
    """Which records are sent. One that is not is reported, and counts as refused."""

    def __init__(self, reading: FileReading, topic: Topic, allow_partial: bool) -> None:
        self._reading, self._topic, self._allow_partial = reading, topic, allow_partial
        self._last_held_back: str | None = None
        self.titles: dict[str, str | None] = {}

    def messages(self, chunk: Chunk) -> Iterator[Addressed]:
        reading, room = self._reading, self._topic.room
        for span, found in reading.parse(chunk):
            record = None if isinstance(found, Refusal) else found
            key = record.id.encode() if record else None
            if record and span.shape and span.shape.is_partial and not self._allow_partial:
                self._hold_back(chunk, span)
            elif not span.value:
                reading.report(chunk, span, "not sent, since it has no end.")
            elif len(span.value) + len(key or b"") > room:
                reading.refused += record is not None
                reading.report(chunk, span, f"not sent: {self._topic.name} takes at most {room:,} bytes.")
            elif isinstance(found, Refusal):
                yield None, _with_source(span.value, f"{chunk.source}:{span.place}: {found.message}", room)
            else:
                if len(self.titles) < FEW_WORKS:
                    self.titles[found.id] = found.work.title
                # A key is only a shortcut, so it must not push a record over the limit.
                fits = len(span.value) + len(found.id) <= MAX_RECORD_BYTES
                yield key, (key if fits else None, span.value, ())

    def _hold_back(self, chunk: Chunk, span: Span) -> None:
        self._reading.refused += 1
        if chunk.source != self._last_held_back:
            self._last_held_back = chunk.source
            self._reading.report(chunk, span, _PARTIAL)


def _with_source(value: bytes, source: str, room: int) -> Message:
    """A worker sees neither the file nor the row, so its dead letter could not lead back to them."""
    message = None, value, [(SOURCE_HEADER, source.encode(errors="backslashreplace"))]
    return message if size_of(message) <= room else (None, value, ())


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
