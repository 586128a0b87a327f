"""A shortcut past validation for a message that is, byte for byte, the current version of its key's work.

Most of a repeated harvest is such messages. The ledger's digest shows that those bytes were valid, so only
the stamp moves on. Anything unusual takes the long way, which gives the same result.
"""

from collections.abc import Iterator, Sequence
from typing import Final

import msgspec
import xxhash

from stream_app.messages import Headers, KafkaRecord, TableLike, TopicLike
from stream_app.records.refusal import MAX_RECORD_BYTES
from stream_app.routing.changes import DecisionContext
from stream_app.routing.dead_letters import Refused
from stream_app.routing.headers import WHOLE_HEADER
from stream_app.routing.kept import outlast_a_repeat
from stream_app.routing.ledger import LedgerEntry, decode_entry, encode_entry
from stream_app.routing.stamps import AFTER_HEADER, MAX_AHEAD_MS, Stamp
from stream_app.routing.validate import Arrival, validate
from stream_app.routing.versions import is_up_to_date

_UNUSUAL_HEADERS: Final = frozenset({WHOLE_HEADER, AFTER_HEADER})


class Repeat(msgspec.Struct, gc=False):
    """A message that repeats its work's current version, with the ledger's next row."""

    work_id: bytes
    headers: Headers
    stamp: Stamp
    row: bytes


def validate_unless_repeated(
    fetched: Sequence[KafkaRecord],
    works: TopicLike,
    forwarding: TopicLike,
    ledger: TableLike,
    context: DecisionContext,
) -> Iterator[Arrival | Refused | Repeat]:
    """Like `validate`, but a message that the ledger shows to be a `Repeat` is not parsed."""
    keys = [each.key or b"" for each in fetched]
    rows = ledger.get_many(keys)
    if not any(rows):
        yield from validate(fetched, works, forwarding)
        return
    outdated = set[bytes]()  # The works whose row an earlier one of these messages may change.
    for each, key, row in zip(fetched, keys, rows, strict=True):
        may_repeat = each.topic == works.name and key not in outdated
        repeat = _as_repeat(each, key, decode_entry(row), context) if row and may_repeat else None
        for found in [repeat] if repeat else validate([each], works, forwarding):
            if not isinstance(found, Refused):
                outdated.add(found.work_id)
            yield found


def _as_repeat(
    message: KafkaRecord, key: bytes, held: LedgerEntry, context: DecisionContext
) -> Repeat | None:
    version = held.version
    stamp = Stamp.of(message)
    if not (
        version
        and message.value
        and xxhash.xxh3_128_digest(message.value) == version.digest
        and held.harvest  # Format 1 has none, and its release validated by other rules.
        and stamp.supersedes(held.stamp)
        and max(stamp.timestamp, held.stamp.timestamp) <= context.now + MAX_AHEAD_MS
        and message.bytes_in_memory() <= MAX_RECORD_BYTES // 2  # Too far below the limit to need measuring.
        and _UNUSUAL_HEADERS.isdisjoint(dict(message.headers))
        and is_up_to_date(version, context)
        and outlast_a_repeat(version.kept, message.value)
    ):
        return None
    row = encode_entry(LedgerEntry(stamp, held.revision, version, held.harvest, held.titles))
    return Repeat(key, message.headers, stamp, row) if len(key) + len(row) <= context.max_row_bytes else None
