"""Messages as the pipeline sees them, and the headers that it owns."""

from collections.abc import Sequence
from typing import Final, Protocol

import msgspec

Headers = Sequence[tuple[str, bytes | None]]
Message = tuple[bytes | None, bytes | None, Headers]  # Key, value, headers.

# Where a message can go, besides a route.
DEAD_LETTER: Final = "dead_letter"
FORWARDING: Final = "forwarding"

REVISION_HEADER: Final = "metacan.revision"
MOVED_TO_HEADER: Final = "metacan.moved-to"
SOURCE_HEADER: Final = "metacan.source"
STAMP_HEADER: Final = "metacan.stamp"
REPLAY_HEADER: Final = "metacan.replay"  # In place of the stamp's, with the same content.

WITHDRAWN: Final = "withdrawn"

_HEADER_FRAMING_BYTES: Final = 6  # Kafka stores two lengths with each header.


class Fetched(Protocol):
    """What we need of a consumer's record."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None

    @property
    def headers(self) -> Headers: ...


class Stamp(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """Where and when a message entered the input topic."""

    timestamp: int
    partition: int
    offset: int

    def supersedes(self, held: "Stamp") -> bool:
        """Offsets order one partition. Only clocks can order two, and a tie goes to the newcomer."""
        if self.partition == held.partition:
            return self.offset > held.offset
        return self.timestamp >= held.timestamp


LOWEST_STAMP: Final = Stamp(timestamp=-(2**63), partition=-2, offset=0)
"""It supersedes nothing. A routed record that is sent again under it can only meet a new policy."""

_decode_stamp: Final = msgspec.json.Decoder(Stamp).decode


def size_of(message: Message) -> int:
    key, value, headers = message
    size = len(key or b"") + len(value or b"")
    for name, content in headers:
        size += len(name.encode()) + len(content or b"") + _HEADER_FRAMING_BYTES
    return size


def stamped(message: Message, stamp: Stamp, *, replayed: bool = False) -> Message:
    """The message as it travels on the forwarding topic."""
    key, value, headers = message
    return key, value, [*headers, (REPLAY_HEADER if replayed else STAMP_HEADER, msgspec.json.encode(stamp))]


def unstamped(fetched: Fetched) -> tuple[Message, Stamp, bool]:
    """Undo `stamped`. Only the last header counts, so a harvester cannot supply its own stamp."""
    name, content = fetched.headers[-1] if fetched.headers else (None, None)
    if name in (STAMP_HEADER, REPLAY_HEADER) and content:
        try:
            stamp = _decode_stamp(content)
        except msgspec.DecodeError:
            pass
        else:
            return (fetched.key, fetched.value, fetched.headers[:-1]), stamp, name == REPLAY_HEADER
    # Someone else wrote to the internal topic. It still gets an outcome, under no input partition.
    return (fetched.key, fetched.value, fetched.headers), Stamp(fetched.timestamp, -1, fetched.offset), False
