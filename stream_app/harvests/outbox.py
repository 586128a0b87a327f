"""Turns the records of files into messages for the input topic."""

from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Final

from stream_app.files.json_values import members_of
from stream_app.harvests.files import FileBatch, FileReading, FinishedFile
from stream_app.harvests.raw import RawRecord
from stream_app.kafka.cluster import TopicInfo
from stream_app.kafka.writing import PartitionedMessage
from stream_app.messages import Message, size_of
from stream_app.records.parsing import Record
from stream_app.records.refusal import MAX_RECORD_BYTES, Refusal
from stream_app.routing.headers import HARVEST_HEADER, PARTIAL_HEADER, SOURCE_HEADER, size_without_ours

FEW_WORKS: Final = 20  # The most works that `run --once` lists one by one.

_USUAL_LIMIT: Final = 1_000_000
_PARTIAL: Final = (
    "not sent, nor any other row without a prediction: each would move its work to insufficient_payload. "
    "To send them, add --again --allow-partial."
)


class Outbox:
    """The messages to send for some files. A record that is not sent is reported, and counts as refused."""

    def __init__(
        self, reading: FileReading, harvest: str, topic: TopicInfo | None, *, allow_partial: bool
    ) -> None:
        """A dry run may have no `topic`."""
        self._reading = reading
        self._harvest = (HARVEST_HEADER, harvest.encode())
        self._topic_name = topic.name if topic else "the input"
        self._max_bytes = topic.max_message_bytes if topic else _USUAL_LIMIT
        self._allow_partial = allow_partial
        self._last_held_back: str | None = None  # The last file whose partial rows were reported.
        self._finished = deque[tuple[int, FinishedFile]]()  # Each with the number of messages up to its end.
        self.messages = 0
        self.titles: dict[str, str | None] = {}  # The titles of the first few works, by id.
        self.partial = 0  # The valid records that were sent with `PARTIAL_HEADER`.

    async def batches(self, on_read: Callable[[FileBatch], None]) -> AsyncIterator[list[PartitionedMessage]]:
        """Yield the messages of each read, in order."""
        async for batch in self._reading.read():
            messages = list(self._messages(batch))
            self.messages += len(messages)
            if batch.finished:
                self._finished.append((self.messages, batch.finished))
            on_read(batch)
            yield messages

    def finished_within(self, sent: int) -> Iterator[FinishedFile]:
        """Yield, once, each file that has no message but among the first `sent`."""
        while self._finished and self._finished[0][0] <= sent:
            yield self._finished.popleft()[1]

    def _messages(self, batch: FileBatch) -> Iterator[PartitionedMessage]:
        reading = self._reading
        limit = self._max_bytes
        harvest_bytes = size_of(Message(None, None, [self._harvest]))
        for raw, found in reading.validate(batch):
            key = None if isinstance(found, Refusal) else found.id.encode()  # Only a valid record has one.
            if key and raw.shape and raw.shape.is_partial and not self._allow_partial:
                reading.refused += 1
                if batch.source != self._last_held_back:
                    self._last_held_back = batch.source
                    reading.report(batch, raw, _PARTIAL)
            elif len(raw.value) + len(key or b"") + harvest_bytes > limit:
                reading.refused += key is not None  # An invalid record is already counted.
                reading.report(batch, raw, f"not sent: {self._topic_name} takes at most {limit:,} bytes.")
            elif raw.value:  # A part that could not be read has none, and is already reported.
                yield key, self._message(key, raw, found, batch.source)

    def _message(self, key: bytes | None, raw: RawRecord, found: Record | Refusal, source: str) -> Message:
        is_partial = not self._allow_partial and _lacks_prediction(raw.value, found)
        headers = [self._harvest]
        if is_partial:
            headers.append((PARTIAL_HEADER, _encoded(f"{source}:{raw.place}")))
        if isinstance(found, Refusal):
            # A worker never sees the file, so only this header leads from its dead letter to the row.
            origin = (SOURCE_HEADER, _encoded(f"{source}:{raw.place}: {found.message}"))
            message = Message(None, raw.value, [origin, *headers])
            return message if size_of(message) <= self._max_bytes else Message(None, raw.value, headers[:1])
        self.partial += is_partial
        if len(self.titles) < FEW_WORKS:
            self.titles[found.id] = found.work.title
        # A worker does not need the key, so it must not push a record over the limit.
        message = Message(key, raw.value, headers)
        if size_of(message) > MAX_RECORD_BYTES and size_without_ours(message) > MAX_RECORD_BYTES:
            message.key = None
        return message


def _lacks_prediction(value: bytes, found: Record | Refusal) -> bool:
    """Whether a row has no `prediction` member. A refused row is checked too, since it may be replayed."""
    if isinstance(found, Record):
        return found.lacks("prediction")
    row = members_of(value)
    return row is not None and "prediction" not in row


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")
