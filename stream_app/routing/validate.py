"""The first stage: find out which work each message is about, and whether it is valid.

A work belongs to the partition that murmur2 gives its id. A message that arrives on any other partition
is forwarded to that one, so that all versions of a work meet the same ledger.
"""

from collections.abc import Iterator, Sequence
from typing import Final

import msgspec

from stream_app.messages import KafkaRecord, Message, TopicLike, partition_of, size_of
from stream_app.records.keys import id_in_key
from stream_app.records.names import MAX_ID_LENGTH, canonical_id
from stream_app.records.parsing import Record, check_size, parse_record, parse_stored
from stream_app.records.refusal import MAX_RECORD_BYTES, Refusal
from stream_app.routing.dead_letters import Refused, check_fits
from stream_app.routing.headers import WHOLE_HEADER, size_without_ours
from stream_app.routing.stamps import AFTER_HEADER, LOWEST_STAMP, Stamp, place_in, stamped, unstamped


class Arrival(msgspec.Struct, gc=False):
    """A valid message about a work: a version of it or, where `record` is None, its withdrawal."""

    work_id: bytes
    record: Record | None
    message: Message
    stamp: Stamp
    replayed: bool
    is_whole: bool = False
    """Whether it keeps no member of the version before it."""
    source: Stamp | None = None
    """Where it is in the input, if `stamp` is that of the message that it is `placed_after`."""

    def supersedes(self, held: Stamp) -> bool:
        """Whether this is newer than what the ledger holds. A replayed or a placed message loses a tie."""
        if self.source and self.stamp == held:
            return True
        loses_a_tie = self.replayed or self.source is not None
        return self.stamp.supersedes(held) and not (loses_a_tie and held.supersedes(self.stamp))


def validate(
    fetched: Sequence[KafkaRecord], works: TopicLike, forwarding: TopicLike
) -> Iterator[Arrival | Refused]:
    """Yield each message of this partition, valid or refused, and forward those that belong to another."""
    partitions = works.partition_count
    for each in fetched:
        is_input = each.topic == works.name
        if is_input:
            message = each.message()
            replayed = False
            stamp = Stamp(each.timestamp, each.partition, each.offset)
        else:
            message, stamp, replayed = unstamped(each)
        key = each.key
        here = each.partition
        key_is_ours = key is not None and len(key) <= MAX_ID_LENGTH and partition_of(key, partitions) == here
        try:
            # The owning partition validates a forwarded record, so here only its id is read.
            claimed = _claimed_id(message) if is_input and not key_is_ours else None
            if not claimed or (owner := partition_of(claimed, partitions)) == here:
                arrival = admit(message, stamp, replayed=replayed)
                is_keyed_by_id = key_is_ours and arrival.work_id == key  # Spares hashing the id again.
                if is_keyed_by_id or (owner := partition_of(arrival.work_id, partitions)) == here:
                    yield arrival
                    continue
            forwarding.write(forwarded(message, stamp, forwarding.max_message_bytes), owner)
        except Refusal as refusal:
            yield Refused(message, stamp, refusal.code, refusal.message, replayed)


def forwarded(message: Message, stamp: Stamp, max_message_bytes: int, *, replayed: bool = False) -> Message:
    """Stamp a message for either agent's forwarding topic. Raises `Refusal` if it is then too large."""
    message = stamped(message, stamp, replayed=replayed)
    check_fits(size_of(message), max_message_bytes, "forwarding")
    return message


def admit(message: Message, stamp: Stamp, *, replayed: bool = False) -> Arrival:
    """Validate one message, or raise `Refusal`. The key matters only in a withdrawal."""
    value = message.value
    is_stored = stamp.partition == LOWEST_STAMP.partition
    if value and is_stored:
        # From `policy apply`. The ledger knows a version by its bytes, so they must not be converted.
        record: Record | None = parse_stored(value)
    else:
        if size_of(message) > MAX_RECORD_BYTES:
            check_size(size_without_ours(message))
        record = None if value is None else parse_record(value)
    work_id = record.id if record else id_in_key(message.key)
    arrival = Arrival(work_id.encode(), record, message, stamp, replayed, is_stored)
    for name, content in message.headers:
        if name == WHOLE_HEADER:
            arrival.is_whole = True
        elif name == AFTER_HEADER and (held := place_in(content, stamp)):
            arrival.stamp = held
            arrival.source = stamp
    return arrival


class _IdOnly(msgspec.Struct, gc=False):
    """A record of which only the id is decoded."""

    id: str


_decode_id: Final = msgspec.json.Decoder(_IdOnly).decode


def _claimed_id(message: Message) -> bytes | None:
    """The id of a record, read at a tenth of the cost of validating it. None if there is any doubt."""
    if message.value is None or size_of(message) > MAX_RECORD_BYTES:
        return None
    try:
        work_id = canonical_id(_decode_id(message.value).id)
    except (ValueError, RecursionError):
        return None
    return work_id.encode() if work_id else None
