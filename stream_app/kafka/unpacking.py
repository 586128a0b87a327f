"""Reads one of Kafka's record batches a record at a time, in bounded memory.

The format is at https://kafka.apache.org/documentation/#recordbatch. The broker has checked the batch.
"""

import gzip
import io
import struct
from collections.abc import Iterator
from enum import IntEnum
from typing import IO, Final, NamedTuple, Self, cast

import lz4.frame
import zstandard
from aiokafka.codec import snappy_decode

MAX_HELD_BYTES: Final = 16 * 2**20
HEADER_OVERHEAD_BYTES: Final = 100  # What Python takes to hold one, however short.

# The first offset, the attributes, the first and the latest timestamp, and the number of records.
_BATCH_HEADER: Final = struct.Struct(">q13xh4xqq14xi")
_CODEC_BITS: Final = 0b0111
_STAMPED_BY_BROKER: Final = 0b1000
_BUFFER_BYTES: Final = 2**16
_SKIP_BYTES: Final = 2**20

_Header = tuple[str, bytes | None]


class Codec(IntEnum):
    NONE = 0
    GZIP = 1
    SNAPPY = 2
    LZ4 = 3
    ZSTD = 4


class Skipped(bytes):
    """Stands for a part of a message that was too large to hold.

    It has that part's length and no content. No topic has room for it, so it is refused and never written.
    """

    _length: int

    def __new__(cls, length: int) -> Self:
        skipped = super().__new__(cls)
        skipped._length = length
        return skipped

    def __len__(self) -> int:
        return self._length


class Unpacked(NamedTuple):
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: list[_Header]


def decompressing(codec: Codec, payload: bytes | memoryview) -> IO[bytes]:
    match codec:
        case Codec.NONE:
            return io.BytesIO(payload)
        case Codec.SNAPPY:  # It has no streams, but shrinks nothing past 22 to 1.
            return io.BytesIO(snappy_decode(payload))
        case Codec.GZIP:
            return _buffered(gzip.open(io.BytesIO(payload)))
        case Codec.LZ4:
            return _buffered(lz4.frame.open(io.BytesIO(payload)))
        case Codec.ZSTD:
            return _buffered(zstandard.ZstdDecompressor().stream_reader(payload, read_across_frames=True))


def _buffered(stream: object) -> IO[bytes]:
    return io.BufferedReader(cast(io.RawIOBase, stream), _BUFFER_BYTES)


def unpack(batch: memoryview) -> Iterator[Unpacked]:
    first_offset, attributes, first_timestamp, latest_timestamp, count = _BATCH_HEADER.unpack_from(batch)
    with decompressing(Codec(attributes & _CODEC_BITS), batch[_BATCH_HEADER.size :]) as stream:
        for _ in range(count):
            length = _number(stream)
            end = stream.tell() + length
            stream.read(1)  # Attributes, of which none is defined.
            timestamp, offset = first_timestamp + _number(stream), first_offset + _number(stream)
            if attributes & _STAMPED_BY_BROKER:
                timestamp = latest_timestamp
            yield Unpacked(offset, timestamp, _part(stream), _part(stream), _headers(stream, end))


def _headers(stream: IO[bytes], end: int) -> list[_Header]:
    """A name's bad bytes become U+FFFD, as in the Java client."""
    count = _number(stream)
    length = end - stream.tell()
    if (held := length + count * HEADER_OVERHEAD_BYTES) > MAX_HELD_BYTES:
        _skip(stream, length)
        return [("", Skipped(held))]
    return [((_part(stream) or b"").decode(errors="replace"), _part(stream)) for _ in range(count)]


def _part(stream: IO[bytes]) -> bytes | None:
    if (length := _number(stream)) < 0:
        return None
    if length <= MAX_HELD_BYTES:
        return stream.read(length)
    _skip(stream, length)
    return Skipped(length)


def _skip(stream: IO[bytes], length: int) -> None:
    for done in range(0, length, _SKIP_BYTES):
        stream.read(min(length - done, _SKIP_BYTES))


def _number(stream: IO[bytes]) -> int:
    """Seven bits a byte, the lowest first, with the sign in the lowest bit."""
    zigzag = shift = 0
    while (byte := stream.read(1)[0]) & 0x80:
        zigzag |= (byte & 0x7F) << shift
        shift += 7
    zigzag |= byte << shift
    return (zigzag >> 1) ^ -(zigzag & 1)
