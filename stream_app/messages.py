"""Kafka's messages, topics and tables as plain Python, so that the agents' stages need no Kafka client."""

import struct
from collections.abc import Mapping, Sequence
from typing import Final, Protocol

import msgspec

Headers = Sequence[tuple[str, bytes | None]]

HEADER_OVERHEAD_BYTES: Final = 100  # The memory that Python needs for one header, however short.

_HEADER_FRAMING_BYTES: Final = 6  # Kafka stores two lengths with each header.
_MURMUR_SEED: Final = 0x9747B28C
_MURMUR_MULTIPLIER: Final = 0x5BD1E995
_32_BITS: Final = 0xFFFFFFFF


class Message(msgspec.Struct, gc=False):
    """What a producer sends."""

    key: bytes | None
    value: bytes | None
    headers: Headers = ()


class KafkaRecord(msgspec.Struct, gc=False):
    """What a consumer receives: a message, with its place in a topic."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Headers

    def message(self) -> Message:
        """The key, value and headers alone."""
        return Message(self.key, self.value, self.headers)

    def bytes_in_memory(self) -> int:
        """An estimate of the memory that the key, value and headers take."""
        size = len(self.key or b"") + len(self.value or b"")
        for name, value in self.headers:
            size += len(name) + len(value or b"") + HEADER_OVERHEAD_BYTES
        return size


class TopicTraits(Protocol):
    """What a decision needs to know of a topic."""

    @property
    def id(self) -> str:
        """Kafka's id for the topic."""

    @property
    def max_message_bytes(self) -> int:
        """The size of the largest message that can be written."""


class TopicLike(TopicTraits, Protocol):
    """A topic, as a stage uses it. `engine.tables.Topic` is the real one."""

    name: str

    @property
    def partition_count(self) -> int:
        """The number of partitions."""

    def write(self, message: Message, partition: int | None = None) -> None:
        """Add a message to the transaction. By default it goes to the partition that is being handled."""


class TableLike(Protocol):
    """One partition of a table, as a stage uses it. `engine.tables.Table` is the real one."""

    @property
    def max_message_bytes(self) -> int:
        """The size of the largest row, key included, that the table's changelog takes."""

    def get_many(self, keys: list[bytes]) -> list[bytes | None]:
        """The value of each key, or None where there is no row."""

    def update(self, rows: Mapping[bytes, bytes], /) -> None:
        """Add new values to the transaction."""


def size_of(message: Message) -> int:
    """The bytes that a message's key, value and headers take in Kafka, before compression."""
    size = len(message.key or b"") + len(message.value or b"")
    for name, content in message.headers:
        size += len(name.encode()) + len(content or b"") + _HEADER_FRAMING_BYTES
    return size


def partition_of(key: bytes, partitions: int) -> int:
    """The partition that Java's default partitioner, murmur2, gives a key."""
    # aiokafka has this too, but goes byte by byte and takes three times as long.
    words, odd_bytes = divmod(len(key), 4)
    digest = _MURMUR_SEED ^ len(key)
    multiplier = _MURMUR_MULTIPLIER
    for word in struct.unpack_from("<" + "I" * words, key):
        word = word * multiplier & _32_BITS
        digest = (digest * multiplier ^ (word ^ word >> 24) * multiplier) & _32_BITS
    if odd_bytes:
        digest = (digest ^ int.from_bytes(key[-odd_bytes:], "little")) * multiplier & _32_BITS
    digest = (digest ^ digest >> 13) * multiplier & _32_BITS
    return ((digest ^ digest >> 15) & 0x7FFFFFFF) % partitions
