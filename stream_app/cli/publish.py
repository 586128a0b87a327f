"""Reading the files that a command was given, and reporting what is wrong in them."""

import asyncio
import threading
from collections.abc import AsyncIterator, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Annotated, Final

import typer

from stream_app.cli.command import option
from stream_app.cli.options import NewTopicOptions, TargetOptions
from stream_app.cli.terminal import Progress, counted, say
from stream_app.errors import Failure
from stream_app.ingest.files import Chunk, find_files, read_chunks, total_size
from stream_app.ingest.shapes import Shape, Span
from stream_app.kafka.cluster import Cluster, TopicInfo
from stream_app.kafka.writing import Addressed, publisher
from stream_app.messages import Message, size_of
from stream_app.pipeline.dead_letters import SOURCE_HEADER
from stream_app.records.parsing import Record, parse_record
from stream_app.records.refusal import MAX_RECORD_BYTES, Refusal
from stream_app.topology import set_up_input

FILES_HELP: Final = "Records, pages or exports: JSON or CSV files, gzipped or not, folders, or - for stdin."
Files = Annotated[list[str], typer.Argument(help=FILES_HELP, metavar="FILE")]

_MAX_REPORTS: Final = 100


class FileReading:
    """Raises `Failure` at once if any of the files cannot be read."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._files = list(find_files(paths, on_skip=lambda why: say(f"Skipped: {why}", style="yellow")))
        self._size, self._bytes_read = total_size(self._files), 0
        self._shapes: set[Shape] = set()
        self._reports = 0
        self.records = 0
        self.refused = 0
        self.finished = False

    @property
    def was_cut_short(self) -> bool:
        """A pipe may have no end, so stopping in the middle of one is no failure."""
        return not self.finished and self._size is not None

    def chunks(self) -> Iterator[Chunk]:
        return read_chunks(self._files)

    def parse(self, chunk: Chunk) -> Iterator[tuple[Span, Record | Refusal]]:
        """A refused record is reported with its file and line."""
        self._bytes_read += chunk.bytes_read
        self.records += len(chunk.spans)
        for notice in chunk.notices:
            say(f"{chunk.source}: {notice.text}", style="yellow")
        for span in chunk.spans:
            try:
                if span.problem:
                    raise span.problem
                record = parse_record(span.value)
            except Refusal as refusal:
                self.refused += 1
                self.report(chunk, span, f"{refusal.code}: {refusal.message}")
                yield span, refusal
                continue
            if span.shape and span.shape not in self._shapes:
                self._shapes.add(span.shape)
                say(_what_it_lacks(chunk.source, span.shape, record))
            yield span, record

    def report(self, chunk: Chunk, span: Span, problem: str) -> None:
        self._reports += 1
        if self._reports <= _MAX_REPORTS:
            say(f"{chunk.source}:{span.place}: {problem}", style="yellow")
        elif self._reports == _MAX_REPORTS + 1:
            say("Further refusals are counted, but not listed.", style="yellow")

    def show(self, progress: Progress) -> None:
        progress.show(self._bytes_read, self._size, counted(self.records, "record"))


def _what_it_lacks(source: str, shape: Shape, first: Record) -> str:
    has_abstract = "abstract" in first.work.model_fields_set  # No shape has it, unless somebody added it.
    *most, last = shape.lacks if has_abstract else ("abstract", *shape.lacks)
    return (
        f"{source} is {shape.name}, which lacks {', '.join(most)} and {last}. "
        "No rule sees those fields, and a known work that is published from it loses them."
    )


# `publish`.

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
        topic = await set_up_input(cluster, target.topology, new_topics.partitions, new_topics.replication)
        await publish_files(reading, cluster, topic, allow_partial=allow_partial)
    return 1 if reading.refused else 0


async def publish_files(
    reading: FileReading, cluster: Cluster, topic: TopicInfo, *, allow_partial: bool = False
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

    def __init__(self, reading: FileReading, topic: TopicInfo, allow_partial: bool) -> None:
        self._reading, self._topic, self._allow_partial = reading, topic, allow_partial
        self._last_held_back: str | None = None
        self.titles: dict[str, str | None] = {}

    def messages(self, chunk: Chunk) -> Iterator[Addressed]:
        reading, room = self._reading, self._topic.max_message_bytes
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
                yield key, Message(key if fits else None, span.value)

    def _hold_back(self, chunk: Chunk, span: Span) -> None:
        self._reading.refused += 1
        if chunk.source != self._last_held_back:
            self._last_held_back = chunk.source
            self._reading.report(chunk, span, _PARTIAL)


def _with_source(value: bytes, source: str, room: int) -> Message:
    """A worker sees neither the file nor the row, so its dead letter could not lead back to them."""
    message = Message(None, value, [(SOURCE_HEADER, source.encode(errors="backslashreplace"))])
    return message if size_of(message) <= room else Message(None, value)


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
