"""An index of the dead letters by harvest, so that a page of them takes no pass over their topic."""

import asyncio
import contextlib
import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any, Final

from msgspec import Meta, Struct

from stream_app.errors import Failure
from stream_app.files.scratch import scratch_database
from stream_app.harvests.report import to_the_second
from stream_app.kafka.cluster import Cluster
from stream_app.kafka.following import Follower
from stream_app.messages import KafkaRecord
from stream_app.routing.dead_letters import DeadLetter, read_dead_letter
from stream_app.routing.headers import PARTIAL_HEADER, SOURCE_HEADER
from stream_app.topology import DEAD_LETTER, Connect, Topology

_PATIENCE_SECONDS: Final = 4
_ROWS_AT_ONCE: Final = 1000
_MAX_TEXT: Final = 1000  # Anyone may send a key or a header, of any length.
# The file, its `Place`, and perhaps the cause.
_SOURCE: Final = re.compile(r"(.*?):([0-9]{1,12})(?:-[0-9]+| \(record [0-9,]+\))?(?:: (.*))?", re.DOTALL)

_ORDER: Final = "code, file, line, part, at, letter_part, letter_at"
_SCHEMA: Final = f"""
    CREATE TABLE letters (
        harvest, {_ORDER}, message, file_message, key, time, PRIMARY KEY (harvest, {_ORDER})
    ) WITHOUT ROWID
"""
_ORDER_LENGTH: Final = len(_ORDER.split())


class RefusedMessage(Struct):
    """A message that a worker refused, with the cause and where it came from."""

    code: str
    message: Annotated[str, Meta(description="The cause, as the worker found it.")]
    file: Annotated[str | None, Meta(description="The file in which `publish` or `run` read it, if any.")]
    line: Annotated[int | None, Meta(description="Its first line in that file.")]
    file_message: Annotated[str | None, Meta(description="The cause as that command found it, if another.")]
    key: str | None
    partition: Annotated[int, Meta(description="With `offset`, its place in the input topic.")]
    offset: int
    time: Annotated[datetime | None, Meta(description="Its timestamp. Null if that is not a time.")]


class RefusalIndex:
    """The causes of the dead letters that count in a harvest. They are in a temporary file, not in memory."""

    def __init__(self, connect: Connect, topology: Topology) -> None:
        self._connect = connect
        self._follower = Follower(topology.name(DEAD_LETTER), self._clear)
        self._counts = defaultdict[str, Counter[str]](Counter)
        self._unread = 0
        self._resources = contextlib.ExitStack()
        self._database = self._resources.enter_context(scratch_database())
        self._database.execute(_SCHEMA)

    async def close(self, _: object) -> None:
        """Delete the temporary file. This is a handler for an application's `on_cleanup`."""
        self._resources.close()

    async def refresh(self) -> None:
        """Read what is new, for one caller at a time. Raises `Failure` if that takes more than one call."""
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await self._read((await self._connect()).cluster)
        except TimeoutError:
            left = f" About {self._unread:,} are left." if self._unread else ""
            raise Failure(f"The dead letters are still being read from Kafka.{left}") from None
        except sqlite3.OperationalError as error:
            self._follower.rewind()  # SQLite may have rolled back what was read.
            raise Failure(
                f"Cannot index the dead letters: {error}. Set TMPDIR to a folder with room."
            ) from None

    def count(self, harvest: str, code: str | None) -> int:
        """Count a harvest's letters, or only those that have a code."""
        counts = self._counts.get(harvest, Counter())
        return counts[code] if code else counts.total()

    def page(self, harvest: str, code: str | None, offset: int, limit: int) -> list[RefusedMessage]:
        """List some of a harvest's letters, by code, file and line, and then by their place in the input."""
        rows: list[tuple[Any, ...]] = []
        for each, count in self._codes(harvest, code):
            if offset < count:
                rows += self._select(harvest, each, (), offset, limit - len(rows))
            offset = max(offset - count, 0)
        return [*map(_refused_message, rows)]

    def rows(self, harvest: str, code: str | None) -> Iterator[RefusedMessage]:
        """Yield all of them. Raises `Failure` if some are deleted meanwhile."""
        for each, left in self._codes(harvest, code):
            after: tuple[Any, ...] = ()
            while rows := self._select(harvest, each, after, 0, _ROWS_AT_ONCE):
                yield from map(_refused_message, rows)
                after = rows[-1][1:_ORDER_LENGTH]
                left -= len(rows)
            if left > 0:
                raise Failure("Dead letters were deleted during the download.")

    def _codes(self, harvest: str, code: str | None) -> list[tuple[str, int]]:
        counts = self._counts.get(harvest, Counter())
        return [(each, counts[each]) for each in sorted(counts) if code in (None, each)]

    def _select(
        self, harvest: str, code: str, after: tuple[Any, ...], offset: int, limit: int
    ) -> list[tuple[Any, ...]]:
        later = f"AND ({_ORDER.removeprefix('code, ')}) > ({', '.join('?' * len(after))})" if after else ""
        return self._database.execute(
            f"SELECT {_ORDER}, message, file_message, key, time FROM letters "
            f"WHERE harvest = ? AND code = ? {later} ORDER BY {_ORDER} LIMIT ? OFFSET ?",
            (harvest, code, *after, limit, offset),
        ).fetchall()

    def _clear(self) -> None:
        self._database.execute("DELETE FROM letters")
        self._counts.clear()

    async def _read(self, cluster: Cluster) -> None:
        def note_progress(done: int, size: int) -> None:
            self._unread = size - done

        async with contextlib.aclosing(self._follower.read(cluster, note_progress)) as records:
            async for record in records:
                letter = read_dead_letter(record.message())
                if letter and letter.harvest:
                    insert = f"INSERT OR IGNORE INTO letters VALUES (?{', ?' * 11})"  # It may come twice.
                    added = self._database.execute(insert, _row(letter, record)).rowcount
                    self._counts[letter.harvest][letter.code] += added
        starts = self._follower.starts
        if starts and await cluster.start_offsets(starts) != starts:  # A follower sees that only on a write.
            self._follower.rewind()
            await self._read(cluster)


def _row(letter: DeadLetter, record: KafkaRecord) -> tuple[Any, ...]:
    headers = dict(letter.original.headers)
    source = _SOURCE.fullmatch(_text(headers.get(SOURCE_HEADER) or headers.get(PARTIAL_HEADER)) or "")
    file, line, cause = source.groups() if source else ("", 0, None)
    stamp = letter.stamp
    place = (file, int(line), stamp.partition, stamp.offset, record.partition, record.offset)
    message = letter.message[:_MAX_TEXT]
    other_cause = None if message.startswith(cause or "") else cause
    key = _text(letter.original.key)
    return letter.harvest, letter.code, *place, message, other_cause, key, stamp.timestamp


def _text(content: bytes | None) -> str | None:
    return content[:_MAX_TEXT].decode(errors="replace") if content else None


def _refused_message(row: tuple[Any, ...]) -> RefusedMessage:
    code, file, line, partition, offset, _, _, message, file_message, key, timestamp = row
    time = None
    with contextlib.suppress(ValueError, OverflowError, OSError):  # A sender can set any number.
        time = to_the_second(timestamp) if timestamp >= 0 else None
    return RefusedMessage(
        code, message, file or None, line or None, file_message, key, partition, offset, time
    )
