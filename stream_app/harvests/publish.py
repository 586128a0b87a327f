"""Sends the records of files to the input topic."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future
from typing import Final, TypeVar

from stream_app.files.json_values import members_of
from stream_app.harvests.files import FileBatch, FileReading
from stream_app.harvests.raw import RawRecord
from stream_app.kafka.cluster import TopicInfo
from stream_app.kafka.connection import Connection
from stream_app.kafka.writing import PartitionedMessage, publisher
from stream_app.messages import Message, size_of
from stream_app.records.parsing import Record
from stream_app.records.refusal import MAX_RECORD_BYTES, Refusal
from stream_app.routing.headers import PARTIAL_HEADER, SOURCE_HEADER

FEW_WORKS: Final = 20  # The most works that `run --once` lists one by one.

_T = TypeVar("_T")
_PARTIAL: Final = (
    "not sent, nor any other row without a prediction: each would move its work to insufficient_payload. "
    "To send them, add --allow-partial."
)


class Outbox:
    """The messages to send for some files. A record that is not sent is reported, and counts as refused."""

    def __init__(self, reading: FileReading, topic: TopicInfo, *, allow_partial: bool) -> None:
        self._reading = reading
        self._topic = topic
        self._allow_partial = allow_partial
        self._last_held_back: str | None = None  # The last file whose partial rows were reported.
        self.titles: dict[str, str | None] = {}  # The titles of the first few works, by id.
        self.sent = 0  # Set when sending ends, however it ends.
        self.partial = 0  # The valid records that were sent with `PARTIAL_HEADER`.

    async def send(self, connection: Connection, on_progress: Callable[[], None]) -> dict[int, range]:
        """Send every message, in order, and return their offsets in each partition. Raises `Failure`."""
        async with publisher(connection, self._topic) as sender:
            try:
                await sender.publish_all(self._batches(on_progress))
            finally:
                self.sent = sender.sent
        self._reading.finished = True
        return sender.offsets

    async def _batches(self, on_progress: Callable[[], None]) -> AsyncIterator[list[PartitionedMessage]]:
        """Yield the messages of each read, without blocking the event loop while a file is read."""
        batches = self._reading.batches()
        while (batch := await in_daemon_thread(lambda: next(batches, None))) is not None:
            yield list(self._messages(batch))
            on_progress()

    def _messages(self, batch: FileBatch) -> Iterator[PartitionedMessage]:
        reading = self._reading
        limit = self._topic.max_message_bytes
        for raw, found in reading.validate(batch):
            key = None if isinstance(found, Refusal) else found.id.encode()  # Only a valid record has one.
            if key and raw.shape and raw.shape.is_partial and not self._allow_partial:
                reading.refused += 1
                if batch.source != self._last_held_back:
                    self._last_held_back = batch.source
                    reading.report(batch, raw, _PARTIAL)
            elif len(raw.value) + len(key or b"") > limit:
                reading.refused += key is not None  # An invalid record is already counted.
                reading.report(batch, raw, f"not sent: {self._topic.name} takes at most {limit:,} bytes.")
            elif raw.value:  # A part that could not be read has none, and is already reported.
                yield key, self._message(key, raw, found, batch.source)

    def _message(self, key: bytes | None, raw: RawRecord, found: Record | Refusal, source: str) -> Message:
        is_partial = not self._allow_partial and _lacks_prediction(raw.value, found)
        headers = [(PARTIAL_HEADER, _encoded(f"{source}:{raw.place}"))] if is_partial else []
        if isinstance(found, Refusal):
            # A worker never sees the file, so only this header leads from its dead letter to the row.
            origin = (SOURCE_HEADER, _encoded(f"{source}:{raw.place}: {found.message}"))
            message = Message(None, raw.value, [origin, *headers])
            return message if size_of(message) <= self._topic.max_message_bytes else Message(None, raw.value)
        self.partial += is_partial
        if len(self.titles) < FEW_WORKS:
            self.titles[found.id] = found.work.title
        # A worker does not need the key, so it must not push a record over the limit.
        message = Message(key, raw.value, headers)
        return message if size_of(message) <= MAX_RECORD_BYTES else Message(None, raw.value, headers)


def _lacks_prediction(value: bytes, found: Record | Refusal) -> bool:
    """Whether a row has no `prediction` member. A refused row is checked too, since it may be replayed."""
    if isinstance(found, Record):
        return found.lacks("prediction")
    row = members_of(value)
    return row is not None and "prediction" not in row


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


async def in_daemon_thread(read: Callable[[], _T]) -> _T:
    """Read in a daemon thread. asyncio's own threads would keep Ctrl-C waiting on a silent pipe."""
    result: Future[_T] = Future()

    def run() -> None:
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(read())
            except Exception as error:
                result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(result)
