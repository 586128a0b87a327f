"""Decides which of the files' records are sent to the input topic, and makes their messages."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future
from typing import Final, TypeVar

from stream_app.harvests.files import FileBatch, FileReading
from stream_app.kafka.cluster import TopicInfo
from stream_app.kafka.writing import Addressed
from stream_app.messages import Message, size_of
from stream_app.records.parsing import Record
from stream_app.records.refusal import MAX_RECORD_BYTES, Refusal
from stream_app.records.shapes import members_of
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
        self._reading, self._topic, self._allow_partial = reading, topic, allow_partial
        self._last_held_back: str | None = None  # The last file whose partial rows were reported.
        self.titles: dict[str, str | None] = {}  # The titles of the first few works, by id.
        self.partial = 0  # The valid records that were sent with `PARTIAL_HEADER`.

    async def batches(self, on_progress: Callable[[], None]) -> AsyncIterator[list[Addressed]]:
        """Yield the messages of each read, without blocking the event loop while a file is read."""
        batches = self._reading.batches()
        while (batch := await in_daemon_thread(lambda: next(batches, None))) is not None:
            yield list(self._messages(batch))
            on_progress()

    def _messages(self, batch: FileBatch) -> Iterator[Addressed]:
        reading, topic, max_message_bytes = self._reading, self._topic.name, self._topic.max_message_bytes
        for raw, found in reading.validate(batch):
            key = None if isinstance(found, Refusal) else found.id.encode()  # Only a valid record has one.
            if key and raw.shape and raw.shape.is_partial and not self._allow_partial:
                reading.refused += 1
                if batch.source != self._last_held_back:
                    self._last_held_back = batch.source
                    reading.report(batch, raw, _PARTIAL)
            elif not raw.value:
                reading.report(batch, raw, "not sent, since it has no end.")
            elif len(raw.value) + len(key or b"") > max_message_bytes:
                reading.refused += key is not None  # An invalid record is already counted.
                reading.report(batch, raw, f"not sent: {topic} takes at most {max_message_bytes:,} bytes.")
            else:
                place = f"{batch.source}:{raw.place}"
                is_partial = not self._allow_partial and _lacks_prediction(raw.value, found)
                headers = [(PARTIAL_HEADER, _encoded(place))] if is_partial else []
                if isinstance(found, Refusal):
                    # A worker never sees the file, so only this header leads from its dead letter to the row.
                    source = (SOURCE_HEADER, _encoded(f"{place}: {found.message}"))
                    message = Message(None, raw.value, [source, *headers])
                    yield None, message if size_of(message) <= max_message_bytes else Message(None, raw.value)
                    continue
                self.partial += is_partial
                if len(self.titles) < FEW_WORKS:
                    self.titles[found.id] = found.work.title
                # A worker does not need the key, so it must not push a record over the limit.
                message = Message(key, raw.value, headers)
                yield (
                    key,
                    message if size_of(message) <= MAX_RECORD_BYTES else Message(None, raw.value, headers),
                )


def _lacks_prediction(value: bytes, found: Record | Refusal) -> bool:
    """Whether the member is absent. A refused row counts too, since it may be replayed."""
    if isinstance(found, Record):
        return found.lacks("prediction")
    return (row := members_of(value)) is not None and "prediction" not in row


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
