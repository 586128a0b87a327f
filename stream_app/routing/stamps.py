"""The stamp, which orders the versions of a work, and how it travels on the forwarding topic."""

from typing import Final

import msgspec

from stream_app.messages import KafkaRecord, Message

STAMP_HEADER: Final = "metacan.stamp"
REPLAY_HEADER: Final = "metacan.replay"  # A replayed dead letter carries its stamp under this name instead.
AFTER_HEADER: Final = "metacan.after"  # On the input topic: see `placed_after`.
MAX_AHEAD_MS: Final = 60 * 60 * 1000  # A timestamp that is further ahead of our clock is not believed.
NO_TIME: Final = -1  # As in Kafka.


class Stamp(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """When and where a message entered the input topic."""

    timestamp: int
    partition: int
    offset: int

    @classmethod
    def of(cls, record: KafkaRecord) -> "Stamp":
        """The stamp of a record of the input topic."""
        return cls(record.timestamp, record.partition, record.offset)

    def supersedes(self, held: "Stamp") -> bool:
        """Whether this stamp is newer: by offset within a partition, and otherwise by timestamp.

        Where the timestamps are equal, or one is `NO_TIME`, the message that arrives later wins.
        """
        if self.partition == held.partition:
            return self.offset > held.offset
        return self.timestamp >= held.timestamp or self.timestamp == NO_TIME

    def without_time(self) -> "Stamp":
        """A copy with `NO_TIME`, so that a timestamp far in the future blocks no later version."""
        return Stamp(NO_TIME, self.partition, self.offset)


LOWEST_STAMP: Final = Stamp(timestamp=-(2**63), partition=-2, offset=0)
"""A stamp that supersedes no other. `policy apply` uses it, so that it can never replace a version."""

_NO_INPUT_PARTITION: Final = -1
_decode_stamp: Final = msgspec.json.Decoder(Stamp).decode


def stamped(message: Message, stamp: Stamp, *, replayed: bool = False) -> Message:
    """The message as it is written to the forwarding topic, with the stamp as its last header."""
    header = (REPLAY_HEADER if replayed else STAMP_HEADER, msgspec.json.encode(stamp))
    return Message(message.key, message.value, [*message.headers, header])


def placed_after(message: Message, held: Stamp) -> Message:
    """Give a message its place right after the one with the stamp `held`, and before any that came later.

    So it changes a work only if nothing else has since, however late it arrives. It must be sent to that
    stamp's partition of the input.
    """
    return Message(message.key, message.value, [*message.headers, (AFTER_HEADER, msgspec.json.encode(held))])


def place_in(header: bytes | None, stamp: Stamp) -> Stamp | None:
    """Read the stamp that `placed_after` wrote. One that is not from earlier in the partition is ignored."""
    try:
        held = _decode_stamp(header or b"")
    except msgspec.DecodeError:
        return None
    return held if held.partition == stamp.partition and held.offset < stamp.offset else None


def unstamped(forwarded: KafkaRecord) -> tuple[Message, Stamp, bool]:
    """The original message, its stamp, and whether it was replayed. This undoes `stamped`.

    Only the last header counts, so a harvester cannot supply a stamp of its own.
    """
    *headers, (name, content) = forwarded.headers or [("", None)]
    if name in (STAMP_HEADER, REPLAY_HEADER) and content:
        try:
            stamp = _decode_stamp(content)
        except msgspec.DecodeError:
            pass
        else:
            return Message(forwarded.key, forwarded.value, headers), stamp, name == REPLAY_HEADER
    # Another program wrote to our internal topic. Its message is handled like any other.
    return forwarded.message(), Stamp(forwarded.timestamp, _NO_INPUT_PARTITION, forwarded.offset), False
